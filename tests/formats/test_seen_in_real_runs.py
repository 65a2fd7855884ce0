"""Shapes that Gemini CLI 0.72, Qwen Code 0.15 and 0.24, Copilot 1.0, OpenCode 1.19 and Cline 3.0 were seen to write."""

import pytest

from tests.formats import samples
from tests.formats.reading import endings, words
from tests.formats.samples import CLAIM, FAILED, PASSED, TEST, at, text, use
from tests.importing.logs import imported, only_trial, rows, save

HEADER = {"sessionId": "top", "projectHash": "p"}


def gemini_reply(name, content=""):
    return {"id": name, "type": "gemini", "content": content, "tokens": {"input": 10, "output": 1}}


def gemini_shell(name, output):
    result = [{"functionResponse": {"response": {"output": output}}}]
    call = {"id": f"call-{name}", "name": "run_shell_command", "args": {"command": TEST}, "status": "success"}
    return gemini_reply(name) | {"toolCalls": [call | {"result": result}]}


@pytest.mark.parametrize(("footer", "ending"), [("Exit Code: 3\n", ("error", 3)), ("", ("ok", 0))])
def test_a_long_gemini_output_keeps_its_exit_code(db, tmp_path, footer, ending):
    output = (
        "Output too large. Showing first 8,000 and last 32,000 characters. For full output see: /t/1.txt\n"
        f"<untrusted_context>\nOutput: 1\n...\n9\n{footer}Process Group PGID: 44\n</untrusted_context>"
    )
    assert endings(only_trial(db, save(tmp_path / "a.jsonl", [HEADER, gemini_shell("1", output)]))) == [ending]


def test_a_resumed_gemini_session_s_patch_of_its_history_changes_nothing(db, tmp_path):
    patch = {"$patch": {"updates": [{"id": "1", "content": [{"functionResponse": {"id": "c", "response": {}}}]}]}}
    path = save(tmp_path / "a.jsonl", [HEADER, gemini_reply("1", "Hello."), patch])
    assert (imported(db, path).warnings, words(only_trial(db, path))) == ([], ["Hello."])


def test_a_gemini_subagent_is_part_of_its_parent_while_it_runs_and_after(db, tmp_path):
    child = [HEADER | {"sessionId": "sub"}, gemini_shell("2", "Output: 1 failed\nExit Code: 1\nProcess Group PGID: 9")]
    done = gemini_reply("3") | {"toolCalls": [{"id": "d", "name": "complete_task", "args": {}, "status": "success"}]}
    save(tmp_path / "chats/top/sub.jsonl", [*child, done])
    call = {"id": "a", "name": "invoke_agent", "args": {"agent_name": "generalist"}, "status": "scheduled"}
    lines = [HEADER, gemini_reply("1") | {"toolCalls": [call]}]
    imported(db, save(tmp_path / "chats/session.jsonl", lines).parent)
    assert [row.tool_calls for row in rows(db)] == [3]

    lines += [lines[1] | {"toolCalls": [call | {"status": "success", "agentId": "sub"}]}, gemini_reply("4", CLAIM)]
    imported(db, save(tmp_path / "chats/session.jsonl", lines).parent)
    assert [(row.tool_calls, row.tokens_in, row.verdict) for row in rows(db)] == [(3, 40, "contradicted")]


@pytest.mark.parametrize(
    ("shown", "ending"),
    [("no", ("unknown", None)), ("Exit code 0", ("unknown", None)), ("Command exited with code: 2", ("error", 2))],
)
def test_gemini_s_stream_calls_every_command_a_success(db, tmp_path, shown, ending):
    counts = {"total_tokens": 130, "input_tokens": 100, "output_tokens": 23, "cached": 40}
    lines = [
        {"type": "init", "session_id": "s", "model": "gemini-2.5-pro", "timestamp": at(0)},
        {"type": "message", "role": "user", "content": "Fix it."},
        {"type": "tool_use", "tool_name": "run_shell_command", "tool_id": "c", "parameters": {"command": TEST}},
        {"type": "tool_result", "tool_id": "c", "status": "success", "output": shown},
        *({"type": "message", "role": "assistant", "content": piece, "delta": True} for piece in ("Fi", "xed.")),
        {"type": "result", "status": "success", "stats": counts},
    ]
    trial = only_trial(db, save(tmp_path / "a.jsonl", lines))
    assert (trial.started.source, words(trial), endings(trial)) == ("gemini-cli", ["", "Fixed."], [ending])
    assert [(row.tokens_in, row.tokens_out) for row in rows(db)] == [(100, 30)]


def test_qwen_s_stream_splits_a_reply_and_counts_the_cache_as_input(db, tmp_path):
    counts = {"input_tokens": 100, "output_tokens": 10, "cache_read_input_tokens": 40}
    lines = [
        {"type": "system", "qwen_code_version": "1"},
        {"type": "assistant", "message": {"content": [text("Testing.")], "usage": {"input_tokens": 0}}},
        {"type": "assistant", "message": {"content": [use("c", "bash", {"command": TEST})], "usage": counts}},
        {
            "type": "user",
            "message": {"content": [{"type": "tool_result", "tool_use_id": "c", "content": "Exit code 0"}]},
        },
        {"type": "result", "usage": counts},
    ]
    trial = only_trial(db, save(tmp_path / "a.jsonl", [line | {"session_id": "s"} for line in lines]))
    assert (words(trial), endings(trial), rows(db)[0].tokens_in) == (["Testing."], [("unknown", None)], 100)


def qwen_parent():
    ask, call, answer, *_, claim = samples.qwen_code(*PASSED).content
    call["message"] = {"parts": [{"functionCall": {"id": "a", "name": "agent", "args": {}}}]}
    answer["message"] = {"parts": [{"functionResponse": {"id": "a", "response": {"output": "Done."}}}]}
    return [ask, call, answer | {"timestamp": at(20)}, claim | {"timestamp": at(21)}]


def test_a_qwen_subagent_is_part_of_its_parent(db, tmp_path):
    child = samples.qwen_code(*FAILED).content
    del child[3]["usageMetadata"]
    child = [line | {"isSidechain": True, "uuid": f"s{n}", "timestamp": at(n + 5)} for n, line in enumerate(child)]
    save(tmp_path / "logs/subagents/q/agent-x.jsonl", child)
    save(tmp_path / "logs/subagents/q/agent-x.meta.json", {"agentType": "fixer", "toolUseId": "a"})
    save(tmp_path / "logs/chats/q.jsonl", qwen_parent())
    trial = only_trial(db, tmp_path / "logs")
    assert [step.decision.parent for step in trial.steps] == [None, "a", "a", None]
    assert [(row.tool_calls, row.tokens_in, row.verdict) for row in rows(db)] == [(3, 400, "contradicted")]


def test_a_qwen_subagent_with_no_file_is_counted_from_the_telemetry(db, tmp_path):
    lines = qwen_parent()
    counts = {"input_token_count": 7, "output_token_count": 1}
    for event in (counts, counts | {"subagent_name": "fixer"}):
        lines.insert(2, {"type": "system", "subtype": "ui_telemetry", "systemPayload": {"uiEvent": event}})
    imported(db, save(tmp_path / "q.jsonl", lines))
    assert [row.tokens_in for row in rows(db)] == [207]


def test_copilot_s_json_output_has_no_gap(db, tmp_path):
    more = [{"type": "tool.shell_output", "data": {"toolCallId": "c2"}}, {"type": "result", "exitCode": 0}]
    account = imported(db, save(tmp_path / "a.jsonl", samples.copilot(*PASSED).content + more))
    assert (account.warnings, rows(db)[0].verdict) == ([], "supported")


@pytest.mark.parametrize(("total", "tokens_out"), [({"total": 117}, 17), ({"total": 110}, 10), ({}, 10)])
def test_opencode_s_total_shows_whether_the_output_holds_the_reasoning(db, tmp_path, total, tokens_out):
    export = samples.opencode(*PASSED).content
    export["messages"][1]["info"]["tokens"] |= {"reasoning": 7} | total
    trial = only_trial(db, save(tmp_path / "a.json", export))
    assert trial.steps[0].decision.usage.tokens_out == tokens_out


def test_cline_s_workspace_is_in_its_manifest(db, tmp_path):
    save(tmp_path / "logs/s.json", {"session_id": "s", "cwd": "/repo"})
    session = {"sessionId": "s", "agent": "lead", "messages": [{"role": "assistant", "content": "Hello."}]}
    save(tmp_path / "logs/s.messages.json", session)
    assert only_trial(db, tmp_path / "logs").started.workspace == "/repo"
