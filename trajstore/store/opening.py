"""Creating a store, and telling a store from any other file without changing it."""

import os
import sqlite3
from contextlib import closing, suppress

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.store.schema import APPLICATION_ID, FORMAT_VERSION, PAGE_SIZE, SCHEMA

SIDE_FILES = ("-wal", "-shm", "-journal", "-lock", "-new")
IMMUTABLE = "mode=ro&immutable=1"
_UNLOCKED = "mode=ro&vfs=unix-none"
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_ERROR", "SQLITE_CONSTRAINT", "SQLITE_TOOBIG")
_NO_SIDE_FILES = ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR_SHM", "SQLITE_FULL")


def is_blank(path: str) -> bool:
    return not os.path.exists(path) or (os.path.isfile(path) and os.path.getsize(path) == 0)


def application_id(path: str | os.PathLike[str]) -> int | None:
    """None for anything but an SQLite file. Closing this handle on an open store would drop SQLite's locks."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        header = file.read(72)
    return int.from_bytes(header[68:]) if header.startswith(b"SQLite format 3\0") else None


def create(path: str) -> None:
    """The caller holds the lock. The file appears whole, so no reader ever sees half a store."""
    draft = path + "-new"
    # A log left by an earlier store of this name must not be replayed into the new one.
    for leftover in (draft, path + "-wal", path + "-shm"):
        with suppress(FileNotFoundError):
            os.unlink(leftover)
    os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            connection.executescript(
                f"PRAGMA page_size = {PAGE_SIZE}; PRAGMA journal_mode = MEMORY;"
                f"BEGIN; PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {FORMAT_VERSION}; {SCHEMA} COMMIT; PRAGMA journal_mode = WAL;"
            )
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def is_writable(path: str) -> bool:
    return os.access(path, os.W_OK) and os.access(os.path.dirname(path), os.W_OK)


def file_stamp(path: str) -> list[tuple[int, ...]]:
    """Changes when an SQLite file or its log is written or replaced. A missing or empty file gives ()."""
    stamps: list[tuple[int, ...]] = [(), ()]
    for number, name in enumerate((path, path + "-wal")):
        with suppress(OSError):
            if (status := os.stat(name)).st_size:
                stamps[number] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return stamps


def connect(path: str, shown: str, *, write: bool, timeout: float, traceless: bool = False) -> sqlite3.Connection:
    """Opens an existing store. `path` is its real path, and `shown` the name that the user gave.

    A `traceless` reader neither makes nor changes a side file.
    """
    if not os.path.isfile(path):
        found = "is a folder, not a store" if os.path.isdir(path) else "no such store"
        raise TrajstoreError(f"{shown}: {found}. Check the path, or make one with `trajstore import` or `demo`.")
    if os.path.exists(path + "-wal") or os.path.exists(path + "-journal"):
        # A real connection would recover that log into a file that may not be ours.
        with suppress(sqlite3.DatabaseError), closing(open_file(path, IMMUTABLE, timeout)) as probe:
            _check_header(probe, shown)
    if write and not is_writable(path):
        raise TrajstoreError(f"{shown}: the store or its folder is read-only. Copy it to a writable folder.")
    if is_writable(path) and not traceless:
        try:
            # Readers too, since only a connection that may write removes the side files when it is the last to close.
            return _checked(open_file(path, "mode=rw", timeout), shown, write)
        except sqlite3.OperationalError as error:
            # A reader can do without side files that cannot be made, as on a full disk.
            if write or not getattr(error, "sqlite_errorname", "").startswith(_NO_SIDE_FILES):
                raise
    # Without a -shm file no writer is at work, and SQLite can index the log in memory if it takes no locks.
    with_log = "mode=ro&readonly_shm=1" if os.path.exists(path + "-shm") else _UNLOCKED
    return _checked(open_file(path, with_log if file_stamp(path)[1] else IMMUTABLE, timeout), shown, write)


def explain(error: BaseException, shown: str) -> TrajstoreError:
    """A failure of SQLite or the system, in words for the user."""
    name = getattr(error, "sqlite_errorname", None)
    if name == "SQLITE_NOTADB":
        return TrajstoreError(f"{shown}: not a trajstore store (not an SQLite file). The store is the first argument.")
    if isinstance(error, OSError):
        return TrajstoreError(f"{shown}: cannot use the store: {error.strerror or error}.")
    if name is None or name.startswith(_DAMAGE):
        return DamagedStoreError(
            f"{shown}: the store is damaged or truncated ({error}). `trajstore salvage` copies what is intact."
        )
    advice = " Free some space; earlier events are intact." if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")) else ""
    return TrajstoreError(f"{shown}: cannot use the store: {error}.{advice}")


def open_file(path: str, mode: str, timeout: float) -> sqlite3.Connection:
    quoted = "".join(
        chr(byte) if 47 <= byte < 127 and byte != ord("?") else f"%{byte:02x}" for byte in os.fsencode(path)
    )
    connection = sqlite3.connect(
        f"file:{quoted}?{mode}", timeout=timeout, uri=True, isolation_level=None, check_same_thread=False
    )
    if mode == _UNLOCKED:
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection


def _checked(connection: sqlite3.Connection, shown: str, write: bool) -> sqlite3.Connection:
    try:
        _check_header(connection, shown)
        # A short log is soon written over, and syncing that costs less than syncing a file that grows.
        settings = (
            ("synchronous = FULL", "fullfsync = ON", "wal_autocheckpoint = 250") if write else ("query_only = ON",)
        )
        for setting in settings:
            connection.execute(f"PRAGMA {setting}")
        connection.execute("SELECT stream, seq, body, events.hash, blobs.hash, data FROM events, blobs LIMIT 0")
    except BaseException:
        connection.close()
        raise
    return connection


def _check_header(connection: sqlite3.Connection, shown: str) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise TrajstoreError(f"{shown}: not a trajstore store. It was left as it is; name another file.")
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise TrajstoreError(
            f"{shown}: store format {version} is newer than this release reads ({FORMAT_VERSION}). Upgrade trajstore."
        )
