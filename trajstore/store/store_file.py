"""An open store's file: its connection, lock and transactions. `Database` adds what is read and written."""

import atexit
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self, TypeVar
from weakref import WeakSet

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.base.system import FileLock, around_fork
from trajstore.store import opening
from trajstore.store.schema import SCHEMA_QUERY, schema_differences

_FAILURES = (sqlite3.DatabaseError, OSError, UnicodeDecodeError)
_Result = TypeVar("_Result")
# Asking at every append would slow a burst of them.
_IN_PLACE_FOR_SECONDS = 0.05
_opened: "WeakSet[StoreFile]" = WeakSet()
_opened_lock = threading.RLock()


class StoreFile:
    """Safe to share between threads, and across a fork.

    Without `write` or `create` it changes no event, though SQLite makes side files while it is open.
    A `traceless` reader makes and changes no file at all, so it may also be on another host than the writers.
    """

    _connection: sqlite3.Connection | None = None

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        write: bool = False,
        create: bool = False,
        traceless: bool = False,
        timeout: float = 300,
    ) -> None:
        self.name = os.fspath(path)
        self.path = os.path.realpath(path)
        self._timeout = timeout
        self._threads = threading.RLock()
        self._writable = write or create
        self._lock: FileLock | None = None
        self.traceless = traceless
        self._unlocked = not self._writable and (traceless or not opening.is_writable(self.path))
        self._stamp: object = None
        self._closed = False
        self._schema_checked: object = None
        self._in_place_until = 0.0
        try:
            if create and opening.is_blank(self.path):
                self._create()
            self._connect()
            if traceless:
                self._disconnect()
            self.inode = os.stat(self.path).st_ino
        except _FAILURES as error:
            raise opening.explain(error, self.name) from None
        with _opened_lock:
            _opened.add(self)

    @property
    def connection(self) -> sqlite3.Connection:
        return self._connection or self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __del__(self) -> None:
        # A connection refers to itself, so it would hold its files until a full collection.
        if self._connection is not None:
            self._connection.close()

    def close(self) -> None:
        with self._threads:
            self._closed = True
            self._disconnect()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and durable once it returns. It may be nested; the outermost one commits."""
        with self._threads:
            try:
                connection = self.connection
            except _FAILURES as error:
                raise opening.explain(error, self.name) from None
            if connection.in_transaction:
                yield
                return
            try:
                with self._write_lock():
                    try:
                        # A deferred transaction fails at once when another writer came first.
                        connection.execute("BEGIN IMMEDIATE")
                        self._require_own_schema(connection)
                        yield
                        self._require_in_place()
                        connection.execute("COMMIT")
                    except BaseException:
                        connection.rollback()
                        raise
            except (sqlite3.DatabaseError, TimeoutError) as error:
                raise opening.explain(error, self.name) from None

    def atomically(self, work: Callable[[], _Result]) -> _Result:
        """A transaction for code whose caller may go on after Ctrl-C.

        An interrupt can land in the lines that enter or leave a `with` block. The transaction would then stay open,
        and later appends would join it and never be committed.
        """
        transaction = self.transaction()
        try:
            with transaction:
                return work()
        finally:
            transaction.gen.close()

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self._threads:
            try:
                if self._unlocked:
                    return self._query_unlocked(sql, parameters)
                return self.connection.execute(sql, parameters).fetchall()
            except _FAILURES as error:
                raise opening.explain(error, self.name) from None

    def _query_unlocked(self, sql: str, parameters: Sequence[object]) -> list[Any]:
        """With no log to share, SQLite reads without locks. So a read that a writer overlapped is made again."""
        while True:
            if (before := opening.file_stamp(self.path)) != self._stamp:
                self._stamp = before
                self._disconnect()
            try:
                rows = self.connection.execute(sql, parameters).fetchall()
                if before[1] or opening.file_stamp(self.path) == before:
                    return rows
            except (sqlite3.DatabaseError, TrajstoreError):
                if opening.file_stamp(self.path) == before:
                    raise
            finally:
                # An open reader would keep the last writer from folding its log in.
                if before[1]:
                    self._disconnect()

    def _create(self) -> None:
        if not os.path.isdir(os.path.dirname(self.path)):
            raise TrajstoreError(f"{self.name}: its folder does not exist. Make the folder first.")
        with self._write_lock():
            if opening.is_blank(self.path):
                opening.create(self.path)

    def _write_lock(self) -> FileLock:
        if self._lock is None:
            if not self._writable:
                raise TrajstoreError(f"{self.name}: the store was opened for reading only.")
            try:
                self._lock = FileLock(self.path + "-lock", self._timeout)
            except OSError as error:
                raise opening.explain(error, self.name) from None
        return self._lock

    def _connect(self) -> sqlite3.Connection:
        if self._closed:
            raise TrajstoreError(f"{self.name}: the store has been closed.")
        self._connection = opening.connect(
            self.path, self.name, write=self._writable, traceless=self.traceless, timeout=self._timeout
        )
        return self._connection

    def _disconnect(self) -> None:
        """The next use connects again."""
        connection, lock, self._connection, self._lock = self._connection, self._lock, None, None
        if connection is not None and lock is not None:
            # The last connection to close folds the log back in. Two closing at once could each leave that undone.
            with suppress(TimeoutError), lock:
                connection.close()
        if connection is not None:
            connection.close()
        if lock is not None:
            lock.close()

    def _require_own_schema(self, connection: sqlite3.Connection) -> None:
        """Another program's trigger or index could drop or alter a write without any error."""
        state = connection, connection.execute("PRAGMA schema_version").fetchone()
        if state != self._schema_checked:
            if found := schema_differences(connection.execute(SCHEMA_QUERY).fetchall()):
                raise DamagedStoreError(f"{self.name}: nothing is written to this store: {found}")
            self._schema_checked = state

    def _require_in_place(self) -> None:
        """SQLite goes on writing to a file that is gone, as after a `git clean` of the folder that held it."""
        if (now := time.monotonic()) < self._in_place_until:
            return
        with suppress(OSError):
            if os.stat(self.path).st_ino == self.inode:
                self._in_place_until = now + _IN_PLACE_FOR_SECONDS
                return
        raise TrajstoreError(
            f"{self.name}: the store was deleted or replaced while in use. Keep it outside the agent's workspace."
        )


def open_store_files() -> list[str]:
    """The files of every store that this process has open. Closing any other handle on one drops SQLite's locks."""
    with _opened_lock:
        paths = {database.path for database in _opened if not database._closed}
    return [path + ending for path in paths for ending in ("", *opening.SIDE_FILES)]


@contextmanager
def _all_disconnected() -> Iterator[None]:
    with _opened_lock:
        databases = list(_opened)
    with ExitStack() as held:
        for database in databases:
            held.enter_context(database._threads)
            if not (database._connection and database._connection.in_transaction):
                database._disconnect()
        with _opened_lock:
            yield


@atexit.register
def _fold_logs_in() -> None:
    """A store that was never closed must end up as one file too."""
    with _all_disconnected():
        pass


# A child that inherits a connection believes that it holds the parent's locks, and can write to a deleted log.
around_fork(_all_disconnected)
