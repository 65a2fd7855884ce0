"""Calls that are announced as they begin and end. Every hook loads this, so it folds no snapshot."""

import shlex
from contextlib import suppress
from typing import TypeVar

import msgspec

from trajstore.recording.recorder import Recorder
from trajstore_replay.shell.required import required_check
from trajstore_schemas.actions import Code, Read, Shell
from trajstore_schemas.codec import KnownEvent, decode
from trajstore_schemas.events import Call, Decision, Evidence, Result

_E = TypeVar("_E", bound=KnownEvent)


def may_write(call: Call) -> bool:
    return not all(isinstance(action, Read) for action in call.actions)


def is_command(call: Call) -> bool:
    return any(isinstance(action, Shell | Code) for action in call.actions)


class _Brief(msgspec.Struct, frozen=True):
    """As much of a call, result or snapshot as pairing them takes."""

    kind: str
    id: str = ""
    call: str | None = None
    status: str = ""
    revision: str | None = None


class OpenCall(msgspec.Struct, frozen=True):
    call: Call
    # The revision on which it began.
    before: str | None


class Progress:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.revision: str | None = None
        self.call_ids: set[str] = set()
        self._bodies = [body for _, body, _ in recorder.database.rows(recorder.trial_id)]
        unanswered: dict[str, tuple[bytes, str | None]] = {}
        for body in self._bodies:
            if body.startswith((b'{"kind":"call"', b'{"kind":"result"', b'{"kind":"snapshot"')):
                brief = msgspec.json.decode(body, type=_Brief)
                if brief.kind == "snapshot":
                    self.revision = brief.revision
                elif brief.kind == "call":
                    self.call_ids.add(brief.id)
                    unanswered[brief.id] = body, self.revision
                elif brief.status != "cancel_asked":
                    unanswered.pop(brief.call or "", None)
        self.open = {
            call_id: OpenCall(msgspec.json.decode(body, type=Call), before)
            for call_id, (body, before) in unanswered.items()
        }

    def every(self, kind: type[_E]) -> list[_E]:
        opening = f'{{"kind":"{kind.__struct_config__.tag}"'.encode()
        return [msgspec.json.decode(body, type=kind) for body in self._bodies if body.startswith(opening)]

    def last(self) -> object:
        """The latest event that is more than bookkeeping."""
        quiet = (b'{"kind":"supplement"', b'{"kind":"notice"', b'{"kind":"snapshot"')
        return decode(next(body for body in reversed(self._bodies) if not body.startswith(quiet)))

    def begin(self, call: Call, decision: Decision | None) -> None:
        events: list[KnownEvent] = [call] if decision is None else [decision, call]
        if may_write(call):
            self.revision = self.recorder.observe(lambda revision: events, rehash=self._required(call) is not None)
        else:
            self.recorder.append(*events)
        self.call_ids.add(call.id)
        self.open[call.id] = OpenCall(call, self.revision)

    def finish(self, result: Result) -> None:
        begun = self.open.pop(result.call)
        check = self._required(begun.call)

        def events_at(revision: str | None) -> list[KnownEvent]:
            if check and begun.before and revision:
                return [result, Evidence(result.call, check, begun.before, revision)]
            return [result]

        if may_write(begun.call) and result.status != "refused":
            self.revision = self.recorder.observe(events_at, call=result.call, rehash=check is not None)
        else:
            self.recorder.append(result)

    def _required(self, call: Call) -> tuple[str, ...] | None:
        started = self.recorder.started
        match call.actions:
            case (Shell(command=str(command), cwd=None),) if started.policy.checks:
                with suppress(ValueError):
                    executable = started.environment.executable if started.environment else None
                    return required_check(started.policy, shlex.split(command), executable)
        return None
