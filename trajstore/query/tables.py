"""The computed tables: what replay works out, as rows for `sql`, CSV and Parquet."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from trajstore.query.catalog import Catalog
from trajstore.store.reading import load_trial
from trajstore_replay.labels.current import resulting_causes
from trajstore_replay.log.describe import call_title, result_word, went_wrong
from trajstore_schemas.base import Usage

Row = tuple[object, ...]
Rows = Callable[[Catalog, Sequence[str]], Iterator[Row]]


class FlatTable(msgspec.Struct, frozen=True):
    # name -> TEXT, INTEGER, REAL or BOOLEAN. Lists and mappings are JSON text.
    columns: dict[str, str]
    rows: Rows


def _columns(listing: str) -> dict[str, str]:
    return {name: kind or "TEXT" for name, _, kind in (word.partition(":") for word in listing.split())}


def _cell(value: object) -> object:
    if isinstance(value, tuple | list | dict):
        return msgspec.json.encode(value).decode()
    # A log can state a count that no table's integers hold.
    return None if isinstance(value, int) and abs(value) >= 2**63 else value


_SUMMARY = _columns(
    "trial run task attempt:INTEGER source status outcome verdict basis notes violations steps:INTEGER"
    " tool_calls:INTEGER tokens_in:INTEGER tokens_out:INTEGER cost_usd:REAL cost_partial:BOOLEAN agent model"
    " started:REAL seconds:REAL tags criteria"
)
_LABEL = _columns("trial reviewer cause step:INTEGER agent note more_causes settlement:BOOLEAN taxonomy id time:REAL")
_STEP = _columns(
    "trial step:INTEGER agent text reasoning tool action result calls:INTEGER failed_calls:INTEGER claim revision"
    " tokens_in:INTEGER tokens_out:INTEGER cost_usd:REAL time:REAL"
)


def _trials(catalog: Catalog, trial_ids: Sequence[str]) -> Iterator[Row]:
    causes = resulting_causes(catalog.labels())
    for row in filter(None, map(catalog.row, trial_ids)):
        cause = causes[row.trial].cause if row.trial in causes else None
        yield (*(_cell(getattr(row, name)) for name in _SUMMARY), cause)


def _labels(catalog: Catalog, trial_ids: Sequence[str]) -> Iterator[Row]:
    wanted = set(trial_ids)
    for label in catalog.labels():
        if label.trial in wanted:
            yield tuple(_cell(getattr(label, name)) for name in _LABEL)


def _steps(catalog: Catalog, trial_ids: Sequence[str]) -> Iterator[Row]:
    for row in filter(None, map(catalog.row, trial_ids)):
        if row.status == "damaged":
            continue
        trial = load_trial(catalog.database, row.trial)
        for step in trial.steps:
            decision, usage = step.decision, step.decision.usage or Usage()
            first = step.calls[0] if step.calls else None
            cells = (
                *(trial.id, step.number, decision.agent, trial.text(decision.text), trial.text(decision.reasoning)),
                *((first.call.tool, call_title(trial, first), result_word(first)) if first else (None, None, None)),
                *(len(step.calls), sum(map(went_wrong, step.calls))),
                *(trial.text(step.claim.text) if step.claim else None, trial.revision_at(step.number)),
                *(usage.tokens_in, usage.tokens_out, usage.cost_usd, decision.time),
            )
            yield tuple(map(_cell, cells))


TABLES = {
    "trials": FlatTable(_SUMMARY | {"cause": "TEXT"}, _trials),
    "steps": FlatTable(_STEP, _steps),
    "labels": FlatTable(_LABEL, _labels),
}
