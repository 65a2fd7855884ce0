"""Proof that a file has not changed since it was read."""

import hashlib
import os
import time

from msgspec import Struct

# A write in the same tick of the file system's clock leaves the times as they were.
_SETTLED_NS = 1_000_000_000

# Size, modification time, change time and inode.
Stamp = tuple[int, int, int, int]


class FileState(Struct, frozen=True, array_like=True):
    # None: there is no such file.
    stamp: Stamp | None = None
    # Whether any later write must alter the stamp.
    settled: bool = True
    sha256: str | None = None


def stamp_of(path: str) -> Stamp | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


def state_of(path: str) -> FileState:
    """A program can set size and modification time back, but not the change time.

    File systems with coarse times (FAT, sshfs) only make a change time up, so there the content must be compared.
    """
    stamp = stamp_of(path)
    return FileState(stamp, stamp is None or (stamp[2] % 1_000_000 != 0 and time.time_ns() - stamp[2] > _SETTLED_NS))


def provable_state_of(path: str) -> FileState:
    state = state_of(path)
    return state if state.settled else FileState(state.stamp, False, sha256_of(path))


def still(path: str, known: FileState) -> FileState | None:
    """The file's present state if it is as it was, and otherwise None."""
    now = state_of(path)
    if known.settled and now.stamp == known.stamp:
        return known
    if known.stamp and now.stamp and now.stamp[0] == known.stamp[0] and known.sha256:
        return FileState(now.stamp, now.settled, known.sha256) if sha256_of(path) == known.sha256 else None
    return None


def sha256_of(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
