"""The catalog's own SQLite file.

It lies in the user's cache folder, so that reading never changes a store and a shared store carries no computed
result that its reader would have to trust.
"""

import os
import sqlite3
import time
from contextlib import closing, suppress
from hashlib import sha256

from trajstore.base.sqlite_tables import tables_of
from trajstore.base.system import cache_folder
from trajstore.query.tables import ROW_TYPES
from trajstore.store.database import Database
from trajstore.store.opening import IMMUTABLE, file_stamp, open_file
from trajstore_replay.text.filters import LABEL_FIELDS, LIST_FIELDS, SORT_FIELDS

_UNUSED_FOR_SECONDS = 30 * 24 * 3600
# For another process that is indexing. After that, this one indexes for itself.
_WAIT_SECONDS = 5

# The first column of each is its key. Lists are JSON text.
CATALOG_TABLES: dict[str, dict[str, type]] = {
    "progress": {"state": bytes},
    "trials": {"position": int} | {name: ROW_TYPES.get(name, str) for name in (*SORT_FIELDS, *LIST_FIELDS)},
    "summaries": {"trial": str, "summary": bytes},
    "labels": {"number": int, "trial": str, "label": bytes} | dict.fromkeys(LABEL_FIELDS, str),
    "superseded": {"trial": str, "successor": str},
    "damaged": {"stream": str, "reason": str},
}


def open_cache(database: Database) -> sqlite3.Connection:
    """Falls back to memory where the cache folder cannot be used. Each layout of the tables has its own file."""
    folder = os.path.join(cache_folder(), "catalogs")
    # With the inode, a process that still has a deleted store open shares no cache with the one that took its place.
    key = ascii([database.path, database.inode, ROW_TYPES, CATALOG_TABLES])
    path = os.path.join(folder, sha256(key.encode()).hexdigest()[:24] + ".db")
    if database.traceless:
        return _copy_in_memory(path)
    for _ in range(2):
        try:
            os.makedirs(folder, mode=0o700, exist_ok=True)
            if os.path.exists(path):
                os.utime(path)
            else:
                _sweep(folder)
            return _connect(path)
        except (OSError, sqlite3.OperationalError):
            break
        except sqlite3.DatabaseError:
            with suppress(OSError):
                os.unlink(path)
    return memory_cache()


def discard(cache: sqlite3.Connection, error: sqlite3.DatabaseError) -> None:
    """Closes a cache that failed. A damaged file is removed; one that is only busy or out of space is left."""
    if not isinstance(error, sqlite3.OperationalError):
        with suppress(sqlite3.Error, OSError):
            os.unlink(cache.execute("PRAGMA database_list").fetchone()[2])
    cache.close()


def memory_cache() -> sqlite3.Connection:
    return _connect(":memory:")


def _copy_in_memory(path: str) -> sqlite3.Connection:
    """Starts from what commands have cached, if no process has that file open."""
    before, copy = file_stamp(path), memory_cache()
    with suppress(sqlite3.Error), closing(open_file(path, IMMUTABLE, 0)) as cached:
        if not os.path.exists(path + "-wal"):
            cached.backup(copy)
    if file_stamp(path) == before:
        return copy
    copy.close()
    return memory_cache()


def _connect(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False)
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
    if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        tables = tables_of(connection)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for name, columns in CATALOG_TABLES.items():
                tables.create_table(name, columns, pk=next(iter(columns)), if_not_exists=True)
            for name, column in (("trials", "task"), ("labels", "trial")):
                tables.table(name).create_index([column], if_not_exists=True)
    return connection


def _sweep(folder: str) -> None:
    for entry in list(os.scandir(folder)):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - _UNUSED_FOR_SECONDS:
                os.unlink(entry)
