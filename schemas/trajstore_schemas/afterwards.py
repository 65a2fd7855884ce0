"""Side events about a trial's work, made after it: grades and re-runs."""

from typing import Literal

from msgspec import field

from trajstore_schemas.base import Record, Tagged, Text


class FailedTest(Record, frozen=True):
    name: str
    # The error that it failed with, in one line.
    message: str = ""
    # The grader knows that it passed before the change.
    passed_before: bool = False


class GraderTests(Record, frozen=True):
    """The tests behind an outcome."""

    failed: tuple[FailedTest, ...] = ()
    passed: int = 0
    # How many of those that passed had failed before the change. None where the grader does not say.
    fixed: int | None = None


class Graded(Tagged, frozen=True, tag="graded"):
    """An independent grader's word. `passed` is None when it could not run. The latest grade stands."""

    TEXTS = ("output",)
    trial: str
    passed: bool | None
    grader: str = ""
    score: float | None = None
    # Each acceptance criterion on its own; None where it could not be settled.
    criteria: dict[str, bool | None] = field(default_factory=dict)
    # The revision that was graded.
    revision: str | None = None
    output: Text = ""
    time: float | None = None
    # Given where the grader lists its tests. Otherwise replay reads them from `output`.
    tests: GraderTests | None = None


class Rerun(Tagged, frozen=True, tag="rerun"):
    """A recorded check was run again on a checkout."""

    TEXTS = ("command", "output")
    trial: str
    # The position of the check's call in the trial's stream.
    event: int
    command: Text
    revision: str
    recorded: Literal["passed", "failed", "none"]
    result: Literal["passed", "failed", "none"]
    reproduced: bool
    # False when the checkout lacked withheld or masked files.
    exact: bool = True
    exit_code: int | None = None
    output: Text = ""
    time: float | None = None


AfterwardsEvent = Graded | Rerun
