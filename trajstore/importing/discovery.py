"""Finds the files to read, in an order that puts a run's main file before those that it names."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.importing.account import Skipped
from trajstore.importing.log_file import is_open_store

_TOOL_FOLDERS = (".git", ".hg", ".venv", "node_modules", "__pycache__", "__MACOSX")


class FoundFile(Struct, frozen=True):
    # Absolute, with links resolved in the folders above it.
    path: Path
    # Paths named inside the log are followed only within this folder.
    root: Path
    size: int
    # Given by the user, and not merely found in a folder.
    named: bool


def require_existing(paths: Iterable[Path]) -> None:
    for path in paths:
        if not os.path.exists(path):
            raise TrajstoreError(f"{path}: no such file or folder. Nothing was imported.")


def discover(paths: Iterable[Path], skipped: list[Skipped]) -> list[FoundFile]:
    """Each file once. What cannot be a source is added to `skipped`."""
    folders = {path.resolve(): None for path in paths if path.is_dir()}
    files = [path.absolute().parent.resolve() / path.name for path in paths if not path.is_dir()]
    found = [(path, folder, False) for folder in folders for path in _walk(folder, skipped)]
    found += [(path, path.parent, True) for path in files]
    sources: dict[Path, FoundFile] = {}
    for path, root, named in sorted(found, key=lambda entry: _order(entry[0])):
        if not named and path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root):
            skipped.append(Skipped(str(path), "a link that leads out of the folder; name it to import it", False))
        elif not path.is_file():
            skipped.append(Skipped(str(path), "not a regular file", named))
        elif not is_open_store(path):
            sources.setdefault(path, FoundFile(path, root, path.stat().st_size, named))
        elif named:
            skipped.append(Skipped(str(path), "this is the store itself"))
    return list(sources.values())


def _walk(folder: Path, skipped: list[Skipped]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        skipped.append(Skipped(str(error.filename), f"cannot be read: {error.strerror}"))

    for place, folders, files in os.walk(folder, onerror=unreadable):
        for name in set(folders).intersection(_TOOL_FOLDERS):
            folders.remove(name)
            skipped.append(Skipped(os.path.join(place, name), "a tool's own folder", False))
        # Links to folders are not entered, and are reported like other things that are not files.
        links = [name for name in folders if os.path.islink(os.path.join(place, name))]
        yield from (Path(place, name) for name in (*files, *links))


def _order(path: Path) -> tuple[object, ...]:
    """A folder's files precede its folders, `a.json` precedes `a.cont-1.json`, and 2 precedes 10.

    OpenHands' events precede its cache of them.
    """
    stem, *endings = path.name.split(".")
    rank = -1 if stem == "result" else 1 if stem.startswith("agent-") else 0
    natural = re.sub(r"\d+", lambda digits: digits[0].zfill(12), stem)
    folders = tuple("events~" if part == "event_cache" else part for part in path.parts[:-1])
    return folders, rank, natural, len(endings), path.name
