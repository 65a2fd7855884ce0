"""Reads by the order in which rows were stored. Rows are only appended, so a position tells what came since."""

from trajstore.store.database import Database
from trajstore.store.reading import intact_events
from trajstore_schemas.provenance import Imported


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
