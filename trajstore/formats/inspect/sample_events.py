"""The transcript of one Inspect sample. Its events hold times, exit codes and calls that its messages lack."""

import re
from typing import Any

from trajstore.formats.builder.contract import Log
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import MessageReader
from trajstore.formats.builder.values import Json, as_dict, as_int, as_list, as_name, objects, text_of, usage_from
from trajstore_schemas.actions import Code, Delegate, Other, Shell
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, ResultStatus

_ERRORS: dict[str, ResultStatus] = {"timeout": "timed_out", "approval": "refused", "parsing": "refused"}
_BOOKKEEPING = (
    "sample_init sample_limit state store score score_edit logger info input approval error subtask sandbox"
    " compaction branch anchor checkpoint interrupt review"
)


def usage_in(tokens: Json) -> Usage | None:
    """The input count leaves out the cache, except in old logs, where input and output add up to the total."""
    keys = ("input_tokens", "output_tokens", "total_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
    fresh, out, total, read, written = (as_int(tokens.get(key)) for key in keys)
    if fresh is not None and total != fresh + (out or 0):
        fresh += (read or 0) + (written or 0)
    return usage_from(fresh, out, read, tokens.get("total_cost"), written)


class TranscriptReader:
    def __init__(self, log: Log, conversation: Conversation, events: list[Json], pool: list[Any]) -> None:
        self.log = log
        self.conversation = conversation
        self.messages = MessageReader(log, conversation)
        self.events = events
        # New logs keep each input message once, and model events name ranges of them.
        self.pool = pool
        self.lists_tools = any(event.get("event") == "tool" for event in events)
        self.spans: dict[str, Json] = {}
        self.unclaimed: list[str] = []
        # By span: the call that runs in it, and the commands that the sandbox ran there.
        self.calls: dict[str, tuple[Call, Json]] = {}
        self.commands: dict[str, list[Json]] = {}
        self.scoring = False

    def read(self) -> None:
        self._read(self.events, None)
        for span in list(self.calls):
            self._finish(span)

    def _read(self, events: list[Json], caller: Call | None) -> None:
        for event in events:
            kind, span = str(event.get("event")), str(event.get("span_id"))
            if kind == "span_begin":
                self.spans[str(event.get("id"))] = event
                if event.get("type") == "tool":
                    self.unclaimed.append(str(event.get("id")))
            elif kind == "span_end":
                self.unclaimed = [other for other in self.unclaimed if other != event.get("id")]
                self._finish(str(event.get("id")))
            elif kind == "step":
                self.scoring = event.get("type") == "scorer" and event.get("action") == "begin"
            elif self.scoring or any(outer.get("type") in ("scorer", "scorers") for outer in self._ancestry(span)):
                # A grading model is not the agent.
                continue
            elif kind == "model":
                self._model(event, *self._speaker(span, caller))
            elif kind == "tool":
                self._tool(event, self._speaker(span, caller)[0])
            elif kind == "sandbox" and event.get("action") == "exec":
                self.commands.setdefault(span, []).append(event)
            elif kind not in _BOOKKEEPING.split():
                self.log.unknown_record(f"event {kind}", event)

    def _ancestry(self, span: str) -> list[Json]:
        chain: list[Json] = []
        while span in self.spans and len(chain) < len(self.spans):
            chain.append(self.spans[span])
            span = str(chain[-1].get("parent_id"))
        return chain

    def _speaker(self, span: str, caller: Call | None) -> tuple[str | None, str | None]:
        """A subagent's name and the call that started it. Both are None for the main agent."""
        chain = self._ancestry(span)
        key = next((str(outer.get("id")) for outer in chain if outer.get("id") in tuple(self.calls)), None)
        if key is not None:
            caller, event = self.calls[key]
            if caller.actions == (Other(),):
                self.calls[key] = (self.conversation.reinterpret(caller, (Delegate(),)), event)
        if caller is None:
            return None, None
        agents = (as_name(outer.get("name")) for outer in chain[:1] if outer.get("type") in ("agent", "handoff"))
        return next(agents, None) or caller.tool, caller.id

    def _model(self, event: Json, agent: str | None, parent: str | None) -> None:
        time, output = event.get("timestamp"), as_dict(event.get("output"))
        ranges = (bounds for bounds in as_list(event.get("input_refs")) if len(as_list(bounds)) == 2)
        pooled = [message for start, stop in ranges for message in self.pool[as_int(start) : as_int(stop)]]
        self.messages.add_prompt(objects(event.get("input") or pooled), agent, time, answers=not self.lists_tools)
        usage = usage_in(as_dict(output.get("usage")))
        choices = objects(output.get("choices"))
        if event.get("error") or not choices:
            self.conversation.notice("retry", event.get("error"), usage)
            return
        reply = as_dict(choices[0].get("message"))
        self.conversation.decide(
            reply.get("content"),
            reply.get("reasoning"),
            usage=usage,
            agent=agent,
            parent=parent,
            model=event.get("model"),
            time=time,
        )
        if not self.lists_tools:
            self.messages.add_unlisted_calls(reply, agent, time)

    def _tool(self, event: Json, agent: str | None) -> None:
        name, time = event.get("function"), event.get("timestamp")
        call = self.conversation.call(event.get("id"), name, event.get("arguments"), agent=agent, time=time)
        span = next((span for span in reversed(self.unclaimed) if self.spans[span].get("name") == name), None)
        if span is not None:
            self.unclaimed.remove(span)
            self.calls[span] = (call, event)
            return
        # Before there were spans, a tool event held the events that happened inside it.
        inner = objects(event.get("events"))
        self._read(inner, call)
        self._answer(call, event, [command for command in inner if command.get("action") == "exec"])

    def _finish(self, span: str) -> None:
        if span in self.calls:
            self._answer(*self.calls.pop(span), self.commands.pop(span, []))

    def _answer(self, call: Call, event: Json, commands: list[Json]) -> None:
        if event.get("pending"):
            return
        error, time = as_dict(event.get("error")), event.get("completed")
        text = "\n".join(filter(None, (text_of(event.get("result")), text_of(error.get("message")))))
        if error or event.get("failed"):
            self.conversation.answer(call, text, _ERRORS.get(str(error.get("type")), "error"), time=time)
            return
        # A failing command is no tool error: only the sandbox has its exit code.
        own = [command for command in commands if call.is_command and _ran(call, command)]
        self.conversation.answer(call, text, exit_code=as_int(own[-1].get("result")) if own else None, time=time)


def _ran(call: Call, command: Json) -> bool:
    """Whether the sandbox ran the call's own text, and not a helper such as the client of a shell session."""
    action = call.actions[0]
    source = action.command if isinstance(action, Shell) else action.source if isinstance(action, Code) else ""
    opening = re.split(r"['\"\n]", str(source).strip())[0][:40]
    piped = text_of(command.get("input"))
    return opening in text_of(command.get("cmd")) or piped.strip().startswith(opening)
