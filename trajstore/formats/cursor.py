"""Cursor's agent transcripts, which hold no results, and the `stream-json` output of its command line."""

import re
from collections.abc import Iterator

from trajstore.formats.builder.contract import Format, Log, ParsedTrial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import requests_of
from trajstore.formats.builder.values import Json, as_dict, as_keyword, first_of, objects, reasoning_of, text_of
from trajstore.formats.lookalikes import imitator_of, is_streamed, read_stream
from trajstore_schemas.events import Call, Decision, ResultStatus

_NAME = "cursor"
_QUERY = re.compile(r"<user_query>\s*(.*?)\s*</user_query>", re.DOTALL)
# It stands where Cursor has removed the model's reasoning.
_REDACTED = re.compile(r"^\[REDACTED\]$", re.MULTILINE)
_TURN_ENDINGS = {"success": "completed", "aborted": "interrupted"}
_CALL_ENDINGS: dict[str, ResultStatus | None] = {"success": None, "rejected": "refused", "timeout": "timed_out"}


def detect(log: Log) -> bool:
    return imitator_of(log) == _NAME or any(
        "role" in line and "content" in as_dict(line.get("message")) and "content" not in line for line in log.head
    )


def read(log: Log) -> Iterator[ParsedTrial]:
    if is_streamed(log):
        yield from read_stream(log, _NAME, _streamed_call)
        return
    conversation = Conversation(_NAME, agent=_NAME)
    status = detail = None
    for line in map(as_dict, log.records()):
        role, message = as_keyword(line.get("role")), as_dict(line.get("message"))
        if role == "assistant":
            _close_calls(conversation)
            status = detail = None
            content = message.get("content")
            conversation.decide(_REDACTED.sub("", text_of(content)).rstrip(), reasoning_of(content))
            for request in requests_of(message):
                conversation.call(*request)
        elif role in ("user", "tool"):
            _given(conversation, message)
        elif line.get("type") == "turn_ended":
            status, detail = _TURN_ENDINGS.get(str(line.get("status")), "error"), line.get("error")
        else:
            log.unknown_record(str(line.get("type") or role), line)
    _close_calls(conversation)
    yield ParsedTrial(conversation.end(status, detail))


def _close_calls(conversation: Conversation) -> None:
    calls = conversation.open_calls()
    for call in calls:
        conversation.result(call.id, "", "unknown")
    if any(call.may_write for call in calls):
        conversation.gap("Cursor's transcripts do not hold the results of commands and edits")


def _given(conversation: Conversation, message: Json) -> None:
    for block in objects(message.get("content")):
        if block.get("type") == "tool_result":
            failed = block.get("is_error")
            conversation.answer(block.get("tool_use_id"), block.get("content"), "error" if failed else None)
    if text := text_of(message.get("content")):
        _close_calls(conversation)
        query = _QUERY.search(text)
        conversation.message("harness", _QUERY.sub("", text).strip() if query else "")
        conversation.user(query[1] if query else text)


def _streamed_call(conversation: Conversation, line: Json) -> None:
    """A call is reported when it starts and when it ends, under a key such as `shellToolCall`."""
    kind, report = next(((key, as_dict(one)) for key, one in line["tool_call"].items() if as_dict(one)), ("", {}))
    call: Call | None = conversation.open_call(line.get("call_id"))
    if call is None:
        if not isinstance(conversation.latest, Decision) and not conversation.open_calls():
            conversation.decide()
        tool, arguments = report.get("name") or kind.removesuffix("ToolCall"), first_of(report, "args", "arguments")
        call = conversation.call(line.get("call_id"), tool, arguments)
    if line.get("subtype") == "completed":
        endings = ((key, value) for key, value in as_dict(report.get("result")).items() if isinstance(value, dict))
        ending, facts = next(endings, ("success", {}))
        output = text_of(facts.get("stdout")) + text_of(facts.get("stderr")) if "exitCode" in facts else facts or ""
        conversation.answer(call, output, _CALL_ENDINGS.get(ending, "error"), facts.get("exitCode"))


FORMAT = Format(_NAME, detect, read)
