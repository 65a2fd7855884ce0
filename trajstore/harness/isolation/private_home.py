"""A home folder for one trial: the user's settings, without their projects, caches and earlier conversations."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from trajstore.execution.walls import Mount, readable, writable
from trajstore.harness.isolation.program_files import VisiblePaths
from trajstore.harness.isolation.withheld import entries_of, is_task, may_show

_SETTINGS_VARIABLE = re.compile(r"(?!XDG_CACHE)\w+_(HOME|CONFIG_DIR)")
# Where agent programs and shells keep what was said and done, which may be another trial or the task's solution.
_LEFT_OUT = re.compile(
    r"\.(ssh|gnupg|git|cache|npm|Trash|viminfo|tmp)|.*history.*|.*\.sqlite3?(-wal|-shm)?|.*\.log|Trash|te?mp|logs?"
    r"|projects|(archived_)?sessions?|session[-_].*|shell[-_]snapshots|todos|tasks|plans|debug|memories|conversations",
    re.IGNORECASE,
)
_MOST_COPIED_ENTRIES = 200
_MOST_COPIED_BYTES = 8 * 2**20
# These hold a folder for each program.
_SHARED_BY_PROGRAMS = (".config", ".local", "share", "state")


def private_home(scratch: Path, view: VisiblePaths, path: str) -> list[Mount]:
    """Small settings are copied, so that programs can write beside them. Large folders are shown read-only.

    `path` is the PATH that login shells are to keep.
    """
    named = (Path(value) for name, value in os.environ.items() if _SETTINGS_VARIABLE.fullmatch(name))
    elsewhere = [path for path in named if path.is_absolute() and not view.shows(path) and len(path.parts) > 1]
    mounts = []
    for number, folder in enumerate(dict.fromkeys([Path.home(), *elsewhere])):
        copy = scratch / str(number)
        copy.mkdir(parents=True, mode=0o700)
        entries = entries_of(folder)
        if folder == Path.home():
            entries = [entry for entry in entries if entry.name.startswith(".")]
        elif not os.path.isdir(folder) or not may_show(folder, view.withheld):
            continue
        if len(folder.parts) > 1:
            mounts.append(writable(copy, folder))
            mounts += [mount for entry in entries for mount in _lend(entry, copy, view, folder == Path.home())]
    _keep_path_at_login(scratch / "0", path)
    return mounts


def _keep_path_at_login(home: Path, path: str) -> None:
    """Codex runs its commands in a login shell, for which /etc/profile may reset the PATH."""
    for name in (".profile", ".bash_profile", ".bash_login", ".zlogin"):
        # The mere presence of one of bash's own would keep it from reading .profile.
        if not name.startswith(".bash") or (home / name).exists():
            with suppress(OSError), (home / name).open("ab") as profile:
                profile.write(os.fsencode(f'\nexport PATH={shlex.quote(path)}:"$PATH"\n'))


def _lend(entry: Path, into: Path, view: VisiblePaths, opened: bool) -> Iterator[Mount]:
    """An `opened` folder is lent entry by entry, however large it is."""
    if _LEFT_OUT.fullmatch(entry.name) or entry in view.shown or is_task(entry) or not may_show(entry, view.withheld):
        return
    with suppress(OSError):
        if entry.is_dir() and (opened or _is_small(entry)):
            (into / entry.name).mkdir(mode=0o700)
            for inner in entries_of(entry):
                if opened or not (inner.is_symlink() and inner.is_dir()):
                    yield from _lend(inner, into / entry.name, view, opened and entry.name in _SHARED_BY_PROGRAMS)
                elif may_show(inner, view.withheld):
                    yield readable(inner)
        elif entry.is_file() and entry.stat().st_size <= _MOST_COPIED_BYTES:
            shutil.copy2(entry, into / entry.name)
        elif entry.is_dir() or entry.is_file():
            yield readable(entry)


def _is_small(folder: Path) -> bool:
    found = list(islice(folder.rglob("*"), _MOST_COPIED_ENTRIES + 1))
    return len(found) <= _MOST_COPIED_ENTRIES and sum(each.lstat().st_size for each in found) <= _MOST_COPIED_BYTES
