"""A git repository's worktrees, read from git's own files: a hook has no time to start git."""

import os
from contextlib import suppress


def main_worktree(root: str) -> str:
    """The same folder for all worktrees of a repository. For a bare one it is the repository itself."""
    common = _common_folder(root)
    if common is None:
        return root
    return os.path.dirname(common) if os.path.basename(common) == ".git" else common


def is_linked_worktree(root: str) -> bool:
    """Made by `git worktree add`, as opposed to a main worktree or a submodule."""
    return _common_folder(root) is not None


def worktrees_of(main: str) -> list[str]:
    """The roots of those that exist, given what `main_worktree` returned."""
    has_files = os.path.isdir(own := os.path.join(main, ".git"))
    listing = os.path.join(own if has_files else main, "worktrees")
    links = []
    with suppress(OSError):
        links = [_target(os.path.join(listing, name, "gitdir")) for name in os.listdir(listing)]
    return [main] * has_files + [os.path.dirname(link) for link in links if link and os.path.isfile(link)]


def _common_folder(root: str) -> str | None:
    own = _target(os.path.join(root, ".git"))
    return own and _target(os.path.join(own, "commondir"))


def _target(pointer: str) -> str | None:
    """The path that one of git's one-line files names."""
    if not os.path.isfile(pointer):
        return None
    with suppress(OSError, ValueError), open(pointer, "rb") as file:
        named = os.fsdecode(file.readline(8192).rstrip(b"\r\n").removeprefix(b"gitdir: "))
        return os.path.realpath(os.path.join(os.path.dirname(pointer), named))
    return None
