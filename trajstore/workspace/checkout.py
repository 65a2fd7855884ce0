"""Writes a recorded revision back to disk."""

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from trajstore.base.errors import DamagedStoreError
from trajstore.workspace.folders import require_empty
from trajstore_replay.log.file_names import path_bytes
from trajstore_replay.log.state import TrialState
from trajstore_schemas.events import Change


class CheckedOut(Struct, frozen=True):
    files: int
    # path -> why its content was never stored. These are not written.
    withheld: dict[str, str]
    # Written with their secrets masked.
    masked: list[str]

    @property
    def exact(self) -> bool:
        return not self.withheld and not self.masked


def differing_paths(one: Mapping[str, Change], other: Mapping[str, Change]) -> tuple[str, ...]:
    """By true content and mode, whether or not either side was masked."""
    states = [{(path, file.digest, file.mode) for path, file in files.items()} for files in (one, other)]
    return tuple(sorted({path for path, _, _ in states[0] ^ states[1]}))


def check_out(
    trial: TrialState,
    files: Mapping[str, Change],
    folder: Path,
    true_content: Callable[[Change], bytes | None] = lambda file: None,
) -> CheckedOut:
    """The folder must be empty or absent. Nothing is written outside it, whatever paths the store holds.

    `true_content` is asked for each file that the store masks or withholds.
    """
    require_empty(folder)
    _require_contained(trial, files)
    lacking = (file for file in files.values() if file.masked or file.withheld)
    found = {file.path: content for file in lacking if (content := true_content(file)) is not None}
    files = {**files, **{path: replace(files[path], masked=None, withheld=None) for path in found}}
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return _write(trial, files, found, folder)
    except BaseException:
        # Half a revision must not pass for the whole.
        for entry in folder.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        raise


def _write(trial: TrialState, files: Mapping[str, Change], found: Mapping[str, bytes], folder: Path) -> CheckedOut:
    # Links come last, so that nothing is ever written through one.
    stored = sorted((file for file in files.values() if not file.withheld), key=lambda file: file.mode == "link")
    locations = [os.path.join(os.fsencode(folder), path_bytes(file.path)) for file in stored]
    for parent in set(map(os.path.dirname, locations)):
        os.makedirs(parent, exist_ok=True)
    for file, location in zip(stored, locations, strict=True):
        content = found.get(file.path) or trial.content(file) or b""
        if file.mode == "link":
            os.symlink(content.partition(b"\0")[0], location)
        else:
            mode = 0o777 if file.mode == "executable" else 0o666
            with open(os.open(location, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as output:
                output.write(content)
    withheld = {path: str(file.withheld) for path, file in files.items() if file.withheld}
    return CheckedOut(len(stored), withheld, [file.path for file in stored if file.masked])


def _require_contained(trial: TrialState, files: Mapping[str, Change]) -> None:
    names = set(map(path_bytes, files))
    for path in files:
        parts = path_bytes(path).split(b"/")
        # A .git folder is never recorded, and one that a store brought along could make git run a program.
        unsafe = any(part in (b"", b".", b"..") or part.lower() == b".git" or b"\0" in part for part in parts)
        if unsafe or any(b"/".join(parts[:end]) in names for end in range(1, len(parts))):
            raise DamagedStoreError(f"trial {trial.id[:8]} names the unsafe path {path!r}. Nothing was written.")
