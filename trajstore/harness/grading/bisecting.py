"""A task's grader as the check of a bisection."""

import shlex
from pathlib import Path

from trajstore.execution.bisecting import RevisionCheck
from trajstore.harness.grading.grader import Grader
from trajstore.harness.grading.restoring import differences, restore
from trajstore.harness.prepared_task import PreparedTask
from trajstore_replay.log.state import TrialState
from trajstore_schemas.judgement import CheckResult


def grader_check(trial: TrialState, task: PreparedTask) -> RevisionCheck:
    grader = Grader(task)

    def lay_out(step: int, folder: Path) -> list[str]:
        restore(trial, step, task, folder)
        return differences(trial, step, folder)

    def run(folder: Path) -> tuple[CheckResult, str]:
        grade = grader.grade(folder)
        return "none" if grade.passed is None else "passed" if grade.passed else "failed", grade.output

    return RevisionCheck(shlex.join(task.spec.grader), lay_out, run)
