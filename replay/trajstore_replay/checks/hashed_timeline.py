"""The facts of a hashed trial. Revisions come from its snapshots; commands are read only where they must be."""

from trajstore_replay.checks.facts import Check, Timeline
from trajstore_replay.checks.recent import recent_calls, start_of_recent
from trajstore_replay.checks.recorded import recorded_checks
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.revisions.changes import Doubt, FileChange, never_ended
from trajstore_replay.revisions.hashed import SnapshotHistory
from trajstore_replay.shell.tools import tool_only_reads
from trajstore_schemas.actions import Delegate, Other, Read, Shell, Submit


def hashed_timeline(trial: TrialState, *, recent: bool = False) -> Timeline:
    history = SnapshotHistory(trial)
    line = Timeline("hashed", history, trial.snapshots[0].revision)
    for snapshot in trial.snapshots[1:]:
        paths = tuple([file.path for file in snapshot.changes])
        line.changes.append(
            FileChange(snapshot.step, snapshot.seq, paths, snapshot.revision, snapshot.call is None, snapshot.outside)
        )
    line.read_from = start_of_recent(trial, line, history) if recent else 0
    if trial.started.policy.checks:
        line.checks, calls = recorded_checks(trial, line.read_from)
    else:
        calls = recent_calls(trial, line, history) if line.read_from else trial.calls
    if calls:
        from trajstore_replay.checks.binding import add_checks

        add_checks(trial, line, history, calls)
    line.checks.sort(key=lambda check: check.at)
    _settle_own_writes(trial, line, history)
    _settle_overlaps(trial, line)
    return line


def _settle_own_writes(trial: TrialState, line: Timeline, history: SnapshotHistory) -> None:
    """A check may leave new files. If it changes any other, its result is about neither state."""
    moving = [check for check in line.checks if check.call.before != check.call.after and not check.beside_edits]
    if not moving:
        return
    by_checks = {check.call.seq for check in moving}
    written_otherwise = {
        file.path
        for snapshot in trial.snapshots[1:]
        if snapshot.call is None or snapshot.call.seq not in by_checks
        for file in snapshot.changes
        if file.digest
    }
    outputs: set[str] = set()
    for check in moving:
        paths = history.differing(check.call.before or line.initial, check.revision)
        own = {path for path in paths if path not in history.at_start and path not in written_otherwise}
        outputs |= own
        judged = [path for path in paths if path not in own and not history.is_scratch(path)]
        if judged and check.result != "none":
            check.doubt = f"itself changed {judged[0]}"
    line.outputs = frozenset(outputs)


def _settle_overlaps(trial: TrialState, line: Timeline) -> None:
    ended, overlapping = 0, False
    for call in trial.calls:
        if call.end_seq is None:
            if _may_write(trial, call):
                line.doubts.append(Doubt(call.step, call.seq, never_ended(call), running=True))
        else:
            overlapping, ended = overlapping or call.seq < ended, max(ended, call.end_seq)
    if not overlapping:
        return
    quiet_checks = {check.call.seq for check in line.checks if not check.doubt and not check.beside_edits}
    checks_of: dict[int, list[Check]] = {}
    for check in line.checks:
        checks_of.setdefault(check.call.seq, []).append(check)
    open_calls: list[CallState] = []
    for call in trial.calls:
        open_calls = [other for other in open_calls if (other.end_seq or 0) > call.seq]
        for own, other in (pair for each in open_calls for pair in ((call, each), (each, call))):
            beside = other.end_seq and other.call.id != own.call.within and other.seq not in quiet_checks
            for check in checks_of.get(own.seq, ()) if beside else ():
                if check.result != "none" and _may_write(trial, other):
                    check.doubt = f"overlapped {other.call.tool} of step {other.step}, which may write"
        open_calls.append(call)


def _may_write(trial: TrialState, call: CallState) -> bool:
    if call.result is not None and call.result.status == "refused":
        return False
    for action in call.call.actions:
        if type(action) is Shell:
            from trajstore_replay.shell.commands import only_reads

            if not only_reads(trial.text(action.command)):
                return True
        elif not isinstance(action, Read | Submit | Delegate) and not (
            type(action) is Other and tool_only_reads(call.call.tool)
        ):
            return True
    return not call.call.actions
