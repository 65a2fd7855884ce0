"""Where a store's commands run: bubblewrap by default, the user's own runner, or unprotected if they say so."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from threading import Event

from msgspec import Struct

from trajstore.base.system import kill_marked
from trajstore.execution.bubblewrap import SandboxError, launched, require_bubblewrap, run_within, without_greeting
from trajstore.execution.walls import SYSTEM_PATH, Walls, hidden, python_mounts, readable, system_mounts, writable
from trajstore.store.store_file import open_store_files
from trajstore.workspace.folders import scratch_folder, write_launcher
from trajstore.workspace.process import Completed, run_bounded

DEFAULT_TIMEOUT = 600.0

_DEFAULT_PLACE = "/workspace"
_LAUNCHERS = Path("/run/trajstore")
_MARK = "TRAJSTORE_COMMAND"
# Stopping a container's client does not stop the container.
_SELF_LIMITED = 'if command -v timeout >/dev/null; then exec timeout -s KILL "$0" "$@"; fi; exec "$@"'
_GRACE_SECONDS = 2


class Sandbox(Struct, frozen=True):
    """The user's choices. The defaults are bubblewrap, with the Python environment that runs trajstore."""

    environment: Path | None = None
    mounts: tuple[Path, ...] = ()
    variables: dict[str, str] = {}
    # A command that is handed each command. It may name {workspace}, {workdir} and {tmp}.
    runner: tuple[str, ...] = ()
    off: bool = False
    # For each command.
    timeout: float = DEFAULT_TIMEOUT
    # For a task's commands: further folders of the PATH, and whether the network can be reached.
    programs: tuple[Path, ...] = ()
    network: bool = False

    @property
    def kind(self) -> str:
        return "none" if self.off else "runner" if self.runner else "bubblewrap"

    def require(self) -> None:
        """Refuses if commands cannot be run in the chosen way."""
        if self.runner and shutil.which(self.runner[0]) is None:
            raise SandboxError(f"nothing was run: --sandbox-cmd: {self.runner[0]}: command not found.")
        if self.kind == "bubblewrap":
            require_bubblewrap()

    @contextmanager
    def around(self, workspace: Path, logged_at: str | None = None, hide: Iterable[Path] = ()) -> Iterator["Enclosure"]:
        """`workspace` is a scratch folder, and `logged_at` the path that the commands know it by.

        The home folder, open stores and `hide` stay out of sight even where they lie in a folder that is shown.
        """
        self.require()
        with scratch_folder() as scratch:
            yield Enclosure(self, workspace, logged_at, scratch, hide)


class Enclosure:
    """Runs commands on one workspace. They share a private /tmp, and no process outlives its command."""

    def __init__(
        self, sandbox: Sandbox, workspace: Path, logged_at: str | None, scratch: Path, hide: Iterable[Path]
    ) -> None:
        self.sandbox = sandbox
        self.workspace = workspace
        self.tmp = scratch / "tmp"
        self.tmp.mkdir()
        self._logged_at = logged_at.rstrip("/") if logged_at and _can_be_mounted(logged_at) else None
        self._environment = Path(os.path.abspath(sandbox.environment or sys.prefix))
        self._launchers = scratch / "bin"
        self._write_launcher()
        # Where commands see the workspace.
        self.place = self._logged_at or _DEFAULT_PLACE
        self._walls = self._closed_walls(hide)
        if sandbox.off:
            self.place = str(workspace)
        elif sandbox.runner:
            self.place = self._place_in_runner()

    def run(
        self,
        command: str | Sequence[str],
        folder: str = "",
        *,
        timeout: float | None = None,
        variables: Mapping[str, str] | None = None,
        stop: Event | None = None,
    ) -> Completed:
        """A string goes to bash. `folder` is relative to the workspace, or a path as the commands know it."""
        argv = [self._relocated(word) for word in (["bash", "-c", command] if isinstance(command, str) else command)]
        folder = str(PurePosixPath(self.place, self._relocated(folder)))
        timeout = timeout or self.sandbox.timeout
        settings = [f"{name}={value}" for name, value in (variables or {}).items()]
        argv = ["env", *settings, *argv] if settings else argv
        if self.sandbox.kind == "bubblewrap":
            return run_within(self._walls, argv, folder, timeout=timeout, stop=stop)
        return self._run_outside(argv, folder, timeout, stop)

    def _run_outside(self, argv: list[str], folder: str, timeout: float, stop: Event | None) -> Completed:
        sandbox, mark = self.sandbox, os.urandom(8).hex()
        variables = {**os.environ, _MARK: mark}
        if sandbox.runner:
            settings = [f"{name}={value}" for name, value in sandbox.variables.items()]
            limited = ["sh", "-c", _SELF_LIMITED, str(int(timeout) + _GRACE_SECONDS), "env", *settings, *argv]
            command = [*self._runner_words(), *launched(limited, folder)]
        else:
            path = f"{self._launchers}:{self._environment}/bin:{variables.get('PATH', SYSTEM_PATH)}"
            variables |= {"PATH": path, "TMPDIR": str(self.tmp), **sandbox.variables}
            command = launched(argv, folder)
        try:
            done = run_bounded(command, self.workspace, variables, timeout=timeout, stop=stop)
        finally:
            kill_marked(_MARK, mark)
        return without_greeting(done, "--sandbox-cmd" if sandbox.runner else "the shell")

    def _runner_words(self) -> list[str]:
        values = {"workspace": self.workspace, "workdir": self._logged_at or _DEFAULT_PLACE, "tmp": self.tmp}
        program, *words = self.sandbox.runner
        filled = [re.sub(r"\{(workspace|workdir|tmp)\}", lambda name: str(values[name[1]]), word) for word in words]
        return [os.path.abspath(shutil.which(program) or program), *filled]

    def _place_in_runner(self) -> str:
        """Asked, not assumed: where the runner mounts nothing, the log's path may be the user's real project."""
        token = self.workspace / f".trajstore-{os.urandom(8).hex()}"
        search = 'for place in "$@" "$PWD"; do [ -e "$place/$0" ] && echo "$0=$place" && exit; done'
        token.touch()
        try:
            argv = ["sh", "-c", search, token.name, self.place, str(self.workspace)]
            done = self._run_outside(argv, ".", max(self.sandbox.timeout, DEFAULT_TIMEOUT), None)
        finally:
            token.unlink(missing_ok=True)
        if found := re.search(rf"{re.escape(token.name)}=(/[^\r\n]*)", done.output):
            return found[1]
        raise SandboxError(
            "--sandbox-cmd does not mount the workspace. Add a mount such as `-v {workspace}:{workdir}`."
        )

    def _relocated(self, text: str) -> str:
        """Paths must reach the scratch folder, and not the project as it is now."""
        if self._logged_at in (None, self.place):
            return text

        def moved(match: re.Match[str]) -> str:
            # Tools in ignored folders, such as .venv, are in no revision.
            is_tool = re.search(r"/\.?bin/", match[1]) and not os.path.lexists(f"{self.workspace}{match[1]}")
            return match[0] if is_tool and os.path.exists(match[0]) else self.place + match[1]

        return re.sub(rf"(?<![\w./-]){re.escape(self._logged_at or '')}((?:/[\w./-]*)?)(?![\w.-])", moved, text)

    def _closed_walls(self, hide: Iterable[Path]) -> Walls:
        has_launcher = any(self._launchers.iterdir())
        mounts = [
            *system_mounts(),
            writable(self.tmp, Path("/tmp")),
            *python_mounts(self._environment),
            *map(readable, self.sandbox.mounts),
            *[readable(self._launchers, _LAUNCHERS)] * has_launcher,
            *map(hidden, [Path.home(), *map(Path, open_store_files()), *hide]),
            writable(self.workspace, Path(self.place)),
        ]
        first = f"{_LAUNCHERS}:" * has_launcher
        path = ":".join(map(str, [self._environment / "bin", *self.sandbox.programs, SYSTEM_PATH]))
        variables = {"PATH": first + path, "HOME": "/tmp", "LANG": "C.UTF-8"}
        return Walls(tuple(mounts), variables | self.sandbox.variables, self.sandbox.network)

    def _write_launcher(self) -> None:
        """A system's Python often goes by `python3` alone."""
        self._launchers.mkdir()
        interpreter = self._environment / "bin/python3" if self.sandbox.environment else Path(sys.executable)
        if not (self._environment / "bin/python").exists() and interpreter.exists():
            write_launcher(self._launchers / "python", str(interpreter))


def _can_be_mounted(path: str) -> bool:
    """The path comes from a log, and a runner may give a colon or a comma in it a meaning."""
    parts = PurePosixPath(path).parts
    plain = path.startswith("/") and path.isprintable() and not re.search("[:,]", path) and ".." not in parts
    return plain and len(parts) > 1 and parts[0] == "/" and parts[1] not in ("proc", "dev")
