"""Brings a catalog up to date. Events are only appended, so only the rows after the last one seen are looked at."""

import sqlite3
from collections.abc import Callable

import msgspec

from trajstore.base.errors import DamagedStoreError
from trajstore.base.version import __version__
from trajstore.query.stored_trial import StoredTrial
from trajstore.store.database import Database
from trajstore.store.reading import read_stream
from trajstore.store.streams import REVIEW, trial_of
from trajstore_replay.failures.grader_output import names_of
from trajstore_replay.labels.current import current_labels
from trajstore_replay.log.descent import with_latest_imports
from trajstore_replay.text.filters import SORT_FIELDS, TAG_FIELDS
from trajstore_replay.verdict.judge import RULES_VERSION
from trajstore_schemas.codec import Event
from trajstore_schemas.labels import Label
from trajstore_schemas.summary import TrialRow

Progress = Callable[[int, int], None]

_TABLES = ("progress", "trials", "summaries", "marks", "labels", "superseded", "damaged")
_LABEL_FIELDS = "('cause', 'reviewer')"
_INSERT_TRIAL = (
    f"INSERT OR REPLACE INTO trials (position, {', '.join(SORT_FIELDS)}) VALUES (?{', ?' * len(SORT_FIELDS)})"
)


def refresh(database: Database, cache: sqlite3.Connection, progress: Progress | None) -> bool:
    """Returns whether the store had changed."""
    # Editing events means dropping a trigger first, which changes the schema's version.
    version = f"{__version__} {RULES_VERSION} {database.query('PRAGMA schema_version')[0][0]}"
    if _position_seen(database, cache, version) == _last(database)[0] > 0 and not _damaged(cache):
        return False
    # One transaction, so that of two processes neither stores an older row over a newer one, nor lists half a store.
    with cache:
        cache.execute("BEGIN IMMEDIATE")
        seen, last = _position_seen(database, cache, version), _last(database)
        # Damage is looked at again each time, since a sound copy may have taken the store's place.
        streams = _damaged(cache) if seen else []
        for table in ("progress", "damaged") if seen else _TABLES:
            cache.execute(f"DELETE FROM {table}")
        grown = database.query("SELECT DISTINCT stream FROM events NOT INDEXED WHERE rowid > ?", [seen])
        streams += [str(stream) for (stream,) in grown]
        trials = list(dict.fromkeys(filter(None, map(trial_of, streams))))
        supersessions = False
        for number, trial_id in enumerate(trials, 1):
            if entry := _entry(database, trial_id):
                _store(cache, entry)
                supersessions = supersessions or bool(entry.supersedes)
            if progress:
                progress(number, len(trials))
        if supersessions or any(stream.startswith(REVIEW) for stream in streams):
            _index_labels(database, cache)
        cache.execute("INSERT INTO progress VALUES (?, ?, ?)", (version, *last))
    return last[0] != seen


def _last(database: Database) -> tuple[int, str]:
    rows = database.query("SELECT rowid, hash FROM events ORDER BY rowid DESC LIMIT 1")
    return rows[0] if rows else (0, "")


def _damaged(cache: sqlite3.Connection) -> list[str]:
    return [stream for (stream,) in cache.execute("SELECT stream FROM damaged")]


def _position_seen(database: Database, cache: sqlite3.Connection, version: str) -> int:
    """0 if the tables describe other rules or another store."""
    seen = cache.execute("SELECT position, hash FROM progress WHERE version = ?", [version]).fetchone()
    if seen and database.query("SELECT hash FROM events WHERE rowid = ?", [seen[0]]) == [(seen[1],)]:
        return int(seen[0])
    return 0


class _Entry(msgspec.Struct):
    position: int
    row: TrialRow
    supersedes: list[str] = []
    damage: str | None = None


def _entry(database: Database, trial_id: str) -> _Entry | None:
    position = database.query("SELECT rowid FROM events WHERE stream = ? ORDER BY seq LIMIT 1", [trial_id])
    if not position:
        return None
    try:
        trial = StoredTrial(database, trial_id)
        return _Entry(position[0][0], trial.row, trial.attached.supersedes)
    except DamagedStoreError as error:
        return _Entry(position[0][0], TrialRow(trial_id, source="damaged", status="damaged"), damage=str(error))


def _store(cache: sqlite3.Connection, entry: _Entry) -> None:
    row = entry.row
    index_row(cache, entry.position, row)
    cache.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?)", (row.trial, msgspec.json.encode(row)))
    cache.executemany("INSERT OR REPLACE INTO superseded VALUES (?, ?)", [(old, row.trial) for old in entry.supersedes])
    if entry.damage:
        cache.execute("INSERT OR REPLACE INTO damaged VALUES (?, ?)", (row.trial, entry.damage))


def index_row(cache: sqlite3.Connection, position: int, row: TrialRow) -> None:
    """Stores what filters and sorting look at."""
    values = [getattr(row, field) for field in SORT_FIELDS]
    # A log can state a count that SQLite's integers do not hold.
    values = [float(value) if isinstance(value, int) and abs(value) >= 2**63 else value for value in values]
    cache.execute(_INSERT_TRIAL, (position, *values))
    marks = [("note", note) for note in row.notes] + [("violation", violation) for violation in row.violations]
    marks += [("hint", hint) for hint in row.hints] + [("error", error) for error in row.errors]
    marks += [("test", name) for test in row.failed_tests or () for name in names_of(test)]
    marks += [("failure", row.failure)] if row.failure else []
    marks += [(name, value) for name, value in row.tags.items() if name in TAG_FIELDS]
    cache.execute(f"DELETE FROM marks WHERE trial = ? AND field NOT IN {_LABEL_FIELDS}", [row.trial])
    cache.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?, ?)", [(*mark, row.trial) for mark in marks])


def index_label(cache: sqlite3.Connection, label: Label) -> None:
    cache.execute("INSERT INTO labels VALUES (?, ?)", (label.trial, msgspec.json.encode(label)))
    marks = [("reviewer", label.reviewer), *(("cause", cause) for cause in (label.cause, *label.more_causes))]
    cache.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?, ?)", [(*mark, label.trial) for mark in marks])


def _index_labels(database: Database, cache: sqlite3.Connection) -> None:
    """A superseded trial's labels move to the trial that took its place."""
    cache.execute("DELETE FROM labels")
    cache.execute(f"DELETE FROM marks WHERE field IN {_LABEL_FIELDS}")
    events: list[Event] = []
    for stream in database.streams(REVIEW):
        try:
            events += read_stream(database, stream)
        except DamagedStoreError as error:
            cache.execute("INSERT OR REPLACE INTO damaged VALUES (?, ?)", (stream, str(error)))
    successors = dict(cache.execute("SELECT trial, successor FROM superseded").fetchall())
    for label in with_latest_imports(current_labels(events), successors):
        index_label(cache, label)
