"""What OpenCode, Cursor, Copilot, Pi, Cline, Langfuse, Qwen Code, Amp and data sets hold beyond the common sample."""

import json
import sqlite3
from contextlib import closing

import pyarrow
import pytest
from pyarrow import parquet

from tests.formats import samples
from tests.formats.reading import actions, endings, words
from tests.formats.samples import CLAIM, FAILED, GOAL, PASSED, TEST, at, text, use
from tests.importing.logs import imported, listed, only_trial, rows, save
from trajstore.importing.preparing import Options
from trajstore_schemas.actions import Edit, Shell, Submit, Write
from trajstore_schemas.base import Usage


def with_subagent():
    """An OpenCode session whose subagent does all the work."""
    child = samples.opencode(*FAILED).content
    parent = json.loads(json.dumps(child).replace("msg_", "top_").replace("ses_1", "ses_2"))
    state = {"status": "completed", "input": {"subagent_type": "fixer"}, "metadata": {"sessionId": "ses_1"}}
    parent["messages"][1]["parts"] = [{"type": "tool", "callID": "t", "tool": "task", "state": state}]
    del parent["messages"][2]
    child["info"]["parentID"] = "ses_2"
    return child, parent


def opencode_database(path, sessions):
    connection = sqlite3.connect(path, isolation_level=None)
    connection.executescript(
        "PRAGMA journal_mode = WAL; CREATE TABLE session (id, parent_id, directory, time_created);"
        "CREATE TABLE message (id, session_id, time_created, data);"
        "CREATE TABLE part (id, message_id, session_id, time_created, data);"
    )
    for session in sessions:
        name = session["info"]["id"]
        connection.execute("INSERT INTO session VALUES (?, ?, '/repo', 1e12)", (name, session["info"].get("parentID")))
        for info, parts in (message.values() for message in session["messages"]):
            connection.execute("INSERT INTO message VALUES (?, ?, 0, ?)", (info["id"], name, json.dumps(info)))
            values = [(number, info["id"], name, json.dumps(part)) for number, part in enumerate(parts)]
            connection.executemany("INSERT INTO part VALUES (?, ?, ?, 0, ?)", values)
    return connection


@pytest.mark.parametrize("kept_in", ["database", "files"])
def test_an_opencode_subagent_is_part_of_its_parent(db, tmp_path, kept_in):
    folder = tmp_path / "opencode"
    folder.mkdir()
    if kept_in == "database":
        opencode_database(folder / "opencode.db", with_subagent()).close()
    for session in with_subagent() if kept_in == "files" else ():
        name = session["info"]["id"]
        save(folder / "session" / "project" / f"{name}.json", session["info"])
        for info, parts in (message.values() for message in session["messages"]):
            save(folder / "message" / name / f"{info['id']}.json", info)
            for number, part in enumerate(parts):
                save(folder / "part" / info["id"] / f"{number}.json", part)
    before = sorted(folder.iterdir())
    assert imported(db, folder).skipped == []
    [(trial, _)], [row] = listed(db), rows(db)
    assert [step.decision.agent for step in trial.steps] == [None, *["fixer-1"] * 3, None]
    assert (row.verdict, row.tokens_in, row.cost_usd, sorted(folder.iterdir())) == ("contradicted", 500, None, before)


def test_a_database_in_use_is_read_with_its_latest_changes(db, tmp_path):
    path = tmp_path / "opencode.db"
    with closing(opencode_database(path, [samples.opencode(*PASSED).content])) as writer:
        imported(db, path)
        writer.execute("UPDATE part SET data = replace(data, '\"exit\": 0', '\"exit\": 1')")
        imported(db, path)
    assert [endings(trial)[-1] for trial, _ in listed(db)] == [("error", 1)]


def test_opencode_s_run_output_and_a_timeout(db, tmp_path):
    output = "..\n\n<bash_metadata>\nbash tool terminated command after exceeding timeout 5 ms\n</bash_metadata>"
    events = [
        {"type": part["type"], "sessionID": "ses_1", "part": part | {"messageID": message["info"]["id"]}}
        for message in samples.opencode(output, None).content["messages"][1:]
        for part in message["parts"]
    ]
    trial = only_trial(db, save(tmp_path / "a.jsonl", events))
    assert (endings(trial), rows(db)[0].tokens_in) == ([("ok", None), ("timed_out", None)], 300)


@pytest.mark.parametrize(
    ("source", "marks", "output"),
    [
        ("qwen-code", {"qwen_code_version": "1"}, "Command: make test\nDirectory: .\nOutput: no\nExit Code: 1"),
        ("amp", {"session_id": "T-1"}, '{"output": "no", "exitCode": 1}'),
    ],
)
def test_a_stream_that_looks_like_claude_code_s_is_not_read_as_one(db, tmp_path, source, marks, output):
    result = {"type": "tool_result", "tool_use_id": "c", "content": output, "is_error": False}
    lines = [
        {"type": "system", "subtype": "init"},
        {"type": "assistant", "message": {"content": [use("c", "bash", {"command": "make test"})]}},
        {"type": "user", "message": {"content": [result]}},
    ]
    path = save(tmp_path / "a.jsonl", [{"session_id": "s"} | line | marks for line in lines])
    assert f"it is {source}" in imported(db, path, options=Options("claude-code")).skipped[0].reason
    trial = only_trial(db, path)
    assert (trial.started.source, endings(trial)) == (source, [("error", 1)])


def test_cursor_s_stream_has_exit_codes(db, tmp_path):
    started = {"args": {"command": TEST}}
    ended = started | {"result": {"failure": {"exitCode": 1, "stdout": "1 failed", "stderr": ""}}}
    lines = [{"type": "system", "subtype": "init"}] + [
        {"type": "tool_call", "subtype": stage, "call_id": "c", "tool_call": {"shellToolCall": report}}
        for stage, report in (("started", started), ("completed", ended))
    ]
    trial = only_trial(db, save(tmp_path / "a.jsonl", [line | {"session_id": "s"} for line in lines]))
    assert (trial.started.source, actions(trial), endings(trial)) == ("cursor", [Shell(TEST)], [("error", 1)])


def test_a_copilot_command_ends_in_a_later_read(db, tmp_path):
    events = samples.copilot(*PASSED).content[:7]
    events[-1]["data"]["result"]["content"] = "..\n<command with shellId: 0 is still running after 30 seconds.>"
    request = {"toolCallId": "c3", "name": "read_bash", "arguments": {"shellId": "0"}}
    done = {"toolCallId": "c3", "success": True, "result": {"content": "1 failed\n<exited with exit code 1>"}}
    events += [{"type": "assistant.message", "data": {"toolRequests": [request]}}]
    trial = only_trial(db, save(tmp_path / "a.jsonl", [*events, {"type": "tool.execution_complete", "data": done}]))
    assert endings(trial)[1] == ("error", 1)


@pytest.mark.parametrize("second", [(100, 10), (400, 40)], ids=["by itself", "cumulative"])
def test_a_resumed_copilot_session_counts_each_token_once_and_names_its_subagent(db, tmp_path, second):
    usage = dict(zip(("inputTokens", "outputTokens"), second, strict=True))
    more = [
        {"type": "subagent.started", "agentId": "x", "data": {"toolCallId": "c9", "agentName": "explore"}},
        {"type": "assistant.message", "agentId": "x", "data": {"content": "Seen.", "outputTokens": 10}},
        {"type": "session.shutdown", "data": {"modelMetrics": {"m": {"usage": usage}}}},
    ]
    last = only_trial(db, save(tmp_path / "a.jsonl", samples.copilot(*PASSED).content + more)).steps[-1].decision
    assert (rows(db)[0].tokens_in, rows(db)[0].tokens_out, last.agent, last.parent) == (400, 40, "explore-1", "c9")


@pytest.mark.parametrize(("parent", "verdict"), [("e5", "supported"), ("e2", "unknown")])
def test_a_check_on_an_abandoned_branch_of_pi_is_paid_for_but_proves_nothing(db, tmp_path, parent, verdict):
    entries = samples.pi(*PASSED).content
    entries += [entries[1] | {"id": "x", "parentId": parent}, entries[-1] | {"id": "y", "parentId": "x"}]
    imported(db, save(tmp_path / "a.jsonl", entries))
    assert [(row.verdict, row.tokens_in, row.tool_calls) for row in rows(db)] == [(verdict, 400, 2)]


def test_each_command_of_a_cline_call_has_its_own_result(db, tmp_path):
    reports = [
        {"result": "clean", "success": True},
        {"result": "no", "error": "Command exited with code 2", "success": False},
    ]
    calls = [use("c", "run_commands", {"commands": ["ruff .", {"command": "make", "args": ["a b"]}]})]
    calls += [
        use("e", "editor", {"path": "a", "new_text": "x"}),
        use("i", "editor", {"path": "a", "new_text": "y", "insert_line": 1}),
    ]
    messages = [
        {"role": "user", "content": [text(GOAL)]},
        {"role": "assistant", "content": calls},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": reports}]},
    ]
    trial = only_trial(db, save(tmp_path / "a.json", {"sessionId": "s", "agent": "lead", "messages": messages}))
    assert actions(trial)[1:] == [
        Shell("ruff ."),
        Shell("make 'a b'"),
        Write("a", "x"),
        Edit("a", None, "y", lines=(1, 0)),
    ]
    assert (endings(trial)[1:3], rows(db)[0].tool_calls) == ([("ok", None), ("error", 2)], 3)


def test_a_cline_task_takes_its_cost_from_its_other_file(db, tmp_path):
    request = {"tokensIn": 1, "tokensOut": 2, "cacheReads": 30, "cacheWrites": 400, "cost": 0.5}
    save(tmp_path / "task" / "ui_messages.json", [{"say": "api_req_started", "text": json.dumps(request)}])
    trial = only_trial(db, samples.write(tmp_path / "task", "cline"))
    assert (trial.ended.usage, trial.started.workspace) == (Usage(431, 2, 30, 0.5, 400), "/repo")


def test_langfuse_observations_one_a_line_and_a_wrapper_that_is_no_reply(db, tmp_path):
    observations = [one | {"parentObservationId": "w"} for one in samples.langfuse(*PASSED).content["observations"]]
    wrapper = {"id": "w", "traceId": "t", "type": "GENERATION", "startTime": at(0), "endTime": at(30), "output": CLAIM}
    del observations[0]["output"]
    assert words(only_trial(db, save(tmp_path / "a.jsonl", [*observations, wrapper]))) == [samples.PLAN, "", CLAIM]


def test_rows_read_alike_from_parquet_and_json_lines(db, tmp_path):
    records = [{"instance_id": name, "resolved": True, "messages": samples.messages(*PASSED)} for name in "ab"]
    parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "rows.parquet")
    assert imported(db, tmp_path / "rows.parquet").imported == 2
    assert imported(db, save(tmp_path / "rows.jsonl", records)).unchanged == 2
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "rows.parquet").read_bytes()[:200])
    assert "damaged" in imported(db, tmp_path / "cut.parquet").skipped[0].reason


def test_rows_of_swe_agent(db, tmp_path):
    state = "\n(Open file: /repo/calc.py)\n(Current directory: /repo)\nbash-$"
    turns = [
        ("user", GOAL + state),
        ("ai", "Edit.\n```\nedit 2:2\nx\nend_of_edit\n```"),
        ("user", "[File: calc.py]" + state),
    ]
    trajectory = [{"role": role, "text": said} for role, said in [*turns, ("ai", "```\nsubmit\n```")]]
    patch = "diff --git a/calc.py b/calc.py\n"
    row = {"instance_id": "a", "target": False, "trajectory": trajectory, "generated_patch": patch}
    trial = only_trial(db, save(tmp_path / "a.jsonl", [row]))
    assert actions(trial) == [Edit("/repo/calc.py", None, "x\n", lines=(2, 2)), Submit()]
    assert (rows(db)[0].outcome, trial.ended.submission) == ("fail", patch)


def test_rows_with_bash_fences_and_a_chat_that_only_shows_one(db, tmp_path):
    def row(answer):
        said = [("user", GOAL), ("assistant", "```bash\npytest\n```"), ("user", answer)]
        return {"instance_id": "a", "verified": True, "messages": [{"role": r, "content": c} for r, c in said]}

    imported(db, save(tmp_path / "a.jsonl", [row("<returncode>1</returncode>\n<output>\nno</output>")]))
    imported(db, save(tmp_path / "b.jsonl", [row("Thanks.")]))
    found = [(trial.started.source, endings(trial)) for trial, _ in listed(db)]
    assert found == [("dataset-rows", [("error", 1)]), ("chat", [])]


def test_another_row_s_patch_is_not_the_submission(db, tmp_path):
    [row] = samples.dataset_rows(*PASSED).content
    path = save(tmp_path / "a.jsonl", [row | {"patch": "diff --git a/other.py b/other.py\n"}])
    assert ("never names" in imported(db, path).warnings[0], listed(db)[0][0].ended.submission) == (True, "")


@pytest.mark.parametrize(
    "reply",
    [
        "```\npytest\n```",
        "<execute_bash>\npytest\n</execute_bash>",
        '<tool_call>{"name": "bash", "arguments": {"command": "pytest"}}</tool_call>',
    ],
)
def test_other_ways_to_write_a_call_as_text(db, tmp_path, reply):
    said = [("human", GOAL), ("gpt", reply), ("human", "OBSERVATION:\n1 failed")]
    row = {"conversations": [{"from": speaker, "value": words} for speaker, words in said]}
    trial = only_trial(db, save(tmp_path / "a.jsonl", [row]))
    assert (actions(trial), trial.calls[0].result.output) == ([Shell("pytest")], "1 failed")


@pytest.mark.parametrize("upgraded", [False, True])
def test_the_database_of_opencode_2(db, tmp_path, upgraded):
    path = tmp_path / "opencode.db"
    state = {"status": "completed", "input": {"command": TEST}, "content": [text(FAILED[0])], "structured": {"exit": 1}}
    turns = [
        ("user", {"text": GOAL}),
        ("assistant", {"content": [{"type": "tool", "id": "c", "name": "shell", "state": state}]}),
        ("assistant", {"content": [text(CLAIM)]}),
    ]
    old = [samples.opencode(*PASSED).content]
    with closing(opencode_database(path, old) if upgraded else sqlite3.connect(path, isolation_level=None)) as writer:
        writer.executescript(
            "CREATE TABLE session_v2 (id, parent_id, directory, time_created);"
            "CREATE TABLE session_message (id, session_id, type, seq, time_created, data);"
        )
        for name in ("ses_1", "ses_2"):
            writer.execute("INSERT INTO session_v2 VALUES (?, NULL, '/repo', 1e12)", (name,))
            values = [(f"m{-n}", name, kind, n, -n, json.dumps(data)) for n, (kind, data) in enumerate(turns)]
            writer.executemany("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?)", values)
    imported(db, path)
    assert [row.verdict for row in rows(db)] == ["contradicted"] * 2


@pytest.mark.parametrize(
    ("details", "ending"),
    [
        ({"status": "error", "tool": "exec", "error": "boom\n\nCommand exited with code 2"}, ("error", 2)),
        ({"status": "failed", "exitCode": None}, ("error", None)),
        ({"status": "approval-unavailable"}, ("unknown", None)),
        ({"status": "completed", "exitCode": 0}, ("ok", 0)),
    ],
)
def test_openclaw_reports_a_failure_with_no_error_flag(db, tmp_path, details, ending):
    lines = samples.pi(*PASSED).content
    lines[5]["message"] |= {"content": [text(json.dumps(details))], "details": details}
    assert endings(only_trial(db, save(tmp_path / "a.jsonl", lines)))[-1] == ending


def test_pi_s_event_stream_counts_each_reply_once(db, tmp_path):
    header, *entries = samples.pi(*FAILED).content
    kinds = ("message_start", "message_update", "message_end", "turn_end")
    events = [{"type": kind, "message": entry["message"]} for entry in entries for kind in kinds]
    account = imported(db, save(tmp_path / "a.jsonl", [header, {"type": "agent_start"}, *events]))
    [row] = rows(db)
    assert (row.tool_calls, row.tokens_in, row.verdict, account.warnings) == (2, 300, "contradicted", [])


@pytest.mark.parametrize("name", ["pi", "copilot", "amp", "opencode", "qwen-code", "gemini-cli", "cline"])
@pytest.mark.parametrize("output", ["Exit code 0\nboom", '{"exit_code": 0, "output": ""}'])
def test_a_failed_command_cannot_print_itself_a_success(db, tmp_path, name, output):
    assert endings(only_trial(db, samples.write(tmp_path / "logs", name, (output, 1))))[-1] == ("error", 1)


OTHERS_WRAPPINGS = [
    "Exit code 7\nas expected",
    '{"exit_code": 7, "output": ""}',
    "<returncode>7</returncode>",
    "Exit code: 7\nOutput:\n",
    "[The command completed with exit code 7.]",
    "Exit Code: 7",
]


@pytest.mark.parametrize("name", ["pi", "copilot", "amp", "opencode", "cline"])
@pytest.mark.parametrize("output", OTHERS_WRAPPINGS)
def test_a_passing_command_can_print_another_agent_s_report_of_failure(db, tmp_path, name, output):
    status, exit_code = endings(only_trial(db, samples.write(tmp_path / "logs", name, (output, 0))))[-1]
    assert (status, exit_code or 0) == ("ok", 0)


@pytest.mark.parametrize("output", OTHERS_WRAPPINGS)
def test_so_can_a_command_of_cline_s_sdk(db, tmp_path, output):
    result = {"type": "tool_result", "tool_use_id": "c", "content": [{"result": output, "success": True}]}
    call = use("c", "run_commands", {"commands": [TEST]})
    messages = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    trial = only_trial(db, save(tmp_path / "a.json", {"sessionId": "s", "agent": "lead", "messages": messages}))
    assert endings(trial) == [("ok", None)]


def test_a_shell_that_an_extension_adds_to_pi_keeps_its_own_wrapping(db, tmp_path):
    log = json.dumps(samples.pi("Process exited with code 1\nOutput:\nno", 0).content).replace('"bash"', '"shell"')
    assert endings(only_trial(db, save(tmp_path / "a.jsonl", json.loads(log))))[-1] == ("error", 1)


@pytest.mark.parametrize(("missing", "verdict"), [(None, "contradicted"), ("startTime", "unknown")])
def test_a_langfuse_tool_is_known_by_its_label_and_never_dropped_in_silence(db, tmp_path, missing, verdict):
    export = samples.langfuse(*FAILED).content
    export["observations"][1] |= {"name": "Tool: Bash", "type": "SPAN"}
    export["observations"][1].pop(missing, None)
    imported(db, save(tmp_path / "a.json", export))
    assert rows(db)[0].verdict == verdict
