"""The facts of a trial that has no snapshots."""

from trajstore_replay.checks.delivery import is_named, outputs_asked_for, scratch_files
from trajstore_replay.checks.evidence import SortedRuns
from trajstore_replay.checks.facts import Timeline
from trajstore_replay.log import roles
from trajstore_replay.log.state import TrialState
from trajstore_replay.revisions.inferred import InferredHistory
from trajstore_replay.revisions.walk import INITIAL, Walk
from trajstore_schemas.actions import Delegate, Other, Read, Submit


def inferred_timeline(trial: TrialState) -> Timeline:
    walk = Walk(trial)
    history = InferredHistory(walk)
    if _only_conversation(trial):
        return Timeline("inferred", history, INITIAL, conversation=True)
    written = {path for change in walk.changes for path in change.paths}
    created = {path for path in written if path not in walk.files.existing or _made_unseen(walk, path)}
    texts = {path: version.written for path in written if (version := walk.files.now.get(path))}
    history.scratch = scratch_files(walk, written, created, texts.get)
    delivered_text = "\n".join(text for path, text in texts.items() if path not in history.scratch)
    evidence = SortedRuns(
        walk, written | _written_unseen(walk) | outputs_asked_for(walk), history.scratch, created, delivered_text
    )
    return Timeline(
        "inferred",
        history,
        INITIAL,
        checks=evidence.checks,
        changes=walk.changes,
        doubts=sorted(walk.doubts + evidence.doubts, key=lambda doubt: doubt.at),
        outside_writes=walk.outside_writes,
        readings=evidence.readings,
    )


def _made_unseen(walk: Walk, path: str) -> bool:
    """A file that a generator made looks as if it had always been there, until it is cleared away."""
    if path in walk.submission:
        return False
    gone = walk.files.now.get(path) is None
    return (gone and bool(walk.submission)) or ((gone or bool(walk.submission)) and roles.is_throwaway(path))


def _written_unseen(walk: Walk) -> set[str]:
    """What the submitted diff shows to have changed, and what the task names and a program took as its last word."""
    submitted = {path for path, diff in walk.submission.items() if "/" in path and not diff.created}
    outputs = {ran.paths[-1] for ran in walk.runs if len(ran.paths) > 1 and ran.run.kind in ("unknown", "program")}
    return submitted | {path for path in outputs if not walk.submission and "." in path and is_named(path, walk.goal)}


def _only_conversation(trial: TrialState) -> bool:
    if trial.started.workspace or trial.started.policy.checks:
        return False
    actions = (action for call in trial.calls for action in call.call.actions)
    return all(isinstance(a, Other | Delegate | Submit) or (isinstance(a, Read) and not a.path) for a in actions)
