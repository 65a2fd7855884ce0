"""The one fold from a trial's events to its state. It recomputes every revision on the way."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from trajstore_replay.log.state import BlobReader, CallState, SnapshotState, Step, TrialState
from trajstore_replay.log.tree import Tree
from trajstore_schemas.base import Blob
from trajstore_schemas.codec import Event, UnknownEvent
from trajstore_schemas.events import (
    Call,
    Change,
    Claim,
    Decision,
    Ended,
    Evidence,
    Gap,
    Message,
    Notice,
    Result,
    Snapshot,
    Started,
    Supplement,
)


class FoldError(ValueError):
    """The events contradict themselves at `seq`."""

    def __init__(self, seq: int, reason: str) -> None:
        super().__init__(reason)
        self.seq = seq


def fold(trial_id: str, events: Sequence[Event], read_blob: BlobReader) -> TrialState:
    """Any prefix of a stream gives the state at that point."""
    if not events or not isinstance(events[0], Started):
        raise FoldError(0, "the trial does not begin with a start event")
    state = _Fold(TrialState(trial_id, events[0], read_blob))
    for seq in range(1, len(events)):
        event = events[seq]
        handle = _HANDLERS.get(type(event))
        if handle is None or state.trial.ended is not None:
            raise FoldError(seq, "an event follows the trial's end" if handle else "the event is out of place")
        handle(state, event, seq)
    return state.finish()


def changes_of(snapshot: Snapshot, read_blob: BlobReader) -> tuple[Change, ...]:
    if isinstance(snapshot.changes, Blob):
        return msgspec.json.decode(read_blob(snapshot.changes.blob), type=tuple[Change, ...])
    return snapshot.changes


class _Fold:
    def __init__(self, trial: TrialState) -> None:
        self.trial = trial
        self.tree = Tree()
        self.revision: str | None = None
        self.step_of_agent: dict[str | None, Step] = {}
        self.calls_by_id: dict[str, list[CallState]] = {}
        # Changes found between steps, which count towards the step that comes next.
        self.unplaced: list[SnapshotState] = []

    def finish(self) -> TrialState:
        self._place_changes()
        return self.trial

    def message(self, event: Message, seq: int) -> None:
        self.trial.last_messages.append(event)

    def decision(self, event: Decision, seq: int) -> Step:
        trial = self.trial
        step = Step(len(trial.steps) + 1, seq, event, trial.last_messages)
        trial.last_messages = []
        trial.steps.append(step)
        self.step_of_agent[event.agent] = step
        if self.unplaced:
            self._place_changes()
        return step

    def call(self, event: Call, seq: int) -> None:
        step = self.step_of_agent.get(event.agent)
        if step is None or step.claim is not None:
            step = self.decision(Decision(agent=event.agent, time=event.time), seq)
        if self.unplaced:
            self._place_changes()
        call = CallState(event, seq, step.number, self.revision)
        step.calls.append(call)
        self.trial.calls.append(call)
        self.calls_by_id.setdefault(event.id, []).append(call)

    def result(self, event: Result, seq: int) -> None:
        call = self._open_call(event.call)
        if call is None:
            # A log can begin after the call was made. The text is kept, and proves nothing.
            self.trial.last_messages.append(Message("harness", event.output, time=event.time))
            return
        call.result = event
        if event.status != "cancel_asked":
            call.end_seq, call.after = seq, self.revision

    def snapshot(self, event: Snapshot, seq: int) -> None:
        trial = self.trial
        changes = changes_of(event, trial.read_blob)
        self.revision = self.tree.apply(changes)
        if self.revision != event.revision:
            raise FoldError(seq, "the snapshot's files do not give its revision")
        call = self._open_call(event.call) if event.call else None
        step = call.step if call else len(trial.steps)
        snapshot = SnapshotState(seq, step, event.revision, changes, call, event.call == "")
        if trial.snapshots and call is None and self._between_steps():
            self.unplaced.append(snapshot)
        trial.snapshots.append(snapshot)

    def evidence(self, event: Evidence, seq: int) -> None:
        call = self._latest_call(event.call)
        if call is None or (call.before, call.after) != (event.before, event.after):
            raise FoldError(seq, "the evidence names revisions that its call did not run on")
        call.evidence = event

    def claim(self, event: Claim, seq: int) -> None:
        if event.revision not in (None, self.revision):
            raise FoldError(seq, "the claim names a revision that the workspace was not in")
        step = self.trial.steps[-1] if self.trial.steps else None
        if step is None or step.calls or step.claim is not None:
            step = self.decision(Decision(time=event.time), seq)
        step.claim = event

    def supplement(self, event: Supplement, seq: int) -> None:
        call = None if event.call is None else self._latest_call(event.call)
        if not self.trial.steps or (event.call is not None and call is None):
            return
        if call and call.result and call.result.exit_code is None and event.exit_code is not None:
            status = call.result.status
            if status in ("ok", "unknown"):
                status = "error" if event.exit_code else "ok"
            call.result = replace(call.result, exit_code=event.exit_code, status=status)
        step = self.trial.steps[call.step - 1 if call else -1]
        known = step.decision
        step.decision = replace(
            known,
            text=known.text or event.text,
            reasoning=known.reasoning or event.reasoning,
            usage=known.usage or event.usage,
            model=known.model or event.model,
        )

    def gap(self, event: Gap, seq: int) -> None:
        self.trial.gaps.append(event)

    def notice(self, event: Notice, seq: int) -> None:
        self.trial.notices.append(event)

    def ended(self, event: Ended, seq: int) -> None:
        self.trial.ended = event

    def unknown(self, event: UnknownEvent, seq: int) -> None:
        self.trial.unknown_kinds.append(event.kind)

    def _open_call(self, call_id: str) -> CallState | None:
        for call in reversed(self.calls_by_id.get(call_id, ())):
            if call.end_seq is None:
                return call
        return None

    def _latest_call(self, call_id: str) -> CallState | None:
        calls = self.calls_by_id.get(call_id)
        return calls[-1] if calls else None

    def _between_steps(self) -> bool:
        if not self.trial.steps:
            return True
        step = self.trial.steps[-1]
        return step.claim is not None or (bool(step.calls) and all(call.end_seq for call in step.calls))

    def _place_changes(self) -> None:
        for snapshot in self.unplaced:
            snapshot.step = len(self.trial.steps)
        self.unplaced.clear()


_HANDLERS: dict[type, Callable[[_Fold, Any, int], object]] = {
    Message: _Fold.message,
    Decision: _Fold.decision,
    Call: _Fold.call,
    Result: _Fold.result,
    Snapshot: _Fold.snapshot,
    Evidence: _Fold.evidence,
    Claim: _Fold.claim,
    Supplement: _Fold.supplement,
    Gap: _Fold.gap,
    Notice: _Fold.notice,
    Ended: _Fold.ended,
    UnknownEvent: _Fold.unknown,
}
