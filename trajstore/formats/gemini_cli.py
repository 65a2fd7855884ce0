"""Gemini CLI's saved sessions: one JSON object, or JSON Lines of messages and updates."""

import re
from collections.abc import Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.pairing import runs_command
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_keyword,
    as_list,
    dig,
    first_of,
    objects,
    text_of,
    usage_from,
)
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Gap, ResultStatus

_STATUSES: dict[str, ResultStatus] = {"success": "ok", "error": "error", "cancelled": "cancel_confirmed"}
_WORKSPACE = re.compile(r"Workspace Directories:\W*?- (\S.*)|currently working in the directory: (\S.*)")


def detect(log: Log) -> bool:
    return any("sessionId" in record and "projectHash" in record for record in log.head)


def read(log: Log) -> Iterator[ParsedTrial]:
    return each_trial(_sessions(log), lambda records: _trial(log, records))


def _sessions(log: Log) -> Iterator[list[Json]]:
    """Files joined end to end come apart again. A resumed session changes its id by `$set`."""
    records: list[Json] = []
    session = None
    for record in map(as_dict, log.records()):
        if "projectHash" in record:
            if session not in (None, record.get("sessionId")):
                yield records
                records = []
            session = record.get("sessionId")
        records.append(record)
    yield records


def _trial(log: Log, records: list[Json]) -> ParsedTrial:
    header: Json = {}
    # A message is written again each time that it changes, and its last copy stands.
    messages: dict[str, Json] = {}
    rewound_calls = False
    for record in records:
        if "$rewindTo" in record:
            ids = list(messages)
            # Rewinding to an unknown id takes back everything.
            undone = ids[ids.index(record["$rewindTo"]) :] if record["$rewindTo"] in ids else ids
            rewound_calls |= any(messages[key].get("toolCalls") for key in undone)
        elif "$set" in record or "sessionId" in record:
            header |= as_dict(record.get("$set", record))
            for message in objects(header.pop("messages", None)):
                messages[str(message.get("id", len(messages)))] = message
        elif "id" in record:
            messages[str(record["id"])] = record
        else:
            log.unknown_record(next(iter(record), "empty record"))
    conversation = Conversation(
        "gemini-cli", session=header.get("sessionId"), agent="gemini-cli", time=header.get("startTime")
    )
    for message in messages.values():
        _add(log, conversation, message)
    if rewound_calls:
        conversation.events.append(Gap("the session was rewound, and the log does not say whether its files were too"))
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
    elif kind == "gemini":
        thoughts = [
            ": ".join(filter(None, (text_of(thought.get("subject")), text_of(thought.get("description")))))
            for thought in objects(message.get("thoughts"))
        ]
        usage = _usage(as_dict(message.get("tokens")))
        conversation.decide(
            content, thoughts, usage=usage, model=message.get("model"), reply=message.get("id"), time=time
        )
        for call in objects(message.get("toolCalls")):
            _add_call(conversation, call, time)
    else:
        if kind not in ("info", "error", "warning"):
            log.unknown_record(f"message of type {kind}")
        conversation.message("harness", content, time=time)


def _add_call(conversation: Conversation, record: Json, time: Any) -> None:
    call = conversation.call(record.get("id"), record.get("name"), record.get("args"), time=time)
    status, result = _STATUSES.get(str(record.get("status"))), record.get("result")
    if status is None and not result:
        return
    responses = [as_dict(dig(part, "functionResponse", "response")) for part in as_list(result) or [result]]
    texts = [text_of(first_of(response, "output", "error") or response or None) for response in responses]
    text = "\n".join(filter(None, texts)) or text_of(result or record.get("resultDisplay"))
    if (
        runs_command(call)
        and status == "ok"
        and re.search(r"^Exit Code: \(none\)|^Signal: (?!0|\(none\))", text, re.MULTILINE)
    ):
        status = "unknown"
    conversation.answer(call, text, status, time=record.get("timestamp"))


def _usage(tokens: Json) -> Usage | None:
    return usage_from(tokens.get("input"), tokens.get("output"), tokens.get("cached"))


FORMAT = Format("gemini-cli", detect, read)
