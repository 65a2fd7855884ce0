"""Finds the files of an agent or a task's command: its scripts, what they use, and what the command names."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from trajstore.execution.walls import python_mounts
from trajstore.harness.isolation.program_files import (
    VisiblePaths,
    installation_of,
    show_importable,
    show_installation,
    text_of,
)
from trajstore.harness.isolation.withheld import answers_within, entries_of, is_crowded, is_task
from trajstore_replay.log.roles import is_source, is_test

_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/)")
_PATH = r"(?:~|\$HOME|\$\{HOME\}|(?<![\w./}-]))/[\w./@+-]+"
_STARTS_SCRIPT = r"""(?:python[\d.]*|\b(?:ba|z)?sh|node|source|(?<!\S)\.) +(?:-\w +)?["']?"""
_SETTINGS_FILES = (".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".env")
_LOOKS_ABOVE = re.compile(r"""(?<![.\w])\.\.["'/)]|parent\.parent|parents\[|dirname\W+[\w.]*dirname|pardir""")
_VERSIONED_FILES = (".md", ".j2", ".yaml", ".yml", ".toml")


def with_agent(view: VisiblePaths, scripts: Iterable[Path] = (), words: Iterable[str] = ()) -> VisiblePaths:
    """An agent keeps the user's variables, and so the files that they name."""
    view = with_programs(view, scripts, words)
    view.show_searched(filter(os.path.isfile, _paths_named(os.environ.values())))
    return view


def with_programs(view: VisiblePaths, scripts: Iterable[Path] = (), words: Iterable[str] = ()) -> VisiblePaths:
    """Adds scripts with what they use, and what the words of a command name."""
    view = VisiblePaths(view.withheld, [*view.shown], [*view.hidden])
    words, scripts = list(words), list(scripts)
    named = _paths_named(words)
    files = [
        *filter(os.path.isfile, named),
        *(file for each in scripts for file in _needed_by(each) if _is_not_lent(file)),
    ]
    view.show_searched(files)
    # Such as the script in `uv run /path/agent.py`, and the environment of an `activate`.
    programs = [file for file in files if is_source(file.name) or os.access(file, os.X_OK) or _environment_of(file)]
    further = [file for file in programs if file in view.shown]
    for file in dict.fromkeys(each for script in (*scripts, *further) for each in (script, script.resolve())):
        _show_script(view, file)
    folders = [path for path in named if os.path.isdir(path) and len(path.parts) > 2 and not view.shows(path)]
    view.show_searched(each for each in folders if _is_not_lent(each) and _holds_only_the_agent(each, view.withheld))
    show_importable(view, _paths_named(word for word in words if word.startswith("PYTHONPATH=")))
    # Nothing can be mounted on a link inside another mount, such as a virtual environment's `python`.
    outer = set(view.shown)
    view.shown = [path if outer.isdisjoint(path.parents) else path.resolve() for path in view.shown]
    return view


def source_files(script: Path) -> list[Path]:
    """The script, and the code, prompts and settings that it uses. JSON and text files are too often its results."""
    used = [] if installation_of(script) else sorted(each for each in _used_beside(script) if not is_task(each))
    inside = (file for each in used for file in sorted(each.glob("*" if "prompt" in each.name else "*.py")))
    files = [*used, *(file for file in inside if not is_test(file.name))]
    kept = (file for file in files if is_source(file.name) or file.suffix in _VERSIONED_FILES)
    return [script, *(file for file in kept if os.path.isfile(file) and os.access(file, os.R_OK))]


def with_home(word: str) -> str:
    """As the shell expands it."""
    return _HOME.sub(lambda _: str(Path.home()), word)


def _paths_named(words: Iterable[str]) -> list[Path]:
    parts = {part: with_home(part) for word in words for part in (word, *re.split(r"[\s=:,;&|<>()]", word))}
    found = {part: Path(path) for part, path in parts.items() if os.path.isabs(path) and os.path.exists(path)}
    return [path for part, path in found.items() if os.path.isabs(part) or _is_not_lent(path)]


def _needed_by(script: Path) -> list[Path]:
    """The programs and settings that a script names by their whole path."""
    text = text_of(script)
    files = filter(os.path.isfile, _paths_named(re.findall(_PATH, text)))
    needed = [file for file in files if file.name.endswith(_SETTINGS_FILES) or os.access(file, os.X_OK)]
    return [*needed, *filter(os.path.isfile, _paths_named(re.findall(f"{_STARTS_SCRIPT}({_PATH})", text)))]


def _is_not_lent(path: Path) -> bool:
    """The agent gets copies of the home folder's dotfiles, which it may write. Installed programs are not copied."""
    home = Path.home()
    is_dotfile = path != home and path.is_relative_to(home) and path.relative_to(home).parts[0].startswith(".")
    return not is_dotfile or installation_of(path) is not None


def _environment_of(program: Path) -> Path | None:
    prefix = installation_of(program)
    return prefix if prefix and os.path.exists(prefix / "pyvenv.cfg") else None


def _show_script(view: VisiblePaths, script: Path) -> None:
    if environment := _environment_of(script):
        # Even inside the task's repository: it is the agent's own.
        view.shown += [mount.source for mount in python_mounts(environment)]
    if installation_of(script):
        show_installation(view, script)
    else:
        if _is_not_lent(script.parent) and _holds_only_the_agent(script.parent, view.withheld):
            view.show_searched([script.parent])
        view.show_searched(entry for entry in _used_beside(script) if not view.shows(entry) and _is_not_lent(entry))
    view.show_searched([script])
    if not view.shows(script):
        view.shown.append(script)
    if interpreter := re.match(r"#! *(/\S+)", text_of(script)):
        show_installation(view, Path(interpreter[1]))


def _holds_only_the_agent(folder: Path, withheld: Sequence[Path]) -> bool:
    """Beside tasks and stores there are often exports and checkouts of trials, which cannot be recognised."""
    real = folder.resolve()
    if is_crowded(real) or any(path.is_relative_to(real) and path.name != ".git" for path in withheld):
        return False
    inside = answers_within(folder)
    return inside is not None and all(path.name == ".git" for path in inside)


def _used_beside(script: Path) -> Iterator[Path]:
    """The files and folders beside a script that it names, or that code which it names does.

    Where that code looks above its own folder, those of the project around it count too.
    """
    unused, unread = set(entries_of(script.parent)) - {script}, [script, *script.glob("*.py")]
    above = [script.parent.parent, *(each for each in script.parents[2:] if each.is_relative_to(Path.cwd()))]
    while unread:
        words = {"node_modules", "package.json"} if unread[-1].suffix.endswith(("js", "ts")) else set()
        text = text_of(unread.pop())
        if _LOOKS_ABOVE.search(text):
            around = (entry for folder in above if not is_crowded(folder) for entry in entries_of(folder))
            unused, above = unused | (set(around) - set(script.parents)), []
        words |= {*re.findall(r"[\w.-]+", text), *re.findall(r"\w+", text)}
        for entry in [each for each in unused if each.name in words or (is_source(each.name) and each.stem in words)]:
            unused.remove(entry)
            unread += [entry] if is_source(entry.name) else entry.glob("*.py")
            # A folder with a history of its own is another project.
            if not os.path.exists(entry / ".git"):
                yield entry
