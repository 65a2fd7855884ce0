"""The figures of `compare`: two sets of trials, paired by task."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from statistics import fmean

from trajstore_replay.metrics.attempts import Attempt, attempts_by_run, by_task, score
from trajstore_replay.metrics.configuration import BUDGETS, StartLoader, differences, distinct_changes
from trajstore_replay.metrics.estimates import ALPHA, difference_interval, rate_interval, sign_flip_test
from trajstore_replay.metrics.report import figures, natural, share, tidy, tidy_interval
from trajstore_replay.text.display import counted
from trajstore_schemas.report import Comparison, Difference, Flip, Interval, Side
from trajstore_schemas.summary import TrialRow

Tasks = Mapping[str, list[Attempt]]

# With five tasks that all improve, the p-value is still 0.0625.
_FEWEST_TASKS = 6


def build_comparison(
    name_a: str,
    rows_a: Sequence[TrialRow],
    name_b: str,
    rows_b: Sequence[TrialRow],
    load_started: StartLoader,
    seed: int = 0,
) -> Comparison:
    a, b = side_tasks(rows_a), side_tasks(rows_b)
    scores = {task: (score(a[task]), score(b[task])) for task in sorted(a.keys() & b.keys(), key=natural)}
    deltas = {task: Fraction(*of_b) - Fraction(*of_a) for task, (of_a, of_b) in scores.items() if of_a[1] and of_b[1]}
    delta = float(sum(deltas.values()) / len(deltas)) if deltas else None
    interval = tidy_interval(difference_interval(list(map(float, deltas.values())), seed)) if deltas else None
    p_value = tidy(sign_flip_test(list(deltas.values()), seed)) if deltas else None
    distinguishable = bool(interval and p_value is not None and p_value < ALPHA and interval[0] * interval[1] > 0)
    changed = differences(((_rows(a[task]), _rows(b[task])) for task in scores), load_started)
    # Ungraded runs can still be compared on cost and steps.
    paired = list(deltas or scores)
    side_a, side_b = _side(name_a, a, paired), _side(name_b, b, paired)
    return Comparison(
        summary=_summary(delta, interval, len(deltas), distinguishable, len(scores)),
        tasks=len(deltas),
        delta=delta,
        delta_ci=interval,
        p_value=p_value,
        distinguishable=distinguishable,
        better=sum(value > 0 for value in deltas.values()),
        worse=sum(value < 0 for value in deltas.values()),
        warnings=[
            *_design_warnings(changed, [(scores[task][0][1], scores[task][1][1]) for task in deltas]),
            *_side_warnings("A", side_a, rows_a),
            *_side_warnings("B", side_b, rows_b),
            *_overlap_warnings(rows_a, rows_b),
        ],
        a=side_a,
        b=side_b,
        flipped=[
            Flip(task, share(*scores[task][0]), share(*scores[task][1]), float(value))
            for task, value in sorted(deltas.items(), key=lambda item: item[1])
            if value
        ],
        differences=changed,
        seed=seed,
    )


def side_tasks(rows: Sequence[TrialRow]) -> Tasks:
    """Scripted scenarios are left out, unless the side has nothing else."""
    runs = attempts_by_run([row for row in rows if row.source != "suite"] or rows)
    return by_task(attempt for run in runs.values() for attempt in run)


def points(delta: float) -> str:
    """A difference of rates, in percentage points. A small one keeps a decimal, and so its sign."""
    value = delta * 100
    return "0" if abs(value) < 1e-9 else f"{value:+.0f}" if abs(value) >= 0.95 else f"{value:+.1g}"


def _summary(delta: float | None, interval: Interval | None, tasks: int, distinguishable: bool, common: int) -> str:
    if delta is None or interval is None:
        why = "no task has an outcome on both sides" if common else "the two sides have no task in common"
        return f"0 paired tasks: no pass rates to compare, since {why}"
    finding = "not distinguishable" if not distinguishable else "B is better" if delta > 0 else "B is worse"
    size = f"{points(delta)} point{'s' * (points(abs(delta)) != '+1')}"
    return f"B {size} ({points(interval[0])} to {points(interval[1])}), {counted(tasks, 'paired task')}: {finding}"


def _side(name: str, tasks: Tasks, paired: Sequence[str]) -> Side:
    groups = [tasks[task] for task in paired]
    total = figures([attempt for group in groups for attempt in group], ks=[1])
    scores = [found for found in map(score, groups) if found[1]]

    def mean(value_of: Callable[[TrialRow], float | None]) -> float | None:
        values = ([value_of(each.row) for each in group if each.excluded in (None, "ungraded")] for group in groups)
        known = [found for task in values if (found := [value for value in task if value is not None])]
        return tidy(fmean(map(fmean, known))) if known else None

    return Side(
        name=name,
        trials=total.trials,
        eligible=total.eligible,
        pass_rate=total.pass_at_k["1"],
        pass_rate_ci=tidy_interval(_task_mean_interval(scores)) if scores else None,
        cost_total=total.cost_total,
        cost_per_success=total.cost_per_success,
        cost_partial=total.cost_partial,
        cost_mean=mean(lambda row: row.cost_usd),
        steps_mean=mean(lambda row: row.steps),
        repeated_steps_mean=mean(lambda row: row.repeated_steps),
        seconds_mean=mean(lambda row: row.seconds),
        unpaired=sorted(tasks.keys() - set(paired), key=natural),
    )


def _task_mean_interval(scores: Sequence[tuple[int, int]]) -> Interval:
    """Every task is scaled to the fewest attempts, so that all weigh the same."""
    fewest = min(n for _, n in scores)
    return rate_interval(Counter((passes * fewest / n, fewest) for passes, n in scores))


def _design_warnings(changed: Sequence[Difference], attempts: Sequence[tuple[int, int]]) -> Iterator[str]:
    if len(names := distinct_changes(changed)) > 1:
        listed = ", ".join(names[:6]) + ", ..." * (len(names) > 6)
        yield f"More than one thing changed ({listed}), so a difference cannot be put down to any one of them."
    if budgets := [difference.setting for difference in changed if difference.setting in BUDGETS]:
        yield f"The budgets are unequal ({', '.join(budgets)})."
    if unequal := sum(a != b for a, b in attempts):
        yield (
            f"The attempts are unequal on {unequal:,} of {counted(len(attempts), 'paired task')} "
            f"(A has {sum(a for a, _ in attempts):,} in all, B {sum(b for _, b in attempts):,})."
        )
    if 0 < len(attempts) < _FEWEST_TASKS:
        yield f"With fewer than {_FEWEST_TASKS} paired tasks no difference can be shown, however many the attempts."


def _side_warnings(letter: str, side: Side, rows: Sequence[TrialRow]) -> Iterator[str]:
    if side.unpaired:
        yield f"Left out: {counted(len(side.unpaired), 'unpaired task')} of {letter}."
    if side.trials and not side.eligible:
        yield f"{letter} has no outcomes on these tasks. Import a grader's report to compare pass rates."
    elif side.eligible < side.trials:
        yield f"Left out: {counted(side.trials - side.eligible, 'ineligible trial')} of {letter}, on paired tasks."
    scripted = sum(row.source == "suite" for row in rows)
    if scripted and scripted == len(rows):
        yield f"{letter} is scripted scenarios, which test the runtime and say nothing about a model."
    elif scripted:
        yield f"Left out: {counted(scripted, 'scripted scenario')} of {letter}."
    if len(runs := {row.run for row in rows if row.source != "suite"}) > 1:
        yield f"{letter} pools {len(runs)} runs."
    if side.cost_partial:
        yield f"The cost of {letter} is partly unknown."


def _overlap_warnings(rows_a: Iterable[TrialRow], rows_b: Iterable[TrialRow]) -> Iterator[str]:
    if shared := {row.trial for row in rows_a} & {row.trial for row in rows_b}:
        yield f"The sides share {counted(len(shared), 'trial')}, which hides any difference."


def _rows(attempts: Iterable[Attempt]) -> list[TrialRow]:
    return [attempt.row for attempt in attempts if attempt.excluded != "damaged"]
