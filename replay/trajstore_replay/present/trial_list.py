"""A trial's row in words, for `ls`, `show` and the exports."""

from collections.abc import Iterable, Iterator

from trajstore_replay.detectors.hint import outcome_text, taints
from trajstore_replay.log.descent import FORKED_FROM, REPLAY_OF
from trajstore_replay.present.page import Table, row
from trajstore_replay.text.display import money, one_line
from trajstore_replay.verdict.qualified import qualifiers, verdict_text
from trajstore_schemas.trial_row import TrialRow

_COLUMNS = ("trial", "run", "task", "try", "status", "outcome", "failure", "verdict", "basis", "hints", "steps", "cost")


def trial_table(rows: list[TrialRow]) -> Table:
    lines = [
        row(
            *(each.trial[:8], each.run, each.task, each.attempt, each.status and one_line(each.status, 20)),
            outcome_text(each.outcome, each.hints, short=True) or ("replay" if REPLAY_OF in each.tags else None),
            each.failure,
            *(verdict_text(each.verdict, each.notes, short=True), each.basis, ",".join(each.hints) or None),
            *(each.steps, cost_text(each)),
        )
        for each in rows
    ]
    return Table("Trials", _COLUMNS, lines, names=10, note=" ".join(_legend(rows)))


def facts_of(trial: TrialRow) -> list[str]:
    facts: dict[str, object] = {"replay of": trial.tags.get(REPLAY_OF), "forked from": trial.tags.get(FORKED_FROM)}
    facts |= {name: getattr(trial, name) for name in ("run", "attempt", "source", "agent", "model", "status", "steps")}
    facts |= {"cost": cost_text(trial), "tokens in": trial.tokens_in, "out": trial.tokens_out}
    return [f"{name} {value}" for name, value in facts.items() if value is not None]


def cost_text(trial: TrialRow) -> str:
    """`+` marks a lower bound, and `~` an estimate from list prices."""
    if trial.cost_usd is None and trial.cost_estimate_usd is not None:
        return "~" + money(trial.cost_estimate_usd)
    return money(trial.cost_usd) + "+" * trial.cost_partial


def _legend(rows: list[TrialRow]) -> Iterator[str]:
    if notes := _each_once(qualifiers(each.verdict, each.notes) for each in rows):
        yield f"supported*: the evidence has a limit ({notes})."
    if hints := _each_once(taints(each.outcome, each.hints) for each in rows):
        yield f"pass*: not a clean pass ({hints})."
    if any(cost_text(each).startswith("~") for each in rows):
        yield "~: estimated from list prices."


def _each_once(groups: Iterable[tuple[str, ...]]) -> str:
    return ", ".join(dict.fromkeys(name for group in groups for name in group))
