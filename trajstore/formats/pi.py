"""Sessions and `--mode json` output of Pi, and of OpenClaw, which is built on it."""

import re
from collections.abc import Iterator

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import requests_of
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_float,
    as_keyword,
    dig,
    first_of,
    sessions_in,
    status_if_failed,
    usage_beside_cache,
)
from trajstore_schemas.base import Usage
from trajstore_schemas.events import ResultStatus

_BOOKKEEPING = ("session", "model_change", "thinking_level_change", "custom", "label", "session_info")
# `--mode json` repeats each message in these events. `message_end` has it whole.
_STREAMED = ("agent_", "turn_", "message_start", "message_update", "tool_execution_", "auto_", "compaction_", "queue_")
_STOPS = {"error": "error", "aborted": "interrupted"}
_ENDINGS: dict[str, ResultStatus] = {"completed": "ok", "ok": "ok", "error": "error", "failed": "error"}
_OPENCLAW = re.compile("openclaw|clawdbot")


def detect(log: Log) -> bool:
    return any(
        (entry.get("type") == "session" and {"id", "cwd", "timestamp"} <= entry.keys())
        or (
            entry.get("type") == "message" and bool({"stopReason", "toolCallId"} & as_dict(entry.get("message")).keys())
        )
        for entry in log.head
    )


def read(log: Log) -> Iterator[ParsedTrial]:
    sessions = sessions_in(log.records(), lambda entry: entry.get("id") if entry.get("type") == "session" else None)
    return each_trial(sessions, lambda entries: _trial(log, entries))


def _trial(log: Log, entries: list[Json]) -> ParsedTrial:
    """The file is a tree. Every branch was paid for and may have changed files, so all are read, in their order."""
    marks = (
        f"{entry.get('customType')} {entry.get('provider')} {dig(entry, 'message', 'provider')}" for entry in entries
    )
    conversation = Conversation("pi", agent="openclaw" if any(map(_OPENCLAW.search, marks)) else "pi")
    conversation.mark(None)
    last_reply: Json = {}
    for entry in entries:
        kind, time, message = as_keyword(entry.get("type")), entry.get("timestamp"), as_dict(entry.get("message"))
        role = as_keyword(message.get("role"))
        if kind.startswith(_STREAMED):
            continue
        if kind == "message_end":
            entry["timestamp"] = time = message.get("timestamp")
        if "parentId" in entry and role != "toolresult":
            conversation.continue_from(entry["parentId"], time)
        if kind == "session":
            conversation.describe(session=entry.get("id"), workspace=entry.get("cwd"), time=time)
        elif role == "assistant" and message.get("model") != "delivery-mirror":
            last_reply = message
            _reply(conversation, entry, message)
        elif role == "toolresult":
            _result(conversation, entry, message)
        elif role == "user":
            conversation.user(message.get("content"), time=time)
        elif role == "bashexecution":
            conversation.user_ran(message.get("command"), message.get("output"), message.get("exitCode"), time)
        elif kind in ("compaction", "branch_summary"):
            conversation.notice("compacted", entry.get("summary"), _usage(entry), time)
        elif kind == "custom_message" or role:
            conversation.message("harness", first_of(entry | message, "content", "summary"), time=time)
        elif kind not in _BOOKKEEPING:
            log.unknown_record(kind, entry)
        conversation.mark(entry.get("id") or id(entry))
    status = _STOPS.get(str(last_reply.get("stopReason")))
    return ParsedTrial(conversation.end(status, last_reply.get("errorMessage")))


def _reply(conversation: Conversation, entry: Json, message: Json) -> None:
    time, stopped = entry.get("timestamp"), str(message.get("stopReason")) in _STOPS
    if stopped and not message.get("content"):
        conversation.notice("retry", message.get("errorMessage"), _usage(message), time)
        return
    reply = message.get("responseId") or entry.get("id")
    conversation.decide(
        message.get("content"), usage=_usage(message), model=message.get("model"), reply=reply, time=time
    )
    for request in requests_of(message):
        call = conversation.call(*request, time=time)
        if stopped:
            # Pi runs no call of a reply that broke off.
            conversation.result(call.id, "", "refused", time=time)


def _result(conversation: Conversation, entry: Json, message: Json) -> None:
    """OpenClaw catches a tool's error and reports it in `details`, with `isError` false."""
    content, time, details = message.get("content"), entry.get("timestamp"), as_dict(message.get("details"))
    status = status_if_failed(message.get("isError"))
    if status != "error" and "status" in details:
        status = _ENDINGS.get(str(details["status"]), "unknown")
    if details.keys() == {"status", "tool", "error"}:
        content = details["error"]
    conversation.answer(message.get("toolCallId"), content, status, details.get("exitCode"), time)


def _usage(holder: Json) -> Usage | None:
    """A cost of 0 means that Pi knew no price for the model."""
    counts = as_dict(holder.get("usage"))
    fresh, out, cached, written = map(counts.get, ("input", "output", "cacheRead", "cacheWrite"))
    return usage_beside_cache(fresh, out, cached, written, as_float(dig(counts, "cost", "total")) or None)


FORMAT = Format("pi", detect, read)
