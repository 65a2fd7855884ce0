"""Plain lists of OpenAI or Anthropic messages, in any of their usual containers."""

from collections.abc import Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import MessageReader, is_response_item, role_of
from trajstore.formats.builder.values import Json, as_dict, as_float, dig, first_of, objects, outcome_of, text_of

_LISTS = ("messages", "conversation", "conversations", "history", "trajectory", "input")


def detect(log: Log) -> bool:
    if log.head:
        return any(_is_message(record) or _messages_in(record) for record in log.head)
    return bool(_messages_in(next(log.records(), None)))


def read(log: Log) -> Iterator[ParsedTrial]:
    return each_trial(_conversations(log), lambda record: _trial(log, record))


def _is_message(record: Json) -> bool:
    return role_of(record) is not None and any(key in record for key in ("content", "tool_calls", "function_call"))


def _messages_in(record: Any) -> list[Json]:
    candidates = [record] if isinstance(record, list) else map(as_dict(record).get, _LISTS)
    return next((messages for messages in map(objects, candidates) if any(map(_is_message, messages))), [])


def _conversations(log: Log) -> Iterator[Json]:
    """A record is a whole conversation, or one message of the file's own."""
    loose = []
    for record in log.records():
        fields = record if isinstance(record, dict) else {}
        if "role" in fields or is_response_item(fields):
            loose.append(fields)
        elif messages := _messages_in(record):
            yield fields | {"messages": messages}
        else:
            log.unknown_record(str(fields.get("type") or next(iter(fields), "record that is not a message")))
    if loose:
        yield {"messages": loose}


def _trial(log: Log, record: Json) -> ParsedTrial:
    conversation = Conversation(
        "chat",
        task=first_of(record, "instance_id", "task_id"),
        attempt=first_of(record, "attempt", "trial", "epoch"),
        session=first_of(record, "session_id", "conversation_id", "id"),
        model=record.get("model") or dig(record, "response", "model"),
    )
    conversation.message("system", first_of(record, "system", "instructions"))
    reader = MessageReader(log, conversation)
    for message in record["messages"]:
        reader.add(message)
    # A completion log ends with a reply whose calls had not yet run. Without calls, it is the last word.
    for choice in objects(dig(record, "response", "choices"))[:1]:
        reply = as_dict(choice.get("message"))
        if reply.get("tool_calls"):
            log.warn("the calls of its last reply have no results in the log, and were left out")
            conversation.message("harness", text_of(reply.get("content")))
        else:
            reader.add(reply | {"role": "assistant"})
    grader = next((key for key in ("resolved", "reward") if as_float(record.get(key)) is not None), "reward")
    return ParsedTrial(conversation.end(), outcome_of(as_float(record.get(grader)), grader))


FORMAT = Format("chat", detect, read)
