"""Chat messages as model APIs shape them: OpenAI chat and Responses, Anthropic, and their near relatives."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from trajstore.formats.builder.contract import Log
from trajstore.formats.builder.conversation import MADE_UP, UNLISTED, Conversation
from trajstore.formats.builder.values import (
    ANSWER_PARTS,
    CALL_PARTS,
    Json,
    as_keyword,
    as_name,
    dig,
    first_of,
    objects,
    reasoning_in,
    status_if_failed,
    text_of,
    usage_of,
)
from trajstore_schemas.actions import Read
from trajstore_schemas.events import Decision

# A call's id, tool and arguments.
Request = tuple[Any, Any, Any]

_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
    "ipython": "tool",
}


def role_of(message: Json) -> str | None:
    return _ROLES.get(as_keyword(message.get("role")))


def is_response_item(item: Json) -> bool:
    """Whether it is one of the Responses API's items that have no role."""
    kind = str(item.get("type"))
    return "role" not in item and (kind == "reasoning" or kind.endswith(("_call", "_call_output", "_search_output")))


def requests_of(message: Json) -> list[Request]:
    listed = objects(message.get("tool_calls")) or objects([message.get("function_call")])
    requests = []
    for call in listed or [block for block in _blocks(message) if block.get("type") in CALL_PARTS]:
        function = call.get("function") or call.get("custom")
        fields = call | (function if isinstance(function, dict) else {"name": call.get("name") or function})
        arguments = first_of(fields, "arguments", "input", "args")
        requests.append((first_of(call, "id", "toolCallId"), first_of(fields, "name", "toolName"), arguments))
    return requests


def _blocks(message: Json) -> list[Json]:
    content = message.get("content")
    return objects(content) if isinstance(content, list) else []


def _is_answer(block: Json) -> bool:
    return str(block.get("type")).endswith(ANSWER_PARTS)


class MessageReader:
    def __init__(self, log: Log | None, conversation: Conversation) -> None:
        self._unknown = log.unknown_record if log else lambda kind, record: None
        self.conversation = conversation
        # Whether the Responses items that come next belong to the latest reply.
        self.replying = False
        self._in_history = False
        self._prompts: dict[str | None, Counter[tuple[Any, ...]]] = {}

    def add(self, message: Json, time: Any = None) -> None:
        time = time or first_of(message, "timestamp", "created_at")
        role = role_of(message)
        continues = self.replying and role == "assistant" and message.get("type") == "message"
        if is_response_item(message) or (continues and not requests_of(message)):
            self.add_item(message, time)
        elif role == "assistant":
            self._reply(message, time)
        elif role is not None:
            self.replying = False
            self._given(message, None, time)
        elif "role" in message:
            self._unknown(f"message with role {message['role']}", message)
            self.conversation.message("harness", message.get("content"), agent=as_name(message["role"]), time=time)
        else:
            self._unknown(str(message.get("type") or "record with no role"), message)

    def add_item(self, item: Json, time: Any = None, model: Any = None) -> None:
        """One piece of a reply in the Responses API, or a call's output."""
        conversation, kind = self.conversation, str(item.get("type"))
        call_id = first_of(item, "call_id", "id")
        if kind.endswith("_output"):
            self.replying = False
            output = first_of(item, "output", "tools")
            conversation.answer(call_id, dig(output, "content") if _has_flag(output) else output, time=time)
            return
        if not self.replying:
            conversation.decide(model=model, time=time)
        self.replying = True
        if kind == "reasoning":
            conversation.amend(reasoning=text_of(item.get("content") or item.get("summary")))
        elif kind.endswith("_call"):
            tool = item.get("name") or kind.removesuffix("_call")
            call = conversation.call(call_id, tool, first_of(item, "arguments", "input", "action"), time=time)
            # The provider runs some tools itself, and no output item follows.
            if "call_id" not in item and not call.is_command:
                conversation.answer(call, "", "error" if item.get("status") == "failed" else "ok", time=time)
                conversation.reinterpret(call, (Read(),))
        else:
            conversation.amend(text_of(item.get("content")))

    def add_prompt(self, messages: Iterable[Json], agent: str | None, time: Any, *, answers: bool) -> None:
        """Takes what is new from a model call's input, which repeats the history. `answers`: tools' replies too."""
        known = self._prompts.setdefault(agent, Counter())
        first, seen = not known, Counter[tuple[Any, ...]]()
        self._in_history = first
        for message in messages:
            role = role_of(message)
            answered = [message.get("tool_call_id"), *(first_of(b, "tool_use_id", "id") for b in _blocks(message))]
            key = (role, text_of(message.get("content")), str([name for name in answered if name]))
            seen[key] += 1
            if seen[key] <= known[key]:
                continue
            known[key] += 1
            if role != "assistant":
                self._given(message, agent, time, answers=answers)
            elif first:
                # An example or an earlier turn, which this run did not produce.
                self.conversation.message("harness", message.get("content"), agent=agent, time=time)
        self._in_history = False

    def add_unlisted_calls(self, message: Json, agent: str | None, time: Any) -> None:
        """For a log that records model calls alone, where the next prompt holds the tools' replies."""
        for request in requests_of(message):
            self.conversation.call(*request, agent=agent, within=UNLISTED, time=time)

    def _reply(self, message: Json, time: Any) -> None:
        conversation, content = self.conversation, message.get("content")
        conversation.decide(
            content or message.get("refusal"),
            reasoning_in(message),
            usage=usage_of(message.get("usage"), message.get("cost")),
            model=first_of(message, "model", "_model"),
            time=time,
        )
        for request in requests_of(message):
            conversation.call(*request, time=time)
        self.add_answers(message, time)
        self.replying = message.get("type") == "message" and isinstance(conversation.latest, Decision)

    def _given(self, message: Json, agent: str | None, time: Any, *, answers: bool = True) -> None:
        conversation, role, content = self.conversation, role_of(message), message.get("content")
        has_blocks = any(map(_is_answer, _blocks(message)))
        if answers and has_blocks:
            self.add_answers(message, time)
        if role == "system":
            conversation.message("system", content, agent=agent, time=time)
        elif role != "tool":
            conversation.user(content, agent=agent, time=time)
        elif answers and not has_blocks:
            ids = message.get("tool_call_ids")
            call_id = first_of(message, "tool_call_id", "call_id") or (
                ids[0] if isinstance(ids, list) and ids else None
            )
            error = first_of(message, "error", "is_error") or message.get("status") == "error"
            text = text_of(content) or text_of(dig(error, "message"))
            conversation.answer(self._known(call_id), text, "error" if error else None, time=time)

    def add_answers(self, message: Json, time: Any) -> None:
        for block in filter(_is_answer, _blocks(message)):
            failed = block.get("is_error")
            status = status_if_failed(failed)
            call_id = self._known(first_of(block, "tool_use_id", "toolCallId", "id"))
            output = first_of(block, "content", "response", "result", "output")
            self.conversation.answer(call_id, output, status, time=time)

    def _known(self, call_id: Any) -> Any:
        """Some logs give an id only to the result. An earlier turn's results come with no call, and that is no gap."""
        conversation = self.conversation
        if conversation.open_call(call_id):
            return call_id
        unnamed = (call for call in conversation.open_calls() if call.id.startswith(MADE_UP))
        return None if self._in_history else next(unnamed, call_id)


def _has_flag(output: Any) -> bool:
    """Early Codex versions wrote an output as {"content", "success"}."""
    return isinstance(output, dict) and "success" in output and "content" in output
