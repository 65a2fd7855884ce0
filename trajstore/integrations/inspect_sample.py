"""Turns the events of one running Inspect sample into a trial's."""

import logging
import time
from collections.abc import Iterator

from inspect_ai.event import Event, ModelEvent, SandboxEvent, SpanBeginEvent, ToolEvent
from msgspec import json

from trajstore.formats.builder.toolmap import actions_of
from trajstore.formats.builder.values import reasoning_of, status_of, text_of
from trajstore.formats.inspect.sample_events import usage_in
from trajstore.recording.open_calls import OpenCalls
from trajstore.recording.recorder import Recorder
from trajstore_schemas.events import Call, Decision, Ended, Gap, Message, Notice, Result, ResultStatus

_ERRORS: dict[str, ResultStatus] = {"timeout": "timed_out", "approval": "refused", "parsing": "refused"}
# These tools run one command in the sandbox, whose exit code is theirs.
_ONE_COMMAND = ("bash", "python")


class SampleRecorder:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._tracker = OpenCalls(recorder)
        self._stopped = False
        self._faults: list[str] = []
        # Inspect announces an event again whenever it amends it.
        self._done: set[str | None] = set()
        self._told: set[str | None] = set()
        self._spans: dict[str | None, SpanBeginEvent] = {}
        # The call that runs in each tool span, and the exit code of its last command.
        self._calls: dict[str, ToolEvent] = {}
        self._exit_codes: dict[str, int | None] = {}

    def add(self, event: Event) -> None:
        """A fault of ours must not fail the sample."""
        if self._stopped or event.uuid in self._done:
            return
        try:
            self._add(event)
        except Exception as error:
            self._faults.append(f"an event of kind {event.event} was not recorded: {type(error).__name__}: {error}")
            logging.getLogger(__name__).warning("trajstore: %s", self._faults[-1])

    def stop(self) -> None:
        """What a scorer does in the sandbox is not the agent's work."""
        if not self._stopped:
            self._stopped = True
            self._faults.append("the workspace could not be read at the end")
            self.recorder.observe(rehash=True)
            self._faults.pop()

    def end(self, ended: Ended) -> None:
        """The sandbox is gone by now."""
        self._stopped = True
        self.recorder.append(*(Gap(fault) for fault in self._faults), ended)

    def _add(self, event: Event) -> None:
        if isinstance(event, SpanBeginEvent):
            self._spans[event.id] = event
        elif isinstance(event, ToolEvent):
            self._tool(event)
        elif isinstance(event, ModelEvent) and not event.pending:
            self._reply(event)
        elif isinstance(event, SandboxEvent) and event.action == "exec" and event.span_id in self._calls:
            self._exit_codes[self._calls[event.span_id].id] = event.result
        if not event.pending:
            self._done.add(event.uuid)

    def _reply(self, event: ModelEvent) -> None:
        agent, parent = self._speaker(event.span_id)
        if messages := list(self._new_messages(event, agent)):
            self.recorder.append(*messages)
        usage = usage_in(event.output.usage.model_dump()) if event.output.usage else None
        if event.error or not event.output.choices:
            self.recorder.append(Notice("retry", event.error or "", usage=usage, time=time.time()))
            return
        content = event.output.message.model_dump()["content"]
        model = None if event.model == self.recorder.started.model else event.model
        self.recorder.record(
            Decision(text_of(content), reasoning_of(content), usage, agent, parent, model, time=time.time())
        )

    def _new_messages(self, event: ModelEvent, agent: str | None) -> Iterator[Message]:
        opening = not self._told
        for message in event.input:
            if message.id not in self._told and message.text != self.recorder.started.goal:
                if message.role == "system":
                    yield Message("system", message.text, agent, time.time())
                elif message.role == "user":
                    yield Message("user" if opening else "harness", message.text, agent, time.time())
            self._told.add(message.id)

    def _tool(self, event: ToolEvent) -> None:
        if event.id not in self._tracker.open:
            # A tool's span opens just before its event.
            span = next(reversed(self._spans.values()), None)
            if span and span.type == "tool" and span.id not in self._calls:
                self._calls[span.id] = event
            actions, arguments = actions_of(event.function, event.arguments), json.encode(event.arguments).decode()
            agent = self._speaker(event.span_id)[0]
            self._tracker.begin(Call(event.id, event.function, actions, arguments, agent, time=time.time()))
        if event.pending:
            return
        exit_code = self._exit_codes.pop(event.id, None) if event.function in _ONE_COMMAND else None
        status = status_of(exit_code, "unknown" if self._tracker.open[event.id].call.is_command else "ok")
        result = [each.model_dump() for each in event.result] if isinstance(event.result, list) else str(event.result)
        output = text_of(result)
        if event.error or event.failed:
            status, exit_code = _ERRORS.get(event.error.type if event.error else "", "error"), None
            output = "\n".join(filter(None, (output, event.error.message if event.error else "")))
        self._tracker.finish(Result(event.id, status, output, exit_code, time=time.time()))

    def _speaker(self, span_id: str | None) -> tuple[str | None, str | None]:
        """A subagent's name and the call that started it. Both are None for the main agent."""
        while span := self._spans.get(span_id):
            if call := self._calls.get(span.id):
                return call.function, call.id
            span_id = span.parent_id
        return None, None
