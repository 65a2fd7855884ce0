"""Reads by the order in which rows were stored. Rows are only appended, so a position tells what came since."""

from hashlib import sha256

from trajstore.store.database import Database
from trajstore.store.reading import intact_events
from trajstore_schemas.provenance import Imported

# By table: a position, a digest of the blocks of rows before that row's block, and one of every row up to it.
Extent = dict[str, tuple[int, str, str]]

_NOTHING = 0, "", ""
_BLOCK = 256
# Events are many and short, so SQLite joins a block of them. A block of blobs could pass its limit on length.
_CONTENT = {
    "events": "group_concat(stream) || group_concat(seq) || group_concat(hash) || group_concat(body)",
    "blobs": "hash || data",
}


def last_position(database: Database, table: str = "events") -> int:
    return int(database.query(f"SELECT coalesce(max(rowid), 0) FROM {table}")[0][0])


def streams_after(database: Database, position: int) -> list[str]:
    """The streams that grew after a position, in the order of their first new events."""
    return _streams(database, "rowid > ?", position)


def in_stored_order(database: Database) -> list[str]:
    """Streams in the order in which they began, which is the order that `ls` shows."""
    return [stream for (stream,) in database.query("SELECT stream FROM events WHERE seq = 0 ORDER BY rowid")]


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
    for table, content in _CONTENT.items():
        position, closed, digest = extent.get(table, _NOTHING)
        last = last_position(database, table) if limit is None else limit.get(table, _NOTHING)[0]
        within = f"FROM {table} WHERE rowid > ? AND rowid <= ?"
        while following := database.query(f"SELECT rowid {within} ORDER BY rowid LIMIT 1", [position, last]):
            start = (following[0][0] - 1) // _BLOCK * _BLOCK
            # A block that was taken in before it was full is taken in again.
            closed = closed if start < position else digest
            position = min(start + _BLOCK, last)
            block = sha256(closed.encode())
            for (part,) in database.query(f"SELECT CAST({content} AS BLOB) {within}", [start, position]):
                block.update(part or b"")
            digest = block.hexdigest()
        grown[table] = position, closed, digest
    return grown
