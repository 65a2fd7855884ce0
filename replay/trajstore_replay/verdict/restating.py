"""Asks the judge other questions about a trial: about other files than its last ones, or about a named check."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.log import roles
from trajstore_replay.log.state import BlobReader, SnapshotState, Step, TrialState
from trajstore_replay.log.tree import Tree
from trajstore_replay.revisions.hashed import SnapshotHistory
from trajstore_replay.verdict.judge import judge
from trajstore_replay.verdict.standing import Standing
from trajstore_schemas.actions import Delete, Shell
from trajstore_schemas.events import Call, Change, Claim, Decision, Ended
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


def restated_timeline(trial: TrialState, *, original: Timeline, beside: frozenset[str]) -> Timeline:
    """Of what `claiming_files` returned. The files `beside` the work make no difference."""
    line = timeline(trial)
    line.outputs |= beside
    history, as_left = line.history, original.history
    assert isinstance(history, SnapshotHistory) and isinstance(as_left, SnapshotHistory)
    # These files are handed in: they need a check, and none is scratch. One that they lack is as the trial left it.
    line.claims[-1].submitted = True
    lacking = {path for path in history.scratch & as_left.scratch if not history.file(path, line.final)}
    history.scratch = _not_forgotten(history, lacking, line.final)
    # A call that still runs, such as the push that asks, cannot have disturbed a check that ended before it began.
    for doubt in (doubt for doubt in line.doubts if doubt.running):
        for check in line.checks:
            if check.result == "passed" and (check.call.end_seq or 0) > doubt.at:
                check.doubt = check.doubt or f"ran while the call of step {doubt.step} had not ended"
    line.doubts = [doubt for doubt in line.doubts if not doubt.running]
    return line


def _not_forgotten(history: SnapshotHistory, lacking: set[str], final: str) -> set[str]:
    """A forgotten file may have been run, or be gone too. So its name or its deletion must show that it was scratch."""
    from trajstore_replay.checks.delivery import is_named, uses

    leftovers = {path for path in lacking if roles.is_leftover(path) and not roles.is_fixture(path)}
    scratch = {path for path in lacking - leftovers if roles.looks_like_scratch(path)}
    for snapshot in history.trial.snapshots:
        # A module or a file of data in a folder may be loaded without being named.
        gone = {file.path for file in snapshot.changes if not file.digest} & (lacking - leftovers)
        for path in (path for path in gone if "/" not in path or roles.holds_tests(path)):
            if snapshot.call and any(is_named(path, text) for text in _named_by(history.trial, snapshot.call.call)):
                scratch.add(path)
    for user in history.paths(final) if scratch else ():
        text = "" if roles.is_document(user) else history.text(user, final) or ""
        scratch = {path for path in scratch if not uses(user, text, path) and not is_named(path, text)}
    return scratch | leftovers


def _named_by(trial: TrialState, call: Call) -> Iterator[str]:
    for action in call.actions:
        if isinstance(action, Shell | Delete):
            yield trial.text(action.command) if isinstance(action, Shell) else action.path


def final_standing(trial: TrialState, line: Timeline, *, strict: bool) -> Standing:
    return Standing(line, len(trial.steps), line.final, excuses=not strict and not trial.started.policy.checks)


def leave_out_other_work(standing: Standing) -> None:
    """Takes from the timeline the failures of tests that these files lack, and the runs of the work that came after."""
    line = standing.line

    def had_other_tests(revision: str) -> bool:
        tests = filter(roles.is_test, standing.differing(revision))
        return any(standing.weight(path, revision) == "scratch" for path in tests)

    own = [check for check in standing.current if check.result != "failed" or not had_other_tests(check.revision)]
    last = own[-1].at if own else float("inf")
    others = {id(check) for check in standing.current} - {id(check) for check in own}
    line.checks = [
        check
        for check in line.checks
        if id(check) not in others and (check.at <= last or standing.without_change(check))
    ]


def judge_by(
    trial: TrialState, check: Sequence[str], *, strict: bool, timeline_of: Callable[[TrialState], Timeline] = timeline
) -> Judgement:
    """As if that one check were required. Unlike a trial's own required checks, it outlasts a change to scratch files.

    A file that the check names is not scratch.
    """
    policy = trial.started.policy
    bound = replace(trial, started=replace(trial.started, policy=replace(policy, checks=(tuple(check),))))
    judgement = judge(bound, line=timeline_of(bound))
    old, new = judgement.evidence_revision, judgement.revision
    if judgement.verdict != "stale" or strict or policy.checks or old is None or new is None:
        return judgement
    if any(roles.name_of(path) in word for path in judgement.changed_paths for word in check):
        return judgement
    line = timeline_of(trial)

    def is_scratch(path: str) -> bool:
        """So are notes that the agent wrote and did not hand in."""
        history = line.history
        left_out = path not in (history.paths(new) or [path]) and not history.differs(path, line.initial, new)
        return history.weight(path, old, new) == "scratch" or (left_out and history.is_document(path))

    if all(map(is_scratch, judgement.changed_paths)):
        reason = f"{judgement.check} passed at step {judgement.evidence_step}, and only scratch files changed since"
        return replace(judgement, verdict="supported", reason=reason, changed_step=None, changed_paths=())
    return judgement
