"""Which trials each file gave, so that a repeated import can skip the files that have not changed.

It lies in the user's cache folder, and can be deleted at any time.
"""

import os
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

import trajstore_replay.text
from trajstore.base.system import cache_folder, write_private
from trajstore.base.version import __version__
from trajstore.formats.registry import MODULES, plug_ins
from trajstore.importing.discovery import FoundFile
from trajstore.importing.file_states import still
from trajstore.importing.findings import Findings
from trajstore.importing.log_file import search
from trajstore.importing.preparing import FileRead, Options


class KnownFile(Struct, array_like=True):
    # Stands for the readers, the options and the folder that was imported.
    settings: str
    format: str
    trials: list[str]
    # Its `consulted` has the file itself too.
    findings: Findings


class ReadCache:
    def __init__(self, store: str, options: Options) -> None:
        self._path = Path(cache_folder(), "imports", sha256(os.fsencode(store)).hexdigest()[:24])
        self._settings = sha256(ascii((_readers(), options)).encode()).hexdigest()[:16]
        self._changed = False
        try:
            self._files = msgspec.msgpack.decode(self._path.read_bytes(), type=dict[str, KnownFile])
        except (OSError, ValueError):
            self._files = {}

    def unchanged(self, source: FoundFile) -> KnownFile | None:
        known = self._files.get(str(source.path))
        if known is None or known.settings != f"{self._settings}{source.root}":
            return None
        try:
            states = {path: still(path, state) for path, state in known.findings.consulted.items()}
        except OSError:
            return None
        if None in states.values() or any(search(*asked) != found for *asked, found in known.findings.searches):
            return None
        if states != known.findings.consulted:
            known.findings.consulted = {path: state for path, state in states.items() if state}
            self._changed = True
        return known

    def note(self, source: FoundFile, read: FileRead, trials: list[str]) -> None:
        """Reports are always read again, and so is what a plug-in read: it may have changed, or used other files."""
        path = str(source.path)
        if read.state and read.format in MODULES and not (read.problem or read.outcomes):
            findings = replace(read.findings, consulted=read.findings.consulted | {path: read.state}, dropped={})
            known = KnownFile(f"{self._settings}{source.root}", str(read.format), trials, findings)
            # A name that is not UTF-8 cannot be written.
            with suppress(UnicodeEncodeError):
                msgspec.msgpack.encode(known)
                self._files[path], self._changed = known, True
        elif self._files.pop(path, None):
            self._changed = True

    def save(self) -> None:
        if self._changed:
            with suppress(OSError):
                write_private(self._path, msgspec.msgpack.encode(self._files))


@cache
def _readers() -> tuple[object, ...]:
    """Changes with the code that reads and masks, also between two releases."""
    here = Path(__file__).parent
    folders = (here, here.with_name("formats"), Path(trajstore_replay.text.__file__).parent)
    latest = max((path.stat().st_mtime_ns for folder in folders for path in folder.rglob("*.py")), default=0)
    return __version__, latest, [(point.value, point.dist and point.dist.version) for point in plug_ins().values()]
