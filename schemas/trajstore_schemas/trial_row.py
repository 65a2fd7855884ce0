"""One trial as a row of `ls`. A value that is not known is None, never 0."""

from typing import Literal

from msgspec import Struct

from trajstore_schemas.judgement import Basis, Verdict

Failure = Literal["cut_off", "broke_other_tests", "partly_fixed", "not_fixed"]


class TrialRow(Struct, frozen=True, gc=False):
    trial: str
    run: str | None = None
    task: str | None = None
    attempt: int | None = None
    source: str = ""
    # None while the trial has no end event.
    status: str | None = None
    outcome: Literal["pass", "fail"] | None = None
    verdict: Verdict = "unknown"
    steps: int = 0
    tool_calls: int = 0
    tokens_in: int | None = None
    tokens_out: int | None = None
    cost_usd: float | None = None
    # True when `cost_usd` covers only some of the spending.
    cost_partial: bool = False
    basis: Basis = "inferred"
    notes: tuple[str, ...] = ()
    violations: tuple[str, ...] = ()
    agent: str | None = None
    model: str | None = None
    started: float | None = None
    seconds: float | None = None
    tags: dict[str, str] = {}
    # The task's acceptance criteria, as the grader reported them.
    criteria: dict[str, bool | None] = {}
    # Of `tool_calls`. The rest have no result, or one that does not say how they went.
    tool_successes: int = 0
    tool_failures: int = 0
    repeated_steps: int = 0
    faults_fired: int = 0
    # None where the record would not show them.
    retries: int | None = None
    # Equal for trials with equal agent, model, settings, policy and environment.
    configuration: str = ""
    # Only of a failed trial, and only where the grader or the record shows it.
    failure: Failure | None = None
    # None where the grader's tests are not known.
    failed_tests: tuple[str, ...] | None = None
    # The names of the hints found, and the errors met, each once.
    hints: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    # From list prices, for a trial that records tokens but no cost.
    cost_estimate_usd: float | None = None
    # What is recorded of the agent's and the task's version. Trials that disagree here share no figure.
    versions: dict[str, str] = {}
