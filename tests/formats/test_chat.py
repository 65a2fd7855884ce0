import json

import pytest

from tests.formats.reading import actions, endings, read, words
from trajstore.formats import chat
from trajstore_schemas.actions import Shell

ASK, DONE = {"role": "user", "content": "Fix it."}, {"role": "assistant", "content": "Done."}
FUNCTION = {"name": "bash", "arguments": '{"command": "pytest"}'}
FAILED = "Exit code 1\nno"
SHAPES = {
    "openai": [
        {"role": "assistant", "content": None, "tool_calls": json.dumps([{"id": "c", "function": FUNCTION}])},
        {"role": "tool", "tool_call_id": "c", "content": FAILED},
    ],
    "legacy": [{"role": "assistant", "function_call": FUNCTION}, {"role": "function", "content": FAILED}],
    "responses": [
        {"type": "function_call", "call_id": "c", **FUNCTION},
        {"type": "function_call_output", "call_id": "c", "output": FAILED},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c", "name": "bash", "input": {"command": "pytest"}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": FAILED, "is_error": True}]},
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_in_every_container(tmp_path, shape):
    messages = [ASK, *SHAPES[shape], DONE]
    containers = [
        ("list.json", messages, 1),
        ("object.json", {"messages": messages}, 1),
        ("completion.json", {"messages": messages[:-1], "response": {"choices": [{"message": DONE}]}}, 1),
        ("messages.jsonl", messages, 1),
        ("objects.jsonl", [{"metadata": {}}, {"messages": messages}, {"messages": messages}], 2),
        ("lists.jsonl", [messages, messages], 2),
    ]
    for name, content, count in containers:
        trials = read(chat, tmp_path / name, content).trials
        assert len(trials) == count
        for trial in trials:
            assert (trial.started.goal, words(trial)) == ("Fix it.", ["", "Done."])
            assert (actions(trial), endings(trial)) == ([Shell("pytest")], [("error", 1)])


def test_roles_read_however_they_are_typed_and_an_unknown_one_is_counted(tmp_path):
    messages = [ASK, {**DONE, "role": " Assistant "}, {"role": "critic", "content": "No."}]
    reading = read(chat, tmp_path / "t.json", messages)
    assert (words(reading.trial), reading.unknown) == (["Done."], {"message with role critic": 1})


def test_two_anthropic_replies_in_a_row_keep_the_seconds_call(tmp_path):
    blocks = [{"type": "text", "text": "Look."}, {"type": "tool_use", "id": "c", "name": "ls", "input": {}}]
    messages = [{"type": "message", "role": "assistant", "content": [block]} for block in blocks]
    assert len(read(chat, tmp_path / "a.json", messages).trial.calls) == 1
