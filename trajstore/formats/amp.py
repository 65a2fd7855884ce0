"""Amp's threads."""

from collections.abc import Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import requests_of
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_keyword,
    blocks_of,
    dig,
    first_of,
    local_path,
    objects,
    sum_of,
    text_of,
    usage_from,
)
from trajstore.formats.lookalikes import imitator_of, is_streamed, read_stream
from trajstore_schemas.events import ResultStatus

_NAME = "amp"
# A run in any other state has not ended.
_ENDINGS: dict[str, ResultStatus | None] = {
    "done": None,
    "error": "error",
    "cancelled": "cancel_confirmed",
    "rejected-by-user": "refused",
}


def detect(log: Log) -> bool:
    return imitator_of(log) == _NAME or any(
        str(thread.get("id")).startswith("T-") and "messages" in thread and ("v" in thread or "created" in thread)
        for thread in log.head
    )


def read(log: Log) -> Iterator[ParsedTrial]:
    return read_stream(log, _NAME) if is_streamed(log) else each_trial(log.records(), lambda one: _trial(log, one))


def _trial(log: Log, thread: Json) -> ParsedTrial:
    start = as_dict(dig(thread, "env", "initial"))
    conversation = Conversation(
        _NAME,
        agent=_NAME,
        session=thread.get("id"),
        workspace=next((local_path(tree.get("uri")) for tree in objects(start.get("trees"))), None),
        config={"agent_version": dig(start, "platform", "clientVersion"), "mode": thread.get("agentMode")},
        time=thread.get("created"),
    )
    status = None
    for message in objects(thread["messages"]):
        if (role := as_keyword(message.get("role"))) == "assistant":
            _reply(conversation, message)
            status = {"error": "error", "cancelled": "interrupted"}.get(str(dig(message, "state", "type")))
        elif role in ("user", "info"):
            _given(log, conversation, message)
        else:
            log.unknown_record(f"message with role {role}", message)
    return ParsedTrial(conversation.end(status))


def _reply(conversation: Conversation, message: Json) -> None:
    counts = as_dict(message.get("usage"))
    cached, written = counts.get("cacheReadInputTokens"), counts.get("cacheCreationInputTokens")
    tokens_in = counts.get("totalInputTokens", sum_of(counts.get("inputTokens"), cached, written))
    usage, time = usage_from(tokens_in, counts.get("outputTokens"), cached, None, written), counts.get("timestamp")
    conversation.decide(message.get("content"), usage=usage, model=counts.get("model"), time=time)
    for request in requests_of(message):
        conversation.call(*request, time=time)


def _given(log: Log, conversation: Conversation, message: Json) -> None:
    time, from_person = dig(message, "meta", "sentAt"), as_keyword(message.get("role")) == "user"
    for block in blocks_of(message.get("content")):
        kind, run = block.get("type"), as_dict(first_of(block, "run", "toolRun"))
        if kind == "tool_result" and "run" not in block:
            log.unknown_record("tool_result with no run", block)
        elif kind == "tool_result":
            if str(run.get("status")) in _ENDINGS:
                call_id = first_of(block, "toolUseID", "tool_use_id")
                exit_code = dig(run, "result", "exitCode")
                conversation.answer(call_id, _output(run), _ENDINGS[run["status"]], exit_code, time)
        elif kind == "manual_bash_invocation":
            conversation.user_ran(dig(block, "args", "cmd"), _output(run), dig(run, "result", "exitCode"), time)
        elif from_person:
            conversation.user([block], time=time)
        else:
            conversation.message("harness", dig(block, "summary", "summary") or [block], time=time)


def _output(run: Json) -> str:
    result: Any = run.get("result")
    if isinstance(result, dict):
        result = next((result[key] for key in ("output", "content", "diff") if key in result), result)
    return text_of(result) or text_of(dig(run, "error", "message") or first_of(run, "error", "reason"))


FORMAT = Format(_NAME, detect, read)
