"""Which labels stand, and what they add up to. No result depends on the order of the events."""

from collections.abc import Iterable
from typing import Literal
from unicodedata import normalize

from msgspec import Struct
from msgspec.structs import replace

from trajstore_schemas.codec import Event
from trajstore_schemas.labels import Label, Withdrawn

# The cause of a published label that places the fault but gives it no category.
UNCATEGORISED = "unknown"


class ResultingCause(Struct, frozen=True):
    # "single": one reviewer named a cause. "disputed": reviewers, or two settlements, name different causes.
    status: Literal["single", "agreed", "settled", "disputed"]
    # None while it is disputed.
    cause: str | None
    # None unless all who named a step named the same.
    step: int | None
    # The labels that decide it.
    labels: tuple[Label, ...]


def current_labels(events: Iterable[Event]) -> list[Label]:
    """The labels, settlements too, that are neither corrected nor withdrawn, oldest first."""
    labels: dict[str, Label] = {}
    withdrawn = set()
    for event in events:
        if isinstance(event, Label):
            # One file imported into two copies gives the same label twice, with one id.
            twin = labels.get(event.id)
            labels[event.id] = min(event, twin, key=lambda label: (_age(label), repr(label))) if twin else event
        elif isinstance(event, Withdrawn):
            withdrawn.add(event.label)
    live = [label for label in labels.values() if label.id not in withdrawn]
    # A correction of a correction still replaces the first label when the one between them is withdrawn.
    replaced: set[str] = set()
    pending = list(live)
    while pending:
        label = pending.pop()
        for earlier in (label.replaces, *label.also_replaces):
            if earlier in labels and earlier not in replaced:
                replaced.add(earlier)
                pending.append(labels[earlier])
    # On two copies, one reviewer's name can have been spelt in two ways.
    spelling = {folded(name): name for name in sorted({label.reviewer for label in labels.values()}, reverse=True)}
    standing = (replace(label, reviewer=spelling[folded(label.reviewer)]) for label in live if label.id not in replaced)
    return sorted(standing, key=_age)


def folded(reviewer: str) -> str:
    """Names that differ only in letter case or spacing are one reviewer."""
    return normalize("NFKC", " ".join(reviewer.split())).casefold()


def first_pass(labels: Iterable[Label]) -> dict[str, dict[str, Label]]:
    """Standing labels by trial and reviewer, without settlements. Of two by one reviewer, the later counts."""
    trials: dict[str, dict[str, Label]] = {}
    for label in sorted(labels, key=_age):
        if not label.settlement:
            trials.setdefault(label.trial, {})[label.reviewer] = label
    return trials


def has_cause(label: Label) -> bool:
    return label.cause != UNCATEGORISED or bool(label.taxonomy)


def resulting_causes(labels: Iterable[Label]) -> dict[str, ResultingCause]:
    """Each labelled trial's one cause, from the labels that stand. A settlement outranks the first pass."""
    labels = sorted(labels, key=_age)
    results = {}
    for trial, by_reviewer in first_pass(labels).items():
        deciding = [label for label in by_reviewer.values() if has_cause(label)] or list(by_reviewer.values())
        results[trial] = _result(deciding, "agreed" if len(deciding) > 1 else "single")
    settlements: dict[str, list[Label]] = {}
    for label in labels:
        if label.settlement:
            settlements.setdefault(label.trial, []).append(label)
    return results | {trial: _result(deciding, "settled") for trial, deciding in settlements.items()}


def _result(labels: list[Label], status: Literal["single", "agreed", "settled"]) -> ResultingCause:
    steps = {label.step for label in labels} - {None}
    step = steps.pop() if len(steps) == 1 else None
    if len({label.cause for label in labels}) > 1:
        return ResultingCause("disputed", None, step, tuple(labels))
    return ResultingCause(status, labels[0].cause, step, tuple(labels))


def _age(label: Label) -> tuple[float, str]:
    return label.time or 0, label.id
