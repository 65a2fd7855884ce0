"""The filter language as SQL over the catalog's tables. Values are always bound, never spliced in."""

import re
from collections.abc import Iterable

from trajstore_replay.text.filters import LABEL_FIELDS, LIST_FIELDS, NONE, NUMBER_FIELDS, Term
from trajstore_schemas.codec import utf8


def where(terms: Iterable[Term]) -> tuple[str, list[object]]:
    clauses = ["trial NOT IN (SELECT trial FROM superseded)"]
    parameters: list[object] = []
    for term in terms:
        choices = " OR ".join(_choice(term, value, parameters) for value in term.values)
        clauses.append(f"{'NOT ' * term.negated}coalesce({choices}, 0)")
    return " AND ".join(clauses), parameters


def order_by(keys: Iterable[tuple[str, bool]]) -> str:
    """Unknown values come last either way. Ties keep the order in which trials were stored."""
    parts = []
    for field, descending in keys:
        direction = " DESC" * descending
        # Tasks that are numbers sort as numbers.
        numeric = f"CAST(task AS INTEGER){direction}, " if field == "task" else ""
        parts.append(f"{field} IS NULL, {numeric}{field}{direction}")
    return ", ".join([*parts, "position"])


def _choice(term: Term, value: str, parameters: list[object]) -> str:
    field = term.field
    if field is None:
        parameters += [f"%{_like(value)}%"] * 2 + [f"{_like(value)}%"]
        return r"task LIKE ? ESCAPE '\' OR run LIKE ? ESCAPE '\' OR trial LIKE ? ESCAPE '\'"
    if field in LIST_FIELDS or field in LABEL_FIELDS:
        of_labels = f"labels, json_each(labels.{field}) WHERE labels.trial = trials.trial"
        marked = f"EXISTS (SELECT 1 FROM {of_labels if field in LABEL_FIELDS else f'json_each(trials.{field}) WHERE 1'}"
        if value == NONE:
            return f"NOT {marked} AND value != '{NONE}')"
        parameters.append(_like(value))
        return rf"{marked} AND value LIKE ? ESCAPE '\')"
    if value == NONE:
        return f"{field} IS NULL" + ("" if field in NUMBER_FIELDS else f" OR {field} = '{NONE}'")
    if field in NUMBER_FIELDS:
        parameters.append(float(value))
        return f"{field} {term.operator} ?"
    parameters.append(_like(value) + "%" * (field == "trial"))
    return rf"{field} LIKE ? ESCAPE '\'"


def _like(value: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", utf8(value).decode()).replace("*", "%")
