"""Asking git about a user's repository."""

import os
import subprocess
from collections.abc import Mapping

from trajstore.base.errors import TrajstoreError

# A repository's own configuration can name a program as its fsmonitor.
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false")


class GitError(TrajstoreError):
    pass


def git_output(
    folder: str | os.PathLike[str],
    *arguments: str,
    given: bytes = b"",
    variables: Mapping[str, str] | None = None,
    timeout: float | None = 120,
) -> bytes:
    try:
        done = subprocess.run(
            [*_GIT, *arguments], cwd=folder, env=variables, input=given, capture_output=True, timeout=timeout
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise GitError(f"{folder}: git could not run: {error}.") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
        command = arguments[2 if arguments[0] == "-c" else 0]
        raise GitError(f"{folder}: git {command} failed: {cause.rstrip('.') or 'no such object'}.")
    return done.stdout
