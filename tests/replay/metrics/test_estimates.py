from collections import Counter
from fractions import Fraction
from itertools import combinations
from random import Random
from statistics import fmean

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from trajstore_replay.metrics import estimates
from trajstore_replay.metrics.estimates import difference_interval, pass_at_k, pass_hat_k, rate_interval, sign_flip_test

TASKS = st.lists(st.lists(st.booleans(), min_size=1, max_size=7), min_size=1, max_size=8)
# Each draws one task's chance of a pass, and comes with the true mean.
POPULATIONS = {
    "alike": (lambda random: 0.5, 0.5),
    "spread": (lambda random: random.random(), 0.5),
    "easy or hard": (lambda random: random.betavariate(0.3, 0.4), 3 / 7),
    "a few impossible": (lambda random: 0.95 * (random.random() > 0.1), 0.855),
    "nearly all pass": (lambda random: random.random() < 0.97, 0.97),
    "nearly all fail": (lambda random: random.betavariate(0.2, 3.8), 0.05),
}


def scores_of(tasks):
    return Counter((sum(task), len(task)) for task in tasks)


def some_deltas(tasks, attempts, seed=1):
    random = Random(seed)
    sizes = [random.choice(attempts) for _ in range(tasks)]
    return [Fraction(random.randint(0, n) - random.randint(0, n), n) for n in sizes]


def scipy_p(deltas, resamples):
    values = numpy.array(deltas, dtype=float)
    options = {"permutation_type": "samples", "n_resamples": resamples, "random_state": 0}
    return stats.permutation_test((values,), numpy.mean, **options).pvalue


@given(TASKS, st.integers(1, 5))
def test_the_estimators_equal_a_count_over_every_choice_of_attempts(tasks, k):
    for estimator, holds in ((pass_at_k, any), (pass_hat_k, all)):
        if min(map(len, tasks)) < k:
            assert estimator(scores_of(tasks), k) is None
        else:
            expected = fmean(fmean(map(holds, combinations(task, k))) for task in tasks)
            assert estimator(scores_of(tasks), k) == pytest.approx(expected)


def test_the_estimators_survive_thousands_of_attempts():
    assert pass_hat_k({(2999, 3000): 1}, 1500) == pytest.approx(0.5)


@pytest.mark.parametrize(("passes", "tasks"), [(7, 10), (21, 50), (300, 500)])
def test_single_attempts_give_wilsons_interval(passes, tasks):
    expected = stats.binomtest(passes, tasks).proportion_ci(method="wilson")
    assert rate_interval({(1, 1): passes, (0, 1): tasks - passes}) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("tasks", [1, 3, 20])
def test_a_perfect_run_is_only_as_sure_as_its_tasks_are_many(tasks):
    assert rate_interval({(100, 100): tasks}) == pytest.approx(
        tuple(stats.binomtest(tasks, tasks).proportion_ci()), abs=0.01
    )


def test_repeating_attempts_that_always_agree_adds_no_certainty():
    assert rate_interval({(50, 50): 6, (0, 50): 4}) == pytest.approx(rate_interval({(1, 1): 6, (0, 1): 4}))


@given(TASKS)
def test_an_interval_holds_its_rate_and_is_never_a_point(tasks):
    low, high = rate_interval(scores_of(tasks))
    assert 0 <= low <= fmean(passed for task in tasks for passed in task) <= high <= 1
    assert high - low > 0.1


@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.parametrize(("tasks", "attempts"), [(1, [10]), (3, [5]), (5, [4]), (10, [1]), (20, [5]), (40, [1, 2, 10])])
def test_the_rate_interval_covers_the_truth(population, tasks, attempts):
    draw, truth = POPULATIONS[population]
    random, covered = Random(0), 0
    for _ in range(1000):
        chances = [draw(random) for _ in range(tasks)]
        low, high = rate_interval(
            scores_of([random.random() < p for _ in range(random.choice(attempts))] for p in chances)
        )
        covered += low <= truth <= high
    assert covered >= 910


@pytest.mark.parametrize(("tasks", "attempts"), [(2, 4), (6, 3), (20, 1), (40, 2)])
@pytest.mark.parametrize(
    ("draw", "truth"),
    [(lambda u: (u, u), 0), (lambda u: (0.8 * u, 0.8 * u + 0.2), 0.2), (lambda u: (1, u > 0.1), -0.1)],
)
def test_the_difference_interval_covers_the_truth(monkeypatch, tasks, attempts, draw, truth):
    monkeypatch.setattr(estimates, "_RESAMPLES", 400)
    random, covered = Random(0), 0
    for _ in range(200):
        chances = [draw(random.random()) for _ in range(tasks)]
        deltas = [fmean((random.random() < b) - (random.random() < a) for _ in range(attempts)) for a, b in chances]
        low, high = difference_interval(deltas, 0)
        covered += low <= truth <= high
    assert covered >= 182


@pytest.mark.parametrize("tasks", [60, 400])
def test_the_difference_interval_agrees_with_scipy(tasks):
    deltas = [float(delta) for delta in some_deltas(tasks, [3, 4])]
    expected = stats.bootstrap((deltas,), numpy.mean, method="percentile", random_state=0).confidence_interval
    assert difference_interval(deltas, 0) == pytest.approx(tuple(expected), abs=0.01)


def test_the_difference_interval_depends_on_the_seed_and_not_on_the_order():
    deltas = [float(delta) for delta in some_deltas(40, [5, 7, 9])]
    assert difference_interval(deltas, 1) == difference_interval(deltas[::-1], 1) != difference_interval(deltas, 2)


@pytest.mark.parametrize("seed", range(5))
def test_the_exact_test_equals_scipys(seed):
    deltas = some_deltas(11, [2, 3, 4], seed)
    assert sign_flip_test(deltas, 0) == pytest.approx(scipy_p(deltas, numpy.inf))


@pytest.mark.parametrize(("tasks", "attempts"), [(60, [7, 9, 11, 13, 16]), (900, [7, 9, 11])])
def test_the_approximate_tests_agree_with_scipy(tasks, attempts):
    deltas = some_deltas(tasks, attempts)
    assert sign_flip_test(deltas, 0) == pytest.approx(scipy_p(deltas, 9999), abs=0.03)


@pytest.mark.parametrize(("better", "worse"), [(11, 9), (6, 0), (0, 1), (5, 5), (1050, 950)])
def test_single_attempts_give_mcnemars_exact_test(better, worse):
    deltas = [Fraction(1)] * better + [Fraction(-1)] * worse + [Fraction(0)] * 30
    assert sign_flip_test(deltas, 0) == pytest.approx(stats.binomtest(better, better + worse).pvalue, rel=0.005)
