"""A store that holds some of another's trials."""

from collections.abc import Collection, Sequence
from hashlib import sha256

from trajstore.custody.copying import Copier
from trajstore.store.database import Database
from trajstore.store.positions import in_stored_order
from trajstore.store.reading import read_stream
from trajstore.store.streams import REVIEW, SUGGESTION, trial_of
from trajstore_schemas.codec import decode
from trajstore_schemas.labels import Label, Withdrawn
from trajstore_schemas.provenance import Reported


def copy_selection(source: Database, target: Database, trials: Collection[str] | None, *, labels: bool) -> None:
    """`trials` is None for all. Otherwise nothing that speaks only of other trials comes along."""
    copier = Copier(source, target)
    for stream in in_stored_order(source):
        if stream.startswith(REVIEW):
            if labels:
                _copy_review(copier, stream, [body for _, body, _ in source.rows(stream)], trials, target)
        elif f"/{SUGGESTION}-" in stream and not labels:
            continue
        elif trials is None or trial_of(stream) in trials or (trial_of(stream) is None and _general(source, stream)):
            copier.copy(stream)


def _general(source: Database, stream: str) -> bool:
    """A grader's report names every task. The chosen trials have their grades in side streams."""
    return not any(isinstance(event, Reported) for event in read_stream(source, stream))


def _copy_review(
    copier: Copier, stream: str, bodies: Sequence[bytes], trials: Collection[str] | None, target: Database
) -> None:
    events = [decode(body) for body in bodies]
    kept = [
        body
        for body, event in zip(bodies, events, strict=True)
        if trials is None or not isinstance(event, Label | Withdrawn) or event.trial in trials
    ]
    if len(kept) == len(bodies):
        copier.copy(stream)
        return
    # Under the sitting's own name, a part would be a fork. Labels keep their ids, so merging back repeats none.
    part = f"{REVIEW}part-{sha256(b''.join(kept)).hexdigest()[:16]}"
    if target.head(part) is None:
        copier.append(part, kept)
