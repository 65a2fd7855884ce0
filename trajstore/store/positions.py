"""Reads by the order in which rows were stored. Rows are only appended, so a position tells what came since."""

from hashlib import sha256

from trajstore.store.database import Database
from trajstore.store.reading import intact_events
from trajstore_schemas.provenance import Imported

# By table: a position, and a digest of every row up to it.
Extent = dict[str, tuple[int, str]]

_CONTENT = {"events": "stream || ' ' || seq || ' ' || hash || body", "blobs": "hash || data"}


def last_position(database: Database, table: str = "events") -> int:
    return int(database.query(f"SELECT coalesce(max(rowid), 0) FROM {table}")[0][0])


def streams_after(database: Database, position: int) -> list[str]:
    """The streams that grew after a position, in the order of their first new events."""
    return _streams(database, "rowid > ?", position)


def position_of(database: Database, stream: str) -> int | None:
    """Of the stream's first event."""
    rows = database.query("SELECT rowid FROM events WHERE stream = ? ORDER BY seq LIMIT 1", [stream])
    return rows[0][0] if rows else None


def supersessions(database: Database, after: int = 0) -> dict[str, str]:
    """Each trial whose log grew and was imported again after a position, with the trial that took its place."""
    streams = _streams(database, """rowid > ? AND body GLOB '{"kind":"imported"*"supersedes":*'""", after)
    events = intact_events(database, streams)
    return {old: event.trial for event in events if isinstance(event, Imported) for old in event.supersedes}


def _streams(database: Database, condition: str, position: int) -> list[str]:
    rows = database.query(f"SELECT DISTINCT stream FROM events NOT INDEXED WHERE {condition}", [position])
    return [str(stream) for (stream,) in rows]


def extended(database: Database, extent: Extent, limit: Extent | None = None) -> Extent:
    """Takes in the rows that follow an extent: as far as `limit` goes, or all."""
    grown = {}
    for table, columns in _CONTENT.items():
        position, digest = extent.get(table, (0, ""))
        last = last_position(database, table) if limit is None else limit.get(table, (0, ""))[0]
        select = f"SELECT rowid, CAST(rowid || ' ' || {columns} AS BLOB) FROM {table} WHERE rowid > ? AND rowid <= ?"
        while rows := database.query(f"{select} ORDER BY rowid LIMIT 200", [position, last]):
            for _, content in rows:
                digest = sha256(digest.encode() + (content or b"")).hexdigest()
            position = rows[-1][0]
        grown[table] = position, digest
    return grown
