"""The read model as flat tables, for `sql`, the exports and data frames. A column is one line."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from trajstore.base.errors import TrajstoreError
from trajstore_replay.labels.current import resulting_causes
from trajstore_replay.log.describe import result_word, went_wrong
from trajstore_replay.model.trial import TrialView
from trajstore_schemas.trial_row import TrialRow

if TYPE_CHECKING:
    import pyarrow

Row = tuple[object, ...]
# Its type, and its value for one item. Lists and mappings become JSON text.
Column = tuple[type, Callable[[Any], object]]

_ARROW_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool"}
_ARROW_BATCH = 2000


class FlatTable(msgspec.Struct, frozen=True):
    """Every table begins with the column `trial`."""

    # A trial's items, each of which is a row.
    items: Callable[[TrialView], Iterable[Any]]
    columns: dict[str, Column]

    @property
    def types(self) -> dict[str, type]:
        return {"trial": str} | {name: kind for name, (kind, _) in self.columns.items()}

    def rows(self, trials: Iterable[TrialView]) -> Iterator[Row]:
        getters = [get for _, get in self.columns.values()]
        return ((trial.id, *(_cell(get(item)) for get in getters)) for trial in trials for item in self.items(trial))

    def to_arrow(self, trials: Iterable[TrialView]) -> "pyarrow.RecordBatchReader":
        try:
            import pyarrow
        except ImportError:
            raise TrajstoreError("this needs pyarrow: run pip install '.[parquet]' in a clone of trajstore.") from None
        schema = pyarrow.schema([(name, _ARROW_TYPES[kind]) for name, kind in self.types.items()])
        rows = self.rows(trials)
        batches = iter(lambda: list(map(list, zip(*islice(rows, _ARROW_BATCH), strict=True))), [])
        return pyarrow.RecordBatchReader.from_batches(schema, (pyarrow.record_batch(b, schema=schema) for b in batches))


def _cell(value: object) -> object:
    if isinstance(value, tuple | list | dict):
        return msgspec.json.encode(value).decode()
    # A log can state a count that no table's integers hold.
    return None if isinstance(value, int) and abs(value) >= 2**63 else value


def _attributes(of: str = "", **types: type) -> dict[str, Column]:
    return {name: (kind, attrgetter(of + name)) for name, kind in types.items()}


def _usage(name: str) -> Callable[[Any], object]:
    return lambda step: getattr(step.state.decision.usage, name, None)


def _cause(trial: TrialView) -> str | None:
    return next((result.cause for result in resulting_causes(trial.labels).values()), None)


def _column_type(annotation: object) -> type:
    scalars = (bool, int, float)
    return next((kind for kind in scalars if annotation is kind or get_args(annotation) == (kind, type(None))), str)


ROW_TYPES = {field.name: _column_type(field.type) for field in msgspec.structs.fields(TrialRow)}

TABLES = {
    "trials": FlatTable(
        lambda trial: [trial],
        _attributes("row.", **{name: kind for name, kind in ROW_TYPES.items() if name != "trial"})
        | {"cause": (str, _cause)},
    ),
    "steps": FlatTable(
        attrgetter("steps"),
        {
            "step": (int, attrgetter("number")),
            **_attributes(agent=str, text=str, reasoning=str),
            "tool": (str, lambda step: step.calls[0].tool if step.calls else None),
            "action": (str, lambda step: step.calls[0].title if step.calls else None),
            "result": (str, lambda step: result_word(step.calls[0].state) if step.calls else None),
            "calls": (int, lambda step: len(step.calls)),
            "failed_calls": (int, lambda step: sum(map(went_wrong, step.state.calls))),
            **_attributes(claim=str, revision=str),
            "tokens_in": (int, _usage("tokens_in")),
            "tokens_out": (int, _usage("tokens_out")),
            "cost_usd": (float, _usage("cost_usd")),
            **_attributes("state.decision.", time=float),
        },
    ),
    "calls": FlatTable(
        lambda trial: (call for step in trial.steps for call in step.calls),
        _attributes("state.", step=int)
        | _attributes(tool=str, command=str, arguments=str, output=str, exit_code=int, status=str),
    ),
    "hints": FlatTable(
        attrgetter("hint_details"), {"hint": (str, attrgetter("kind"))} | _attributes(step=int, text=str)
    ),
    "labels": FlatTable(
        attrgetter("labels"),
        _attributes(reviewer=str, cause=str, step=int, agent=str, note=str, more_causes=str)
        | _attributes(settlement=bool, taxonomy=str, id=str, time=float),
    ),
}
