"""OpenTelemetry traces in the GenAI and OpenInference conventions. A trial is one trace."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import MessageReader
from trajstore.formats.builder.values import as_name, decoded, dig, first_of, text_of, usage_from
from trajstore.formats.otel.span_messages import prompt_of, reply_of
from trajstore.formats.otel.spans import Span, spans_in
from trajstore_replay.text.display import counted
from trajstore_schemas.actions import Delegate
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, Notice

_KINDS = {
    "model": ("chat", "generate_content", "text_completion", "completion", "llm"),
    "tool": ("execute_tool", "tool"),
    "agent": ("invoke_agent", "agent"),
    "other": ("chain", "retriever", "embedding", "embeddings", "workflow", "invoke_workflow", "create_agent"),
}
_KIND_KEYS = ("gen_ai.operation.name", "openinference.span.kind", "llm.request.type", "traceloop.span.kind")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value", "traceloop.entity.input")
_RESULTS = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "output.value", "traceloop.entity.output")
_TOKENS = (
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    ("gen_ai.usage.cost", "llm.cost.total"),
)


def detect(log: Log) -> bool:
    return next(spans_in(log.head), None) is not None


def read(log: Log) -> Iterator[ParsedTrial]:
    return each_trial(_traces(log), lambda spans: _Trace(log, spans).trial())


def _traces(log: Log) -> Iterator[dict[str, Span]]:
    """A first pass finds where each trace ends, so that only the open ones are held."""
    ends = {span.trace: number for number, record in enumerate(log.records()) for span in spans_in(record)}
    traces: dict[str, dict[str, Span]] = {}
    left_out = 0
    for number, record in enumerate(log.records()):
        spans = list(spans_in(record))
        if not spans:
            log.unknown_record("record with no spans")
        for span in spans:
            traces.setdefault(span.trace, {})[span.id] = span
        for trace in dict.fromkeys(span.trace for span in spans if ends.get(span.trace) == number):
            whole = traces.pop(trace)
            if any(map(_kind, whole.values())):
                yield whole
            else:
                left_out += 1
    if left_out:
        log.warn(f"{counted(left_out, 'trace')} left out, with no GenAI or OpenInference span")


def _kind(span: Span) -> str | None:
    stated = [str(span.attributes[key]).lower() for key in _KIND_KEYS if key in span.attributes]
    if not stated and span.name.startswith("execute_tool"):
        return "tool"
    if not stated and "gen_ai.request.model" in span.attributes:
        return "model"
    kinds = [kind for name in stated for kind, names in _KINDS.items() if name in names]
    return min(kinds, key=lambda kind: kind == "other", default=None)


class _Trace:
    def __init__(self, log: Log, spans: dict[str, Span]) -> None:
        self.spans = spans
        self.kinds = {span.id: kind for span in spans.values() if (kind := _kind(span))}
        # Chains and the like stand for a trace only where nothing more telling does.
        self.kinds = {key: kind for key, kind in self.kinds.items() if kind != "other"} or self.kinds
        self.conversation = Conversation("otel")
        self.messages = MessageReader(log, self.conversation)
        self.lists_tools = "tool" in self.kinds.values()
        self.calls: dict[str, Call] = {}

    def trial(self) -> ParsedTrial:
        conversation = self.conversation
        spans = sorted((self.spans[key] for key in self.kinds), key=lambda span: (span.start, -span.end, span.id))
        # Several instrumentations may each wrap one model call. The innermost span stands for them all.
        wrappers = {outer.id for span in spans if self.kinds[span.id] == "model" for outer in self._wrappers(span)}
        delegating = {outer.id for span in spans if self.kinds[span.id] == "model" for outer in self._ancestors(span)}
        moments = [(span.start, 0, number, span) for number, span in enumerate(spans) if span.id not in wrappers]
        moments += [(span.end, 1, -number, span) for number, span in enumerate(spans) if self.kinds[span.id] == "tool"]
        for _, ends, _, span in sorted(moments, key=lambda moment: (moment[0], moment[3].start, *moment[1:3])):
            conversation.describe(session=first_of(span.attributes, "gen_ai.conversation.id", "session.id"))
            if ends:
                self._result(span)
            elif self.kinds[span.id] == "tool":
                self._call(span, span.id in delegating)
            elif self.kinds[span.id] == "model":
                self._model(span)
        roots = [span for span in spans if not self._ancestors(span)]
        goal = None if self.kinds[spans[0].id] == "tool" else spans[0].attributes.get("input.value")
        conversation.describe(session=spans[0].trace, time=spans[0].start, goal=goal)
        answer = roots[-1].attributes.get("output.value") if roots and self.kinds[roots[-1].id] != "tool" else None
        if answer and "model" not in self.kinds.values():
            conversation.decide(answer, time=roots[-1].end)
        error = roots[-1].error if roots else None
        return ParsedTrial(
            conversation.end(None if error is None else "error", error, time=max(span.end for span in spans))
        )

    def _ancestors(self, span: Span) -> list[Span]:
        """The model, tool and agent spans around it, from the nearest."""
        chain: dict[str, Span] = {}
        while span.parent in self.spans and span.parent not in chain:
            span = self.spans[span.parent]
            chain[span.id] = span
        return [outer for outer in chain.values() if outer.id in self.kinds]

    def _wrappers(self, span: Span) -> list[Span]:
        return list(takewhile(lambda outer: self.kinds[outer.id] == "model", self._ancestors(span)))

    def _speaker(self, span: Span) -> tuple[str | None, str | None]:
        """The agent's name unless it is the first one, and the call that started it if one did."""
        ancestors = self._ancestors(span)
        agent = next((outer for outer in ancestors if self.kinds[outer.id] == "agent"), None)
        name = agent and (as_name(first_of(agent.attributes, "gen_ai.agent.name", "agent.name")) or agent.name)
        caller = next((self.calls[outer.id] for outer in ancestors if outer.id in self.calls), None)
        if caller:
            return name if name and name != self.conversation.facts.get("agent") else caller.tool, caller.id
        self.conversation.describe(agent=name)
        return None if name == self.conversation.facts.get("agent") else name, None

    def _model(self, span: Span) -> None:
        attributes: dict[str, Any] = {}
        for layer in reversed([span, *self._wrappers(span)]):
            attributes |= layer.attributes
        agent, parent = self._speaker(span)
        self.messages.add_prompt(prompt_of(attributes), agent, span.start, answers=not self.lists_tools)
        reply, usage = reply_of(attributes), _usage(attributes)
        if span.error is not None and not reply.get("content"):
            self.conversation.events.append(Notice("retry", span.error, usage=usage))
            return
        model = first_of(attributes, "gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
        reply_id = attributes.get("gen_ai.response.id")
        self.conversation.decide(
            reply.get("content"), usage=usage, agent=agent, parent=parent, model=model, reply=reply_id, time=span.start
        )
        if not self.lists_tools:
            self.messages.add_unlisted_calls(reply, agent, span.end)

    def _call(self, span: Span, delegates: bool) -> None:
        attributes = span.attributes
        self.calls[span.id] = self.conversation.call(
            first_of(attributes, "gen_ai.tool.call.id", "tool.id") or span.id,
            first_of(attributes, "gen_ai.tool.name", "tool.name") or span.name.removeprefix("execute_tool "),
            first_of(attributes, *_ARGUMENTS),
            (Delegate(),) if delegates else None,
            agent=self._speaker(span)[0],
            time=span.start,
        )

    def _result(self, span: Span) -> None:
        output = first_of(span.attributes, *_RESULTS)
        # A result in the Model Context Protocol's shape.
        parts = dig(output, "content")
        text = text_of(parts if isinstance(decoded(parts), list) else output) or span.error
        failed = span.error is not None or dig(output, "isError") is True
        self.conversation.answer(self.calls[span.id], text, "error" if failed else None, time=span.end)


def _usage(attributes: dict[str, Any]) -> Usage | None:
    return usage_from(*(first_of(attributes, *keys) for keys in _TOKENS))


FORMAT = Format("otel", detect, read)
