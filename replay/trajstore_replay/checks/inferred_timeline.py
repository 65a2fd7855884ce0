"""The facts of a trial that has no snapshots."""

from msgspec.structs import replace

from trajstore_replay.checks.delivery import is_named, outputs_asked_for, scratch_files
from trajstore_replay.checks.evidence import SortedRuns
from trajstore_replay.checks.facts import Timeline
from trajstore_replay.checks.work import Work
from trajstore_replay.log import roles
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.revisions.changes import Doubt
from trajstore_replay.revisions.inferred import InferredHistory
from trajstore_replay.revisions.trail import INITIAL, Trail
from trajstore_replay.revisions.walk import Walk
from trajstore_schemas.actions import Delegate, Other, Read, Submit


def inferred_timeline(trial: TrialState) -> Timeline:
    trail = Trail(trial)
    history = InferredHistory(trail)
    if _only_conversation(trial):
        return Timeline("inferred", history, INITIAL, conversation=True)
    walk = Walk(trail, _in_order(trial.calls))
    written = {path for change in trail.changes for path in change.paths}
    created = {path for path in written if path not in trail.files.existing or _made_unseen(trail, path)}
    texts = {path: version.written for path in written if (version := trail.files.now.get(path))}
    history.scratch = scratch_files(walk, written, created, texts.get)
    work = Work(walk, written | _written_unseen(walk) | outputs_asked_for(trail), history.scratch, created)
    evidence = SortedRuns(work, walk.runs, lambda: "\n".join(texts.get(path, "") for path in work.delivered))
    doubts = sorted((_weighed(doubt, history) for doubt in trail.doubts + evidence.doubts), key=lambda doubt: doubt.at)
    return Timeline(
        "inferred",
        history,
        INITIAL,
        checks=sorted(evidence.checks, key=lambda check: check.at),
        changes=trail.changes,
        doubts=[doubt for doubt in doubts if doubt.kind not in ("harmless", "scratch")],
        excusable=[doubt for doubt in doubts if doubt.kind in ("harmless", "scratch")],
        baselines=evidence.baselines,
        outside_writes=trail.outside_writes,
        readings=evidence.readings,
    )


def _in_order(calls: list[CallState]) -> list[CallState]:
    """Converters put calls that never ran at the end. Their times say where they belong."""
    if all(call.result for call in calls) or any(call.call.time is None for call in calls):
        return calls
    return sorted(calls, key=lambda call: call.call.time or 0.0)


def _weighed(doubt: Doubt, history: InferredHistory) -> Doubt:
    """A write that can only have been to scratch files or documents is excused as a certain one would be."""
    trail = history.trail

    def is_scratch(path: str) -> bool:
        if path in history.scratch or path in trail.files.now or path in trail.submission:
            return path in history.scratch
        # A submitted diff lists what changed.
        submitted = any(other.startswith(path.partition("$")[0].partition("*")[0]) for other in trail.submission)
        return (bool(trail.submission) and not submitted) or (
            roles.looks_like_scratch(path) and not roles.is_test(path)
        )

    def is_prose(path: str) -> bool:
        is_folder = "." not in roles.name_of(path) and "/" in path
        return history.is_document(path) or (is_folder and roles.is_document(path + "/any.md"))

    others = [path for path in doubt.paths if not is_scratch(path)]
    if doubt.running or not doubt.paths or not all(map(is_prose, others)):
        return doubt
    return replace(doubt, kind="harmless" if others else "scratch")


def _made_unseen(trail: Trail, path: str) -> bool:
    """A file that a generator made looks as if it had always been there, until it is cleared away."""
    if path in trail.submission:
        return False
    gone = trail.files.now.get(path) is None
    return (gone and bool(trail.submission)) or ((gone or bool(trail.submission)) and roles.is_throwaway(path))


def _written_unseen(walk: Walk) -> set[str]:
    """What the submitted diff shows to have changed, and what the task names and a program took as its last word."""
    trail = walk.trail
    submitted = {path for path, diff in trail.submission.items() if "/" in path and not diff.created}
    outputs = {ran.paths[-1] for ran in walk.runs if len(ran.paths) > 1 and ran.run.kind in ("unknown", "program")}
    return submitted | {path for path in outputs if not trail.submission and "." in path and is_named(path, trail.goal)}


def _only_conversation(trial: TrialState) -> bool:
    if trial.started.workspace or trial.started.policy.checks:
        return False
    actions = (action for call in trial.calls for action in call.call.actions)
    return all(isinstance(a, Other | Delegate | Submit) or (isinstance(a, Read) and not a.path) for a in actions)
