"""A model's pass over many trials: when to stop, and what it came to."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

from msgspec import Struct

from trajstore.review.suggesting.asking import Asked

_MOST_FAILURES_IN_A_ROW = 3


class Unanswered(Struct):
    trial: str
    problem: str


class SuggestionCounts(Struct):
    """What `label suggest --json` prints."""

    suggested: int = 0
    abstained: int = 0
    # With those that were `dropped`: answers that could not be used.
    failed: int = 0
    dropped: int = 0
    # Answered in an earlier call, and not reached in this one.
    skipped: int = 0
    remaining: int = 0
    shortened: int = 0
    tokens_in: int | None = None
    tokens_out: int | None = None
    cost_usd: float | None = None
    # Some replies stated no cost.
    cost_partial: bool = False
    # At list prices, where no reply stated a cost.
    cost_estimate_usd: float | None = None
    problems: list[Unanswered] = []
    # Why it ended early.
    stopped: str | None = None

    def add(self, asked: Asked) -> None:
        self.remaining -= 1
        self.suggested += asked.result == "suggested"
        self.abstained += asked.result == "abstained"
        self.dropped += asked.result == "dropped"
        self.shortened += asked.shortened
        if asked.problem:
            self.failed += 1
            self.problems.append(Unanswered(asked.trial, asked.problem))
        for usage in asked.spent:
            self.cost_partial |= usage.cost_usd is None
            for name in ("tokens_in", "tokens_out", "cost_usd"):
                if (amount := getattr(usage, name)) is not None:
                    setattr(self, name, (getattr(self, name) or 0) + amount)


def first_pass(
    ask: Callable[[str], Asked], trials: Sequence[str], tally: SuggestionCounts, jobs: int, max_cost: float | None
) -> Iterator[Asked]:
    """Adds each result to the tally, and yields it. Requests that are under way when it stops are awaited."""
    waiting, failures = iter(trials), 0
    running: set[Future[Asked]] = set()
    with ThreadPoolExecutor(jobs) as pool:
        while True:
            if not tally.stopped:
                running |= {pool.submit(ask, trial) for trial in islice(waiting, jobs - len(running))}
            if not running:
                return
            try:
                done, running = wait(running, return_when=FIRST_COMPLETED)
            except KeyboardInterrupt:
                if tally.stopped:
                    raise
                tally.stopped = "it was interrupted"
                continue
            for future in done:
                tally.add(asked := future.result())
                failures = failures + 1 if asked.result == "failed" else 0
                if tally.remaining > len(running):
                    tally.stopped = tally.stopped or _reason_to_stop(asked, failures, tally, max_cost)
                yield asked


def _reason_to_stop(asked: Asked, failures: int, tally: SuggestionCounts, max_cost: float | None) -> str | None:
    if asked.result == "refused":
        return "the endpoint cannot be reached, or refuses the requests"
    if failures >= _MOST_FAILURES_IN_A_ROW:
        return f"{failures} trials in a row got no answer"
    if max_cost is not None and tally.cost_partial:
        return "the endpoint reports no cost, so --max-cost needs --price-in and --price-out"
    return "--max-cost was reached" if max_cost is not None and (tally.cost_usd or 0) >= max_cost else None
