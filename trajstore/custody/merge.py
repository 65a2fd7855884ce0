"""A verified union of stores."""

import os
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from trajstore.custody.copying import Copied, Copier
from trajstore.store.database import Database
from trajstore.store.drafts import new_store
from trajstore.store.opening import is_blank
from trajstore.store.positions import in_stored_order
from trajstore.store.reading import read_streams
from trajstore.store.streams import REVIEW, STORE
from trajstore.verification.stores import Progress, require_intact
from trajstore_schemas.custody import Derived


def merge(db: Path, others: Sequence[Path], *, labels_only: bool = False, progress: Progress | None = None) -> Copied:
    """Adds the others to `db`, which is made if need be. All is checked first, and then added in one transaction."""
    is_new = is_blank(os.path.realpath(db))
    for path in others if is_new else (db, *others):
        require_intact(path, progress)
    if is_new:
        with new_store(db, others) as target:
            return add_stores(target, others, labels_only=labels_only)
    with Database(db, write=True) as target, target.transaction():
        return add_stores(target, others, labels_only=labels_only)


def add_stores(target: Database, sources: Sequence[Path], *, labels_only: bool = False) -> Copied:
    """The sources must have been verified. Their order makes no difference, even to the order of the trials."""
    copied = Copied()
    for path in sorted(sources, key=_fingerprint):
        with Database(path) as source:
            copier = Copier(source, target, copied)
            for stream in _reviews(source, target) if labels_only else in_stored_order(source):
                copier.copy(stream)
    return copied


def _reviews(source: Database, target: Database) -> list[str]:
    """Without the masked copies of the target's own sittings, which a redacted store holds."""
    derived = (event for event in read_streams(source, STORE) if isinstance(event, Derived))
    inherited = {stream for event in derived for stream in event.heads}
    reviews = (stream for stream in in_stored_order(source) if stream.startswith(REVIEW))
    return [stream for stream in reviews if stream not in inherited or target.head(stream) is None]


def _fingerprint(path: Path) -> bytes:
    with Database(path) as database:
        return sha256(repr([database.row(stream, 0) for stream in in_stored_order(database)]).encode()).digest()
