"""Plain lists of OpenAI or Anthropic messages, in any of their usual containers."""

import re
from collections.abc import Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, Outcome, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import MessageReader, is_response_item, role_of
from trajstore.formats.builder.text_calls import has_text_calls, split_calls
from trajstore.formats.builder.tool_output import NO_OUTPUT
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_float,
    dig,
    first_of,
    json_text,
    objects,
    outcome_of,
    reasoning_in,
    reasoning_of,
    text_of,
    uploaded_folder,
)

_LISTS = ("messages", "conversation", "conversations", "history", "trajectory", "input")
_OUTCOMES = ("resolved", "target", "verified", "reward")
_PATCHES = ("patch", "model_patch", "generated_patch", "output_patch", "git_patch")
# How each harness opens a tool's answer, where that is a user's message.
_ANSWER = re.compile(r"(?P<swe>OBSERVATION:\n?)|(?P<openhands>EXECUTION RESULT of \[.*?\]:\n?)|<tool_response>\n?|")
_TRUTHS = {"true": 1.0, "false": 0.0}


def detect(log: Log) -> bool:
    if log.head:
        return any(_is_message(record) or messages_in(record) for record in log.head)
    return bool(messages_in(next(log.records(), None)))


def read(log: Log) -> Iterator[ParsedTrial]:
    return each_trial(_conversations(log), lambda record: chat_trial(log, record, "chat"))


def _is_message(record: Json) -> bool:
    return role_of(record) is not None and any(key in record for key in ("content", "tool_calls", "function_call"))


def messages_in(record: Any) -> list[Json]:
    candidates = [record] if isinstance(record, list) else map(as_dict(record).get, _LISTS)
    listed = ([_from_sharegpt(message) for message in objects(candidate)] for candidate in candidates)
    return next((messages for messages in listed if any(map(_is_message, messages))), [])


def _from_sharegpt(message: Json) -> Json:
    if "from" not in message or "value" not in message:
        return message
    if message["from"] == "function_call":
        return {"role": "assistant", "function_call": as_dict(message["value"])}
    role = {"gpt": "assistant", "observation": "tool"}.get(str(message["from"]), message["from"])
    return {"role": role, "content": message["value"]}


def _conversations(log: Log) -> Iterator[Json]:
    """A record is a whole conversation, or one message of the file's own."""
    loose = []
    for record in log.records():
        fields = record if isinstance(record, dict) else {}
        if "role" in fields or is_response_item(fields):
            loose.append(fields)
        elif messages := messages_in(record):
            yield fields | {"messages": messages}
        else:
            log.unknown_record(str(fields.get("type") or next(iter(fields), "record that is not a message")), fields)
    if loose:
        yield {"messages": loose}


def facts_of(record: Json) -> Json:
    return {
        "task": first_of(record, "instance_id", "task_id"),
        "attempt": first_of(record, "attempt", "trial", "epoch"),
        "session": first_of(record, "session_id", "conversation_id", "id", "traj_id", "trajectory_id"),
        "model": first_of(record, "model", "model_name") or dig(record, "response", "model"),
    }


def outcome_in(record: Json) -> Outcome | None:
    """In other data sets, `target` is the right answer, so only true or false is taken from it."""
    keys = (key for key in _OUTCOMES if key in ("resolved", "reward") or isinstance(record.get(key), bool))
    scores = ((key, _TRUTHS.get(str(record.get(key)).lower(), as_float(record.get(key)))) for key in keys)
    return next((outcome_of(score, key) for key, score in scores if score is not None), None)


def submission_in(log: Log, record: Json, messages: list[Json]) -> str:
    """Published rows can carry another row's patch. One is taken only if the conversation names a file of it."""
    patch = text_of(first_of(record, *_PATCHES) or dig(record, "test_result", "git_patch"))
    names = {path.rpartition("/")[2] for path in re.findall(r"^diff --git a/(\S+)", patch, re.MULTILINE)}
    if names and not any(map(json_text(messages).__contains__, names)):
        log.warn("a row's patch changes only files that its conversation never names, and was left out")
        return ""
    return patch if names else ""


def chat_trial(log: Log, record: Json, source: str) -> ParsedTrial:
    conversation, messages = Conversation(source, **facts_of(record)), record["messages"]
    conversation.message("system", first_of(record, "system", "instructions"))
    reader, in_text = MessageReader(log, conversation), has_text_calls(messages)
    for message in messages:
        if not (in_text and _add_text_message(conversation, message)):
            reader.add(message)
    # A completion log ends with a reply whose calls had not yet run. Without calls, it is the last word.
    for choice in objects(dig(record, "response", "choices"))[:1]:
        reply = as_dict(choice.get("message"))
        if reply.get("tool_calls"):
            log.warn("the calls of its last reply have no results in the log, and were left out")
            conversation.message("harness", text_of(reply.get("content")))
            conversation.gap("the log stops before the calls of its last reply")
        else:
            reader.add(reply | {"role": "assistant"})
    conversation.describe(workspace=uploaded_folder(conversation.facts.get("goal", "")))
    return ParsedTrial(conversation.end(submission=submission_in(log, record, messages)), outcome_in(record))


def _add_text_message(conversation: Conversation, message: Json) -> bool:
    """Takes a reply whose calls are text, or the message that answers them. False for any other."""
    role, text = role_of(message), text_of(message.get("content"))
    if role == "assistant":
        prose, requests = split_calls(text)
        if requests:
            conversation.decide(prose, reasoning_in(message) or reasoning_of(message.get("content")))
            for tool, arguments in requests:
                conversation.call(None, tool, arguments)
        return bool(requests)
    calls = conversation.open_calls()
    if role == "system" or not calls:
        return False
    # Where a reply made several calls and one text answers them, the others stay unanswered.
    *answers, rest = text.split("</tool_response>")
    for call, answer in zip(calls, answers or [rest], strict=False):
        opening = _ANSWER.match(answer := answer.lstrip("\n"))
        assert opening
        conversation.describe(agent="swe-agent" if opening["swe"] else opening["openhands"] and "openhands")
        conversation.answer(call, "" if (output := answer[opening.end() :]).strip() == NO_OUTPUT else output)
    return True


FORMAT = Format("chat", detect, read)
