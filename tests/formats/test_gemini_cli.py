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


def test_rewinding_over_a_call_is_a_gap(tmp_path):
    lines = [HEADER, ASK, {**REPLY, "toolCalls": [CALL]}, {"$rewindTo": "1"}]
    trial = read(gemini_cli, tmp_path / "s.jsonl", lines).trial
    assert (len(trial.calls), len(trial.gaps)) == (1, 1)


def test_rewinding_to_an_unknown_message_takes_back_every_call(tmp_path):
    lines = [HEADER, ASK, {**REPLY, "toolCalls": [CALL]}, {"$rewindTo": "gone"}]
    assert len(read(gemini_cli, tmp_path / "s.jsonl", lines).trial.gaps) == 1


def test_sessions_joined_end_to_end_come_apart_and_name_their_replies(tmp_path):
    lines = [HEADER, ASK, REPLY, {"$set": {"sessionId": "resumed"}}, HEADER | {"sessionId": "t"}, ASK, REPLY]
    trials = read(gemini_cli, tmp_path / "s.jsonl", lines).trials
    assert [(trial.started.session, trial.steps[0].decision.reply) for trial in trials] == [
        ("resumed", "2"),
        ("t", "2"),
    ]
