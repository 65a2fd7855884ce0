"""Keeps a login that an agent program refreshed in the sandbox. The old token often stops working at that moment."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trajstore.base.system import write_private
from trajstore.execution.walls import Mount

# Of Claude Code, Codex and Gemini CLI: in the home folder, or in a folder that a variable names.
_LOGINS = (".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json")
_REFRESHED = re.compile(r"(?i)(access|refresh|id)_?token|expires_?at|expiry_date|last_refresh")
_LARGEST = 2**16


@contextmanager
def keeping_logins(homes: Sequence[Mount]) -> Iterator[None]:
    """Only the tokens and times that a login already had are written back, and only if nobody else changed it."""
    lent = [
        (home.source / name, (home.target / name).resolve(), login)
        for home in homes
        if home.access == "write"
        for name in (*_LOGINS, *map(os.path.basename, _LOGINS))
        if (login := _read(home.source / name))
    ]
    try:
        yield
    finally:
        for copy, original, login in lent:
            if (fresh := _refreshed(login, _read(copy))) != login and _read(original) == login:
                with suppress(OSError):
                    write_private(original, json.dumps(fresh, indent=2).encode())


def _read(file: Path) -> Any:
    """Not through a link, which the agent could point at another file of the user's."""
    with suppress(OSError, ValueError, RecursionError):
        if os.path.realpath(file) == str(file) and file.is_file() and file.stat().st_size <= _LARGEST:
            return json.loads(file.read_bytes())
    return None


def _refreshed(old: Any, new: Any, key: str = "") -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: _refreshed(value, new.get(name), name) for name, value in old.items()}
    return new if new and type(new) is type(old) and _REFRESHED.fullmatch(key) else old
