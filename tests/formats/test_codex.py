import json

import pytest

from tests.formats.reading import actions, endings, read, words
from tests.importing.logs import imported, listed, save
from trajstore.formats.codex import rollouts
from trajstore_schemas.actions import Delegate, Edit, Read, Shell, Write
from trajstore_schemas.base import Usage

HEADER = {"type": "session_meta", "payload": {"id": "s", "cwd": "/repo"}}


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def exchange(call_id, name, arguments, output):
    return [
        item("function_call", call_id=call_id, name=name, arguments=json.dumps(arguments)),
        item("function_call_output", call_id=call_id, output=output),
    ]


def tokens(total):
    return event("token_count", info={"total_token_usage": {"input_tokens": total}})


def test_a_process_ends_only_when_its_exit_arrives(tmp_path):
    lines = [
        HEADER,
        item("message", role="user", content=[{"type": "input_text", "text": "<environment_context>"}]),
        item("message", role="user", content=[{"type": "input_text", "text": "Fix it."}]),
        *exchange("a", "exec_command", {"cmd": "pytest"}, "Process running with session ID 7\nOutput:\n.."),
        tokens(10),
        tokens(10),
        *exchange("b", "write_stdin", {"session_id": 7, "chars": ""}, "Process exited with code 1\nOutput:\nF"),
        tokens(25),
        *exchange("c", "exec_command", {"cmd": "serve"}, "Process running with session ID 8\nOutput:\n"),
        item("message", role="assistant", content=[{"type": "output_text", "text": "Done."}]),
        event("agent_message", message="Done."),
    ]
    trial = read(rollouts, tmp_path / "rollout.jsonl", lines).trial
    assert (trial.started.goal, trial.started.workspace) == ("Fix it.", "/repo")
    assert actions(trial) == [Shell("pytest"), Read(), Shell("serve")]
    assert (endings(trial), trial.calls[0].result.output) == ([("error", 1), ("ok", None), None], "..F")
    assert words(trial) == ["", "", "", "Done."]
    assert [step.decision.usage.tokens_in for step in trial.steps[:2]] == [10, 15]


def test_a_scripts_commands_are_calls_within_it(tmp_path):
    change = {"/a.py": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-a\n+b\n"}}
    command = {"command": ["/bin/bash", "-lc", "pytest"], "cwd": "file:///my%20repo", "exit_code": 1}
    lines = [
        HEADER,
        item("custom_tool_call", call_id="s", name="exec", input="await tools.exec_command()"),
        event("item_completed", item={"type": "FileChange", "id": "exec-1", "changes": change, "status": "completed"}),
        event("item_completed", item={"type": "CommandExecution", "id": "exec-2", **command}),
        item("custom_tool_call_output", call_id="s", output=[{"type": "input_text", "text": "Script completed"}]),
    ]
    trial = read(rollouts, tmp_path / "rollout.jsonl", lines).trial
    assert actions(trial) == [Delegate(), Edit("/a.py", "a\n", "b\n"), Shell("pytest", "/my repo")]
    assert [call.call.within for call in trial.calls] == [None, "s", "s"]
    assert endings(trial) == [("ok", None), ("ok", None), ("error", 1)]


def test_the_first_rollouts_have_no_envelope(tmp_path):
    output = json.dumps({"output": "ok", "metadata": {"exit_code": 0}})
    records = exchange("a", "shell", {"command": ["bash", "-lc", "ls"]}, output)
    lines = [{"id": "s", "timestamp": "2025-05-01T00:00:00Z", "instructions": None}, *(r["payload"] for r in records)]
    trial = read(rollouts, tmp_path / "rollout.jsonl", lines).trial
    assert (actions(trial), endings(trial)) == ([Shell("ls")], [("ok", 0)])


def test_an_exec_stream_has_one_call_for_each_item(tmp_path):
    command = {"id": "1", "type": "command_execution", "command": "/bin/zsh -lc 'pytest -q'"}
    change = {"id": "2", "type": "file_change", "changes": [{"path": "b", "kind": "add"}], "status": "failed"}
    lines = [
        {"type": "thread.started", "thread_id": "s"},
        {"type": "item.started", "item": command},
        {"type": "item.completed", "item": {**command, "exit_code": 0, "status": "completed"}},
        {"type": "item.completed", "item": change},
        {"type": "item.completed", "item": {"id": "3", "type": "agent_message", "text": "Done."}},
        {"type": "turn.failed", "error": {"message": "quota"}},
        {"type": "thread.started", "thread_id": "t"},
    ]
    trial, other = read(rollouts, tmp_path / "exec.jsonl", lines).trials
    assert (actions(trial), endings(trial)) == ([Shell("pytest -q"), Write("b")], [("ok", 0), ("error", None)])
    assert (words(trial)[-1], trial.ended.detail, other.started.session) == ("Done.", "quota", "t")


def turn(words, total):
    return [
        item("message", role="user", content="Go."),
        item("message", role="assistant", content=words),
        tokens(total),
    ]


def thread(name, **fields):
    return {"type": "session_meta", "payload": {"id": name * 32, **fields}}


@pytest.mark.parametrize("order", [1, -1])
def test_a_fork_counts_its_parents_replies_once(db, tmp_path, order):
    parent = [thread("a"), *turn("One.", 10), *turn("Two.", 30)]
    fork = [thread("b", forked_from_id="a" * 32), *parent[:4], *turn("Another two.", 35)]
    for name, lines in [("parent", parent), ("fork", fork)][::order]:
        imported(db, save(tmp_path / f"{name}.jsonl", lines))
    counted = [(trial.ended.usage.tokens_in, attached.counted_elsewhere) for trial, attached in listed(db)]
    assert counted == [(total, repeated) for total, repeated in zip([30, 35][::order], [None, Usage(10)], strict=True)]


def test_rollouts_joined_end_to_end_come_apart(tmp_path):
    lines = [thread("a"), *turn("One.", 10), thread("a"), *turn("Two.", 20), thread("b"), *turn("Three.", 5)]
    trials = read(rollouts, tmp_path / "all.jsonl", lines).trials
    assert [(words(trial), trial.ended.usage.tokens_in) for trial in trials] == [
        (["One.", "Two."], 20),
        (["Three."], 5),
    ]


def test_an_early_header_may_lack_its_instructions(tmp_path):
    lines = [{"id": "old", "timestamp": "2025-05-07T17:24:21Z"}, {"record_type": "state"}]
    reading = read(rollouts, tmp_path / "a.jsonl", [*lines, {"type": "message", "role": "assistant", "content": "Hi."}])
    assert (reading.trial.started.session, words(reading.trial), reading.unknown) == ("old", ["Hi."], {})


def test_another_agents_message_is_kept(tmp_path):
    message = item("agent_message", content=[{"type": "input_text", "text": "Review."}, {"type": "encrypted_content"}])
    [parsed] = read(rollouts, tmp_path / "a.jsonl", [HEADER, message]).parsed
    assert parsed.events[1].text == "Review."


def test_every_cut_of_a_rollout_is_superseded_by_the_next(db, tmp_path):
    script = item("custom_tool_call", call_id="s", name="exec", input="run()")
    command = event("item_completed", item={"type": "CommandExecution", "id": "exec-1", "command": "ls"})
    lines = [thread("a"), *turn("One.", 10), script, command, tokens(20)]
    lines = [line | {"timestamp": f"2026-01-01T00:00:0{at}Z"} for at, line in enumerate(lines)]
    for length in range(1, len(lines) + 1):
        imported(db, save(tmp_path / f"{length}.jsonl", lines[:length]))
    assert [(len(trial.calls), attached.counted_elsewhere) for trial, attached in listed(db)] == [(2, None)]
