"""Checks the SQLite file itself. Events are reached through an index, so damage there could hide some."""

from contextlib import suppress

from trajstore.base.errors import DamagedStoreError
from trajstore.store.database import Database
from trajstore.store.schema import SCHEMA_QUERY, schema_differences
from trajstore.store.streams import trial_of
from trajstore_schemas.integrity import Problem

_POSITIONS = "SELECT CAST(stream AS BLOB) AS name, seq FROM events"
_TABLE, _INDEX = f"{_POSITIONS} NOT INDEXED", f"{_POSITIONS} INDEXED BY events_position"
_NAMED_STREAMS = 1000


def file_problem(store: str, error: DamagedStoreError) -> Problem:
    return Problem(store, None, None, None, str(error).removeprefix(f"{store}: "))


def check_structure(database: Database) -> list[Problem]:
    """One pass of SQLite's own check. Only when that fails are the streams looked for."""
    try:
        [(finding,)] = database.query("PRAGMA integrity_check(1)")
        if finding == "ok":
            foreign = schema_differences(database.query(SCHEMA_QUERY))
            return [Problem(database.name, None, None, None, foreign)] if foreign else []
        problem = Problem(database.name, None, None, None, f"SQLite finds the file damaged: {finding.splitlines()[-1]}")
    except DamagedStoreError as error:
        problem = file_problem(database.name, error)
    return [problem, *_disagreements(database)]


def _disagreements(database: Database) -> list[Problem]:
    found: dict[str, Problem] = {}
    for one, other, lacking in ((_TABLE, _INDEX, "index"), (_INDEX, _TABLE, "table")):
        with suppress(DamagedStoreError):
            sql = f"SELECT name, min(seq) FROM ({one} EXCEPT {other}) GROUP BY name LIMIT {_NAMED_STREAMS}"
            for name, seq in database.query(sql):
                stream = (name or b"").decode(errors="replace")
                position = seq if isinstance(seq, int) else None
                reason = f"the event is missing from the file's {lacking}"
                found.setdefault(stream, Problem(database.name, trial_of(stream), stream, position, reason))
    return list(found.values())
