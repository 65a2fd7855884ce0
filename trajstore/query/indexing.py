"""Brings a catalog up to date. Events are only appended, so only the rows after the last one seen are looked at."""

import sqlite3
import time
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import msgspec

from trajstore.base.errors import DamagedStoreError
from trajstore.base.sqlite_tables import tables_of
from trajstore.base.version import __version__
from trajstore.query import plugins
from trajstore.query.cache import CATALOG_TABLES
from trajstore.query.prices import price_table_version
from trajstore.query.stored_trial import StoredTrial
from trajstore.store.database import Database
from trajstore.store.opening import file_stamp
from trajstore.store.positions import Extent, extended, last_position, position_of, streams_after, supersessions
from trajstore.store.reading import read_stream
from trajstore.store.streams import REVIEW, trial_of
from trajstore_replay.labels.current import current_labels
from trajstore_replay.log.descent import with_latest_imports
from trajstore_replay.text.filters import LABEL_FIELDS, LIST_FIELDS, SORT_FIELDS
from trajstore_replay.verdict.judge import RULES_VERSION
from trajstore_schemas.codec import Event
from trajstore_schemas.labels import Label
from trajstore_schemas.trial_row import TrialRow

Progress = Callable[[int, int], None]

_BATCH = 500
_SETTLED_NANOSECONDS = 2_000_000_000


class _Seen(msgspec.Struct, frozen=True):
    """What the tables were worked out from."""

    version: str = ""
    extent: Extent = {}
    # The files' stamp at a time when they were known to hold that extent, and no more.
    stamp: list[tuple[int, ...]] | None = None

    @property
    def position(self) -> int:
        return self.extent["events"][0] if self.extent else 0


def refresh(database: Database, cache: sqlite3.Connection, progress: Progress | None, *, recheck: bool) -> bool:
    """Returns whether the store had changed.

    With `recheck`, what was indexed before counts only if the store still holds those very bytes. Another store can
    have taken its place, even one that ends in the same event.
    """
    version, stamp = _version(database), _settled_stamp(database.path) if recheck else None
    seen = _seen(cache, version)
    unchanged = seen.stamp == stamp is not None if recheck else seen.position == last_position(database) > 0
    if unchanged and not _damaged(cache):
        return False
    holds = unchanged or not recheck or not seen.extent or _extended(database, {}, seen.extent) == seen.extent
    # One transaction, so that of two processes neither stores an older row over a newer one, nor lists half a store.
    with cache:
        cache.execute("BEGIN IMMEDIATE")
        seen = _seen(cache, version) if holds else _Seen()
        now = _Seen(version, _extended(database, seen.extent), stamp)
        _index_after(database, cache, seen.position, progress)
        cache.execute("INSERT INTO progress VALUES (?)", [msgspec.json.encode(now)])
    return now.position != seen.position


def _version(database: Database) -> str:
    """Everything besides the events on which a row depends."""
    # Editing events means dropping a trigger first, which changes the schema's version.
    schema = database.query("PRAGMA schema_version")[0][0]
    return f"{__version__} {RULES_VERSION} {schema} {plugins.fingerprint()} {price_table_version()}"


def _seen(cache: sqlite3.Connection, version: str) -> _Seen:
    found = [msgspec.json.decode(seen, type=_Seen) for (seen,) in cache.execute("SELECT state FROM progress")]
    return next((seen for seen in found if seen.version == version), _Seen())


def _settled_stamp(path: str) -> list[tuple[int, ...]] | None:
    """None for files written just now: a second write within the same tick of the clock would not show."""
    stamp = file_stamp(path)
    changed = [part[-1] for part in stamp if part]
    # A file system that keeps fractions of a second has a far shorter tick.
    tick = _SETTLED_NANOSECONDS // (40 if all(moment % 10**9 for moment in changed) else 1)
    return stamp if all(moment < time.time_ns() - tick for moment in changed) else None


def _extended(database: Database, extent: Extent, limit: Extent | None = None) -> Extent:
    try:
        return extended(database, extent, limit)
    except DamagedStoreError:
        # The intact trials are still listed, but never from an earlier look.
        return {}


def index_rows(cache: sqlite3.Connection, rows: Iterable[tuple[int, TrialRow]]) -> None:
    """Takes each row with its position in the store."""
    rows = iter(rows)
    while batch := list(islice(rows, _BATCH)):
        _insert(cache, "trials", [{"position": position, **_searchable(row)} for position, row in batch])
        _insert(cache, "summaries", [{"trial": row.trial, "summary": msgspec.json.encode(row)} for _, row in batch])


def index_labels(cache: sqlite3.Connection, labels: Iterable[Label]) -> None:
    cache.execute("DELETE FROM labels")
    rows = [
        {"trial": label.trial, "label": msgspec.json.encode(label)}
        | {name: values(label) for name, values in LABEL_FIELDS.items()}
        for label in labels
    ]
    _insert(cache, "labels", rows)


def _index_after(database: Database, cache: sqlite3.Connection, seen: int, progress: Progress | None) -> None:
    # Damage is looked at again each time, since a sound copy may have taken the store's place.
    streams = (_damaged(cache) if seen else []) + streams_after(database, seen)
    for table in ("progress", "damaged") if seen else CATALOG_TABLES:
        cache.execute(f"DELETE FROM {table}")
    trials = list(dict.fromkeys(filter(None, map(trial_of, streams))))
    damage: dict[str, str] = {}

    def rows() -> Iterable[tuple[int, TrialRow]]:
        for number, trial_id in enumerate(trials, 1):
            if (position := position_of(database, trial_id)) is not None:
                try:
                    yield position, StoredTrial(database, trial_id).row
                except DamagedStoreError as error:
                    damage[trial_id] = str(error)
                    yield position, TrialRow(trial_id, source="damaged", status="damaged")
            if progress:
                progress(number, len(trials))

    index_rows(cache, rows())
    replaced = supersessions(database, seen)
    _insert(cache, "superseded", [{"trial": old, "successor": new} for old, new in replaced.items()])
    if replaced or any(stream.startswith(REVIEW) for stream in streams):
        events: list[Event] = []
        for stream in database.streams(REVIEW):
            try:
                events += read_stream(database, stream)
            except DamagedStoreError as error:
                damage[stream] = str(error)
        successors = dict(cache.execute("SELECT trial, successor FROM superseded").fetchall())
        index_labels(cache, with_latest_imports(current_labels(events), successors))
    _insert(cache, "damaged", [{"stream": stream, "reason": reason} for stream, reason in damage.items()])


def _searchable(row: TrialRow) -> dict[str, object]:
    """What filters and sorting look at."""
    values = {field: getattr(row, field) for field in SORT_FIELDS}
    # A log can state a count that SQLite's integers do not hold.
    huge = {field: float(value) for field, value in values.items() if isinstance(value, int) and abs(value) >= 2**63}
    return values | huge | {name: list(filter(None, listed(row))) or None for name, listed in LIST_FIELDS.items()}


def _insert(cache: sqlite3.Connection, table: str, rows: list[dict[str, Any]]) -> None:
    if rows:
        tables_of(cache).table(table).insert_all(rows, replace=True)


def _damaged(cache: sqlite3.Connection) -> list[str]:
    return [stream for (stream,) in cache.execute("SELECT stream FROM damaged")]
