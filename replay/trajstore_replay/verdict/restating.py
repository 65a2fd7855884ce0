"""Asks the judge other questions about a trial: about other files than its last ones, or about a named check."""

from collections.abc import Sequence

from msgspec.structs import replace

from trajstore_replay.checks.timeline import timeline
from trajstore_replay.log.state import BlobReader, SnapshotState, Step, TrialState
from trajstore_replay.log.tree import Tree
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.events import Change, Claim, Decision, Ended
from trajstore_schemas.judgement import Judgement


def claiming_files(trial: TrialState, files: dict[str, Change], words: str, read_blob: BlobReader) -> TrialState:
    """A hashed trial as if it had gone on to these files, made a claim about them, and ended."""
    last = trial.files_at()
    changes = [Change(path) for path in last.keys() - files.keys()]
    changes += [file for path, file in files.items() if last.get(path) != file]
    positions = [step.seq for step in trial.steps] + [call.end_seq or call.seq for call in trial.calls]
    seq, number = max([trial.snapshots[-1].seq, *positions]) + 1, len(trial.steps) + 1
    moved = SnapshotState(seq, number, Tree().apply(files.values()), tuple(changes), None)
    return replace(
        trial,
        read_blob=read_blob,
        steps=[*trial.steps, Step(number, seq + 1, Decision(), [], [], Claim(words))],
        snapshots=[*trial.snapshots, moved] if changes else trial.snapshots,
        ended=trial.ended or Ended("running"),
    )


def judge_by(trial: TrialState, check: Sequence[str], *, strict: bool) -> Judgement:
    """As if that one check were required. Unlike a trial's own required checks, it outlasts a harmless change."""
    policy = trial.started.policy
    judgement = judge(replace(trial, started=replace(trial.started, policy=replace(policy, checks=(tuple(check),)))))
    old, new = judgement.evidence_revision, judgement.revision
    if judgement.verdict != "stale" or strict or policy.checks or old is None or new is None:
        return judgement
    history = timeline(trial).history
    if all(history.weight(path, old, new) in ("harmless", "scratch") for path in judgement.changed_paths):
        reason = f"{judgement.check} passed at step {judgement.evidence_step}, and only harmless changes followed"
        return replace(judgement, verdict="supported", reason=reason, changed_step=None, changed_paths=())
    return judgement
