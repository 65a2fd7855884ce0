"""The store of its own that an agent records into. Only its trial's steps are taken over into the user's store."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import open_without_following
from trajstore.custody.copying import Copier, blobs_of
from trajstore.store.database import Database
from trajstore.store.drafts import filling
from trajstore.store.reading import Blobs, checked_events, fold_events
from trajstore.workspace.folders import scratch_folder
from trajstore_schemas.codec import UnknownEvent
from trajstore_schemas.events import Ended

_FOLLOW_SECONDS = 5


def store_beside(workspace: Path) -> Path:
    return workspace.with_name("record") / "trial.db"


def hand_out(database: Database, trial_id: str, own_store: Path) -> None:
    own_store.parent.mkdir()
    with filling(own_store) as own:
        Copier(database, own).copy(trial_id)


def take_over(database: Database, trial_id: str, own_store: Path) -> None:
    """Adds the trial's new events. Raises TrajstoreError, and adds nothing, unless they continue it soundly.

    The agent can write anything into its store. So a copy is read, every hash is checked, and other streams, such as
    grades and trials, are never looked at.
    """
    with scratch_folder() as scratch:
        _copy_plain_files(own_store, scratch)
        with Database(scratch / own_store.name) as own:
            rows, blobs = own.rows(trial_id), Blobs(own)
            length, last_hash = database.head(trial_id) or (0, "")
            events = checked_events(trial_id, rows)
            if len(rows) < length or rows[length - 1][2] != last_hash:
                raise TrajstoreError("events that were already recorded are missing or changed")
            if any(isinstance(event, Ended | UnknownEvent) for event in events):
                raise TrajstoreError("it holds an event that an agent may not write")
            bodies = [body for _, body, _ in rows[length:]]
            try:
                fold_events(trial_id, events, blobs)
                for digest in blobs_of(bodies, own, blobs):
                    blobs(digest)
            except ValueError as error:
                raise TrajstoreError(f"a list of files cannot be read ({error})") from None
            database.atomically(lambda: Copier(own, database).append(trial_id, bodies))


@contextmanager
def following(database: Database, trial_id: str, own_store: Path) -> Iterator[None]:
    """Takes steps over as they come, so that a running trial can be watched."""
    over = Event()

    def follow() -> None:
        seen = _last_written(own_store)
        while not over.wait(_FOLLOW_SECONDS):
            if (written := _last_written(own_store)) != seen:
                # A copy made during a write may be torn. The next one will do.
                with suppress(TrajstoreError):
                    take_over(database, trial_id, own_store)
                    seen = written

    follower = Thread(target=follow)
    follower.start()
    try:
        yield
    finally:
        over.set()
        follower.join()


def _files(store: Path) -> tuple[Path, Path]:
    return store, store.with_name(store.name + "-wal")


def _last_written(store: Path) -> list[int]:
    times = []
    for file in _files(store):
        with suppress(OSError):
            times.append(file.lstat().st_mtime_ns)
    return times


def _copy_plain_files(store: Path, folder: Path) -> None:
    """A link in the store's place could lead to the user's own store."""
    for file in _files(store):
        try:
            with open(open_without_following(os.fsencode(file)), "rb") as source:
                if stat.S_ISREG(os.fstat(source.fileno()).st_mode):
                    with (folder / file.name).open("wb") as copy:
                        shutil.copyfileobj(source, copy)
        except OSError as error:
            if file == store:
                raise TrajstoreError(f"it cannot be read: {error.strerror}") from None
