"""How a settings file starts trajstore. Teams commit that file, so only a launcher outside it knows the full path."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from trajstore.base.system import data_folder, write_private

_FOLDER_IN_SHELL = "${XDG_DATA_HOME:-$HOME/.local/share}/trajstore/bin"


def hook_command(agent: str, *, gate: bool) -> str:
    """Where trajstore is not to be found, it reads the event and does nothing."""
    run = f"exec trajstore hook run {agent}" + " --gate" * gate
    return shlex.join(
        ["sh", "-c", f'PATH="{_FOLDER_IN_SHELL}:$PATH"; command -v trajstore >/dev/null || exec cat >/dev/null; {run}']
    )


def write_launcher() -> None:
    """The agent's PATH need not hold this environment. If the environment goes away, hooks stay quiet."""
    python = shlex.quote(sys.executable)
    script = f'#!/bin/sh\n[ -x {python} ] || exec cat >/dev/null\nexec {python} -P -m trajstore "$@"\n'
    write_private(_launcher(), os.fsencode(script), mode=0o700)


def can_launch() -> bool:
    if not _launcher().is_file():
        return shutil.which("trajstore") is not None
    return os.access(shlex.split(os.fsdecode(_launcher().read_bytes()))[3], os.X_OK)


def _launcher() -> Path:
    return Path(data_folder(), "bin", "trajstore")
