import pytest

from tests.formats.reading import endings, read, words
from trajstore.formats import gemini_cli

HEADER = {"sessionId": "s", "projectHash": "p"}
RESPONSE = {"functionResponse": {"response": {"output": "Output: no\nExit Code: 2\nProcess Group PGID: 9"}}}
CALL = {
    "id": "c",
    "name": "run_shell_command",
    "args": {"command": "pytest"},
    "status": "success",
    "result": [RESPONSE],
}
ASK = {"id": "1", "type": "user", "content": [{"text": "Fix it."}]}
REPLY = {"id": "2", "type": "gemini", "content": "Test.", "tokens": {"input": 9}}


def test_both_shapes_read_alike_and_the_last_copy_of_a_message_stands(tmp_path):
    full = {**REPLY, "toolCalls": [CALL]}
    lines = read(gemini_cli, tmp_path / "s.jsonl", [HEADER, {"$set": {"messages": [ASK]}}, REPLY, full])
    whole = read(gemini_cli, tmp_path / "s.json", {**HEADER, "messages": [ASK, full]})
    assert lines.parsed == whole.parsed
    assert (lines.trial.started.goal, words(lines.trial), endings(lines.trial)) == (
        "Fix it.",
        ["Test."],
        [("error", 2)],
    )


@pytest.mark.parametrize(("target", "tools"), [("1", ["rewind"]), ("gone", ["rewind"]), ("3", [])])
def test_rewinding_over_a_command_is_an_unknown_write(tmp_path, target, tools):
    lines = [HEADER, ASK, {**REPLY, "toolCalls": [CALL]}, ASK | {"id": "3"}, {"$rewindTo": target}]
    assert [call.call.tool for call in read(gemini_cli, tmp_path / "s.jsonl", lines).trial.calls[1:]] == tools


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(
    ("output", "ending"),
    [
        ("Output: no\nExit Code: 1\nProcess Group PGID: 9", ("error", 1)),
        ("Output: fine\nProcess Group PGID: 9", ("ok", 0)),
        ("Output: half\nSignal: 9\nProcess Group PGID: 9", ("unknown", None)),
        (
            "Command: x\nDirectory: (root)\nOutput: half\nError: (none)\nExit Code: (none)\nSignal: 15",
            ("unknown", None),
        ),
        ("Command was automatically cancelled because it exceeded the timeout of 5.0 minutes", ("timed_out", None)),
        ("Command was cancelled by user before it could complete.", ("cancel_confirmed", None)),
        ("Command moved to background (PID: 41). Output hidden.", ("unknown", None)),
        ("A model's summary of the output.", ("unknown", None)),
    ],
)
def test_a_successful_tool_is_no_successful_command(tmp_path, output, ending, wrapped):
    output = f"<untrusted_context>\n{output}\n</untrusted_context>" if wrapped else output
    call = CALL | {"result": [{"functionResponse": {"response": {"output": output}}}]}
    assert endings(read(gemini_cli, tmp_path / "s.jsonl", [HEADER, REPLY | {"toolCalls": [call]}]).trial) == [ending]


def test_sessions_joined_end_to_end_come_apart_and_name_their_replies(tmp_path):
    lines = [HEADER, ASK, REPLY, {"$set": {"sessionId": "resumed"}}, HEADER | {"sessionId": "t"}, ASK, REPLY]
    trials = read(gemini_cli, tmp_path / "s.jsonl", lines).trials
    assert [(trial.started.session, trial.steps[0].decision.reply) for trial in trials] == [
        ("resumed", "2"),
        ("t", "2"),
    ]
