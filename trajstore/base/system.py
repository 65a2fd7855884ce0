"""Everything that depends on the operating system. All of it is POSIX."""

import fcntl
import os
import time
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

_SIGKILL = 9


class FileLock:
    """Excludes other processes, and other FileLocks of this one. The system frees it when its holder dies."""

    _descriptor = -1

    def __init__(self, path: str, timeout: float) -> None:
        self._descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        self._timeout = timeout

    def __enter__(self) -> None:
        deadline = None
        while True:
            try:
                return fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                # flock itself cannot time out.
                deadline = deadline or time.monotonic() + self._timeout
                if time.monotonic() > deadline:
                    raise TimeoutError(f"another process has held its lock for {self._timeout:g} s") from None
                time.sleep(0.002)

    def __exit__(self, *error: object) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    __del__ = close


def around_fork(guard: Callable[[], AbstractContextManager[None]]) -> None:
    """Enters a guard before each fork, and leaves it in both processes."""
    entered: dict[int, AbstractContextManager[None]] = {}

    def enter() -> None:
        entered.setdefault(get_ident(), guard()).__enter__()

    def leave() -> None:
        entered.pop(get_ident()).__exit__(None, None, None)

    os.register_at_fork(before=enter, after_in_parent=leave, after_in_child=leave)


@contextmanager
def without_ctrl_c() -> Iterator[None]:
    """Processes started meanwhile ignore it from their first instruction on, and leave it to their parent."""
    import signal
    import threading

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def open_without_following(path: bytes) -> int:
    """Opens for reading. It neither follows a link nor waits on a pipe that took the file's place."""
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def kill_process_group(leader: int) -> None:
    """Where /proc tells of them, also the groups that its descendants have started."""
    processes = _processes()
    doomed = {pid for pid, (_, group) in processes.items() if group == leader}
    while children := {pid for pid, (parent, _) in processes.items() if parent in doomed} - doomed:
        doomed |= children
    for group in {leader, *(processes[pid][1] for pid in doomed)} - {os.getpgrp()}:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, _SIGKILL)


def kill_children(parent: int) -> bool:
    """Whether it had any, as far as /proc tells."""
    children = [pid for pid, (its_parent, _) in _processes().items() if its_parent == parent]
    for pid in children:
        with suppress(ProcessLookupError):
            os.kill(pid, _SIGKILL)
    return bool(children)


def kill_marked(variable: str, value: str) -> None:
    """Where /proc tells of them, ends the processes that were started with this variable, orphans included."""
    mark, seen = os.fsencode(f"{variable}={value}"), {os.getpid()}
    found = True
    # One of them may have started another meanwhile.
    while found:
        found = False
        for pid in _processes().keys() - seen:
            with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
                if mark in file.read().split(b"\0"):
                    os.kill(pid, _SIGKILL)
                    found = True
                    seen.add(pid)


def _processes() -> dict[int, tuple[int, int]]:
    """pid -> (parent, group)"""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
            parent, group = file.read().rpartition(b")")[2].split()[1:3]
            found[int(pid)] = int(parent), int(group)
    return found


def interrupt_on_termination() -> None:
    """A closed terminal or a `kill` then acts like Ctrl-C. Under nohup, a hang-up stays ignored."""
    import signal

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


def shell_argv(command: str) -> list[str]:
    return ["bash" if os.path.exists("/bin/bash") else "sh", "-c", command]


def platform_name() -> str:
    system = os.uname()
    return f"{system.sysname} {system.release} {system.machine}"


def cache_folder() -> str:
    """For what can be computed again. It may not exist yet."""
    return _user_folder("XDG_CACHE_HOME", "~/.cache")


def data_folder() -> str:
    """For stores that the user did not name. It may not exist yet."""
    return _user_folder("XDG_DATA_HOME", "~/.local/share")


def _user_folder(variable: str, default: str) -> str:
    return os.path.join(os.environ.get(variable) or os.path.expanduser(default), "trajstore")


def write_private(path: str | os.PathLike[str], content: bytes, mode: int = 0o600) -> None:
    """The file appears whole, and only its owner can read it. Its folder is made if need be."""
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    draft = f"{path}.{os.getpid()}-{get_ident()}"
    try:
        with open(draft, "wb", opener=open_private) as file:
            file.write(content)
            os.fchmod(file.fileno(), mode)
        os.replace(draft, path)
    except OSError:
        with suppress(OSError):
            os.unlink(draft)
        raise


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
