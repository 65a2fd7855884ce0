"""The filter language of `ls` and the UI: `verdict:stale,unknown run:B -outcome:pass steps>20 unlabelled`."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import get_args

from msgspec import Struct

from trajstore_schemas.judgement import Basis, Verdict
from trajstore_schemas.labels import Label
from trajstore_schemas.trial_row import Failure, TrialRow

# A line here makes a field a filter and a column of the catalog. The first two kinds are fields of `TrialRow`.
TEXT_FIELDS = ("trial", "run", "task", "source", "status", "outcome", "verdict", "basis", "agent", "model")
NUMBER_FIELDS = ("attempt", "steps", "tool_calls", "tokens_in", "tokens_out", "cost_usd", "seconds")
# A trial can have several values of these.
LIST_FIELDS: dict[str, Callable[[TrialRow], Iterable[str | None]]] = {
    "note": lambda row: row.notes,
    "violation": lambda row: row.violations,
    "difficulty": lambda row: [row.tags.get("difficulty")],
    "type": lambda row: [row.tags.get("type")],
    "fault": lambda row: [row.tags.get("fault")],
    "origin": lambda row: [name for tag, name in (("replay_of", "replay"), ("forked_from", "fork")) if tag in row.tags],
    "failure": lambda row: [row.failure],
    "test": lambda row: [name for test in row.failed_tests or () for name in _names_of_test(test)],
    "hint": lambda row: row.hints,
    "error": lambda row: row.errors,
}
LABEL_FIELDS: dict[str, Callable[[Label], list[str]]] = {
    "cause": lambda label: [label.cause, *label.more_causes],
    "reviewer": lambda label: [label.reviewer],
}
SORT_FIELDS = (*TEXT_FIELDS, *NUMBER_FIELDS, "started")
# As a value: the field is not known, or has no value.
NONE = "none"

_ALIASES = {"cost": "cost_usd", "calls": "tool_calls", "id": "trial", "failed_tests": "test"}
_ALIASES |= {f"{name}s": name for name in LIST_FIELDS}
_CHOICES = {"verdict": get_args(Verdict), "basis": get_args(Basis), "outcome": ("pass", "fail", NONE)}
_CHOICES |= {"failure": (*get_args(Failure), NONE), "origin": ("replay", "fork", NONE)}
_LABELLED = re.compile("(un)?labell?ed", re.IGNORECASE)
_TERM = re.compile(r"([A-Za-z_]+)(:?[<>]=?|[:=])(.*)", re.DOTALL)


class QueryError(ValueError):
    """The message says what is wrong and what would be right."""


class Term(Struct, frozen=True):
    """Holds if any value matches. With no `field`, the value is a part of the task's, run's or trial's name."""

    field: str | None
    operator: str
    values: tuple[str, ...]
    negated: bool = False


def parse_query(query: str | Iterable[str]) -> list[Term]:
    """Takes one line, or words that a shell has already split. Every term must hold."""
    try:
        words = shlex.split(query) if isinstance(query, str) else query
    except ValueError:
        raise QueryError("the filter has a quote that is not closed") from None
    return [_term(word) for word in words if word]


def as_query(arguments: Sequence[str]) -> str | Sequence[str]:
    """A lone argument may be a whole filter, or one term whose value holds a space."""
    parts = arguments[0].split() if len(arguments) == 1 else []
    later = [part.lstrip("-!") for part in parts[1:]]
    return arguments[0] if any(_TERM.fullmatch(part) or _LABELLED.fullmatch(part) for part in later) else arguments


def parse_sort(sort: str) -> list[tuple[str, bool]]:
    """`-cost,task` gives (field, descending) pairs."""
    keys = [key.strip() for key in sort.split(",") if key.strip()]
    return [(_field(key.removeprefix("-"), SORT_FIELDS), key.startswith("-")) for key in keys]


def _term(word: str) -> Term:
    negated = word[0] in "-!" and len(word) > 1
    word = word[negated:]
    if _LABELLED.fullmatch(word):
        return Term("cause", "=", (NONE,), negated == word.lower().startswith("un"))
    match = _TERM.fullmatch(word)
    if match is None:
        return Term(None, "=", (word,), negated)
    field = _field(match[1], (*TEXT_FIELDS, *NUMBER_FIELDS, *LIST_FIELDS, *LABEL_FIELDS))
    operator = match[2].strip(":") or "="
    values = tuple(NONE if value.lower() in (NONE, "null") else value for value in match[3].split(","))
    if field == "test" and len(values) > 1:
        # A test's parameters can hold commas.
        values += (match[3],)
    if operator != "=" and field not in NUMBER_FIELDS:
        raise QueryError(f"{field} is not a number: write {field}:VALUE")
    for value in values:
        if field in NUMBER_FIELDS and not re.fullmatch(r"\d+\.?\d*|\.\d+", value) and (value, operator) != (NONE, "="):
            raise QueryError(f"{field} takes a number, not {value!r}")
        if field in _CHOICES and value.lower() not in _CHOICES[field]:
            raise QueryError(f"{field} is one of {', '.join(_CHOICES[field])}, not {value!r}")
    return Term(field, operator, values, negated)


def _field(name: str, known: tuple[str, ...]) -> str:
    field = _ALIASES.get(name.lower(), name.lower())
    if field not in known:
        raise QueryError(f"no field {name!r}. The fields are: {', '.join(known)}")
    return field


def _names_of_test(test: str) -> set[str]:
    """What a filter can call a test: its whole name, the name without parameters, its function, and its file."""
    unparametrised = test.partition("[")[0]
    function = unparametrised.partition(" (")[0].rpartition("::")[2]
    return {test, unparametrised, function, test.rpartition("::")[2], test.partition("::")[0]}
