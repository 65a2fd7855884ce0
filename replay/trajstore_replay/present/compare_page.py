"""A comparison as tables."""

from collections.abc import Sequence
from posixpath import commonprefix

from trajstore_replay.metrics.attempts import Attempt, score
from trajstore_replay.metrics.compare import Tasks, points, side_tasks
from trajstore_replay.present.page import (
    Page,
    Row,
    Table,
    bar,
    chance,
    cost,
    duration,
    fraction,
    mean,
    page,
    percent,
    percent_range,
    row,
)
from trajstore_replay.text.display import counted, one_line
from trajstore_schemas.report import Comparison, Difference, Side
from trajstore_schemas.trial_row import TrialRow

_VALUE_LIMIT = 60
_MOST_VALUES = 3


def comparison_page(comparison: Comparison, rows_a: Sequence[TrialRow], rows_b: Sequence[TrialRow]) -> Page:
    """Takes the rows that the comparison was built from."""
    a, b = side_tasks(rows_a), side_tasks(rows_b)
    sides = [("A", comparison.a, _paired(a, comparison.a)), ("B", comparison.b, _paired(b, comparison.b))]
    sides = sides if comparison.a.trials else []
    rates = [
        row(
            *(letter, side.name, side.eligible, percent(side.pass_rate), percent_range(side.pass_rate_ci)),
            bar=bar(side.pass_rate, side.pass_rate_ci),
            of=attempts,
        )
        for letter, side, attempts in sides
        if comparison.tasks
    ]
    flips = [
        row(
            flip.task,
            fraction(flip.a),
            fraction(flip.b),
            points(flip.delta),
            bar=bar(flip.delta),
            of=a[flip.task] + b[flip.task],
        )
        for flip in comparison.flipped
    ]
    tables = [
        _difference(comparison, [attempt for _, _, attempts in sides for attempt in attempts]),
        Table("Pass rate on the paired tasks", ("side", "name", "trials", "rate", "95% interval"), rates, names=2),
        Table(
            "Cost and effort on the paired tasks",
            ("side", "cost", "per success", "per trial", "steps", "repeated steps", "time"),
            [_effort(*side) for side in sides],
            note="Cost per trial and the rows below it are means per trial.",
        ),
        Table("How the configurations differ", ("setting", "A", "B"), list(map(_setting, comparison.differences)), 3),
        Table("Tasks that flipped", ("task", "A", "B", "points"), flips, signed=True),
        Table("Unpaired tasks", ("task", "why"), _unpaired(comparison, a, b), names=2),
    ]
    lead = [comparison.summary, f"A is {comparison.a.name}. B is {comparison.b.name}."]
    if sides and not (comparison.differences or comparison.other_version):
        lead.append("The recorded configurations do not differ.")
    return page("Comparison", lead, comparison.warnings, tables)


def _paired(tasks: Tasks, side: Side) -> list[Attempt]:
    unpaired = set(side.unpaired)
    return [attempt for task, attempts in tasks.items() if task not in unpaired for attempt in attempts]


def _difference(comparison: Comparison, attempts: list[Attempt]) -> Table:
    delta, interval, p_value, rows = comparison.delta, comparison.delta_ci, comparison.p_value, []
    if delta is not None and interval and p_value is not None:
        same = comparison.tasks - comparison.better - comparison.worse
        cells = (points(delta), " to ".join(map(points, interval)), chance(max(p_value, 1e-9)))
        rows = [row(*cells, comparison.better, comparison.worse, same, bar=bar(delta, interval), of=attempts)]
    note = (
        f"Over {counted(comparison.tasks, 'task')}: a bootstrap interval (seed {comparison.seed}) and a paired "
        "permutation test. Not distinguishable does not mean equal."
    )
    columns = ("points", "95% interval", "p", "better", "worse", "same")
    return Table("B minus A", columns, rows, names=0, note=note, signed=True)


def _effort(letter: str, side: Side, attempts: list[Attempt]) -> Row:
    costs = (cost(amount, side.cost_partial) for amount in (side.cost_total, side.cost_per_success, side.cost_mean))
    steps = map(mean, (side.steps_mean, side.repeated_steps_mean))
    return row(letter, *costs, *steps, duration(side.seconds_mean), of=attempts)


def _setting(difference: Difference) -> Row:
    # Long values, such as prompts, are shown from just before the place where they part.
    texts = [value for value in difference.a + difference.b if value is not None]
    alike = len(commonprefix(texts)) if len(texts) > 1 else 0
    start = alike - _VALUE_LIMIT // 4 if alike > _VALUE_LIMIT // 2 else 0

    def shown(values: list[str | None]) -> str:
        parts = ["(not set)" if v is None else one_line("…" * bool(start) + v[start:], _VALUE_LIMIT) for v in values]
        return ", ".join(parts[:_MOST_VALUES]) + ", …" * (len(parts) > _MOST_VALUES)

    return row(difference.setting, shown(difference.a), shown(difference.b))


def _unpaired(comparison: Comparison, a: Tasks, b: Tasks) -> list[Row]:
    rows = []
    for task in dict.fromkeys(comparison.a.unpaired + comparison.b.unpaired):
        lacking = " or ".join(letter for letter, side in (("A", a), ("B", b)) if not score(side.get(task, ()))[1])
        why = "only in A" if task not in b else "only in B" if task not in a else f"no eligible trial in {lacking}"
        why = "another version of the task" if task in comparison.other_version else why
        rows.append(row(task, why, of=a.get(task, []) + b.get(task, [])))
    return rows
