"""Masks the secrets in what a reader gave, before any of it is stored."""

import msgspec
from msgspec.structs import replace

from trajstore_replay.text.secrets import Masker
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.events import Notice, TrialEvent
from trajstore_schemas.provenance import Outcome

_MASKED_AT_ONCE = 12


def masked_outcome(outcome: Outcome, masker: Masker | None) -> Outcome:
    if masker is None or not (outcome.output or outcome.tests):
        return outcome
    grade, _ = masker.event(Graded("", None, output=outcome.output, tests=outcome.tests))
    return replace(outcome, output=str(grade.output), tests=grade.tests)


def masked_events(events: list[TrialEvent], masker: Masker) -> tuple[list[TrialEvent], int]:
    masked: list[TrialEvent] = []
    count = 0
    for start in range(0, len(events), _MASKED_AT_ONCE):
        some = events[start : start + _MASKED_AT_ONCE]
        if not _may_change(some, masker):
            masked += some
            continue
        for event in some:
            event, found = masker.event(event) if _may_change(event, masker) else (event, 0)
            masked.append(event)
            count += found
    if count:
        masked.insert(-1, Notice("masked", count=count))
    return masked, count


def _may_change(events: object, masker: Masker) -> bool:
    """Most events hold no secret, which one quick search shows. MessagePack holds each text as it is."""
    try:
        return masker.may_change(msgspec.msgpack.encode(events))
    except (UnicodeEncodeError, TypeError, OverflowError):
        return True
