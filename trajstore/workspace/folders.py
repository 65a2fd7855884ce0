"""Making, listing and copying folders. No link that a command left there is followed."""

import os
import shlex
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trajstore.base.errors import TrajstoreError

# History can hold the answer, and a cache can hold another trial's work.
NOT_HANDED_OUT = frozenset({".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"})


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # TemporaryDirectory changes permissions through links as it cleans up, before Python 3.11.8.
    folder = Path(tempfile.mkdtemp(prefix="trajstore-")).resolve()
    try:
        yield folder
    finally:
        with suppress(RecursionError):
            shutil.rmtree(folder, ignore_errors=True)
        if folder.is_dir() and not folder.is_symlink():
            # Folders without permissions, or nested too deeply for Python.
            for program in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
                subprocess.run([*program, folder], stderr=subprocess.DEVNULL)


def lay_over(source: Path, target: Path, leave_out: frozenset[str] = NOT_HANDED_OUT) -> None:
    """Copies files and links. Whatever is in the way is replaced, so nothing is written through a link."""
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        place, mode = target / entry.name, entry.lstat().st_mode
        if entry.name in leave_out:
            continue
        if place.is_dir() and not place.is_symlink():
            if not stat.S_ISDIR(mode):
                shutil.rmtree(place)
        else:
            place.unlink(missing_ok=True)
        if stat.S_ISDIR(mode):
            lay_over(entry, place, leave_out)
        elif stat.S_ISLNK(mode):
            place.symlink_to(os.readlink(entry))
        elif stat.S_ISREG(mode):
            shutil.copyfile(entry, place)
            place.chmod(stat.S_IMODE(mode) | stat.S_IWUSR)


def files_in(folder: Path) -> Iterator[str]:
    """Files and links, relative to the folder."""
    for place, folders, names in os.walk(folder):
        links = [name for name in folders if os.path.islink(os.path.join(place, name))]
        folders[:] = sorted(set(folders) - NOT_HANDED_OUT)
        yield from (os.path.relpath(os.path.join(place, name), folder) for name in sorted(names + links))


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise TrajstoreError(f"{folder}: not an empty folder. Name a new one.")


def write_launcher(file: Path, *words: str) -> None:
    """A script, not a link: a link to a virtual environment's interpreter would leave the environment."""
    file.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'))
    file.chmod(0o755)
