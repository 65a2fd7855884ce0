"""OpenTelemetry traces in the GenAI and OpenInference conventions. A trial is one trace."""

from collections.abc import Iterator

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.values import first_of
from trajstore.formats.otel.span_kinds import kind_of
from trajstore.formats.otel.span_reader import SpanReader
from trajstore.formats.otel.spans import Span, spans_in
from trajstore_replay.text.display import counted


def detect(log: Log) -> bool:
    return next(spans_in(log.head), None) is not None


def read(log: Log) -> Iterator[ParsedTrial]:
    return each_trial(_traces(log), lambda spans: TraceReader(log, spans).trial())


def _traces(log: Log) -> Iterator[dict[str, Span]]:
    """A first pass finds where each trace ends, so that only the open ones are held."""
    ends = {span.trace: number for number, record in enumerate(log.records()) for span in spans_in(record)}
    traces: dict[str, dict[str, Span]] = {}
    left_out = 0
    for number, record in enumerate(log.records()):
        spans = list(spans_in(record))
        if not spans:
            log.unknown_record("record with no spans", record)
        for span in spans:
            traces.setdefault(span.trace, {})[span.id] = span
        for trace in dict.fromkeys(span.trace for span in spans if ends.get(span.trace) == number):
            whole = traces.pop(trace)
            if any(map(kind_of, whole.values())):
                yield whole
            else:
                left_out += 1
    if left_out:
        log.warn(f"{counted(left_out, 'trace')} left out, with no GenAI or OpenInference span")


class TraceReader(SpanReader):
    """A whole trace, in the order of its moments."""

    def __init__(self, log: Log, spans: dict[str, Span], source: str = "otel") -> None:
        super().__init__(log, source)
        self.spans = spans
        self.kinds = {span.id: kind for span in spans.values() if (kind := kind_of(span))}
        judging = [spans[key] for key in self.kinds if self.judges(spans[key])]
        self.judging = judging if len(judging) < len(self.kinds) else []
        for span in self.judging:
            del self.kinds[span.id]
        # Chains and the like stand for a trace only where nothing more telling does.
        self.kinds = {key: kind for key, kind in self.kinds.items() if kind != "other"} or self.kinds
        self.lists_tools = "tool" in self.kinds.values()

    def trial(self) -> ParsedTrial:
        conversation = self.conversation
        spans = sorted((self.spans[key] for key in self.kinds), key=lambda span: (span.start, -span.end, span.id))
        # Several instrumentations may each wrap one model call. The innermost span stands for them all.
        wrappers = {outer.id for span in spans if self.kinds[span.id] == "model" for outer in self.wrappers(span)}
        delegating = {outer.id for span in spans if self.kinds[span.id] == "model" for outer in self.ancestors(span)}
        # Where an agent's model calls have no spans, its own span holds its messages.
        speaking = {span.id for span in spans if self.kinds[span.id] == "agent" and span.id not in delegating}
        ending = speaking | {span.id for span in spans if self.kinds[span.id] == "tool"}
        moments = [(span.start, 0, number, span) for number, span in enumerate(spans) if span.id not in wrappers]
        moments += [(span.end, 1, -number, span) for number, span in enumerate(spans) if span.id in ending]
        # At one moment, spans end from the inside out.
        for _, ends, _, span in sorted(
            moments, key=lambda at: (at[0], at[1] and at[3].id in speaking, at[3].start, *at[1:3])
        ):
            conversation.describe(session=first_of(span.attributes, "gen_ai.conversation.id", "session.id"))
            if span.id in speaking:
                self.agent(span, bool(ends))
            elif ends:
                self.result(span)
            elif self.kinds[span.id] == "tool":
                self.call(span, span.id in delegating)
            elif self.kinds[span.id] == "model":
                self.model(span)
        return ParsedTrial(self.close(spans, speaking))


FORMAT = Format("otel", detect, read)
