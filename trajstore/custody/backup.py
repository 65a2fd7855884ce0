"""A copy of a store as of one moment, taken while others write."""

import sqlite3
from contextlib import closing
from pathlib import Path

from trajstore.store.database import Database
from trajstore.store.drafts import draft_of
from trajstore.store.opening import explain
from trajstore.verification.stores import Progress, require_intact
from trajstore_schemas.integrity import Verification


def backup(db: Path, out: Path, progress: Progress | None = None) -> Verification:
    """The copy is verified before it gets its name, so that damage never passes for a backup."""
    with Database(db) as source, draft_of(out, [db]) as draft:
        try:
            with closing(sqlite3.connect(draft)) as copy:
                # In one step, which is one snapshot. Done in parts, it would start again after every write.
                source.connection.backup(copy)
        except sqlite3.DatabaseError as error:
            raise explain(error, f"{db}, copied to {out}") from None
        return require_intact(draft, progress, shown=db)
