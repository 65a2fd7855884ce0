"""Finds the files of programs: those on the PATH, trajstore with its libraries, and an agent's own."""

import json
import os
import re
import site
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from trajstore.execution.walls import SYSTEM_FOLDERS, python_mounts
from trajstore.harness.isolation.withheld import answers_within, entries_of, is_crowded, is_task, may_show
from trajstore_replay.log.roles import is_source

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
        return any(path.parts[: len(each.parts)] == each.parts for each in (*SYSTEM_FOLDERS, *self.shown))


def path_folders() -> list[Path]:
    return [Path(each) for each in os.environ.get("PATH", "").split(os.pathsep) if os.path.isabs(each)]


def installed_programs(withheld: Sequence[Path]) -> VisiblePaths:
    """What both agents and graders may run or import."""
    view = VisiblePaths(withheld, [mount.source for mount in python_mounts(Path(sys.prefix))])
    # With systemd it is a link into /run.
    view.show([Path("/etc/resolv.conf").resolve()])
    for folder in path_folders():
        if not view.shows(folder):
            _show_installation(view, folder)
            for link in filter(os.path.islink, entries_of(folder)):
                _show_installation(view, Path(os.path.realpath(link)))
    for folder in _import_folders():
        if folder.name.endswith("-packages"):
            view.show([folder])
        elif not view.shows(folder):
            # It may be a whole project, of which only the code is needed.
            view.show_searched(entry for entry in entries_of(folder) if _is_importable(entry))
    # Even where a task is about trajstore's own repository.
    own = (sys.modules[name].__path__[0] for name in ("trajstore", "trajstore_replay", "trajstore_schemas"))
    view.shown += [folder for folder in map(Path, own) if not view.shows(folder)]
    return view


def with_agent(view: VisiblePaths, scripts: Iterable[Path] = (), words: Iterable[str] = ()) -> VisiblePaths:
    """Adds an agent's scripts with what they use, and the files that its command or the user's variables name."""
    view = VisiblePaths(view.withheld, [*view.shown], [*view.hidden])
    named = _files_named(words)
    view.show_searched([*named, *_files_named(os.environ.values())])
    # Such as the script in `uv run /path/agent.py`.
    further = [file for file in named if file in view.shown and (is_source(file.name) or os.access(file, os.X_OK))]
    for file in dict.fromkeys(each for script in (*scripts, *further) for each in (script, script.resolve())):
        _show_script(view, file)
    return view


def _files_named(words: Iterable[str]) -> list[Path]:
    parts = (part for word in words for part in (word, *re.split(r"[\s=:,;&|<>()]", word)))
    return [Path(part) for part in parts if os.path.isabs(part) and os.path.isfile(part)]


def _show_script(view: VisiblePaths, script: Path) -> None:
    prefix = _installation(script)
    if prefix and os.path.exists(prefix / "pyvenv.cfg"):
        # Even inside the task's repository: it is the agent's own.
        view.shown += [mount.source for mount in python_mounts(prefix)]
    elif prefix:
        _show_installation(view, script)
    elif _holds_only_the_agent(script.parent, view.withheld):
        view.show_searched([script.parent])
    else:
        view.show_searched(_used_beside(script))
    view.show_searched([script])
    if not view.shows(script):
        view.shown.append(script)
    if interpreter := re.match(r"#! *(/\S+)", _text(script)):
        _show_installation(view, Path(interpreter[1]))


def _holds_only_the_agent(folder: Path, withheld: Sequence[Path]) -> bool:
    """Beside tasks and stores there are often exports and checkouts of trials, which cannot be recognised."""
    real = folder.resolve()
    if is_crowded(real) or any(path.is_relative_to(real) and path.name != ".git" for path in withheld):
        return False
    inside = answers_within(folder)
    return inside is not None and all(path.name == ".git" for path in inside)


def _used_beside(script: Path) -> Iterator[Path]:
    """The files and folders beside a script that it names, or that code which it names does."""
    unused, unread = set(entries_of(script.parent)) - {script}, [script, *script.glob("*.py")]
    while unread:
        words = {"node_modules", "package.json"} if unread[-1].suffix.endswith(("js", "ts")) else set()
        text = _text(unread.pop())
        words |= {*re.findall(r"[\w.-]+", text), *re.findall(r"\w+", text)}
        for entry in [each for each in unused if each.name in words or (is_source(each.name) and each.stem in words)]:
            unused.remove(entry)
            unread += [entry] if is_source(entry.name) else entry.glob("*.py")
            # A folder with a history of its own is another project.
            if not os.path.exists(entry / ".git"):
                yield entry


def _show_installation(view: VisiblePaths, program: Path) -> None:
    prefix = _installation(program)
    if prefix is None:
        view.show_searched([program])
    elif os.path.exists(prefix / "pyvenv.cfg"):
        view.show(mount.source for mount in python_mounts(prefix))
    else:
        view.show([prefix, program])


def _installation(program: Path) -> Path | None:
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


def _import_folders() -> Iterator[Path]:
    # The first entry is only the folder from which trajstore was started.
    yield from (Path(each) for each in sys.path[not sys.flags.safe_path :] if os.path.isabs(each))
    for record in (file for place in site.getsitepackages() for file in Path(place).glob("*/direct_url.json")):
        with suppress(OSError, ValueError, KeyError):
            origin = json.loads(record.read_bytes())
            if origin["dir_info"]["editable"]:
                yield Path(unquote(urlsplit(origin["url"]).path))


def _is_importable(entry: Path) -> bool:
    return entry.suffix in (".py", ".so") or os.path.isfile(entry / "__init__.py")


def _text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= _LARGEST_SCRIPT:
            return file.read_text("utf-8", "replace")
    return ""
