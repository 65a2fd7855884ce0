"""What each span adds to a trial. The importer and the live span processor both read spans with this."""

import re
import shlex
from collections.abc import Container, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Any

from trajstore.formats.builder.contract import Log
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import MessageReader, requests_of
from trajstore.formats.builder.toolmap import actions_of
from trajstore.formats.builder.values import as_dict, as_name, decoded, dig, first_of, text_of
from trajstore.formats.otel.span_kinds import arguments_in, result_in, usage_in
from trajstore.formats.otel.span_messages import prompt_of, reply_of
from trajstore.formats.otel.spans import Span
from trajstore_schemas.actions import Action, Delegate, Read, Shell
from trajstore_schemas.events import Call, Decision, TrialEvent

_MODEL = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
# Frameworks carry these out themselves, with no span.
_NO_TOOL = ("transfer_to_", "final_result", "final_answer", "handoff")


class SpanReader:
    def __init__(self, log: Log | None = None, source: str = "otel", commands: Mapping[str, str] = {}) -> None:
        """`commands` are what the user's own tools run, by the tool's name."""
        self.log, self._commands = log, commands
        self.spans: dict[str, Span] = {}
        self.kinds: dict[str, str] = {}
        # Guardrails and evaluators, with the spans inside them.
        self.judging: list[Span] = []
        self.conversation = Conversation(source)
        self.messages = MessageReader(log, self.conversation)
        self.lists_tools = True
        self.calls: dict[str, Call] = {}
        self.requested: list[str] = []

    def close(self, spans: list[Span], speaking: Container[str]) -> list[TrialEvent]:
        """`spans` are in the order of their starts. `speaking` are the agents whose model calls have no spans."""
        conversation = self.conversation
        roots = [span for span in spans if not self.ancestors(span)]
        goal = None if self.kinds[spans[0].id] == "tool" else spans[0].attributes.get("input.value")
        conversation.describe(session=spans[0].trace, time=spans[0].start, goal=goal)
        if roots and self.kinds[roots[-1].id] in ("agent", "other") and roots[-1].id not in speaking:
            self._last_word(roots[-1])
        self._what_steps_lack(spans)
        error = roots[-1].error if roots else None
        return conversation.end(None if error is None else "error", error, time=max(span.end for span in spans))

    def judges(self, span: Span) -> bool:
        return any(self.kinds[outer.id] == "referee" for outer in (span, *self.ancestors(span)))

    def agent(self, span: Span, ends: bool) -> None:
        (agent, parent), attributes = self._speaker(span), span.attributes
        reply, model = reply_of(attributes), first_of(attributes, *_MODEL)
        if not ends:
            self.messages.add_prompt(prompt_of(attributes), agent, span.start, answers=False)
        elif reply.get("content") or reply.get("tool_calls"):
            if not self.lists_tools and requests_of(reply):
                self.conversation.decide(agent=agent, parent=parent, model=model, time=span.start)
                self.messages.add_unlisted_calls(reply, agent, span.start)
                self.messages.add_answers(reply, span.end)
            self.conversation.decide(reply.get("content"), agent=agent, parent=parent, model=model, time=span.end)

    def _last_word(self, root: Span) -> None:
        """For a trace whose last model span does not hold its reply."""
        answer = text_of(reply_of(root.attributes).get("content"))
        last = next((one for one in reversed(self.conversation.events) if isinstance(one, Decision | Call)), None)
        if answer and "model" not in self.kinds.values():
            self.conversation.decide(answer, time=root.end)
        elif answer and isinstance(last, Decision) and not last.text:
            self.conversation.amend(answer)

    def _what_steps_lack(self, spans: list[Span]) -> None:
        """Usage that only an agent's span gives, guardrails' words, and calls that have no span."""
        spending = [span for span in spans if self.kinds[span.id] == "model" and usage_in(span.attributes)]
        covered = {outer.id for span in spending for outer in self.ancestors(span)}
        totals = {span.id for span in spans if self.kinds[span.id] == "agent" and usage_in(span.attributes)} - covered
        for span in spans:
            if span.id in totals and totals.isdisjoint(outer.id for outer in self.ancestors(span)):
                self.conversation.describe(model=first_of(span.attributes, *_MODEL))
                self.conversation.notice("usage", usage=usage_in(span.attributes), time=span.end)
        for span in self.judging:
            if words := text_of(reply_of(span.attributes).get("content")):
                self.conversation.notice("guardrail", words, time=span.end)
            if self.log and usage_in(span.attributes):
                self.log.warn("the tokens of guardrails and evaluators are not the agent's, and were not counted")
        # A span need not have its tool's name, so a call is missing only where there are too few spans.
        unnamed = set(self.requested) - {call.tool for call in self.calls.values()}
        for tool in sorted(unnamed) if len(self.requested) > len(self.calls) else ():
            if not tool.startswith(_NO_TOOL) and actions_of(tool, {}) != (Read(),):
                self.conversation.gap(f"the model called {tool[:60]}, and the trace has no span for that call")

    def ancestors(self, span: Span) -> list[Span]:
        """The model, tool and agent spans around it, from the nearest."""
        return [outer for outer in span.ancestors(self.spans) if outer.id in self.kinds]

    def wrappers(self, span: Span) -> list[Span]:
        return list(takewhile(lambda outer: self.kinds[outer.id] == "model", self.ancestors(span)))

    def _speaker(self, span: Span) -> tuple[str | None, str | None]:
        """The agent's name unless it is the first one, and the call that started it if one did."""
        ancestors = self.ancestors(span)
        agent = next((outer for outer in ancestors if self.kinds[outer.id] == "agent"), None)
        name = agent and (as_name(first_of(agent.attributes, "gen_ai.agent.name", "agent.name")) or agent.name)
        caller = next((self.calls[outer.id] for outer in ancestors if outer.id in self.calls), None)
        if caller:
            return name if name and name != self.conversation.facts.get("agent") else caller.tool, caller.id
        self.conversation.describe(agent=name)
        return None if name == self.conversation.facts.get("agent") else name, None

    def model(self, span: Span) -> None:
        attributes: dict[str, Any] = {}
        for layer in reversed([span, *self.wrappers(span)]):
            attributes |= layer.attributes
        agent, parent = self._speaker(span)
        self.messages.add_prompt(prompt_of(attributes), agent, span.start, answers=not self.lists_tools)
        reply, usage = reply_of(attributes), usage_in(attributes)
        if span.error is not None and not reply.get("content"):
            self.conversation.notice("retry", span.error, usage)
            return
        model = first_of(attributes, *_MODEL)
        reply_id = attributes.get("gen_ai.response.id")
        self.conversation.decide(
            reply.get("content"), usage=usage, agent=agent, parent=parent, model=model, reply=reply_id, time=span.start
        )
        if not self.lists_tools:
            self.messages.add_unlisted_calls(reply, agent, span.end)
        else:
            self.requested.extend(str(tool) for _, tool, _ in requests_of(reply))

    def call(self, span: Span, delegates: bool) -> None:
        attributes, arguments = span.attributes, arguments_in(span)
        tool = first_of(attributes, "gen_ai.tool.name", "tool.name") or span.name.removeprefix("execute_tool ")
        self.calls[span.id] = self.conversation.call(
            first_of(attributes, "gen_ai.tool.call.id", "tool.id") or span.id,
            tool,
            arguments,
            (Delegate(),) if delegates else _runs(self._commands.get(str(tool)), as_dict(arguments)),
            agent=self._speaker(span)[0],
            time=span.start,
        )

    def result(self, span: Span) -> None:
        output = result_in(span)
        # A result in the Model Context Protocol's shape.
        parts = dig(output, "content")
        text = text_of(parts if isinstance(decoded(parts), list) else output) or span.error
        failed = span.error is not None or dig(output, "isError") is True
        self.conversation.answer(self.calls[span.id], text, "error" if failed else None, time=span.end)


def _runs(command: str | None, arguments: Mapping[str, Any]) -> tuple[Action, ...] | None:
    """`{name}` stands for an argument. If the call lacks that one, what it ran is not known."""

    def filled(name: re.Match[str]) -> str:
        value = arguments[name[1]]
        return shlex.join(map(str, value)) if isinstance(value, list) else text_of(value)

    with suppress(KeyError):
        return (Shell(re.sub(r"(?<!\$)\{(\w+)\}", filled, command)),) if command else None
    return None
