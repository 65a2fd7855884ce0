"""Grades stored trials again, with their task's present grader."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from trajstore.harness.grading.grader import Grader
from trajstore.harness.grading.restoring import restore
from trajstore.harness.grading.trials import EVIDENCE, grade_of
from trajstore.harness.prepared_task import PreparedTask
from trajstore.recording.starting import join_trial
from trajstore.recording.trial import store_grade
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial
from trajstore.workspace.folders import scratch_folder
from trajstore_replay.text.display import last_line
from trajstore_schemas.trial_row import TrialRow

Outcome = Literal["pass", "fail"] | None

LACKS_FILES = "Its pass depended on ignored files that the agent made, which the store does not hold."


class Regraded(Struct, frozen=True):
    trial: str
    before: Outcome
    # None: there is no new grade, and `problem` says why.
    after: Outcome
    task: str | None
    problem: str | None = None


def can_be_regraded(row: TrialRow) -> bool:
    return row.basis == "hashed" and row.status not in (None, "interrupted", "damaged")


def regrade(database: Database, rows: Sequence[TrialRow], tasks: Sequence[PreparedTask]) -> Iterator[Regraded]:
    graders = {task.spec.task_id: Grader(task) for task in tasks}
    for row in rows:
        trial, grader = load_trial(database, row.trial), graders[row.task or ""]
        with scratch_folder() as folder:
            restore(trial, None, grader.task, folder)
            grade = grade_of(trial, grader, folder)
        if grade.passed is None:
            # The latest grade stands, so storing this one would take the trial's outcome away.
            cause = last_line(trial.text(grade.output))
            yield Regraded(row.trial, row.outcome, None, row.task, cause or "The grader could not run.")
            continue
        if earlier := load_attachments(database, trial.id).grade:
            if earlier.needs_ignored_files and not grade.passed:
                yield Regraded(row.trial, row.outcome, None, row.task, LACKS_FILES)
                continue
            # A new grader does not mend evidence that failed when the checks were repeated.
            if not earlier.criteria.get(EVIDENCE, True):
                grade = replace(grade, criteria=grade.criteria | {EVIDENCE: earlier.criteria[EVIDENCE]})
        store_grade(join_trial(database, trial.id), grade)
        yield Regraded(row.trial, row.outcome, "pass" if grade.passed else "fail", row.task)
