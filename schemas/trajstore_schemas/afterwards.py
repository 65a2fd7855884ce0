"""Side events about a trial's work, made after it: grades, re-runs, replays, bisections and suggestions."""

from typing import Literal

from msgspec import field

from trajstore_schemas.base import Record, Tagged, Text, Usage
from trajstore_schemas.judgement import CheckResult

# A grade from an imported report has this and the report's hash in place of the grader's output.
FROM_REPORT = "from the report with SHA-256 "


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
    # Digests of a task's grader, and of the goal and initial state that the trial had. Equal ones can be compared.
    grader_version: str | None = None
    problem_version: str | None = None
    # The answer passed only with ignored files that the agent made, which the store does not hold.
    needs_ignored_files: bool = False

    @property
    def from_report(self) -> bool:
        return isinstance(self.output, str) and self.output.startswith(FROM_REPORT)


class Rerun(Tagged, frozen=True, tag="rerun"):
    """A recorded check was run again on a checkout."""

    TEXTS = ("command", "output")
    trial: str
    # The position of the check's call in the trial's stream.
    event: int
    command: Text
    revision: str
    recorded: CheckResult
    result: CheckResult
    reproduced: bool
    # False when the checkout lacked withheld or masked files.
    exact: bool = True
    exit_code: int | None = None
    output: Text = ""
    time: float | None = None
    # The step of that call.
    step: int | None = None
    # Whether the check also passed with the agent's change taken out. None: not tried, or it gave no result.
    passes_without_change: bool | None = None


Fidelity = Literal["exact", "diverged", "unconfirmed"]
Pattern = Literal["broke", "fixed", "never_passed", "always_passed", "flaky"]


class Replayed(Tagged, frozen=True, tag="replayed"):
    """The trial's calls were run again on a base, and recorded to their end as the hashed trial `replay`."""

    trial: str
    replay: str
    fidelity: Fidelity
    # All of the trial's calls, and those that went as the log says.
    calls: int
    calls_matched: int
    # The step of the first call that did not, and how it differed.
    first_divergence: int | None = None
    divergence: str = ""
    # Paths whose final state is not what the log shows, and paths whose state in the base is not.
    differing: tuple[str, ...] = ()
    base_misfits: tuple[str, ...] = ()
    commit: str | None = None
    # Equal for replays on the same base with the same sandbox options.
    setup: str = ""
    time: float | None = None

    def is_faithful(self, step: int | None = None) -> bool:
        """Whether nothing suggests that its files, up to that step, are not the agent's."""
        if self.base_misfits or self.fidelity != "unconfirmed":
            return self.fidelity == "exact" and not self.base_misfits
        return self.first_divergence is None or (step is not None and self.first_divergence > step)


class Bisected(Tagged, frozen=True, tag="bisected"):
    """A check was run over the trial's revisions, or over those of its `replay`, to find its last change of result."""

    TEXTS = ("command", "output")
    trial: str
    command: Text
    pattern: Pattern
    runs: int
    # For "broke" and "fixed": the step, and what it changed.
    step: int | None = None
    paths: tuple[str, ...] = ()
    replay: str | None = None
    # The result of each run, in order, with the step whose files it ran on.
    results: tuple[tuple[int, CheckResult], ...] = ()
    # False when the checkouts lacked withheld or masked files, or the replay's files may not be the agent's.
    exact: bool = True
    # Of the run that shows the finding: the failing side of the boundary, or else the final revision.
    output: Text = ""
    time: float | None = None
    # The change was someone else's, and only counts towards `step`.
    outside: bool = False
    # `step` only put `paths` back as this earlier step had left them, as `git stash pop` does.
    restores: int | None = None


class Suggested(Tagged, frozen=True, tag="suggested"):
    """A model's label. It is a kind of its own, so that no reader of any release takes it for a person's."""

    trial: str
    model: str
    # None: the model abstained.
    cause: str | None = None
    step: int | None = None
    # Words that the record was found to hold, and the step that holds them. None: the diff or the grader's evidence.
    quotation: str = ""
    quoted_step: int | None = None
    reason: str = ""
    # As in a label.
    taxonomy: str = ""
    # Some of the trial's text was left out to fit the model's context.
    shortened: bool = False
    usage: Usage | None = None
    time: float | None = None


AfterwardsEvent = Graded | Rerun | Replayed | Bisected | Suggested
