"""Which worktrees a call touches. This only chooses whose files to hash: the judge decides where a check ran."""

import os
import re
from collections.abc import Iterator, Sequence

from trajstore_schemas.actions import Delete, Edit, Shell, Write
from trajstore_schemas.events import Call

_WORD = r""""([^"\n]*)"|'([^'\n]*)'|([^\s"'=;&|<>()]+)"""
_LEADING_CD = rf"[\s(]*(?:cd|pushd) +(?:{_WORD})[ \t]*(?:&&|;|\n|\|\||$)"
_ONLY_MANAGES_WORKTREES = r"(?:\s*git (?:worktree|branch|fetch) [^;&|\n]*[;&\n]*+)+"
_MAX_WORDS = 2000


def worktree_at(path: str, roots: Sequence[str]) -> str | None:
    """One worktree may lie inside another."""
    return max((root for root in roots if f"{path}/".startswith(f"{root}/")), key=len, default=None)


def worktrees_touched(call: Call, cwd: str, roots: Sequence[str]) -> list[str]:
    """First the one that the call works in, then those that it names."""
    found = [worktree_at(path, roots) for path in _places(call, cwd)] if call.may_write else []
    return list(dict.fromkeys(filter(None, found))) or list(filter(None, [worktree_at(os.path.realpath(cwd), roots)]))


def _places(call: Call, cwd: str) -> Iterator[str]:
    for action in call.actions:
        if isinstance(action, Write | Edit | Delete):
            yield _resolved(cwd, action.path)
        elif isinstance(action, Shell) and isinstance(command := action.command, str):
            folder = _resolved(cwd, action.cwd or ".")
            if moved := re.match(_LEADING_CD, command):
                folder, command = _resolved(folder, "".join(moved.groups(""))), command[moved.end() :]
            yield folder
            if not re.fullmatch(_ONLY_MANAGES_WORKTREES, command):
                words = {"".join(word) for word in re.findall(_WORD, command)[:_MAX_WORDS]}
                yield from (_resolved(folder, word) for word in sorted(words) if len(word) < 1000)


def _resolved(folder: str, path: str) -> str:
    return os.path.realpath(os.path.join(folder, os.path.expanduser(path.replace("\0", ""))))
