"""Logs of other agents that copy the envelope of Claude Code's, but mean other things by it."""

from collections.abc import Callable, Iterator

from trajstore.formats.builder.contract import Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import requests_of
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_name,
    dig,
    objects,
    reasoning_of,
    sessions_in,
    text_of,
    usage_of,
    usage_under,
)
from trajstore.formats.gemini_stream import answer_as_shown
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Decision


def imitator_of(log: Log) -> str | None:
    """The format of a log that looks like a transcript or a stream of Claude Code, and is neither."""
    for line in log.head:
        message = as_dict(line.get("message"))
        if "sessionId" in line and "uuid" in line and ("parts" in message or "systemPayload" in line):
            return "qwen-code"
        if "session_id" in line and "type" in line:
            if "qwen_code_version" in line:
                return "qwen-code"
            if str(line["session_id"]).startswith("T-"):
                return "amp"
            if line["type"] == "tool_call" and isinstance(line.get("tool_call"), dict):
                return "cursor"
    return None


def is_streamed(log: Log) -> bool:
    return any("session_id" in line and "type" in line for line in log.head)


def read_stream(
    log: Log, name: str, add_call: Callable[[Conversation, Json], None] | None = None
) -> Iterator[ParsedTrial]:
    """`stream-json` output. `add_call` reads the lines of type `tool_call`, for an agent that writes them."""
    sessions = sessions_in(
        log.records(), lambda line: None if line.get("parent_tool_use_id") else line.get("session_id")
    )
    return each_trial(sessions, lambda lines: _trial(log, name, lines, add_call))


def _trial(
    log: Log, name: str, lines: list[Json], add_call: Callable[[Conversation, Json], None] | None
) -> ParsedTrial:
    conversation = Conversation(name, agent=name)
    result: Json = {}
    for line in lines:
        kind, message = line.get("type"), as_dict(line.get("message"))
        parent = as_name(line.get("parent_tool_use_id"))
        agent = parent and f"subagent-{parent}"
        conversation.describe(session=line.get("session_id"), workspace=line.get("cwd"), model=line.get("model"))
        if kind == "assistant":
            content, usage = message.get("content"), _usage(name, message)
            if name == "qwen-code" and _is_unfinished(conversation, agent):
                conversation.amend(text_of(content), reasoning_of(content), usage)
            else:
                conversation.decide(content, usage=usage, agent=agent, parent=parent, model=message.get("model"))
            for request in requests_of(message):
                conversation.call(*request, agent=agent)
        elif kind == "user":
            for block in objects(message.get("content")):
                if block.get("type") == "tool_result":
                    _answer(conversation, name, block)
            conversation.user(message.get("content"), agent=agent)
        elif kind == "tool_call" and add_call:
            add_call(conversation, line)
        elif kind == "result":
            result = line
        elif kind not in ("system", "stream_event", "thinking"):
            log.unknown_record(str(kind), line)
    status = "unknown" if not result else "error" if result.get("is_error") else "success"
    detail = dig(result, "error", "message") or result.get("error")
    return ParsedTrial(conversation.end(status, detail, usage=_usage(name, result)))


def _answer(conversation: Conversation, name: str, block: Json) -> None:
    """No error flag does not show that a command passed: only its text can."""
    call_id, text, failed = block.get("tool_use_id"), text_of(block.get("content")), bool(block.get("is_error"))
    if name == "qwen-code":
        answer_as_shown(conversation, call_id, text, failed)
    else:
        conversation.answer(call_id, text, "error" if failed else None)


def _is_unfinished(conversation: Conversation, agent: str | None) -> bool:
    """Qwen Code writes a reply's thinking, words and calls on lines of their own, and its usage on the last."""
    last = conversation.latest
    return isinstance(last, Decision) and last.agent == agent and not (last.usage and last.usage.tokens_in)


def _usage(name: str, holder: Json) -> Usage | None:
    """Under Anthropic's names, Qwen Code's input count includes the cache."""
    counts = as_dict(holder.get("usage"))
    if name == "qwen-code":
        return usage_under(counts, "input_tokens", "output_tokens", "cache_read_input_tokens")
    return usage_of(counts)
