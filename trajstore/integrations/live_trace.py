"""One trace as its spans begin and end.

A tool span may say what it does only at its end. So the files are hashed as it begins, and calls are stored once no
tool is running. Those that ran together are stored as overlapping, since nothing tells whose each change was.
"""

import time
from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any

from trajstore.formats.builder.values import first_of
from trajstore.formats.otel.span_kinds import kind_of
from trajstore.formats.otel.span_reader import SpanReader
from trajstore.formats.otel.spans import Span
from trajstore.recording.open_calls import OpenCalls
from trajstore.recording.recorder import Recorder
from trajstore_schemas.events import Call, Decision, Ended, Gap, Result, Supplement, TrialEvent

# A span that is announced after its end, or this long after its start, was written up afterwards.
_LATE_SECONDS = 1.0
_ROUNDING_SECONDS = 0.001


class LiveTrace:
    def __init__(self, start: Callable[[dict[str, Any]], Recorder], commands: Mapping[str, str]) -> None:
        self.faults: list[str] = []
        self._start = start
        self._reader = SpanReader(commands=commands)
        self._calls: OpenCalls | None = None
        self._revision: str | None = None
        # How to read each span that has not ended, as it stands.
        self._open: dict[str, Callable[[], Span]] = {}
        # The tools that run now, less those that only wait for a subagent.
        self._running: set[str] = set()
        self._announced: dict[str, float] = {}
        self._ended: list[Span] = []
        self._around_models: set[str] = set()
        self._judging: set[str] = set()
        self._said: tuple[str | None, float | None] | None = None
        self._stored: dict[int, TrialEvent] = {}

    @property
    def is_over(self) -> bool:
        return not self._open

    def begins(self, span: Span, reread: Callable[[], Span], announced: float) -> None:
        self._open[span.id] = reread
        reader = self._reader
        kind = self._learn(span)
        if kind == "model":
            for outer in reversed(reader.ancestors(span)):
                self._around_models.add(outer.id)
                if outer.id in self._running:
                    self._delegates(outer)
        elif kind == "tool":
            if not self._running and not any(reader.kinds[each.id] == "tool" for each in self._ended):
                self._look()
            self._running.add(span.id)
            self._announced[span.id] = announced

    def ends(self, span: Span) -> None:
        announced = self._announced.pop(span.id, float("inf"))
        self._open.pop(span.id, None)
        self._running.discard(span.id)
        kind = self._learn(span)
        is_late = announced > min(span.start + _LATE_SECONDS, span.end + _ROUNDING_SECONDS)
        if kind == "tool" and is_late and self._tracker().recorder.started.workspace:
            self.faults.append(
                f"the span {span.name} was marked as a tool call too late to hash the files before it ran"
            )
        if kind in ("model", "tool"):
            self._ended.append(span)
            self._store_ended()
        elif kind == "agent" and span.id not in self._around_models:
            self._reader.agent(span, ends=False)
            self._reader.agent(span, ends=True)
        elif span.id in self._judging:
            self._reader.judging.append(span)

    def finish(self, status: str | None = None) -> None:
        reader = self._reader
        if not reader.kinds:
            return
        for name in self._running:
            reader.call(self._open[name](), delegates=False)
        self._running.clear()
        self._store_ended()
        spans = sorted((reader.spans[name] for name in reader.kinds), key=lambda span: span.start)
        ended = reader.close(spans, reader.kinds.keys() - self._around_models)[-1]
        self._store()
        recorder = self._tracker().recorder
        assert isinstance(ended, Ended)
        ended = Ended(status or ended.status, ended.detail, time=time.time())
        recorder.record(*map(Gap, self.faults), ended, rehash=True)

    def _learn(self, span: Span) -> str | None:
        """Returns its kind, if it is the agent's own work."""
        reader, kind = self._reader, kind_of(span)
        reader.spans[span.id] = span
        if kind == "referee" or span.parent in self._judging:
            self._judging.add(span.id)
        if span.id in self._judging or kind in (None, "other"):
            return None
        reader.conversation.describe(session=first_of(span.attributes, "gen_ai.conversation.id", "session.id"))
        reader.kinds[span.id] = kind or ""
        return kind

    def _delegates(self, tool: Span) -> None:
        self._running.discard(tool.id)
        self._store_ended()
        self._reader.call(self._open[tool.id](), delegates=True)
        if not self._running:
            self._store()

    def _store_ended(self) -> None:
        reader = self._reader
        # An outer span around one model call has its attributes only at its own end.
        if self._running or any(outer.id in self._open for span in self._ended for outer in reader.wrappers(span)):
            return
        spans, self._ended = sorted(self._ended, key=lambda span: span.start), []
        wrappers = {outer.id for span in spans for outer in reader.wrappers(span)}
        for span in spans:
            if reader.kinds[span.id] == "model" and span.id not in wrappers:
                self._reread_around(span)
                reader.model(span)
            elif reader.kinds[span.id] == "tool" and span.id not in reader.calls:
                reader.call(span, delegates=False)
        for span in sorted(spans, key=lambda span: span.end):
            if reader.kinds[span.id] == "tool":
                reader.result(span)
        self._store()

    def _reread_around(self, span: Span) -> None:
        """The spans around it may have named their agent since they began."""
        for outer in self._reader.ancestors(span):
            if outer.id in self._open:
                self._learn(self._open[outer.id]())

    def _store(self) -> None:
        calls, events = self._tracker(), self._reader.conversation.events
        new = list(takewhile(lambda event: id(event) not in self._stored, reversed(events)))[::-1]
        self._stored.update((id(event), event) for event in new)
        for event in new:
            if isinstance(event, Call):
                calls.began_on(self._revision, event)
            elif isinstance(event, Result) and event.call in calls.open:
                calls.finish(event)
            elif isinstance(event, Decision) and self._said == (event.agent, event.time):
                # The trace's root gave the words that its last model span lacked.
                calls.recorder.append(Supplement(text=event.text))
            else:
                self._said = (event.agent, event.time) if isinstance(event, Decision) else self._said
                calls.recorder.append(event)
        if new:
            self._look()

    def _look(self) -> None:
        recorder = self._tracker().recorder
        self._revision = recorder.observe(rehash=bool(recorder.started.policy.checks))

    def _tracker(self) -> OpenCalls:
        if self._calls is None:
            trace_id = next(iter(self._reader.spans.values())).trace.removeprefix("0x")
            self._calls = OpenCalls(self._start({"session": trace_id} | self._reader.conversation.facts))
        return self._calls
