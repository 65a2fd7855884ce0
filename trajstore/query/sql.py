"""Queries that can only read."""

import re
import sqlite3
from collections.abc import Iterator, Sequence

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.base.sqlite_tables import tables_of
from trajstore.query.reader import Reader
from trajstore.query.tables import TABLES, Row
from trajstore.store.database import Database
from trajstore.store.opening import connect, explain
from trajstore.store.reading import Blobs

# A store has a view of its own named `calls`.
_COMPUTED = [name for name in TABLES if name != "calls"]
_SQL_TYPES = {str: "TEXT", int: "INTEGER", float: "REAL", bool: "BOOLEAN"}
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_DESCRIBING = ("table_info", "table_xinfo", "table_list", "index_list", "index_info")
_BLOB = re.compile(r'\{"blob":"([0-9a-f]{64})"\}')
_INSTRUCTIONS_BETWEEN_SIGNALS = 100_000


def needs_catalog(query: str) -> list[str]:
    """The computed tables that a query may name."""
    return [name for name in _COMPUTED if re.search(rf"\b{name}\b", query, re.IGNORECASE)]


class Queries:
    """Has a connection of its own to the store, which `close` closes."""

    def __init__(self, database: Database) -> None:
        self._name = database.name
        self._db = tables_of(connect(database.path, database.name, write=False, timeout=300))
        self._blobs = Blobs(database)
        self._damage: DamagedStoreError | None = None
        self.close = self._db.close

    def describe(self) -> dict[str, list[str]]:
        stored = {each.name: [column.name for column in each.columns] for each in (*self._db.views, *self._db.tables)}
        return {name: list(TABLES[name].types) for name in _COMPUTED} | stored

    def compute(self, reader: Reader, names: Sequence[str]) -> None:
        """Makes temporary tables, which are no part of the store's file."""
        self._db.execute("PRAGMA query_only = OFF")
        try:
            for name in names:
                columns = [f"{column} {_SQL_TYPES[kind]}" for column, kind in TABLES[name].types.items()]
                self._db.execute(f"CREATE TEMP TABLE {name} ({', '.join(columns)})")
                rows = TABLES[name].rows(reader.trials("-status:damaged" if name in ("steps", "hints") else ""))
                with self._db.atomic():
                    self._db.conn.executemany(f"INSERT INTO temp.{name} VALUES ({','.join('?' * len(columns))})", rows)
        except sqlite3.DatabaseError as error:
            raise explain(error, self._name) from None
        self._db.execute("PRAGMA query_only = ON")

    def run(self, query: str) -> tuple[list[str], Iterator[Row]]:
        """The columns' names, and the rows as they come."""
        connection = self._db.conn
        connection.create_function("full_text", 1, self._full_text)
        connection.text_factory = lambda text: text.decode(errors="replace")
        # Python notices Ctrl-C only while it runs code of its own.
        connection.set_progress_handler(lambda: 0, _INSTRUCTIONS_BETWEEN_SIGNALS)
        connection.set_authorizer(_only_reading)
        try:
            cursor = self._db.execute(query)
        except (sqlite3.Error, ValueError) as error:
            raise self._explain(error) from None
        return [column[0] for column in cursor.description or ()], self._rows(cursor)

    def _rows(self, cursor: sqlite3.Cursor) -> Iterator[Row]:
        try:
            for row in cursor:
                yield tuple(cell.hex() if isinstance(cell, bytes) else cell for cell in row)
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def _full_text(self, value: str | bytes | float | None) -> str | bytes | float | None:
        found = _BLOB.fullmatch(value) if isinstance(value, str) else None
        try:
            return self._blobs(found[1]).decode(errors="replace") if found else value
        except DamagedStoreError as error:
            # SQLite drops what a function raises.
            self._damage = error
            raise

    def _explain(self, error: Exception) -> BaseException:
        name, shown = getattr(error, "sqlite_errorname", ""), self._name
        if self._damage:
            return DamagedStoreError(f"{shown}: {self._damage}. `trajstore verify` lists all damage.")
        if name == "SQLITE_INTERRUPT":
            return KeyboardInterrupt()
        if name.startswith("SQLITE_CORRUPT"):
            return explain(error, shown)
        if name.startswith(("SQLITE_AUTH", "SQLITE_READONLY")):
            return TrajstoreError("the query was refused: `sql` only reads. Give one SELECT.")
        return TrajstoreError(
            f"the query failed: {str(error).rstrip('.')}. `trajstore sql DB` lists the tables and their columns."
        )


def _only_reading(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    """`query_only` alone would let a query attach a file, or write one with VACUUM INTO."""
    if action == sqlite3.SQLITE_PRAGMA:
        allowed = (first or "").lower() in _DESCRIBING
    elif action == sqlite3.SQLITE_UPDATE and first == "sqlite_master":
        # SQLite asks this when it first meets a function such as json_each. The write itself never runs.
        return sqlite3.SQLITE_IGNORE
    else:
        allowed = action in _READING
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
