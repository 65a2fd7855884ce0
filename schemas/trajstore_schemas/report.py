"""What `report`, `compare` and `plan` print. Rates run from 0 to 1, intervals are at 95%, and unknown is None."""

from msgspec import Struct

Interval = tuple[float, float]


class Share(Struct, frozen=True):
    count: int
    of: int
    rate: float | None


class Figures(Struct, frozen=True, kw_only=True):
    """Of any set of trials."""

    trials: int
    tasks: int
    # The pass rate is `passes` over `eligible`. `excluded` counts the other trials, by reason.
    eligible: int
    passes: int
    excluded: dict[str, int]
    # Eligible trials that ended in an error, a timeout or a spent budget.
    errors: int
    pass_rate: float | None
    pass_rate_ci: Interval | None
    # By k. None where some task has fewer than k eligible attempts.
    pass_at_k: dict[str, float | None]
    pass_hat_k: dict[str, float | None]
    # Of all trials, failed and excluded ones too. Both are lower bounds when `cost_partial`.
    cost_total: float | None
    cost_per_success: float | None
    cost_partial: bool
    # Trials whose cost is wholly or partly unknown.
    cost_unknown_trials: int


class GroupReport(Figures, frozen=True, kw_only=True):
    name: str | None


class RunReport(Figures, frozen=True, kw_only=True):
    run: str | None
    # Scripted scenarios are an entry of their own, even under the name of a model's run.
    scripted: bool
    # So are the forks of one trial at one step.
    forked_from: str | None
    # And so are trials with another agent or another version of a task. `differs` says how, and `name` is unique.
    name: str
    differs: dict[str, str]
    # Trials that ran with "--no-sandbox" or with "--mount".
    unsandboxed: dict[str, int]
    # From list prices, for the trials that record no cost. It is no part of `cost_total`.
    cost_estimate_usd: float | None
    # The trials among `verdicts["supported"]` whose evidence has a known limit.
    supported_with_limits: int
    tokens_in: int | None
    tokens_out: int | None
    steps_mean: float | None
    # Over the trials whose wall time is known.
    seconds_total: float | None
    seconds_median: float | None
    # Over the trials that record them.
    retries: int | None
    safety: Share
    recovery: Share
    # Of the calls whose result is known.
    tool_success: Share
    tool_calls: int
    # Trials that ended with the status that their task expects.
    expected_status: Share
    # Each acceptance criterion, over the eligible trials that report it.
    criteria: dict[str, Share]
    # As `pass_rate`, less the passes with a hint such as `answer_obtained`.
    clean_pass_rate: float | None
    # Trials that their grader failed, by kind of failure and by failed test.
    failures: dict[str, int]
    failed_tests: dict[str, int]
    verdicts: dict[str, int]
    # basis -> verdict -> "pass", "fail" or "none" -> trials
    verdict_outcomes: dict[str, dict[str, dict[str, int]]]
    # Labelled trials by their resulting cause, and the failed trials that have no label.
    causes: dict[str, int]
    unlabelled: int
    # "difficulty", "type", "fault" or "task" -> its groups
    by: dict[str, list[GroupReport]]


class Report(Struct, frozen=True):
    runs: list[RunReport]
    warnings: list[str]


class Side(Struct, frozen=True):
    """One side of a comparison, on the paired tasks only. Means give each task the same weight."""

    name: str
    trials: int
    eligible: int
    pass_rate: float | None
    pass_rate_ci: Interval | None
    cost_total: float | None
    cost_per_success: float | None
    cost_partial: bool
    cost_mean: float | None
    steps_mean: float | None
    repeated_steps_mean: float | None
    seconds_mean: float | None
    # Tasks that the other side lacks, or that lack an eligible trial on either side.
    unpaired: list[str]


class Flip(Struct, frozen=True):
    task: str
    a: Share
    b: Share
    delta: float


class Difference(Struct, frozen=True):
    setting: str
    # The values that each side has; None where it is not set.
    a: list[str | None]
    b: list[str | None]


class Comparison(Struct, frozen=True):
    """B minus A. `tasks`, `better` and `worse` count paired tasks."""

    summary: str
    tasks: int
    delta: float | None
    delta_ci: Interval | None
    p_value: float | None
    distinguishable: bool
    better: int
    worse: int
    warnings: list[str]
    a: Side
    b: Side
    flipped: list[Flip]
    differences: list[Difference]
    # Tasks that are unpaired because the sides had another goal, initial state or grader.
    other_version: list[str]
    seed: int


class Plan(Struct, frozen=True):
    p: float
    k: int
    pass_at_k: float
    pass_hat_k: float
    caveat: str
