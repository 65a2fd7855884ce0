"""Running a command so that its result can be trusted."""

import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from threading import Event
from typing import IO

from msgspec import Struct

from trajstore.base.system import kill_process_group, shell_argv
from trajstore_schemas.events import ResultStatus

MAX_OUTPUT_BYTES = 16 * 2**20

# A bounded command is stopped once it has printed this much. Its first and last parts are kept.
OUTPUT_LIMIT_BYTES = 256 * 2**20
_KEPT_BYTES = 2**20
_POLL_SECONDS = 0.1


class Completed(Struct, frozen=True):
    """How a command ended. `output` is standard output and error together."""

    status: ResultStatus
    exit_code: int | None
    output: str


def run_command(
    command: str | Sequence[str],
    cwd: str | os.PathLike[str] | None,
    *,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    inherit_stdin: bool = False,
    stop: Event | None = None,
) -> Completed:
    """A string goes to the shell. `python` is $TRAJSTORE_PYTHON, or else this interpreter.

    A timeout or interrupt ends the process group.
    Setting `stop` interrupts it from another thread.
    """
    argv = shell_argv(command) if isinstance(command, str) else list(command)
    if argv[0] == "python":
        argv[0] = os.environ.get("TRAJSTORE_PYTHON") or sys.executable
    # A file, not a pipe: a child left in the background would keep a pipe open.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as caches, tempfile.TemporaryFile() as output:
        environment = {**os.environ, **(env or {})}
        # An old .pyc hides an edit that kept the file's size and second.
        environment["PYTHONPYCACHEPREFIX"] = caches
        environment["PATH"] = os.pathsep.join([environment.get("PATH", os.defpath), os.path.dirname(sys.executable)])
        try:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=environment,
                stdin=None if inherit_stdin else subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except FileNotFoundError as error:
            missing = "command not found" if cwd is None or os.path.isdir(cwd) else "no such folder"
            return Completed("error", 127, f"{error.filename}: {missing}\n")
        except (OSError, ValueError) as error:
            return Completed("error", 126, f"{argv[0]}: cannot execute: {error}\n")
        try:
            exit_code = process.wait(timeout) if stop is None else _wait(process, timeout, stop)
        except BaseException as error:
            kill_process_group(process.pid)
            process.wait()
            if not isinstance(error, subprocess.TimeoutExpired):
                raise
            return Completed("timed_out", None, _read(output))
        return _exited(exit_code, _read(output))


def run_bounded(
    argv: Sequence[str],
    cwd: str | os.PathLike[str] | None,
    variables: Mapping[str, str],
    *,
    timeout: float | None,
    stop: Event | None = None,
    end: Callable[[int], None] = kill_process_group,
) -> Completed:
    """Runs with exactly these variables, and with limits on time and output. `end` stops the process of that id."""
    try:
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        return Completed("error", 127 if isinstance(error, FileNotFoundError) else 126, f"cannot execute: {error}\n")
    output = _Output()
    with process:
        try:
            cut_short = _follow(process, output, None if timeout is None else time.monotonic() + timeout, stop)
        finally:
            if process.poll() is None:
                end(process.pid)
    if cut_short == "cancel_confirmed":
        output.add(b"\n[stopped: more than %d MiB of output]\n" % (OUTPUT_LIMIT_BYTES // 2**20))
    if cut_short:
        return Completed(cut_short, None, output.text())
    return _exited(process.returncode, output.text())


def _exited(exit_code: int, output: str) -> Completed:
    """A death by signal is reported as a shell does it."""
    return Completed("error" if exit_code else "ok", exit_code if exit_code >= 0 else 128 - exit_code, output)


class _Output:
    def __init__(self) -> None:
        self.size = 0
        self._kept = bytearray()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._kept += chunk
        if len(self._kept) > 4 * _KEPT_BYTES:
            del self._kept[_KEPT_BYTES:-_KEPT_BYTES]

    def text(self) -> str:
        if self.size <= 2 * _KEPT_BYTES:
            return self._kept.decode(errors="replace")
        cut = b"\n[%d bytes left out]\n" % (self.size - 2 * _KEPT_BYTES)
        return (self._kept[:_KEPT_BYTES] + cut + self._kept[-_KEPT_BYTES:]).decode(errors="replace")


def _follow(
    process: subprocess.Popen[bytes], output: _Output, deadline: float | None, stop: Event | None
) -> ResultStatus | None:
    """Reads until the process has ended, or says why it has to be stopped."""
    assert process.stdout is not None
    pipe, poller, closed = process.stdout.fileno(), select.poll(), False
    poller.register(pipe, select.POLLIN)
    while True:
        # Asked before reading, so that its last words are not missed. A child in the background can hold the pipe.
        ended = process.poll() is not None
        if closed:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
                return None
        elif poller.poll(0 if ended else _POLL_SECONDS * 1000):
            output.add(chunk := os.read(pipe, _KEPT_BYTES))
            closed = not chunk
        elif ended:
            return None
        if stop is not None and stop.is_set():
            raise KeyboardInterrupt
        if output.size > OUTPUT_LIMIT_BYTES:
            return "cancel_confirmed"
        if deadline is not None and time.monotonic() > deadline:
            return None if ended else "timed_out"


def _wait(process: subprocess.Popen[bytes], timeout: float | None, stop: Event) -> int:
    began = time.monotonic()
    while process.poll() is None:
        if stop.is_set():
            raise KeyboardInterrupt
        if timeout is not None and time.monotonic() - began > timeout:
            raise subprocess.TimeoutExpired(process.args, timeout)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
    return process.returncode


def _read(output: IO[bytes]) -> str:
    size = os.fstat(output.fileno()).st_size
    output.seek(0)
    if size <= MAX_OUTPUT_BYTES:
        return output.read(size).decode(errors="replace")
    head = output.read(MAX_OUTPUT_BYTES // 2)
    output.seek(size - MAX_OUTPUT_BYTES // 2)
    cut = b"\n[%d bytes left out]\n" % (size - MAX_OUTPUT_BYTES)
    return (head + cut + output.read(MAX_OUTPUT_BYTES // 2)).decode(errors="replace")
