"""Finds the checks of a hashed trial by reading its commands, and binds each to the snapshots around its call."""

from trajstore_replay.checks.delivery import scratch_files
from trajstore_replay.checks.evidence import SortedRuns
from trajstore_replay.checks.facts import Check
from trajstore_replay.checks.recorded import recorded_check
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.revisions.hashed import UNHASHED, SnapshotHistory
from trajstore_replay.revisions.inferred import InferredHistory
from trajstore_replay.revisions.walk import INITIAL, Walk


def read_checks(trial: TrialState, history: SnapshotHistory) -> list[Check]:
    initial, final = trial.snapshots[0].revision, trial.snapshots[-1].revision

    def on_disk(path: str, call: CallState) -> str | None:
        return history.text(path, call.before or initial)

    walk = Walk(trial, on_disk, set(history.at_start))
    written = {file.path for snapshot in trial.snapshots[1:] for file in snapshot.changes}
    created = written - history.at_start.keys()
    scratch: set[str] = set()
    if not trial.started.policy.checks:
        scratch = scratch_files(
            walk,
            written,
            created,
            lambda path: (history.text(path, final) or "") if history.file(path, final) else None,
        )
        history.is_scratch = scratch.__contains__
    added = "\n".join(history.added(path, final) for path in sorted(written - scratch)[:100])
    checks = [check for call in trial.calls if trial.started.policy.checks and (check := recorded_check(trial, call))]
    recorded = {check.call.seq for check in checks}
    evidence = SortedRuns(walk, written, scratch, created, added)
    opaque = [(doubt.step, doubt.at) for doubt in walk.doubts + evidence.doubts]
    for check in evidence.checks:
        if check.call.end_seq is not None and check.call.seq not in recorded:
            _bind(check, walk, [at for step, at in opaque if step == check.step and at != check.at], initial)
            checks.append(check)
    return sorted(checks, key=lambda check: check.at)


def _bind(check: Check, walk: Walk, opaque: list[int], initial: str) -> None:
    """Snapshots are taken only around a call, so what its other commands wrote tells which one the check ran on."""
    call, inferred = check.call, InferredHistory(walk)
    start, end = walk.bounds[call.seq]

    def incidental(path: str) -> bool:
        """A log of the run, or a file that the command both made and removed."""
        version = inferred.version(path, end)
        return path not in walk.files.existing and (
            version.text is None if version else not inferred.version(path, start)
        )

    writes_before = check.revision != start or any(at < check.at for at in opaque)
    writes_after = not all(map(incidental, inferred.differing(check.revision, end))) or any(
        at > check.at for at in opaque
    )
    check.beside_edits = writes_before or writes_after
    check.at = call.seq if writes_after else call.end_seq or call.seq
    if not (writes_before and writes_after):
        check.revision = (call.before if writes_after else call.after) or initial
    elif check.revision != start and walk.files.existing.isdisjoint(inferred.differing(check.revision, INITIAL)):
        check.baseline, check.revision = True, UNHASHED + check.revision
    else:
        check.revision = call.after or initial
        if check.result != "none":
            check.doubt = "ran between two writes of one command, on files that were never hashed"
