"""The one tracker of a live trial's open calls, for the API, the hooks and the frameworks."""

import shlex
from contextlib import suppress

import msgspec

from trajstore.recording.recorder import Recorder
from trajstore_replay.shell.required import required_check
from trajstore_schemas.actions import Shell
from trajstore_schemas.codec import KnownEvent, decode
from trajstore_schemas.events import Call, Decision, Evidence, Result, Snapshot

_PAIRED = (b'{"kind":"call"', b'{"kind":"result"', b'{"kind":"snapshot"')


class OpenCall(msgspec.Struct, frozen=True):
    call: Call
    # The revision on which it began.
    before: str | None


class OpenCalls:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.open: dict[str, OpenCall] = {}
        self.ids: set[str] = set()

    def catch_up(self) -> "OpenCalls":
        """Learns of the calls that other processes began."""
        revision = None
        for _, body, _ in self.recorder.database.rows(self.recorder.trial_id):
            match decode(body) if body.startswith(_PAIRED) else None:
                case Snapshot() as snapshot:
                    revision = snapshot.revision
                case Call() as call:
                    self.ids.add(call.id)
                    self.open[call.id] = OpenCall(call, revision)
                case Result() as result if result.status != "cancel_asked":
                    self.open.pop(result.call, None)
        return self

    def begin(self, call: Call, decision: Decision | None = None) -> OpenCall:
        events: list[KnownEvent] = [call] if decision is None else [decision, call]
        before = None
        if call.may_write:
            before = self.recorder.observe(lambda revision: events, rehash=self.required(call) is not None)
        else:
            self.recorder.append(*events)
        self.ids.add(call.id)
        self.open[call.id] = OpenCall(call, before)
        return self.open[call.id]

    def finish(self, result: Result) -> None:
        """A required check's result is bound to the revisions before and after it."""
        begun = self.open[result.call]
        check = self.required(begun.call)

        def events_at(revision: str | None) -> list[KnownEvent]:
            if check and begun.before and revision:
                return [result, Evidence(result.call, check, begun.before, revision)]
            return [result]

        if begun.call.may_write and result.status != "refused":
            self.recorder.observe(events_at, call=result.call, rehash=check is not None)
        else:
            self.recorder.append(result)
        del self.open[result.call]

    def required(self, call: Call) -> tuple[str, ...] | None:
        """The required check that the call is. In another folder, the same words are another check."""
        started = self.recorder.started
        match call.actions:
            case (Shell(command=str(command), cwd=None),) if started.policy.checks:
                with suppress(ValueError):
                    executable = started.environment.executable if started.environment else None
                    return required_check(started.policy, shlex.split(command), executable)
        return None
