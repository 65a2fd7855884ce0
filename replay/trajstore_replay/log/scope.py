"""Which paths a policy lets the agent write, and which it leaves out of a revision."""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from trajstore_schemas.policy import Policy


def allowed(policy: Policy, path: str) -> bool:
    """`path` and the globs are relative to the workspace: `*` stays in a folder, `**` crosses, a folder covers all."""
    if policy.allowed_files is None:
        return True
    path = posixpath.normpath(path)
    if path.startswith(("/", "../")) or path == "..":
        return False
    return _within(policy.allowed_files, path)


def ignored(policy: Policy, path: str) -> bool:
    # Loading the matcher is slow, and a path that lacks a pattern's longest plain part cannot match it.
    for pattern in policy.ignore:
        if max(re.split(r"\[.*\]|[*?/!\\\s]", pattern), key=len) in path:
            return _matcher(policy.ignore)(path)
    return False


@lru_cache(maxsize=4096)
def _within(globs: tuple[str, ...], path: str) -> bool:
    names = [glob.removeprefix("./").strip("/") for glob in globs]
    if "." in names or any(path == name or path.startswith(name + "/") for name in names):
        return True
    patterns = tuple("/" + name for name in names if any(sign in name for sign in "*?["))
    return bool(patterns) and _matcher(patterns)(path)


@lru_cache(maxsize=64)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    lines: list[Any] = []
    for pattern in patterns:
        try:
            lines += GitIgnoreSpec.from_lines([pattern]).patterns
        except ValueError:  # As in git, a malformed pattern matches nothing.
            continue
    return GitIgnoreSpec(lines).match_file
