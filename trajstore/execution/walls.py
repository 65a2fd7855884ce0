"""What a sandboxed command can see and change, and how bubblewrap is told so. Nothing here runs a command."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Literal

from msgspec import Struct

from trajstore.base.errors import TrajstoreError

SYSTEM_FOLDERS = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store")))
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_MOST_LINKS = 40
_BINDS = {"read": "--ro-bind", "write": "--bind"}


class Mount(Struct, frozen=True):
    access: Literal["read", "write", "hidden"]
    # On this machine, and in the sandbox.
    source: Path
    target: Path


class Walls(Struct, frozen=True):
    """Only what is mounted exists, beside a private /proc and /dev. A deeper mount covers a shallower one."""

    mounts: tuple[Mount, ...]
    # The whole environment.
    variables: Mapping[str, str]
    network: bool = False


def readable(path: Path, at: Path | None = None) -> Mount:
    return Mount("read", path.absolute(), at or Path(os.path.abspath(path)))


def writable(path: Path, at: Path | None = None) -> Mount:
    return Mount("write", path.absolute(), at or Path(os.path.abspath(path)))


def hidden(path: Path) -> Mount:
    """Wherever another mount would show it, a folder looks empty and a file cannot be opened."""
    return Mount("hidden", path.resolve(), path.resolve())


@cache
def system_mounts() -> tuple[Mount, ...]:
    """Programs, libraries and the settings that every user may read."""
    shown = [readable(folder) for folder in SYSTEM_FOLDERS if folder.is_dir()]
    return (*shown, *map(hidden, _private_entries("/etc")))


def python_mounts(environment: Path) -> list[Mount]:
    """A Python environment, and the installations that its interpreter links to."""
    prefixes = [environment, environment.resolve()]
    program = next(filter(os.path.lexists, (environment / "bin/python", environment / "bin/python3")), None)
    for _ in range(_MOST_LINKS):
        if program is None or not program.is_symlink():
            break
        program = Path(os.path.abspath(program.parent.resolve() / os.readlink(program)))
        prefixes += [program.parent.parent, program.resolve().parent.parent]
    settings = environment / "pyvenv.cfg"
    for line in settings.read_text(errors="replace").splitlines() if settings.is_file() else ():
        name, _, value = line.partition("=")
        if name.strip() == "home":
            prefixes.append(Path(value.strip()).parent)
    folders = [folder for prefix in prefixes if prefix.is_absolute() for folder in _program_folders(prefix)]
    outside = (folder for folder in folders if not any(map(folder.is_relative_to, SYSTEM_FOLDERS)))
    return [readable(folder) for folder in dict.fromkeys(outside) if folder.is_dir()]


def bubblewrap_options(walls: Walls) -> list[str]:
    """The environment is not among them: other users can read a process's arguments."""
    options = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    options += ["--share-net"] * walls.network
    mounts = _in_order(walls.mounts)
    # Folders in memory. They become read-only once the mount points in them are made.
    in_memory = {Path("/")}
    outers = {mount: _innermost(mounts[:position], mount.target) for position, mount in enumerate(mounts)}
    for mount, outer in outers.items():
        if outer is not None and outer.access == "write":
            _require_no_link(outer, mount.target)
        if outer is None and (link := _link_into(mount, mounts)):
            # As /bin is on most systems. A link costs less than a mount.
            options += ["--symlink", link, str(mount.target)]
        elif mount.access != "hidden":
            options += [_BINDS[mount.access], str(mount.source), str(mount.target)]
            in_memory.discard(mount.target)
        elif mount.source.is_dir():
            options += ["--tmpfs", str(mount.target)]
            in_memory.add(mount.target)
        else:
            options += ["--ro-bind", os.devnull, str(mount.target)]
        if mount.access == "read":
            inner = [each for each in mounts if outers[each] is mount]
            for folder in _lacking_mount_points(mount, inner):
                options += _rebuilt(mount.source / folder, mount.target / folder)
                in_memory.add(mount.target / folder)
    options += ["--proc", "/proc", "--dev", "/dev"]
    return options + [word for folder in sorted(in_memory) for word in ("--remount-ro", str(folder))]


def _in_order(mounts: Iterable[Mount]) -> list[Mount]:
    """Shallowest first. Each hidden path is put at every place where it would show, and nowhere else."""
    given = list(dict.fromkeys(mounts))
    shown = [mount for mount in given if mount.access != "hidden"]
    sources = {mount: mount.source.resolve() for mount in shown}
    covers = [
        Mount("hidden", mount.source, outer.target / mount.source.relative_to(source))
        for mount in given
        if mount.access == "hidden" and os.path.exists(mount.source)
        for outer, source in sources.items()
        if source != mount.source and is_within(mount.source, source)
    ]
    ordered: list[Mount] = []
    for mount in sorted([*dict.fromkeys(covers), *shown], key=lambda mount: len(mount.target.parts)):
        top = _innermost(ordered, mount.target)
        showing = top and top in sources and sources[top] / mount.target.relative_to(top.target)
        if mount.access != "hidden" or showing == mount.source:
            ordered.append(mount)
    return ordered


def _link_into(mount: Mount, mounts: list[Mount]) -> str | None:
    """Where a system folder is a link into /usr, and nothing is mounted below it."""
    if mount.target not in SYSTEM_FOLDERS or mount.source != mount.target or not mount.source.is_symlink():
        return None
    alone = not any(other is not mount and is_within(other.target, mount.target) for other in mounts)
    link = os.readlink(mount.source)
    return link if alone and link.lstrip("/").startswith("usr/") and readable(Path("/usr")) in mounts else None


def is_within(path: Path, folder: Path) -> bool:
    """`is_relative_to`, at the speed that every pair of mounts needs for every command."""
    return f"{path}/".startswith(str(folder).rstrip("/") + "/")


def _innermost(placed: list[Mount], path: Path) -> Mount | None:
    return next((mount for mount in reversed(placed) if is_within(path, mount.target)), None)


def _lacking_mount_points(outer: Mount, inner: list[Mount]) -> list[Path]:
    """The folders of a read-only mount in which a mount point would have to be made."""
    lacking = set()
    for mount in inner:
        inside = mount.target.relative_to(outer.target)
        if not os.path.exists(outer.source / inside):
            lacking.add(next((path for path in inside.parents if os.path.exists(outer.source / path)), Path()))
    return sorted(lacking)


def _rebuilt(source: Path, target: Path) -> list[str]:
    """A folder in memory with the same entries."""
    options = ["--tmpfs", str(target)]
    for entry in source.iterdir():
        how = ["--symlink", os.readlink(entry)] if entry.is_symlink() else ["--ro-bind-try", str(entry)]
        options += [*how, str(target / entry.name)]
    return options


def _require_no_link(outer: Mount, target: Path) -> None:
    """bubblewrap would make its mount point wherever a link that an earlier command left there leads."""
    inside = target.relative_to(outer.target)
    if any(os.path.islink(outer.source / path) for path in (inside, *inside.parents)):
        raise TrajstoreError(f"{target} cannot be mounted in the sandbox: its path contains a symbolic link.")


def _program_folders(prefix: Path) -> list[Path]:
    """A prefix such as ~/.local also holds the user's data."""
    if (Path.home() / ".local").resolve().is_relative_to(prefix.resolve()):
        return [prefix / name for name in ("bin", "lib", "lib64", "include")]
    return [prefix]


def _private_entries(folder: str) -> Iterator[Path]:
    """What this user may read there and others may not, such as /etc/shadow for root."""
    for entry in os.scandir(folder) if os.access(folder, os.R_OK | os.X_OK) else ():
        if entry.is_symlink():
            continue
        if not entry.stat().st_mode & stat.S_IROTH:
            yield from [Path(entry.path)] * os.access(entry.path, os.R_OK)
        elif entry.is_dir():
            yield from _private_entries(entry.path)
