"""Finds the checks of a hashed trial by reading its commands, and binds each to the snapshots around its call."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from trajstore_replay.checks.delivery import scratch_files
from trajstore_replay.checks.evidence import SortedRuns, is_unseen
from trajstore_replay.checks.facts import Check, Timeline
from trajstore_replay.checks.work import Work
from trajstore_replay.log import roles
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.revisions.changes import Doubt
from trajstore_replay.revisions.hashed import UNHASHED, SnapshotHistory
from trajstore_replay.revisions.inferred import InferredHistory
from trajstore_replay.revisions.places import is_by_product
from trajstore_replay.revisions.trail import INITIAL, Trail, WriteAttempt
from trajstore_replay.revisions.walk import Walk


class _Snapshots:
    def __init__(self, trial: TrialState, history: SnapshotHistory) -> None:
        self._trial, self._history = trial, history

    def text_before(self, path: str, call: CallState) -> str | None:
        return self._history.text(path, call.before or self._trial.snapshots[0].revision)

    def holds_files(self, folder: str) -> bool:
        return folder == "." or folder[0] in "/~" or folder in self._folders

    @cached_property
    def _folders(self) -> set[str]:
        folders = {file.path.rpartition("/")[0] for snapshot in self._trial.snapshots for file in snapshot.changes}
        return {folder.rsplit("/", up)[0] for folder in folders for up in range(folder.count("/") + 1)}


def add_checks(trial: TrialState, line: Timeline, history: SnapshotHistory, calls: Sequence[CallState]) -> None:
    trail = Trail(trial, set(history.at_start))
    walk = Walk(trail, calls, _Snapshots(trial, history))
    written = {path for change in line.changes if not change.by_others for path in change.paths}
    line.doubts += _edits_of_ignored_files(trail, history, written)
    if trial.started.policy.checks and not any(ran.declared or is_unseen(ran) for ran in walk.runs):
        return
    created, scratch, final = written - history.at_start.keys(), set[str](), line.final
    if not trial.started.policy.checks:
        texts = {path: history.text(path, final) or "" for path in written if history.file(path, final)}
        scratch = scratch_files(walk, written, created, texts.get)
        history.scratch = scratch
    work = Work(walk, written, scratch, created)
    delivered = sorted(work.delivered)[:100]
    evidence = SortedRuns(work, walk.runs, lambda: "\n".join(history.added(path, final) for path in delivered))
    for doubt in evidence.doubts:
        trail.attempts.setdefault(evidence.calls[doubt.at], []).append(WriteAttempt(doubt.at, ()))
    binder = _Binder(trail, line, history)
    line.checks += [binder.bound(check) for check in evidence.checks if check.call.end_seq is not None]
    line.baselines, line.readings = evidence.baselines, evidence.readings
    for call in calls if not trial.started.policy.checks else ():
        binder.note_formatting(call)


def _edits_of_ignored_files(trail: Trail, history: SnapshotHistory, written: set[str]) -> Iterator[Doubt]:
    """No snapshot holds an ignored file, so only the commands show that one which existed was edited."""
    unhashed = {
        path
        for path in trail.files.existing - history.at_start.keys() - written
        if trail.files.now.get(path) and path[0] not in "/~" and not path.startswith(".git/")
        if not is_by_product(path) and not roles.looks_like_scratch(path) and not history.is_document(path)
    }
    edits = Counter(path for change in trail.changes for path in change.paths)
    for change in trail.changes if unhashed else ():
        if paths := tuple(sorted(unhashed.intersection(change.paths))):
            why = f"{paths[0]} was edited, and is not hashed"
            unmoved = (call for call in trail.trial.calls if call.step == change.step and call.before == call.after)
            # A second edit may have undone the first.
            certain = edits[paths[0]] == 1 and not any(paths[0] in doubt.paths for doubt in trail.doubts)
            for call in [*unmoved][-1:]:
                yield Doubt(call.step, call.seq, why, paths=paths, kind="restore", certain=certain)


def _path_prefixes(attempts: Sequence[WriteAttempt]) -> tuple[str, ...]:
    """Each path up to its first wildcard or variable."""
    return tuple(path.partition("*")[0].partition("$")[0] for each in attempts for path in each.paths)


class _Binder:
    """Snapshots are taken only around a call, so what its other commands may write tells which one a check ran on."""

    def __init__(self, trail: Trail, line: Timeline, history: SnapshotHistory) -> None:
        self._trail, self._line, self._history = trail, line, history

    def bound(self, check: Check) -> Check:
        call, history = check.call, self._history
        start, end = call.before or self._line.initial, call.after or self._line.initial
        attempts = [each for each in self._trail.attempts.get(call.seq, ()) if each.at != check.at]
        earlier = [each for each in attempts if each.at < check.at and self._is_inside(each)]
        later = [each for each in attempts if each.at > check.at and not self._is_incidental(each, check, start, end)]
        if earlier and later and all(each.formats or self._only_documents(each) for each in later):
            why = "files were reformatted or documents changed after it, in the same command"
            self._line.excusable.append(Doubt(call.step, (call.end_seq or 0) + 1, why, kind="harmless"))
            later = []
        inferred, check.beside_edits = check.revision, bool(earlier or later)
        check.at, check.revision = call.seq if later else call.end_seq or 0, start if later and not earlier else end
        if earlier and later and self._is_original(inferred, check):
            check.baseline, check.revision = True, UNHASHED + inferred
        elif earlier and later and (check.result != "none" or check.doubt):
            check.doubt, check.maybe = "ran between two writes of one command, on files that were never hashed", True
        elif earlier and check.result != "none" and all(each.paths for each in attempts):
            named = _path_prefixes(attempts)
            others = (path for path in history.differing(start, end) if not path.startswith(named))
            if changed := next(
                (path for path in others if history.file(path, start) and not history.is_scratch(path)), None
            ):
                check.doubt = f"itself changed {changed}"
        check.after_opaque &= check.baseline
        return check

    def note_formatting(self, call: CallState) -> None:
        attempts = self._trail.attempts.get(call.seq, ())
        if call.before and call.after and any(each.formats for each in attempts):
            others = [each for each in attempts if not each.formats]
            named = _path_prefixes(others)
            for path in self._history.differing(call.before, call.after) if all(each.paths for each in others) else ():
                if not path.startswith(named):
                    self._history.note_formatted(path, call.before, call.after)

    def _is_inside(self, attempt: WriteAttempt) -> bool:
        return not attempt.paths or any(map(self._trail.places.in_revision, attempt.paths))

    def _only_documents(self, attempt: WriteAttempt) -> bool:
        return bool(attempt.paths) and all(map(self._history.is_document, attempt.paths))

    def _is_incidental(self, attempt: WriteAttempt, check: Check, start: str, end: str) -> bool:
        """It wrote only outside the workspace, or logs of the run, or files of the agent's that did not outlast it."""

        def incidental(path: str) -> bool:
            if not self._trail.places.in_revision(path):
                return True
            is_log = path in self._trail.captures and not roles.is_source(path) and path not in self._history.at_start
            passing = roles.looks_like_scratch(path) or roles.is_leftover(path) or path == check.name
            return is_log or (passing and not self._history.file(path, start) and not self._history.file(path, end))

        return bool(attempt.paths) and all(map(incidental, attempt.paths))

    def _is_original(self, inferred: str, check: Check) -> bool:
        """Whether the commands before it set the agent's changes aside."""
        differing = InferredHistory(self._trail).differing(inferred, INITIAL)
        set_aside = any(
            change.step == check.step and change.revision == inferred for change in self._trail.changes[::-1]
        )
        return (
            set_aside
            and not self._trail.trial.started.policy.checks
            and self._history.at_start.keys().isdisjoint(differing)
        )
