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


class SeenCalls(msgspec.Struct):
    """What a stream held up to a point, so that the next process reads only what came since."""

    length: int = 0
    head: str = ""
    revision: str | None = None
    open: dict[str, OpenCall] = {}
    ids: set[str] = set()


class OpenCalls:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.open: dict[str, OpenCall] = {}
        self.seen = SeenCalls()

    def catch_up(self, seen: SeenCalls) -> None:
        """Learns of the calls that other processes began."""
        database, trial_id = self.recorder.database, self.recorder.trial_id
        rows = database.rows(trial_id, max(seen.length - 1, 0))
        if not rows or (rows[0][0] + 1, rows[0][2]) != (seen.length, seen.head):
            seen, rows = SeenCalls(), database.rows(trial_id)
        for _, body, _ in rows[1:]:
            match decode(body) if body.startswith(_PAIRED) else None:
                case Snapshot() as snapshot:
                    seen.revision = snapshot.revision
                case Call() as call:
                    seen.ids.add(call.id)
                    seen.open[call.id] = OpenCall(call, seen.revision)
                case Result() as result if result.status != "cancel_asked":
                    seen.open.pop(result.call, None)
        seen.length, seen.head = rows[-1][0] + 1, rows[-1][2]
        self.seen, self.open = seen, dict(seen.open)

    def begin(self, call: Call, decision: Decision | None = None) -> OpenCall:
        events: list[KnownEvent] = [call] if decision is None else [decision, call]
        before = None
        if call.may_write:
            before = self.recorder.observe(lambda revision: events, rehash=self.required(call) is not None)
        else:
            self.recorder.append(*events)
        return self._opened(call, before)

    def began_on(self, revision: str | None, call: Call) -> OpenCall:
        """For a call that is named only after it ran. The files were last hashed just before it."""
        self.recorder.append(call)
        return self._opened(call, revision)

    def _opened(self, call: Call, before: str | None) -> OpenCall:
        self.seen.ids.add(call.id)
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
