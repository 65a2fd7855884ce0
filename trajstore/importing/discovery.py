"""Finds the files to read, in an order that puts a run's main file before those that it names."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.importing.account import Skipped
from trajstore.importing.log_file import search
from trajstore.store.store_file import open_store_files
from trajstore_replay.text.display import natural

_TOOL_FOLDERS = (".git", ".hg", ".venv", "node_modules", "__pycache__", "__MACOSX")
_FOLDER_ORDER = {"event_cache": "events~", "session": "!session"}


class FoundFile(Struct, frozen=True):
    # Absolute, with links resolved in the folders above it.
    path: Path
    # Paths named inside the log are followed only within this folder.
    root: Path
    size: int
    # Given by the user, and not merely found in a folder.
    named: bool


class LogFolder(Struct, frozen=True):
    """A folder in which an agent keeps its logs."""

    agent: str
    folder: Path
    patterns: tuple[str, ...]


def require_existing(paths: Iterable[Path | LogFolder]) -> None:
    for path in paths:
        if isinstance(path, Path) and not os.path.exists(path):
            raise TrajstoreError(f"{path}: no such file or folder. Nothing was imported.")


def discover(targets: Iterable[Path | LogFolder], skipped: list[Skipped]) -> list[FoundFile]:
    """Each file once. What cannot be a source is added to `skipped`."""
    found = []
    for target in dict.fromkeys(targets):
        folder = target.folder if isinstance(target, LogFolder) else target
        named = not folder.is_dir()
        root = (folder.absolute().parent if named else folder).resolve()
        found += [(path, root, named) for path in candidates_in(target, skipped)]
    # Opening one of the store's own files, and closing it, would drop the store's locks.
    own = {(status.st_dev, status.st_ino) for status in filter(None, map(_status, open_store_files()))}
    sources: dict[str, FoundFile] = {}
    for path, root, named in sorted(found, key=lambda entry: (_order(entry[0]), entry[2])):
        status = _status(path)
        if not named and os.path.islink(path) and not Path(os.path.realpath(path)).is_relative_to(root):
            skipped.append(Skipped(path, "a link to outside the folder; pass its path to import it", False))
        elif status is None or not stat.S_ISREG(status.st_mode):
            skipped.append(Skipped(path, "not a regular file", named))
        elif (status.st_dev, status.st_ino) not in own:
            sources.setdefault(path, FoundFile(Path(path), root, status.st_size, named))
        elif named:
            skipped.append(Skipped(path, "this is the store itself"))
    return list(sources.values())


def candidates_in(target: Path | LogFolder, skipped: list[Skipped]) -> Iterator[str]:
    if isinstance(target, LogFolder):
        folder = os.path.realpath(target.folder)
        yield from (os.path.join(folder, name) for pattern in target.patterns for name in search(folder, pattern))
    elif target.is_dir():
        yield from _walk(os.path.realpath(target), skipped)
    else:
        yield str(target.absolute().parent.resolve() / target.name)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def _walk(folder: str, skipped: list[Skipped]) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        skipped.append(Skipped(str(error.filename), f"cannot be read: {error.strerror}"))

    for place, folders, files in os.walk(folder, onerror=unreadable):
        for name in set(folders).intersection(_TOOL_FOLDERS):
            folders.remove(name)
            skipped.append(Skipped(os.path.join(place, name), "a tool's own folder", False))
        # Links to folders are not entered, and are reported like other things that are not files.
        links = [name for name in folders if os.path.islink(os.path.join(place, name))]
        yield from (os.path.join(place, name) for name in (*files, *links))


def _order(path: str) -> tuple[object, ...]:
    """A folder's files precede its folders, `a.json` precedes `a.cont-1.json`, and 2 precedes 10.

    OpenHands' events precede its cache of them, and OpenCode's sessions their messages.
    """
    *parts, name = path.split(os.sep)
    stem, *endings = name.split(".")
    rank = -1 if stem == "result" else 1 if stem.startswith("agent-") else 0
    folders = tuple(_FOLDER_ORDER.get(part, part) for part in parts)
    return folders, rank, natural(stem)[1], len(endings), name
