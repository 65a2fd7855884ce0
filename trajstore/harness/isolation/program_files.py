"""Finds the files of programs: those on the PATH, and trajstore with its libraries."""

import json
import os
import site
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from trajstore.execution.walls import SYSTEM_FOLDERS, is_within, python_mounts
from trajstore.harness.isolation.withheld import answers_within, entries_of, is_task, may_show

_LARGEST_SCRIPT = 2**20


class VisiblePaths(Struct):
    """Paths to show read-only, and paths to hide inside them."""

    withheld: Sequence[Path]
    shown: list[Path] = []
    hidden: list[Path] = []

    def show(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if not self.shows(path) and may_show(path, self.withheld):
                self.shown.append(path)

    def show_searched(self, paths: Iterable[Path]) -> None:
        """For the user's own files, among which tasks and stores may lie."""
        for path in paths:
            in_a_task = any(map(is_task, (path, *path.resolve().parents)))
            if not in_a_task and may_show(path, self.withheld) and (inside := answers_within(path)) is not None:
                self.show([path])
                self.hidden += inside

    def shows(self, path: Path) -> bool:
        return any(is_within(path, each) for each in (*SYSTEM_FOLDERS, *self.shown))


def path_folders() -> list[Path]:
    return [Path(each) for each in os.environ.get("PATH", "").split(os.pathsep) if os.path.isabs(each)]


def installed_programs(withheld: Sequence[Path]) -> VisiblePaths:
    """What both agents and graders may run or import."""
    view = VisiblePaths(withheld, [mount.source for mount in python_mounts(Path(sys.prefix))])
    # With systemd it is a link into /run.
    view.show([Path("/etc/resolv.conf").resolve()])
    for folder in path_folders():
        if not view.shows(folder):
            show_installation(view, folder)
            for link in filter(os.path.islink, entries_of(folder)):
                show_installation(view, Path(os.path.realpath(link)))
    # The first entry is only the folder from which trajstore was started.
    imported = [Path(each) for each in sys.path[not sys.flags.safe_path :] if os.path.isabs(each)]
    show_importable(view, [*imported, *_editable_projects(map(Path, site.getsitepackages()))])
    # Even where a task is about trajstore's own repository.
    own = (sys.modules[name].__path__[0] for name in ("trajstore", "trajstore_replay", "trajstore_schemas"))
    view.shown += [folder for folder in map(Path, own) if not view.shows(folder)]
    return view


def show_installation(view: VisiblePaths, program: Path) -> None:
    prefix = installation_of(program)
    if prefix is None:
        view.show_searched([program])
    elif os.path.exists(prefix / "pyvenv.cfg"):
        view.show(mount.source for mount in python_mounts(prefix))
        show_importable(view, _editable_projects(prefix.glob("lib/*/site-packages")))
    else:
        view.show([prefix, program])


def installation_of(program: Path) -> Path | None:
    """The folder that a package manager installed a program, or a folder of programs, into."""
    if "node_modules" in program.parts:
        return Path(*program.parts[: program.parts.index("node_modules") + 1])
    for folder in (program, program.parent):
        prefix = folder.parent
        if folder.name == "shims" and (prefix / "versions").is_dir():
            return prefix
        is_prefix = folder.name == "bin" and os.path.isdir(prefix / "lib") and not os.path.exists(prefix / ".git")
        if is_prefix and prefix.name != ".local":
            return prefix
    return None


def show_importable(view: VisiblePaths, folders: Iterable[Path]) -> None:
    for folder in folders:
        if folder.name.endswith("-packages"):
            view.show([folder])
        elif not view.shows(folder):
            # It may be a whole project, of which only the code is needed.
            view.show_searched(entry for entry in entries_of(folder) if _is_importable(entry))


def _editable_projects(sites: Iterable[Path]) -> Iterator[Path]:
    for place in sites:
        lines = (line for file in place.glob("*.pth") for line in text_of(file).splitlines())
        yield from map(Path, filter(os.path.isabs, lines))
        for record in place.glob("*/direct_url.json"):
            with suppress(OSError, ValueError, KeyError):
                origin = json.loads(record.read_bytes())
                if origin["dir_info"]["editable"]:
                    yield Path(unquote(urlsplit(origin["url"]).path))


def _is_importable(entry: Path) -> bool:
    return entry.suffix in (".py", ".so") or any(
        os.path.isfile(entry / name) for name in ("__init__.py", "__main__.py")
    )


def text_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= _LARGEST_SCRIPT:
            return file.read_text("utf-8", "replace")
    return ""
