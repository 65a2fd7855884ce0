"""What the producers really write, where a plain reading would go wrong."""

import json

import pytest

from tests.formats import samples
from tests.formats.reading import actions, endings, words
from tests.formats.samples import CLAIM, FAILED, PASSED, at, text
from tests.importing.logs import Transcript, imported, listed, mini, only_trial, rows, save
from trajstore.formats.builder.toolmap import actions_of
from trajstore_schemas.actions import Delete, Edit, Other, Read, Shell


@pytest.fixture
def read(db, tmp_path):
    return lambda content, name="a.jsonl": only_trial(db, save(tmp_path / "logs" / name, content).parent)


@pytest.mark.parametrize(
    ("back_to", "rerun", "verdict"), [(-1, False, "supported"), (3, False, "unknown"), (3, True, "supported")]
)
def test_a_check_on_an_abandoned_branch_proves_nothing(db, read, back_to, rerun, verdict):
    lines = samples.claude_code(*PASSED).content
    lines.line("user", "Is it done?", {"parentUuid": lines[back_to]["uuid"]})
    read((lines.run("pytest -q", PASSED[0]) if rerun else lines).say(CLAIM))
    assert rows(db)[0].verdict == verdict


@pytest.mark.parametrize("kind", ["attachment", "user"])
def test_a_background_command_ends_in_a_notification(read, kind):
    note = '<task-notification><task-id>b1</task-id><summary>"exit code 0" failed with exit code 2</summary>'
    lines = Transcript().run("make test", "Command running in background with ID: b1")
    lines.line(kind, note, {"attachment": {"type": "queued_command", "prompt": note}})
    lines.ask("TaskOutput", task_id="b1").answer("<status>failed</status>\n<exit_code>2</exit_code>\n1 failed")
    result = read(lines).calls[0].result
    assert (result.exit_code, result.output.endswith("1 failed")) == (2, True)


def test_a_reply_goes_on_after_a_result_only_with_more_calls(db, read):
    lines = Transcript().run("ls").run("pwd")
    for line in lines:
        line["message"]["id"] = "one-id"
    assert len(read(lines).steps) == 1
    assert (len(read(lines.say("Done.", id="one-id")).steps), rows(db)[0].tokens_in) == (3, 300)


def test_an_advisor_s_tokens_are_added(db, read):
    rounds = [{"type": "message", "input_tokens": 100}, {"type": "advisor_message", "input_tokens": 5000}]
    read(Transcript().say("Done.", usage={"input_tokens": 100, "iterations": rounds}))
    assert rows(db)[0].tokens_in == 5100


def test_a_command_that_the_person_typed_is_a_call_but_not_the_agent_s(db, read):
    lines = Transcript().say("Done.").line("user", "<bash-input>git stash</bash-input>")
    trial = read(lines.line("user", "<bash-stdout>Saved</bash-stdout>"))
    assert (actions(trial), trial.calls[0].result.output, rows(db)[0].tool_calls) == ([Shell("git stash")], "Saved", 0)


def test_the_record_of_a_compaction_is_no_trial(read, tmp_path):
    record = tmp_path / "logs" / "a" / "subagents" / "model-calls" / "calls.jsonl"
    save(record, Transcript("other").say("Summary.")).rename(f"{record}.record")
    assert words(read([*Transcript().say("Done."), {"type": "worktree-state"}])) == ["Done."]


@pytest.mark.parametrize(
    ("parent", "verdict"), [("rollout-1-thread-a.jsonl", "supported"), ("renamed.jsonl", "unknown")]
)
def test_forks_carry_on_their_parent_s_history_but_not_its_tokens(db, tmp_path, parent, verdict):
    lines = samples.codex(*PASSED).content
    save(tmp_path / "sessions/2026/01/01" / parent, lines)
    for name in "bc":
        header = {
            "id": name,
            "cwd": "/repo",
            "history_base": {"thread_id": "thread-a", "end_ordinal_exclusive": len(lines)},
        }
        counted = json.loads(json.dumps(lines[-1]).replace("300", "400"))
        fork = [{"type": "session_meta", "payload": header}, lines[1], lines[-2], counted]
        save(tmp_path / f"sessions/2026/01/02/rollout-{name}.jsonl", fork)
    imported(db, tmp_path / "sessions")
    found = sorted((row.tokens_in, row.verdict) for row in rows(db))
    assert found == [(100, verdict), (100, verdict), (300, "supported")]


def test_sibling_forks_with_copied_history_and_equal_totals_both_count(db, tmp_path):
    lines = samples.codex(*PASSED).content
    for name in "bc":
        header = {"type": "session_meta", "timestamp": at(9), "payload": {"id": name, "forked_from_id": "thread-a"}}
        reply = {"type": "response_item", "payload": {"type": "message", "role": "assistant", "content": [text(name)]}}
        counted = json.loads(json.dumps(lines[-1]).replace("300", "400"))
        save(tmp_path / "logs" / f"{name}.jsonl", [header, *lines, lines[1], reply, counted])
    imported(db, save(tmp_path / "logs" / "a.jsonl", lines).parent)
    assert sum(row.tokens_in for row in rows(db)) == 500


@pytest.mark.parametrize(
    ("facts", "outcome"),
    [({}, "pass"), ({"reward_valid": False}, None), ({"verifier_result": {"rewards": {"reward": 37}}}, None)],
)
def test_only_a_valid_reward_between_0_and_1_is_an_outcome(db, tmp_path, facts, outcome):
    result = samples.write(tmp_path / "logs", "harbor") / "result.json"
    valid = {"verifier_result": {"rewards": {"reward": 1}}, "task_checksum": "abc"}
    imported(db, save(result, json.loads(result.read_text()) | valid | facts).parent)
    assert [(row.outcome, row.tags["task_version"]) for row in rows(db)] == [(outcome, "abc")]


@pytest.mark.parametrize(
    ("headline", "facts", "expected"),
    [
        (None, {}, ("pass", "completed")),
        ({"scorer": "parts", "score": "logic"}, {}, ("fail", "completed")),
        ({"score": "logic"}, {}, ("fail", "completed")),
        ({"scorer": "absent"}, {}, (None, "completed")),
        (None, {"invalidation": {"author": "a"}}, (None, "completed")),
        (None, {"limit": {"type": "operator"}}, ("pass", "interrupted")),
    ],
)
def test_inspect_s_headline_scorer_decides(db, read, headline, facts, expected):
    log = samples.inspect(*PASSED).content
    log["eval"]["headline_metric"] = headline
    log["samples"][0] |= {"scores": {"format": {"value": "C"}, "parts": {"value": {"style": 1, "logic": 0}}}} | facts
    read(log, "a.json")
    assert (rows(db)[0].outcome, rows(db)[0].status) == expected


def span(name, start, end, parent=None, **attributes):
    return {"trace_id": "t", "span_id": name, "parent_id": parent, "start_time": at(start), "end_time": at(end)} | {
        "span_kind": name.upper(),
        "attributes": {key.replace("__", "."): value for key, value in attributes.items()},
    }


def test_messages_and_usage_on_the_agent_s_span_alone(db, read):
    tools = [one | {"parent_id": "agent"} for one in samples.otel(*FAILED).content if "execute_tool" in str(one)]
    trial = read([span("agent", 0, 30, input__value="Go.", output__value=CLAIM, gen_ai__usage__input_tokens=7), *tools])
    assert (trial.started.goal, rows(db)[0].verdict, rows(db)[0].tokens_in) == ("Go.", "contradicted", 7)


@pytest.mark.parametrize("referee", ["guardrail", "evaluator"])
def test_a_referee_s_model_call_is_not_the_agent_s(db, read, referee):
    judging = [span(referee, 20, 23), span("llm", 21, 22, referee, output__value="safe", llm__token_count__prompt=9)]
    trial = read(samples.otel(*FAILED).content + judging)
    assert (words(trial)[-1], trial.notices[0].detail, rows(db)[0].tokens_in) == (CLAIM, "safe", 300)


def test_a_call_with_no_span_is_a_gap(read):
    calls = [{"tool_call.function.name": name} for name in ("bash", "edit", "delete_file")]
    asking = span("llm", 20, 21, llm__output_messages=[{"message.role": "assistant", "message.tool_calls": calls}])
    assert "delete_file" in read([*samples.otel(*PASSED).content, asking]).gaps[0].reason


def test_a_call_through_acp_is_one_call_however_often_it_is_reported(read):
    report = {"kind": "ACPToolCallEvent", "source": "agent", "tool_call_id": "a", "tool_kind": "execute"}
    done = {"status": "completed", "raw_input": {"command": "make"}, "raw_output": {"output": "no", "exit_code": 2}}
    diff = {"type": "diff", "path": "a", "old_text": "x", "new_text": "y"}
    edit = {"tool_call_id": "b", "tool_kind": "edit", "status": "failed", "content": [diff]}
    trial = read([report | {"status": "pending"}, report | done, report | done, report | edit])
    assert (actions(trial), endings(trial)) == ([Shell("make"), Edit("a", "x", "y")], [("error", 2), ("error", None)])


@pytest.mark.parametrize(
    "tool", ["TodoWrite", "manage_todo_list", "CronList", "browser_get_state", "mcp__pw__browser_snapshot"]
)
def test_lists_and_browser_reads_write_nothing_unless_they_name_a_file(tool):
    assert (actions_of(tool, {}), actions_of(tool, {"filename": "a.png"})) == ((Read(),), (Other(),))


def test_an_unknown_part_that_may_be_a_call_is_a_gap(db, tmp_path):
    messages = samples.messages(*PASSED)
    messages[-1]["content"] = [text(CLAIM), {"type": "novel_tool_invocation", "run": "rm calc.py"}]
    assert "novel_tool_invocation" in imported(db, save(tmp_path / "a.json", messages)).warnings[0]
    assert len(listed(db)[0][0].gaps) == 1


def test_codex_s_calls_start_in_their_own_folder_or_their_turn_s(read):
    patch = ["apply_patch", "*** Begin Patch\n*** Delete File: a\n*** End Patch"]
    asked = [{"command": patch, "workdir": "sub"}, {"cmd": "ls"}]
    calls = [{"type": "function_call", "call_id": n, "name": "shell", "arguments": one} for n, one in enumerate(asked)]
    lines = [samples.codex(*PASSED).content[0], {"type": "turn_context", "payload": {"cwd": "/other"}}]
    trial = read(lines + [{"type": "response_item", "payload": call} for call in calls])
    assert actions(trial) == [Delete("/other/sub/a"), Shell("ls", "/other")]


def test_a_mini_swe_agent_result_with_no_command_is_a_gap(read):
    log = mini("ls", "pytest")
    log["messages"][3]["content"] = "<action>pytest</action>"
    assert len(read(log, "a.json").gaps) == 1


def test_a_link_in_a_trial_s_folder_is_not_searched(db, tmp_path):
    folder = samples.write(tmp_path / "logs", "harbor")
    for name in "ab":
        (folder / "agent" / name).symlink_to(folder / "agent")
    assert imported(db, folder).imported == 1


@pytest.mark.parametrize(("report", "status"), [("Exit Code: 1\n\nA hook's note.", "success"), ("Error: no", "error")])
def test_a_gemini_failure_with_no_code_in_its_footer_is_no_success(read, report, status):
    lines = samples.gemini_cli(*PASSED).content
    footer = "\nProcess Group PGID: 4" * (status == "error")
    lines[3]["toolCalls"][0].update(status=status, result=f"Output: (empty)\n{report}{footer}")
    assert endings(read(lines))[-1] == ({"success": "unknown", "error": "error"}[status], None)


@pytest.mark.parametrize("name", ["inspect", "harbor"])
def test_compare_sees_that_a_task_s_version_changed(db, tmp_path, cli, name):
    for version, run in enumerate("ab"):
        content = samples.WRITERS[name](*PASSED).content
        if name == "inspect":
            # The first version is 0.
            content["eval"]["task_version"], content["samples"][0]["scores"] = version, {"s": {"value": "C"}}
            content = {"a.json": content}
        else:
            content["result.json"] |= {"task_checksum": run, "verifier_result": {"rewards": {"reward": 1}}}
            content["result.json"]["trial_name"] = f"t__{run}"
        for file, value in content.items():
            save(tmp_path / run / file, value)
        imported(db, tmp_path / run, run=run)
    assert "another version of the task" in cli("compare", db, "a", "b").stdout
