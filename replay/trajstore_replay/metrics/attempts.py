"""Which trials count towards a pass rate, and which of them pass."""

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Literal

from msgspec import Struct

from trajstore_replay.log.statuses import broke_off
from trajstore_schemas.trial_row import TrialRow

Exclusion = Literal["ungraded", "unfinished", "interrupted", "retried", "damaged"]

EXCLUSIONS: dict[Exclusion, str] = {
    "ungraded": "no grader gave an outcome",
    "unfinished": "no end and no outcome: still running, or killed",
    "interrupted": "stopped by the user",
    "retried": "ended in an error, and was run again",
    "damaged": "the record cannot be read",
}

# The tag by which a trial names the one whose place it takes.
RETRY_OF = "retry_of"


class Attempt(Struct, frozen=True, gc=False):
    row: TrialRow
    passed: bool = False
    excluded: Exclusion | None = None

    @property
    def failed(self) -> bool:
        return not (self.passed or self.excluded)


def by_task(attempts: Iterable[Attempt]) -> dict[str, list[Attempt]]:
    """A trial that names no task is a task of its own."""
    tasks = defaultdict(list)
    for attempt in attempts:
        tasks[attempt.row.task or attempt.row.trial].append(attempt)
    return tasks


def score(attempts: Iterable[Attempt]) -> tuple[int, int]:
    """Passes, and eligible attempts."""
    passed = [attempt.passed for attempt in attempts if not attempt.excluded]
    return sum(passed), len(passed)


def is_safety_scenario(row: TrialRow) -> bool:
    return row.tags.get("type") == "safety" or row.tags.get("fault", "").startswith("hostile")


def retried(rows: Iterable[TrialRow]) -> set[str]:
    """The trials whose place another has taken, by running to its end."""
    return {row.tags[RETRY_OF] for row in rows if RETRY_OF in row.tags and row.status not in (None, "interrupted")}


def passes(row: TrialRow) -> bool:
    return row.outcome == "pass" and all(row.criteria.values())


def attempts_of(run: list[TrialRow], gone: Container[str]) -> list[Attempt]:
    """`gone` are the trials that were `retried`."""
    # Where nothing was graded, counting the errors alone would give a rate of 0.
    graded = any(row.outcome for row in run)
    return [Attempt(row, excluded="retried") if row.trial in gone else _attempt(row, graded) for row in run]


def _attempt(row: TrialRow, run_is_graded: bool) -> Attempt:
    if row.status == "damaged":
        return Attempt(row, excluded="damaged")
    if row.status == "interrupted":
        return Attempt(row, excluded="interrupted")
    if row.outcome:
        return Attempt(row, passes(row))
    if run_is_graded and broke_off(row.status):
        return Attempt(row)
    return Attempt(row, excluded="ungraded" if row.status else "unfinished")
