"""The figures of `compare`: two sets of trials, paired by task."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import combinations
from statistics import fmean

from trajstore_replay.metrics.attempts import Attempt, by_task, score
from trajstore_replay.metrics.configuration import BUDGETS, StartLoader, differences, distinct_changes
from trajstore_replay.metrics.entries import ReportEntry, entries, other_task_version
from trajstore_replay.metrics.estimates import ALPHA, difference_interval, rate_interval, sign_flip_test
from trajstore_replay.metrics.report import figures, sandbox_warnings, share, tidy, tidy_interval, unsandboxed
from trajstore_replay.text.display import counted, first_few, listing, natural
from trajstore_schemas.report import Comparison, Difference, Flip, Interval, Side
from trajstore_schemas.trial_row import TrialRow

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
    common = sorted(a.keys() & b.keys(), key=natural)
    other_version = dict.fromkeys(task for task in common if _versions_differ(a[task] + b[task]))
    scores = {task: (score(a[task]), score(b[task])) for task in common if task not in other_version}
    deltas = {task: Fraction(*of_b) - Fraction(*of_a) for task, (of_a, of_b) in scores.items() if of_a[1] and of_b[1]}
    delta = float(sum(deltas.values()) / len(deltas)) if deltas else None
    interval = tidy_interval(difference_interval(list(map(float, deltas.values())), seed)) if deltas else None
    p_value = tidy(sign_flip_test(list(deltas.values()), seed)) if deltas else None
    distinguishable = bool(interval and p_value is not None and p_value < ALPHA and interval[0] * interval[1] > 0)
    changed = differences(((_rows(a[task]), _rows(b[task])) for task in common), load_started)
    # Ungraded runs can still be compared on cost and steps.
    paired = list(deltas or scores)
    side_a, side_b = _side(name_a, a, paired), _side(name_b, b, paired)
    return Comparison(
        summary=_summary(delta, interval, len(deltas), distinguishable, _why_unpaired(len(scores), len(common))),
        tasks=len(deltas),
        delta=delta,
        delta_ci=interval,
        p_value=p_value,
        distinguishable=distinguishable,
        better=sum(value > 0 for value in deltas.values()),
        worse=sum(value < 0 for value in deltas.values()),
        warnings=[
            *_version_warnings(list(other_version)),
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
        other_version=list(other_version),
        seed=seed,
    )


def side_tasks(rows: Sequence[TrialRow]) -> Tasks:
    return by_task(attempt for entry in _counted_entries(entries(rows)) for attempt in entry.attempts)


def _counted_entries(found: list[ReportEntry]) -> list[ReportEntry]:
    """Scripted scenarios and forks are left out, unless the side has nothing else."""
    real = [entry for entry in found if not entry.scripted]
    return [entry for entry in real if not entry.forked_from] or real or found


def points(delta: float) -> str:
    """A difference of rates, in percentage points. A small one keeps a decimal, and so its sign."""
    value = delta * 100
    return "0" if abs(value) < 1e-9 else f"{value:+.0f}" if abs(value) >= 0.95 else f"{value:+.1g}"


def _versions_differ(attempts: Iterable[Attempt]) -> bool:
    counting = (attempt.row for attempt in attempts if attempt.excluded in (None, "ungraded", "unfinished"))
    kinds = {tuple(row.versions.items()): row.versions for row in counting}
    return any(other_task_version(a, b) for a, b in combinations(kinds.values(), 2))


def _version_warnings(tasks: Sequence[str]) -> Iterator[str]:
    if tasks:
        yield (
            f"Not paired, since the goal, initial state or grader differs between the trials: {listing(tasks)}. "
            "If only the grader changed, `trajstore regrade` makes them comparable."
        )


def _why_unpaired(same_version: int, common: int) -> str:
    if common and not same_version:
        return "the sides ran different versions of every task that they share"
    return "no task has an outcome on both sides" if common else "the two sides have no task in common"


def _summary(delta: float | None, interval: Interval | None, tasks: int, distinguishable: bool, why: str) -> str:
    if delta is None or interval is None:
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
        listed = first_few(names, 6)
        yield f"More than one thing changed ({listed}), so a difference cannot be attributed to any one of them."
    if budgets := [difference.setting for difference in changed if difference.setting in BUDGETS]:
        yield f"The budgets are unequal ({', '.join(budgets)})."
    if unequal := sum(a != b for a, b in attempts):
        yield (
            f"The attempts are unequal on {unequal:,} of {counted(len(attempts), 'paired task')} "
            f"(A has {sum(a for a, _ in attempts):,} in all, B {sum(b for _, b in attempts):,})."
        )
    if 0 < len(attempts) < _FEWEST_TASKS:
        yield f"With fewer than {_FEWEST_TASKS} paired tasks no difference can be shown, even with more attempts."


def _side_warnings(letter: str, side: Side, rows: Sequence[TrialRow]) -> Iterator[str]:
    if side.unpaired:
        yield f"Left out: {counted(len(side.unpaired), 'unpaired task')} of {letter}."
    if side.trials and not side.eligible:
        yield f"{letter} has no outcomes on these tasks. Import a grader's report to compare pass rates."
    elif side.eligible < side.trials:
        yield f"Left out: {counted(side.trials - side.eligible, 'ineligible trial')} of {letter}, on paired tasks."
    counted_entries = _counted_entries(found := entries(rows))
    if not found:
        yield f"{letter} holds only replays, which are not counted."
    elif all(entry.scripted for entry in found):
        yield f"{letter} is scripted scenarios, which test the runtime and say nothing about a model."
    elif len(counted_entries) > 1:
        differs = dict.fromkeys(key for entry in counted_entries for key in entry.differs)
        yield (
            f"{letter} pools {len(counted_entries)} runs"
            + f", which differ in {', '.join(differs)}" * bool(differs)
            + "."
        )
    names = {entry.name for entry in counted_entries}
    apart = (entry for entry in found if entry.name not in names)
    for kind, count in Counter(
        "scripted scenario" if e.scripted else "fork" for e in apart for _ in e.attempts
    ).items():
        yield f"Left out: {counted(count, kind)} of {letter}."
    yield from sandbox_warnings(letter, unsandboxed(each.row for entry in counted_entries for each in entry.attempts))
    if side.cost_partial:
        yield f"The cost of {letter} is partly unknown."


def _overlap_warnings(rows_a: Iterable[TrialRow], rows_b: Iterable[TrialRow]) -> Iterator[str]:
    if shared := {row.trial for row in rows_a} & {row.trial for row in rows_b}:
        yield f"The sides share {counted(len(shared), 'trial')}, which hides any difference."


def _rows(attempts: Iterable[Attempt]) -> list[TrialRow]:
    return [attempt.row for attempt in attempts if attempt.excluded != "damaged"]
