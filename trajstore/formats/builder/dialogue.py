"""A conversation whose tools answer in text: pairs each answer with its call and reads how the call ended."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from trajstore.formats.builder.contract import LogError, Outcome, ParsedTrial
from trajstore.formats.builder.conversation import Conversation, as_dict, as_name, text_of, time_of, total_usage
from trajstore.formats.builder.tool_output import TERMINAL, Reading, read_command_output, read_edit_output
from trajstore.formats.builder.toolmap import actions_of
from trajstore_schemas.actions import Action, Code, Delete, Edit, Read, Shell, Submit, Undo, Write
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, Decision, Message, Result, ResultStatus, TrialEvent

T = TypeVar("T")

# `Call.within` for a command that ran, but that the log does not list as a tool call.
UNLISTED = "message"

# How mini-swe-agent hands in its work, also in logs that were converted from its own.
_MINI_SUBMIT = re.compile(r"(?:\A|&&|;)\s*echo [\"']?(?:COMPLETE_TASK_AND_SUBMIT|MINI_SWE_AGENT)_FINAL_OUTPUT")
_INTERRUPTS = ("\x03", "\x04", "\x1a", "C-c", "C-d", "C-z")


class Dialogue(Conversation):
    def __init__(self, source: str, **facts: Any) -> None:
        super().__init__(source, **facts)
        self.unanswered: list[Call] = []
        # By process: the call that started it, its output so far, and the event that stands in for its result.
        self._running: dict[str, tuple[Call, str, TrialEvent]] = {}
        # By call id: the process that the call waits for or types into, and what it types.
        self._inputs: dict[str, tuple[str, str]] = {}

    def amend(self, text: str = "", reasoning: str = "", usage: Usage | None = None, reply: str | None = None) -> None:
        """Adds to the latest reply, for logs that write one in pieces."""
        for index in range(len(self.events) - 1, -1, -1):
            if isinstance(known := self.events[index], Decision):
                self.events[index] = replace(
                    known,
                    text="\n\n".join(filter(None, (str(known.text), text))),
                    reasoning="\n\n".join(filter(None, (str(known.reasoning), reasoning))),
                    usage=total_usage((known.usage, usage)),
                    reply=reply or known.reply,
                )
                return

    def call(
        self,
        call_id: Any,
        tool: Any,
        arguments: Any = None,
        actions: Sequence[Action] | None = None,
        *,
        agent: str | None = None,
        within: str | None = None,
        time: Any = None,
    ) -> Call:
        typed = _process_input(tool, as_dict(arguments))
        if typed:
            keys = typed[1]
            actions = (Shell(keys, typed=True),) if keys.strip() and keys.strip() not in _INTERRUPTS else (Read(),)
        elif _MINI_SUBMIT.search(text_of(as_dict(arguments).get("command"))):
            actions = (*(actions or actions_of(str(tool), as_dict(arguments))), Submit())
        call = super().call(call_id, tool, arguments, actions, agent=agent, within=within, time=time)
        self.unanswered.append(call)
        if typed:
            self._inputs[call.id] = typed
        return call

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
            self.message("harness", text, time=time)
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
        elif keys.strip() in _INTERRUPTS:
            self._release(process, earlier + reading.output, "cancel_confirmed", None, time)
        else:
            self._release(process, earlier + reading.output, "unknown", reading.exit_code, time)

    def _release(self, process: str, output: str, status: ResultStatus, exit_code: int | None, time: Any) -> None:
        call, _, stand_in = self._running.pop(process)
        self.events = [event for event in self.events if event is not stand_in]
        self.result(call.id, output, status, exit_code, time)


def runs_command(call: Call) -> bool:
    return any(isinstance(action, Shell | Code) for action in call.actions)


def _process_input(tool: Any, arguments: dict[str, Any]) -> tuple[str, str] | None:
    if tool == "write_stdin":
        return str(arguments.get("session_id")), text_of(arguments.get("chars"))
    if tool in ("execute_bash", "terminal", "run") and isinstance(keys := arguments.get("command"), str):
        is_input = str(arguments.get("is_input")).lower() == "true"
        return (TERMINAL, keys) if is_input or keys.strip() in ("", *_INTERRUPTS) else None
    return None


def outcome_of(score: float | None, grader: str) -> Outcome | None:
    """Only a full score passes. A score on another scale than 0 to 1 says nothing of passing."""
    return None if score is None else Outcome(score == 1 if 0 <= score <= 1 else None, grader, score)


def each_trial(items: Iterable[T], read: Callable[[T], ParsedTrial | None]) -> Iterator[ParsedTrial]:
    """Reads a file of many trials, so that a malformed one costs only itself. The error comes after the last."""
    first, failures = "", 0
    for number, item in enumerate(items, 1):
        try:
            trial = read(item)
        except Exception as error:
            cause = error if isinstance(error, LogError) else f"{type(error).__name__}: {error}"
            first, failures = first or f"its trial {number} could not be read ({cause})", failures + 1
        else:
            if trial is not None:
                yield trial
    if failures:
        raise LogError(first + (f", and neither could {failures - 1:,} more" if failures > 1 else ""))
