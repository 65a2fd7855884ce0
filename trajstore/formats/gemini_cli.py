"""Gemini CLI's saved sessions: one JSON object, or JSON Lines of messages and updates."""

import re
from collections.abc import Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.pairing import runs_command
from trajstore.formats.builder.tool_output import without_untrusted_tags
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_int,
    as_keyword,
    as_list,
    dig,
    first_of,
    objects,
    sessions_in,
    sum_of,
    text_of,
    usage_from,
)
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, ResultStatus

_STATUSES: dict[str, ResultStatus] = {"success": "ok", "error": "error", "cancelled": "cancel_confirmed"}
_WORKSPACE = re.compile(r"Workspace Directories:\W*?- (\S.*)|currently working in the directory: (\S.*)")


def detect(log: Log) -> bool:
    return any("sessionId" in record and "projectHash" in record for record in log.head)


def read(log: Log) -> Iterator[ParsedTrial]:
    # A resumed session changes its id by `$set`, and stays one trial.
    sessions = sessions_in(log.records(), lambda record: record.get("sessionId") if "projectHash" in record else None)
    return each_trial(sessions, lambda records: _trial(log, records))


def _trial(log: Log, records: list[Json]) -> ParsedTrial:
    header: Json = {}
    # A message is written again each time that it changes, and its last copy stands.
    messages: dict[str, Json] = {}
    for record in records:
        if "$rewindTo" in record:
            messages[f"rewind {len(messages)}"] = record
        elif "$set" in record or "sessionId" in record:
            header |= as_dict(record.get("$set", record))
            for message in objects(header.pop("messages", None)):
                messages[str(message.get("id", len(messages)))] = message
        elif "id" in record:
            messages[str(record["id"])] = record
        else:
            log.unknown_record(next(iter(record), "empty record"), record)
    # Early versions of Qwen Code, a fork, wrote the same files.
    name = "qwen-code" if any(message.get("type") == "qwen" for message in messages.values()) else "gemini-cli"
    conversation = Conversation(name, session=header.get("sessionId"), agent=name, time=header.get("startTime"))
    conversation.mark(None)
    for key, message in messages.items():
        if "$rewindTo" in message:
            # Rewinding to an unknown id takes back everything.
            conversation.continue_from(message["$rewindTo"] if str(message["$rewindTo"]) in messages else None)
        else:
            # A rewind takes back the message that it names, so the place is the one before it.
            conversation.mark(key)
            _add(log, conversation, message)
    return ParsedTrial(conversation.end(time=header.get("lastUpdated")))


def _add(log: Log, conversation: Conversation, message: Json) -> None:
    kind, time, content = as_keyword(message.get("type")), message.get("timestamp"), message.get("content")
    if isinstance(content, list):
        # Calls, their results and thoughts are repeated here as parts.
        content = [
            part for part in content if not isinstance(part, dict) or ("text" in part and not part.get("thought"))
        ]
    if kind == "user":
        if folder := _WORKSPACE.search(text_of(content)):
            conversation.describe(workspace=(folder[1] or folder[2]).strip())
        conversation.user(content, time=time)
    elif kind in ("gemini", "qwen"):
        thoughts = [
            ": ".join(filter(None, (text_of(thought.get("subject")), text_of(thought.get("description")))))
            for thought in objects(message.get("thoughts"))
        ]
        usage = gemini_usage(
            *map(as_dict(message.get("tokens")).get, ("input", "output", "thoughts", "cached", "total"))
        )
        conversation.decide(
            content, thoughts, usage=usage, model=message.get("model"), reply=message.get("id"), time=time
        )
        for call in objects(message.get("toolCalls")):
            _add_call(conversation, call, time)
    else:
        if kind not in ("info", "error", "warning"):
            log.unknown_record(f"message of type {kind}", message)
        conversation.message("harness", content, time=time)


def _add_call(conversation: Conversation, record: Json, time: Any) -> None:
    call = conversation.call(record.get("id"), record.get("name"), record.get("args"), time=time)
    if str(record.get("status")) in _STATUSES or record.get("result"):
        result = record.get("result")
        text = response_text(as_list(result) or [result]) or text_of(result or record.get("resultDisplay"))
        answer_gemini_call(conversation, call, text, record.get("status"), record.get("timestamp"))


def response_text(parts: list[Any]) -> str:
    responses = [as_dict(dig(part, "functionResponse", "response")) for part in parts]
    texts = [text_of(first_of(response, "output", "error") or response or None) for response in responses]
    return without_untrusted_tags("\n".join(filter(None, texts)))


def answer_gemini_call(conversation: Conversation, call: Any, text: str, stated: Any, time: Any) -> None:
    """ "success" says that the tool worked, also of a command that failed. Only the shell's own report tells."""
    status = _STATUSES.get(str(stated))
    found = call if isinstance(call, Call) else conversation.open_call(call)
    if text.startswith("[Operation Cancelled]") and re.search("did not allow|denied", text[:100]):
        status = "refused"
    elif found and runs_command(found) and status == "ok" and not _is_plain_output(text):
        status = "unknown"
    conversation.answer(call, text, status, time=time)


def _is_plain_output(text: str) -> bool:
    """An exit code of 0 is left out. Text that was added after the report hides a code or a signal from its reader."""
    return text.startswith("Output: ") and not re.search(r"\n(?:Exit Code|Signal): ", text)


def gemini_usage(tokens_in: Any, answer: Any, thoughts: Any, cached: Any, total: Any) -> Usage | None:
    """Thoughts are output. Where the total shows that the answer's count holds them, they are not added again."""
    included = total is not None and as_int(total) == sum_of(tokens_in, answer)
    return usage_from(tokens_in, answer if included else sum_of(answer, thoughts), cached)


FORMAT = Format("gemini-cli", detect, read)
