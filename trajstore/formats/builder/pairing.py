"""Pairs each result with its call, and follows commands that go on running after their call has returned."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from trajstore.formats.builder.tool_output import TERMINAL, Reading, read_command_output, read_edit_output
from trajstore.formats.builder.values import as_name, status_of, text_of, time_of
from trajstore_schemas.actions import Action, Code, Delete, Edit, Shell, Undo, Write
from trajstore_schemas.events import Call, Decision, Message, Result, ResultStatus, TrialEvent

INTERRUPTS = ("\x03", "\x04", "\x1a", "C-c", "C-d", "C-z")


class Pairing:
    def __init__(self) -> None:
        # Everything between Started and Ended.
        self.events: list[TrialEvent] = []
        self.unanswered: list[Call] = []
        # By process: the call that started it, its output so far, and the event that stands in for its result.
        self._running: dict[str, tuple[Call, str, TrialEvent]] = {}
        # By call id: the process that the call waits for or types into, and what it types.
        self._inputs: dict[str, tuple[str, str]] = {}

    def result(
        self, call_id: Any, output: Any, status: ResultStatus = "ok", exit_code: int | None = None, time: Any = None
    ) -> None:
        """An exit code settles a status of "ok" or "unknown"."""
        if status in ("ok", "unknown"):
            status = status_of(exit_code, status)
        self.events.append(Result(as_name(call_id) or "", status, text_of(output), exit_code, time=time_of(time)))

    def reinterpret(self, call: Call, actions: Sequence[Action]) -> Call:
        """For a call whose meaning only a later record shows. The call that is returned takes its place."""
        index = next(index for index in range(len(self.events) - 1, -1, -1) if self.events[index] is call)
        self.events[index] = changed = replace(call, actions=tuple(actions))
        self.unanswered = [changed if other is call else other for other in self.unanswered]
        return changed

    def open_call(self, call_id: Any) -> Call | None:
        """The latest unanswered call of that id. With no id: the first unanswered one of the latest step."""
        if (name := as_name(call_id)) is not None:
            return next((call for call in reversed(self.unanswered) if call.id == name), None)
        first = None
        for event in reversed(self.events):
            if isinstance(event, Decision):
                break
            if isinstance(event, Call) and any(event is call for call in self.unanswered):
                first = event
        return first

    def answer(
        self,
        call: Call | None,
        content: Any,
        status: ResultStatus | None = None,
        exit_code: int | None = None,
        time: Any = None,
    ) -> None:
        """`status` and `exit_code` are what the log states beside the text. With no call, the text is only kept."""
        text = text_of(content)
        if call is None:
            self.events += [Message("harness", text, time=time_of(time))] if text else []
            return
        if exit_code is not None:
            reading = Reading(text, status, exit_code)
        elif runs_command(call) or call.id in self._inputs:
            reading = read_command_output(text)
        elif any(isinstance(action, Write | Edit | Delete | Undo) for action in call.actions):
            reading = read_edit_output(text)
        else:
            reading = Reading(text)
        stated = status if status in ("refused", "timed_out", "cancel_confirmed") else reading.status or status
        self.settle(call, reading._replace(status=stated), time)

    def settle(self, call: Call, reading: Reading, time: Any = None) -> None:
        self.unanswered = [other for other in self.unanswered if other is not call]
        if call.id in self._inputs:
            self._follow_process(call, reading, time)
        elif reading.running:
            self._hold(reading.running, call, reading, time)
        else:
            status = reading.status or ("unknown" if runs_command(call) else "ok")
            self.result(call.id, reading.output, status, reading.exit_code, time)

    def process_ended(self, call_id: Any, output: str, exit_code: int | None, time: Any = None) -> None:
        """Ends a command that was left running, when the log reports its exit apart from any call."""
        for process, (call, earlier, _) in self._running.items():
            if call.id == call_id:
                self._release(process, output or earlier, "unknown", exit_code, time)
                return

    def _hold(self, process: str, call: Call, reading: Reading, time: Any) -> None:
        # Until an exit arrives, the call has timed out if its harness says so, and otherwise has no result.
        stand_in: TrialEvent = Message("harness", reading.output or "The process is running.", time=time_of(time))
        if reading.status == "timed_out":
            stand_in = Result(call.id, "timed_out", reading.output, time=time_of(time))
        self.events.append(stand_in)
        self._running[process] = (call, reading.output, stand_in)

    def _follow_process(self, call: Call, reading: Reading, time: Any) -> None:
        process, keys = self._inputs.pop(call.id)
        self.result(call.id, reading.output, "unknown" if runs_command(call) else "ok", time=time)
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
        self.events = [event for event in self.events if event is not stand_in]
        self.result(call.id, output, status, exit_code, time)


def runs_command(call: Call) -> bool:
    return any(isinstance(action, Shell | Code) for action in call.actions)


def process_input(tool: Any, arguments: dict[str, Any]) -> tuple[str, str] | None:
    if tool == "write_stdin":
        return str(arguments.get("session_id")), text_of(arguments.get("chars"))
    if tool in ("execute_bash", "terminal", "run") and isinstance(keys := arguments.get("command"), str):
        is_input = str(arguments.get("is_input")).lower() == "true"
        return (TERMINAL, keys) if is_input or keys.strip() in ("", *INTERRUPTS) else None
    return None
