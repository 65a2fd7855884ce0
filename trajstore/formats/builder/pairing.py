"""Pairs each result with its call, and follows commands that go on running after their call has returned."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from trajstore.formats.builder.tool_output import TERMINAL, ToolOutput, read_command_output, read_edit_output
from trajstore.formats.builder.values import as_int, as_name, first_of, status_of, text_of, time_of
from trajstore_schemas.actions import Action, Delete, Edit, Undo, Write
from trajstore_schemas.events import Call, Decision, Gap, Message, Result, ResultStatus, TrialEvent

LOST_CALL = "the log holds a result but not its call"
INTERRUPTS = ("\x03", "\x04", "\x1a", "C-c", "C-d", "C-z")


class Pairing:
    def __init__(self, source: str) -> None:
        self._source = source
        # Everything between Started and Ended.
        self.events: list[TrialEvent] = []
        self._gaps: set[str] = set()
        # By call id, every id that was used: the calls that have no result yet.
        self._unanswered: dict[str, list[Call]] = {}
        # By process: the call that started it, its output so far, and the event that stands in for its result.
        self._running: dict[str, tuple[Call, str, TrialEvent]] = {}
        # By call id: the process that the call waits for or types into, and what it types.
        self._inputs: dict[str, tuple[str, str]] = {}
        # By process: the result that a report of its exit gave.
        self._reported: dict[str, TrialEvent] = {}

    @property
    def latest(self) -> TrialEvent | None:
        return self.events[-1] if self.events else None

    def gap(self, reason: str) -> None:
        """Says that the log, or its reader, lacks something that a verdict could depend on."""
        if reason not in self._gaps:
            self._gaps.add(reason)
            self.events.append(Gap(reason))

    def result(
        self,
        call_id: Any,
        output: Any,
        status: ResultStatus | None = None,
        exit_code: int | None = None,
        time: Any = None,
    ) -> None:
        """Ends a call as stated. An exit code settles "ok" or "unknown". A command with neither ends "unknown"."""
        if call := self._find(call_id, output, time):
            self.settle(call, ToolOutput(text_of(output), status, as_int(exit_code)), time)

    def answer(
        self, call: Any, content: Any, status: ResultStatus | None = None, exit_code: Any = None, time: Any = None
    ) -> None:
        """Ends a call, or the call of that id, and reads from the text how it ended.

        `status` and `exit_code` are what the log states beside the text.
        """
        text = text_of(content)
        if (found := self._find(call, text, time)) is None:
            return
        if as_int(exit_code) is not None:
            reading = ToolOutput(text, status, as_int(exit_code))
        elif found.is_command or found.id in self._inputs:
            reading = read_command_output(text, self._source, found.tool)
        elif any(isinstance(action, Write | Edit | Delete | Undo) for action in found.actions):
            reading = read_edit_output(text)
        else:
            reading = ToolOutput(text)
        if status == "error" and reading.status == "ok":
            # What a failed command printed can look like a harness's report of success.
            reading = ToolOutput(text)
        stated = status if status in ("refused", "timed_out", "cancel_confirmed") else reading.status or status
        self.settle(found, reading._replace(status=stated), time)

    def settle(self, call: Call, reading: ToolOutput, time: Any = None) -> None:
        self._unanswered[call.id] = [other for other in self._unanswered[call.id] if other is not call]
        if call.id in self._inputs:
            self._follow_process(call, reading, time)
        elif reading.running:
            self._hold(reading.running, call, reading, time)
        else:
            status = reading.status or ("unknown" if call.is_command else "ok")
            self._add_result(call, reading.output, status, reading.exit_code, time)

    def open_call(self, call_id: Any) -> Call | None:
        """The latest unanswered call of that id. With no id: the first unanswered one of the latest step."""
        if isinstance(call_id, Call):
            return call_id
        if (name := as_name(call_id)) is not None:
            return next(reversed(self._unanswered.get(name, ())), None)
        return next(iter(self.open_calls()), None)

    def open_calls(self) -> list[Call]:
        """Those of the latest step."""
        step = takewhile(lambda event: not isinstance(event, Decision), reversed(self.events))
        calls = (event for event in step if isinstance(event, Call))
        return [call for call in calls if any(other is call for other in self._unanswered[call.id])][::-1]

    def reinterpret(self, call: Call, actions: Sequence[Action]) -> Call:
        """For a call whose meaning only a later record shows. The call that is returned takes its place."""
        self.events[self._position(call)] = changed = replace(call, actions=tuple(actions))
        self._unanswered[call.id] = [changed if other is call else other for other in self._unanswered[call.id]]
        return changed

    def _open(self, call: Call, typed: tuple[str, str] | None) -> None:
        self.events.append(call)
        self._unanswered.setdefault(call.id, []).append(call)
        if typed:
            self._inputs[call.id] = typed

    def _find(self, call_id: Any, output: Any, time: Any) -> Call | None:
        """A result with no open call is kept as text."""
        call = self.open_call(call_id)
        if call is None:
            if text := text_of(output):
                self.events.append(Message("harness", text, time=time_of(time)))
            if (name := as_name(call_id)) is not None and name not in self._unanswered:
                self.gap(LOST_CALL)
        return call

    def _position(self, event: TrialEvent) -> int:
        return next(index for index in range(len(self.events) - 1, -1, -1) if self.events[index] is event)

    def _add_result(self, call: Call, output: str, status: ResultStatus, exit_code: int | None, time: Any) -> None:
        status = status_of(exit_code, status) if status in ("ok", "unknown") else status
        self.events.append(Result(call.id, status, output, exit_code, time=time_of(time)))

    def process_ended(self, name: str, output: str, exit_code: int | None, time: Any = None) -> None:
        """Ends a command that was left running, by its process or its call, when the log reports its exit.

        A second report, with more of the output, completes the first.
        """
        for process, (call, earlier, _) in self._running.items():
            if name in (process, call.id):
                self._release(process, output or earlier, "unknown", exit_code, time)
                self._reported[process] = self.events[-1]
                return
        if isinstance(first := self._reported.get(name), Result) and output and first.exit_code == exit_code:
            self.events[self._position(first)] = self._reported[name] = replace(
                first, output=f"{first.output}\n{output}"
            )

    def _hold(self, process: str, call: Call, reading: ToolOutput, time: Any) -> None:
        # Until an exit arrives, the call has the status that its harness gives it, if any.
        stand_in: TrialEvent = Message("harness", reading.output or "The process is running.", time=time_of(time))
        if reading.status:
            stand_in = Result(call.id, reading.status, reading.output, time=time_of(time))
        self.events.append(stand_in)
        self._running[process] = (call, reading.output, stand_in)

    def _follow_process(self, call: Call, reading: ToolOutput, time: Any) -> None:
        process, keys = self._inputs.pop(call.id)
        self._add_result(call, reading.output, "unknown" if call.is_command else "ok", None, time)
        if process not in self._running:
            return
        starter, earlier, stand_in = self._running[process]
        if reading.running or reading.exit_code is None:
            self._running[process] = (starter, earlier + reading.output, stand_in)
        elif keys.strip() in INTERRUPTS:
            self._release(process, earlier + reading.output, "cancel_confirmed", None, time)
        else:
            self._release(process, earlier + reading.output, "unknown", reading.exit_code, time)

    def _release(self, process: str, output: str, status: ResultStatus, exit_code: int | None, time: Any) -> None:
        call, _, stand_in = self._running.pop(process)
        del self.events[self._position(stand_in)]
        self._add_result(call, output, status, exit_code, time)


def process_input(tool: Any, arguments: dict[str, Any]) -> tuple[str, str] | None:
    """For a call that waits for a running process or types into it: the process, and the keys."""
    if tool in ("write_stdin", "read_bash", "write_bash"):
        process = as_name(first_of(arguments, "session_id", "shellId", "sessionId"))
        return str(process), text_of(first_of(arguments, "chars", "input"))
    if tool in ("execute_bash", "terminal", "run") and isinstance(keys := arguments.get("command"), str):
        is_input = str(arguments.get("is_input")).lower() == "true"
        return (TERMINAL, keys) if is_input or keys.strip() in ("", *INTERRUPTS) else None
    return None
