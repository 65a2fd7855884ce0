"""Estimators, intervals and the paired test. The task is the unit: attempts at one task are not independent."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from random import Random
from statistics import NormalDist, fmean, stdev

from trajstore_schemas.report import Interval

# How many tasks have each score (passes, attempts).
Scores = Mapping[tuple[int, int], int]

ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)
_RESAMPLES = 10_000
# Past this many tasks, resampling is slow and the normal approximation gives the same answer.
_MOST_RESAMPLED = 300
_MOST_EXACT_WORK = 2_000_000


def pass_at_k(scores: Scores, k: int) -> float | None:
    """The chance that at least one of k attempts passes: the mean over tasks of 1 - C(n-c, k) / C(n, k)."""
    all_fail = pass_hat_k({(n - passes, n): tasks for (passes, n), tasks in scores.items()}, k)
    return None if all_fail is None else 1 - all_fail


def pass_hat_k(scores: Scores, k: int) -> float | None:
    """The chance that all of k attempts pass: the mean over tasks of C(c, k) / C(n, k)."""
    if not scores or any(n < k for _, n in scores):
        return None
    chances = (tasks * (math.comb(passes, k) / math.comb(n, k)) for (passes, n), tasks in scores.items())
    return math.fsum(chances) / sum(scores.values())


def wilson(rate: float, size: float) -> Interval:
    """Wilson's interval. It is too short beside one or two passes or failures, so there it is widened."""
    spread = _Z**2 / size
    centre, half = rate + spread / 2, math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)

    def rare_bound(part: float) -> float:
        return part * math.pow(ALPHA, 1 / (part * size)) if part else 0

    low, high = (centre - half) / (1 + spread), (centre + half) / (1 + spread)
    return max(0.0, min(low, rare_bound(rate))), min(1.0, max(high, 1 - rare_bound(1 - rate)))


def rate_interval(scores: Mapping[tuple[float, int], int] | Scores) -> Interval:
    """For passes over attempts: Wilson's interval at the sample size that the spread between tasks leaves."""
    tasks = sum(scores.values())
    attempts = sum(n * count for (_, n), count in scores.items())
    rate = sum(passes * count for (passes, _), count in scores.items()) / attempts
    # The size if a task's attempts always agreed.
    least = attempts**2 / sum(n**2 * count for (_, n), count in scores.items())
    size = least
    if tasks > 1 and 0 < rate < 1:
        squares = sum((passes - rate * n) ** 2 * count for (passes, n), count in scores.items())
        variance = max(squares / attempts**2 * tasks / (tasks - 1), rate * (1 - rate) / attempts)
        size = max(least, rate * (1 - rate) / variance / _few_tasks_factor(tasks) ** 2)
    return _with_unseen_tasks(wilson(rate, size), rate, least, lowest=0)


def difference_interval(deltas: Sequence[float], seed: int) -> Interval:
    """For the mean of per-task differences: a percentile bootstrap over tasks, widened where they are few."""
    tasks, mean = len(deltas), fmean(deltas)
    if tasks > _MOST_RESAMPLED:
        half = _Z * stdev(deltas) / math.sqrt(tasks)
        low, high = mean - half, mean + half
    else:
        choices, ordered = Random(seed).choices, sorted(deltas)
        means = sorted(sum(choices(ordered, k=tasks)) / tasks for _ in range(_RESAMPLES))
        tail = int(_RESAMPLES * ALPHA / 2)
        low, high = means[tail], means[-tail - 1]
    stretch = _few_tasks_factor(tasks) if tasks > 1 else 1
    stretched = max(-1.0, mean - (mean - low) * stretch), min(1.0, mean + (high - mean) * stretch)
    return _with_unseen_tasks(stretched, mean, tasks, lowest=-1)


def sign_flip_test(deltas: Sequence[Fraction], seed: int) -> float:
    """The two-sided p-value of the paired permutation test on the mean. Exact where that is quick."""
    unit = math.lcm(*(delta.denominator for delta in deltas))
    observed = abs(int(sum(deltas) * unit))
    sizes = sorted(abs(int(delta * unit)) for delta in deltas if delta)
    if not observed:
        return 1.0
    if len(sizes) * min(sum(sizes), 2 ** len(sizes)) <= _MOST_EXACT_WORK:
        return min(1.0, math.fsum(chance for total, chance in _signed_sums(sizes).items() if abs(total) >= observed))
    if len(sizes) > _MOST_RESAMPLED:
        spread = math.sqrt(sum((size / unit) ** 2 for size in sizes))
        # Sums lie on a grid, so half of its step is taken off.
        return math.erfc(max(observed - math.gcd(*sizes), 0) / unit / spread / math.sqrt(2))
    bits, counts = Random(seed).getrandbits, Counter(sizes).items()
    sums = (sum(size * (2 * bits(count).bit_count() - count) for size, count in counts) for _ in range(_RESAMPLES))
    return (1 + sum(abs(total) >= observed for total in sums)) / (1 + _RESAMPLES)


def _signed_sums(sizes: Sequence[int]) -> dict[int, float]:
    chances = {0: 1.0}
    for size in sizes:
        following: dict[int, float] = defaultdict(float)
        for total, chance in chances.items():
            following[total + size] += chance / 2
            following[total - size] += chance / 2
        chances = following
    return chances


def _few_tasks_factor(tasks: int) -> float:
    """Student's t quantile over the normal one, by the first terms of its series (within 3% from four tasks)."""
    freedom = tasks - 1
    return 1 + (_Z**2 + 1) / (4 * freedom) + (5 * _Z**4 + 16 * _Z**2 + 3) / (96 * freedom**2)


def _with_unseen_tasks(interval: Interval, mean: float, tasks: float, lowest: int) -> Interval:
    """A sample shows no spread from a kind of task that it missed, so allow for as many as it could have missed."""
    unseen = 1 - math.pow(ALPHA / 2, 1 / tasks)
    return min(interval[0], mean - unseen * (mean - lowest)), max(interval[1], mean + unseen * (1 - mean))
