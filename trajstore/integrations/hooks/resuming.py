"""A conversation that is resumed after its end goes on in a new trial."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from trajstore.recording.recorder import Recorder
from trajstore.store.reading import load_trial
from trajstore_replay.checks.timeline import timeline
from trajstore_schemas.codec import KnownEvent
from trajstore_schemas.events import Decision


def carry_checks(recorder: Recorder, earlier_ids: Sequence[str]) -> None:
    """Repeats the earlier trial's checks, passed or failed, that ran on the very files with which this one starts.

    Without them, "that is done" about work that was checked before the break would be unsupported.
    """
    trials = (load_trial(recorder.database, each) for each in earlier_ids)
    here = [trial for trial in trials if trial.started.workspace == recorder.started.workspace]
    if not here:
        return
    earlier = max(here, key=lambda trial: trial.started.time or 0)
    revision = load_trial(recorder.database, recorder.trial_id).revision_at()
    if revision is None or earlier.gaps or earlier.unknown_kinds or any(call.end_seq is None for call in earlier.calls):
        return
    checks = [check for check in timeline(earlier).checks if check.call.before == check.call.after == revision]
    if not checks or any(check.doubt for check in checks):
        return
    text = f"[Checks that trial {earlier.id[:8]} ran on these same files, before the conversation was resumed.]"
    events: list[KnownEvent] = [Decision(text, time=time.time())]
    for call in {check.call.seq: check.call for check in checks}.values():
        assert call.result is not None
        events += [replace(call.call, agent=None, within=earlier.id, time=None), replace(call.result, time=None)]
        if call.evidence and call.evidence.check in recorder.started.policy.checks:
            events.append(call.evidence)
    recorder.append(*events)
