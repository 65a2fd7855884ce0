"""Runs a command within walls."""

import os
import shutil
from collections.abc import Sequence
from functools import cache
from threading import Event

from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import kill_children, kill_process_group
from trajstore.execution.walls import SYSTEM_PATH, Walls, bubblewrap_options, system_mounts
from trajstore.workspace.process import Completed, run_bounded
from trajstore_replay.text.display import one_line

WAYS_FORWARD = "--sandbox-cmd to use a runner of your own, such as a container, or --no-sandbox to run unprotected"

_STARTED = "[trajstore: started]\n"
# The greeting tells a sandbox that failed from a command that did. The shell stays, to reap orphans as process 1.
_LAUNCHER = f'echo "{_STARTED.strip()}"; cd "$1" || exit 127; shift; "$@"; exit $?'


class SandboxError(TrajstoreError):
    """The command did not start, so it has no result."""


def require_bubblewrap(ways_forward: str = WAYS_FORWARD) -> None:
    """Refuses where no sandbox can be had. `ways_forward` names the calling command's options."""
    if problem := _problem(shutil.which("bwrap")):
        raise SandboxError(f"nothing was run: {problem} Or pass {ways_forward}.")


def run_within(
    walls: Walls,
    argv: Sequence[str],
    folder: str | os.PathLike[str],
    *,
    timeout: float | None,
    stop: Event | None = None,
) -> Completed:
    """`folder` is a path in the sandbox. When this returns, every process that the command started has ended."""
    program = shutil.which("bwrap")
    if program is None:
        require_bubblewrap()
    # The kernel ends all other processes before it reports the end of process 1.
    command = [program or "bwrap", *bubblewrap_options(walls), "--as-pid-1", "--", *launched(argv, folder)]
    done = run_bounded(command, "/", walls.variables, timeout=timeout, stop=stop, end=_end)
    return without_greeting(done, "the sandbox")


def launched(argv: Sequence[str], folder: str | os.PathLike[str]) -> list[str]:
    return ["/bin/sh", "-c", _LAUNCHER, "sh", os.fspath(folder), *argv]


def without_greeting(done: Completed, starter: str) -> Completed:
    """The result of a command that was `launched`."""
    _, greeted, output = done.output.partition(_STARTED)
    if greeted:
        return replace(done, output=output)
    if done.status == "timed_out" or (done.exit_code == 126 and done.output.startswith("cannot execute")):
        return done
    raise SandboxError(f"{starter} did not start the command: {one_line(done.output[-400:], 400) or 'no message'}")


def _end(bubblewrap: int) -> None:
    if not kill_children(bubblewrap):
        kill_process_group(bubblewrap)


@cache
def _problem(program: str | None) -> str | None:
    if program is None:
        return "the sandbox needs bubblewrap, on Linux. Install it (Debian, Ubuntu: sudo apt-get install bubblewrap)."
    try:
        run_within(Walls(system_mounts(), {"PATH": SYSTEM_PATH}), ["true"], "/", timeout=60)
    except SandboxError as error:
        return f"{error}. bubblewrap needs user namespaces, which this system or container may have to allow."
    return None
