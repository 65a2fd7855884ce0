"""Output files. They are private to their owner, appear whole or not at all, and never replace a store."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from trajstore.base.errors import TrajstoreError
from trajstore.store.database import Database
from trajstore.store.opening import SIDE_FILES, application_id
from trajstore.store.schema import TABLES_EXPORT_ID
from trajstore.store.store_file import open_store_files


def require_free(out: Path, inputs: Sequence[Path], *, replace: bool = False) -> None:
    """An empty file or folder is as good as none. With `replace`, so is any file that is neither input nor store."""
    target = os.path.realpath(out)
    taken = [os.path.realpath(path) + ending for path in inputs for ending in ("", *SIDE_FILES)] + open_store_files()
    exists = os.path.exists(target)
    if any(path == target or (exists and os.path.exists(path) and os.path.samefile(path, target)) for path in taken):
        raise TrajstoreError(f"{out}: it is an input of this command, or part of one. Name a new file.")
    if not os.path.isdir(os.path.dirname(target)):
        raise TrajstoreError(f"{out}: its folder does not exist. Make the folder first.")
    if os.path.exists(target + "-wal"):
        raise TrajstoreError(f"{out}: {out}-wal exists, and belongs to a store of that name. Name a new file.")
    if os.path.isdir(target):
        if os.listdir(target):
            raise TrajstoreError(f"{out}: the folder is not empty. Name a new one.")
    elif exists and not os.path.isfile(target):
        raise TrajstoreError(f"{out}: not a regular file. Name a new file.")
    elif exists and os.path.getsize(target):
        owner = next((target.removesuffix(ending) for ending in SIDE_FILES if target.endswith(ending)), target)
        if {application_id(owner), application_id(target)} - {None, TABLES_EXPORT_ID}:
            raise TrajstoreError(f"{out}: it is a store or another database, or part of one, and is never overwritten.")
        if not replace:
            raise TrajstoreError(f"{out}: the file exists. Name a new one, or remove it first.")


@contextmanager
def folder_beside(beside: Path) -> Iterator[Path]:
    """On the same disk as the output, since the system's folder for such files is often small."""
    try:
        folder = tempfile.TemporaryDirectory(prefix=".trajstore-", dir=os.path.dirname(os.path.realpath(beside)))
    except OSError as error:
        raise TrajstoreError(f"{beside}: cannot write in its folder: {error.strerror}.") from None
    with folder as name:
        yield Path(name)


@contextmanager
def draft_of(out: Path, inputs: Sequence[Path], *, replace: bool = False) -> Iterator[Path]:
    """Yields a path for a file or a flat folder, which takes the name `out` if the block succeeds."""
    require_free(out, inputs, replace=replace)
    with folder_beside(out) as folder:
        draft = folder / "draft"
        try:
            yield draft
        except OSError as error:
            raise TrajstoreError(f"{out}: not written: {error.strerror or error}.") from None
        except TrajstoreError as error:
            # The user knows only the output's name.
            scratch = re.compile(re.escape(str(folder)) + r"/[\w.]+")
            error.args = tuple(scratch.sub(lambda _: str(out), arg) if type(arg) is str else arg for arg in error.args)
            raise
        for path in (*(draft.iterdir() if draft.is_dir() else ()), draft):
            path.chmod(0o700 if path.is_dir() else 0o600)
            _sync(path)
        require_free(out, inputs, replace=replace)
        if out.exists() and out.is_dir() != draft.is_dir():
            wanted, found = ("folder", "file") if draft.is_dir() else ("file", "folder")
            raise TrajstoreError(f"{out}: it is a {found}, and the output is a {wanted}. Name a new {wanted}.")
        os.replace(draft, os.path.realpath(out))
        _sync(folder.parent)


@contextmanager
def new_store(out: Path, inputs: Sequence[Path]) -> Iterator[Database]:
    with draft_of(out, inputs) as draft, filling(draft) as database:
        yield database


@contextmanager
def filling(path: Path) -> Iterator[Database]:
    """A new store that no one else knows of, written in one transaction."""
    with Database(path, create=True) as database:
        # Without a log, each page is written once, and a full disk is met here and not unseen while closing.
        database.query("PRAGMA journal_mode = MEMORY")
        with database.transaction():
            yield database
        database.query("PRAGMA journal_mode = WAL")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
