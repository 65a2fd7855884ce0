"""The kind of a failure. It comes from the grader and the record, and is no reviewer's cause."""

from trajstore_replay.log.state import TrialState
from trajstore_replay.log.statuses import stopped_early
from trajstore_schemas.actions import Code, Delete, Edit, Shell, Write
from trajstore_schemas.afterwards import GraderTests
from trajstore_schemas.judgement import Judgement
from trajstore_schemas.trial_row import Failure

# Stands for a failure of no known kind, wherever failures are counted.
UNEXPLAINED = "unexplained"

MEANINGS = {
    "cut_off": "it stopped with no claim",
    "broke_other_tests": "tests that passed before now fail",
    "partly_fixed": "some of the task's tests pass, and some fail",
    "not_fixed": "the task's tests still fail",
    UNEXPLAINED: "the grader names no tests",
}


def failure_kind(trial: TrialState, judgement: Judgement, tests: GraderTests | None) -> Failure | None:
    """Of a trial that its grader failed."""
    if _cut_off(trial, judgement, tests):
        return "cut_off"
    if tests is None or not tests.failed:
        return None
    if any(test.passed_before for test in tests.failed):
        return "broke_other_tests"
    # Where the grader does not say what passed at the start, a trial that changed nothing has still fixed nothing.
    fixed = tests.fixed if tests.fixed is not None else tests.passed and _may_have_changed_files(trial)
    return "partly_fixed" if fixed else "not_fixed"


def _cut_off(trial: TrialState, judgement: Judgement, tests: GraderTests | None) -> bool:
    stopped = trial.ended is None or stopped_early(trial.ended.status)
    if judgement.claim_step is not None:
        # In a long conversation, the claim may be about an earlier request.
        return stopped and any(step.calls for step in trial.steps[judgement.claim_step :])
    if stopped or not trial.steps:
        return True
    # A conversation, or a question that is graded by its answer, ends properly without a claim.
    last = trial.steps[-1]
    answered = tests is None and not last.calls and bool(last.decision.text)
    return _may_have_changed_files(trial) and not answered


def _may_have_changed_files(trial: TrialState) -> bool:
    if trial.hashed:
        return trial.revision_at(0) != trial.revision_at()
    actions = (action for call in trial.calls for action in call.call.actions)
    return any(isinstance(action, Shell | Code | Write | Edit | Delete) for action in actions)
