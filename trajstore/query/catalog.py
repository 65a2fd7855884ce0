"""Lists of trials and their labels."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any, Self

import msgspec

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.query import indexing
from trajstore.query.cache import discard, memory_cache, open_cache
from trajstore.query.filter_sql import order_by, where
from trajstore.store.database import Database
from trajstore.store.opening import file_stamp
from trajstore.store.streams import is_trial
from trajstore_replay.log.descent import FORKED_FROM, REPLAY_OF, latest_import
from trajstore_replay.text.display import first_few
from trajstore_replay.text.filters import QueryError, parse_query, parse_sort
from trajstore_schemas.codec import utf8
from trajstore_schemas.labels import Label
from trajstore_schemas.trial_row import TrialRow

# One line, or words that a shell has split.
Query = str | Iterable[str]

_decode_row = msgspec.json.Decoder(TrialRow).decode
_decode_label = msgspec.json.Decoder(Label).decode
_UNMISTAKABLE_PREFIX = 8


class Catalog:
    """Up to date when made, and after each `refresh`. Superseded trials are left out of lists. Safe for threads."""

    def __init__(self, database: Database, progress: indexing.Progress | None = None) -> None:
        self.database = database
        self.cache = open_cache(database)
        self._threads = threading.RLock()
        self._file: tuple[int, ...] | None = None
        self.refresh(progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with self._threads:
            self.cache.close()

    def refresh(self, progress: indexing.Progress | None = None) -> bool:
        """Returns whether the store had grown."""
        with self._threads:
            # While only the log grows, the file that was checked is the one that is being read.
            file = file_stamp(self.database.path)[0]
            try:
                grown = indexing.refresh(self.database, self.cache, progress, recheck=file != self._file)
            except sqlite3.DatabaseError as error:
                grown = self._index_in_memory(error, progress)
            self._file = file
            return grown

    def count(self, query: Query = "") -> int:
        return int(self._select("count(*)", query)[0][0])

    def ids(self, query: Query = "", sort: str = "") -> list[str]:
        return [trial for (trial,) in self._select("trial", query, sort)]

    def rows(self, query: Query = "", sort: str = "", *, offset: int = 0, limit: int | None = None) -> list[TrialRow]:
        summary = "(SELECT summary FROM summaries WHERE summaries.trial = trials.trial)"
        return [_decode_row(row) for (row,) in self._select(summary, query, sort, offset, limit)]

    def row(self, trial_id: str) -> TrialRow | None:
        found = self._query("SELECT summary FROM summaries WHERE trial = ?", [trial_id])
        return _decode_row(found[0][0]) if found else None

    def labels(self, trial_id: str | None = None) -> list[Label]:
        """The labels that stand, oldest first. Those of a superseded trial name the trial that took its place."""
        only, parameters = ("", []) if trial_id is None else ("WHERE trial = ?", [trial_id])
        return [
            _decode_label(row) for (row,) in self._query(f"SELECT label FROM labels {only} ORDER BY rowid", parameters)
        ]

    def successors(self) -> dict[str, str]:
        """Each superseded trial's latest import."""
        direct = dict(self._query("SELECT trial, successor FROM superseded"))
        return {trial: latest_import(trial, direct) for trial in direct}

    def damage(self) -> list[str]:
        """What was found damaged while indexing. Such trials are listed with the status "damaged"."""
        return [reason for (reason,) in self._query("SELECT reason FROM damaged")]

    def resolve(self, name: str) -> str:
        """The trial that an id, a task with one trial, or a unique prefix of an id names."""
        name = utf8(name).decode()
        prefixed = _with_prefix(self.database, name)
        if name in prefixed:
            return name
        of_task = self._query(
            "SELECT trial FROM trials WHERE task = ? AND trial NOT IN (SELECT trial FROM superseded)", [name]
        )
        rows = filter(None, (self.row(trial) for (trial,) in of_task))
        # A task's replays and forks are not further trials of it.
        matches = [row.trial for row in rows if not row.tags.keys() & {REPLAY_OF, FORKED_FROM}]
        matches = matches or [trial for (trial,) in of_task] or prefixed
        if len(matches) == 1:
            return str(matches[0])
        if not matches and (damage := self.damage()):
            # A damaged trial has no task, so it may be the one that was meant.
            raise DamagedStoreError(f"{self.database.name}: no trial or task {name!r} is intact: {damage[0]}")
        if not matches:
            raise TrajstoreError(f"{self.database.name}: no trial or task {name!r}. `trajstore ls` lists them.")
        some = first_few([trial[:_UNMISTAKABLE_PREFIX] for trial in matches], 5)
        raise TrajstoreError(
            f"{self.database.name}: {name!r} matches {len(matches)} trials ({some}). Name one of them."
        )

    def _select(
        self, columns: str, query: Query, sort: str = "", offset: int = 0, limit: int | None = None
    ) -> list[Any]:
        sql, parameters = _statement(columns, query, sort)
        return self._query(f"{sql} LIMIT ? OFFSET ?", [*parameters, -1 if limit is None else limit, offset])

    def _query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self._threads:
            try:
                return self.cache.execute(sql, parameters).fetchall()
            except sqlite3.DatabaseError as error:
                self._index_in_memory(error)
                return self.cache.execute(sql, parameters).fetchall()

    def _index_in_memory(self, error: sqlite3.DatabaseError, progress: indexing.Progress | None = None) -> bool:
        """The cache's file is busy, full or damaged, which is no fault of the store's."""
        if isinstance(error, sqlite3.ProgrammingError):
            raise error
        discard(self.cache, error)
        self.cache = memory_cache()
        return indexing.refresh(self.database, self.cache, progress, recheck=True)


def resolve_trial(database: Database, name: str, catalog: Callable[[], Catalog] | None = None) -> str:
    """As `Catalog.resolve`, but an id needs no catalog."""
    prefixed = _with_prefix(database, name) if len(name) >= _UNMISTAKABLE_PREFIX and name.isascii() else []
    if len(prefixed) == 1:
        return prefixed[0]
    if catalog:
        return catalog().resolve(name)
    with Catalog(database) as own:
        return own.resolve(name)


def filtered(rows: Sequence[TrialRow], labels: Iterable[Label], query: Query) -> list[TrialRow]:
    """For rows and labels that no one store holds."""
    sql, parameters = _statement("position", query, "")
    with closing(memory_cache()) as cache:
        indexing.index_rows(cache, enumerate(rows))
        indexing.index_labels(cache, labels)
        return [rows[position] for (position,) in cache.execute(sql, parameters)]


def _statement(columns: str, query: Query, sort: str) -> tuple[str, list[object]]:
    try:
        condition, parameters = where(parse_query(query))
        return f"SELECT {columns} FROM trials WHERE {condition} ORDER BY {order_by(parse_sort(sort))}", parameters
    except QueryError as error:
        raise TrajstoreError(f"{error}.") from None


def _with_prefix(database: Database, prefix: str) -> list[str]:
    return list(filter(is_trial, database.streams(prefix))) if prefix else []
