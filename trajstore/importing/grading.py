"""Stores an imported outcome as a trial's grade, once."""

import time

from msgspec.structs import replace

from trajstore.store import streams
from trajstore.store.database import Database
from trajstore.store.reading import read_streams
from trajstore_schemas.afterwards import FROM_REPORT, Graded
from trajstore_schemas.provenance import Outcome, Reported


def origin_of(report: Reported) -> str:
    """What a grade from this report has in place of the grader's output."""
    return FROM_REPORT + report.sha256


def grades_of(database: Database, trial: str) -> list[Graded]:
    """Oldest first. The last one stands."""
    grades = [event for event in read_streams(database, trial + "/") if isinstance(event, Graded)]
    return sorted(grades, key=lambda grade: grade.time or 0)


def add_grade(
    database: Database, trial: str, outcome: Outcome, origin: str, *, is_new: bool = False, insist: bool = False
) -> bool:
    """`origin` is empty for the outcome in a trial's own log. Returns False when the grade would add nothing."""
    grade = Graded(trial, outcome.passed, outcome.grader, outcome.score, output=origin or outcome.output)
    grade = replace(grade, tests=outcome.tests)
    if earlier := [] if is_new else grades_of(database, trial):
        standing = earlier[-1]
        if standing.passed == grade.passed and grade.tests is None:
            # A run's report agrees with an instance's, and names no tests.
            grade = replace(grade, tests=standing.tests)
        if not (_adds_to(earlier, grade) or (insist and grade.passed not in (None, standing.passed))):
            return False
    database.append(streams.side_stream(trial, "grade"), [replace(grade, time=time.time())])
    return True


def withdraw_grade(database: Database, trial: str, origin: str) -> None:
    """If the standing grade is from that report, the trial's own outcome stands again, or else none."""
    grades = grades_of(database, trial)
    if grades and grades[-1].output == origin:
        own = [grade for grade in grades if not grade.from_report]
        restored = own[-1] if own else Graded(trial, None, "import", output="the report may be another run's")
        database.append(streams.side_stream(trial, "grade"), [replace(restored, time=time.time())])


def _adds_to(earlier: list[Graded], grade: Graded) -> bool:
    standing = earlier[-1]
    if _same_source(standing, grade):
        # An earlier release may have read less from the same file.
        more_output = bool(grade.output and not standing.output)
        return more_output or (standing.passed, standing.score, standing.tests) != (
            grade.passed,
            grade.score,
            grade.tests,
        )
    if any(_same_source(known, grade) for known in earlier):
        return standing.passed == grade.passed and standing.from_report and bool(grade.tests) and not standing.tests
    return grade.passed is not None


def _same_source(known: Graded, grade: Graded) -> bool:
    if known.from_report or grade.from_report:
        return known.output == grade.output
    return known.grader == grade.grader and known.revision is None
