"""A task's grader as the check of a bisection."""

import shlex
from pathlib import Path

from trajstore.execution.bisecting import RevisionCheck
from trajstore.harness.grading.grader import Grader
from trajstore.harness.grading.regrading import LACKS_FILES
from trajstore.harness.grading.restoring import differences, restore
from trajstore.harness.prepared_task import PreparedTask
from trajstore_replay.log.state import TrialState
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.judgement import CheckResult


def grader_check(trial: TrialState, task: PreparedTask, grade: Graded | None) -> RevisionCheck:
    grader = Grader(task)

    def lay_out(so_far: TrialState, folder: Path) -> list[str]:
        restore(so_far, None, task, folder)
        return differences(so_far, None, folder)

    def run(folder: Path) -> tuple[CheckResult, str]:
        now = grader.grade(folder)
        return "none" if now.passed is None else "passed" if now.passed else "failed", now.output

    passed_on = trial.revision_at() if grade and grade.needs_ignored_files else None
    return RevisionCheck(shlex.join(task.spec.grader), lay_out, run, passed_on=passed_on, lacks=LACKS_FILES)
