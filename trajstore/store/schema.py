"""The schema of format 1."""

from collections.abc import Iterable

from trajstore.store.views import VIEWS

# "traj", in the file's header.
APPLICATION_ID = 0x7472616A
# "trjt": a file that `export --format tables` wrote, which is no store.
TABLES_EXPORT_ID = 0x74726A74
FORMAT_VERSION = 1
# Blobs of about a kilobyte leave a sixth of a 4096-byte page unused.
PAGE_SIZE = 8192

# The insert guards are needed because INSERT OR REPLACE passes the update and delete triggers.
# ROLLBACK, unlike ABORT, spares each insert a statement journal.
_TABLES = """
CREATE TABLE events (stream TEXT NOT NULL, seq INTEGER NOT NULL, body TEXT NOT NULL, hash TEXT NOT NULL);
CREATE UNIQUE INDEX events_position ON events (stream, seq);
CREATE TABLE blobs (hash TEXT NOT NULL PRIMARY KEY, data BLOB NOT NULL);

CREATE TRIGGER events_no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE TRIGGER events_no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE TRIGGER events_no_replace BEFORE INSERT ON events
WHEN EXISTS (SELECT 1 FROM events WHERE stream = NEW.stream AND seq = NEW.seq)
  OR EXISTS (SELECT 1 FROM events WHERE rowid = NEW.rowid)
BEGIN SELECT RAISE(ROLLBACK, 'events are append-only'); END;

CREATE TRIGGER blobs_no_update BEFORE UPDATE ON blobs BEGIN SELECT RAISE(ABORT, 'blobs are append-only'); END;
CREATE TRIGGER blobs_no_delete BEFORE DELETE ON blobs BEGIN SELECT RAISE(ABORT, 'blobs are append-only'); END;
CREATE TRIGGER blobs_no_replace BEFORE INSERT ON blobs
WHEN EXISTS (SELECT 1 FROM blobs WHERE hash = NEW.hash) OR EXISTS (SELECT 1 FROM blobs WHERE rowid = NEW.rowid)
BEGIN SELECT RAISE(IGNORE); END;
"""
SCHEMA = _TABLES + "".join(f"CREATE VIEW {name} AS {query};\n" for name, query in VIEWS.items())
# SQLite's own entries, such as the statistics of ANALYZE, change no result.
SCHEMA_QUERY = "SELECT CAST(sql AS BLOB) FROM sqlite_master WHERE sql IS NOT NULL AND name NOT GLOB 'sqlite_stat[1-4]'"


def schema_differences(rows: Iterable[tuple[bytes]]) -> str:
    """Takes the rows of SCHEMA_QUERY. Empty if they are exactly our schema."""
    found = {sql.decode(errors="replace").strip() for (sql,) in rows}
    ours = {statement.strip() for statement in SCHEMA.split(";\n")} - {""}
    if found == ours:
        return ""
    added, missing = ({_name(statement) for statement in side} for side in (found - ours, ours - found))
    changes = {"was changed": added & missing, "was added": added - missing, "is missing": missing - added}
    listed = [f"{name} {change}" for change, names in changes.items() for name in sorted(names)]
    shown = ", ".join(listed[:4]) + ", ..." * (len(listed) > 4)
    return f"its schema is not trajstore's ({shown}). `trajstore salvage` copies its events to a clean store."


def _name(statement: str) -> str:
    kind, _, rest = " ".join(statement[:80].replace("(", " ").split()[1:]).removeprefix("UNIQUE ").partition(" ")
    return f"{kind.lower()} {rest.partition(' ')[0]}"
