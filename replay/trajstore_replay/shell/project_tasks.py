"""A project's own tasks. What one runs is read from its definition, or from what its runner echoes."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Sequence
from typing import Any, Literal

from trajstore_replay.shell.effects import Run
from trajstore_replay.shell.programs import Words
from trajstore_replay.shell.spelling import operands
from trajstore_replay.text.patterns import deferred, multiline

Purpose = Literal["writes", "lint", "formats", "tests", "build", "chore", ""]

# What a task's name suggests. The first row that fits is used.
_PURPOSES: tuple[tuple[Purpose, str], ...] = (
    ("writes", r"\b(?:fix|\w*gen|generate|update|migrate|write|bump|release|sync|tidy)\b"),
    ("lint", r"\b(?:lint\w*|type ?checks?|types|tsc|vet|clippy|mypy)\b|(?:fmt|format|prettier) check|check \w"),
    ("formats", r"\b(?:fmt|format|prettier)\b"),
    ("tests", r"\b(?:\w*tests?|spec|e2e|unit|coverage|check|ci|verify)\b"),
    ("build", r"\b(?:build|compile|all|install|dist|html|docs?)\b|^$"),
    ("chore", r"^(?:clean|distclean|dev|serve|start|help)$"),
)
# These run several tasks when given several words. For the others, the rest are the task's arguments.
_MANY_GOALS = ("make", "ninja", "rake", "turbo")
_MAX_TASKS = 40
# With one of these, make does not run the recipes as they are written.
_OVERRIDES = deferred(r"\w+=|-[ks]*[it][ks]*$|--ignore-errors|--touch")


def purpose(task: str) -> Purpose:
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", task)).lower().strip()
    return next((found for found, pattern in _PURPOSES if multiline(pattern).search(words)), "")


def task_run(words: Words) -> Run:
    """`words` are the runner, "run", the task and the rest."""
    more = [word for word in operands(words[2:], ("-C", "-f", "-j")) if "=" not in word] * (words[0] in _MANY_GOALS)
    goals = (words[2] if len(words) > 2 else "", *more)
    purposes = {purpose(goal) for goal in goals} - {"chore"}
    plain = purposes <= {"tests", "lint", "build"}
    kind: Any = "tests" if plain and "tests" in purposes else "build" if plain and purposes else "unknown"
    arguments = tuple(word for word in words[3:] if word not in more)
    return Run(kind, " ".join((words[0], *goals)).strip(), arguments, task=(words[0], *goals))


def defined(run: Run, text_of: Callable[[str], str | None]) -> str | None:
    """The shell text that the task stands for, if `text_of` gives the file that defines it."""
    files, read = _DEFINITIONS.get(run.task[0], ((), _recipes))
    text = next(filter(None, map(text_of, files)), None)
    if text is None or any(word.startswith(("-f", "-w", "-F", "--workspace", "--filter")) for word in run.arguments):
        return None
    if run.task[0] == "make" and any(_OVERRIDES.match(word) for word in run.arguments):
        return None
    try:
        table = read(text)
        lines: list[str] = []
        done: set[str] = set()
        for goal in run.task[1:]:
            _gather(goal, table, done, lines)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    passed_on = [word for word in run.arguments if word not in ("-s", "--silent")] if run.task[0] == "npm" else []
    if lines and passed_on and f"post{run.task[1]}" not in table:
        lines[-1] += " " + shlex.join(passed_on)
    return as_script(lines)


def as_script(lines: Sequence[str]) -> str:
    """Each line runs in a shell of its own, and the first that fails ends the task."""
    return lines[0] if len(lines) == 1 else " && ".join(f"(\n{line}\n)" for line in lines) or "true"


# By task: the tasks that it needs first, and its lines.
_Table = dict[str, tuple[list[str], list[str]]]


def _gather(goal: str, table: _Table, done: set[str], lines: list[str]) -> None:
    if goal not in done:
        if len(done) > _MAX_TASKS:
            raise ValueError(goal)
        done.add(goal)
        needs, own = table[goal]
        for need in needs:
            _gather(need, table, done, lines)
        lines += own


def _scripts(text: str) -> _Table:
    scripts: dict[str, str] = json.loads(text)["scripts"]
    around = {name: (f"pre{name}", name, f"post{name}") for name in scripts}
    return {name: ([], [scripts[each].strip() for each in names if each in scripts]) for name, names in around.items()}


def _mise_tasks(text: str) -> _Table:
    table: _Table = {}
    for name, task in tomllib.loads(text)["tasks"].items():
        if not isinstance(task, dict):
            task = {"run": task}
        if "dir" not in task and "file" not in task:
            run, needs = task.get("run", []), task.get("depends", [])
            lines = [f"set -e\n{line}" if "\n" in line else line for line in ([run] if isinstance(run, str) else run)]
            table[name] = [needs] if isinstance(needs, str) else needs, lines
    return table


_RULE = deferred(r"^@?([\w./:%$() -]+?) *:(?!=)([^\n=#;]*).*\n((?:[ \t]+.*\n|#.*\n|\n)*)", re.M)
_VARIABLE = deferred(r"^(?:export +)?(\w+) *[:?]?= *(.*)", re.M)
_USE = deferred(r"\$\$|\$[({](\w+)[)}]|\{\{ *(\w+) *\}\}")


def _recipes(text: str) -> _Table:
    """Of a Makefile or a justfile."""
    if multiline(r"^(?:-?include|import|ifn?eq|ifn?def|define|\.ONESHELL)\b").search(text):
        raise ValueError("its text alone does not show the recipes")
    text = text.replace("\r\n", "\n").replace("\\\n", " ") + "\n"
    variables = {"MAKE": "make", **{name: value.strip("\"' ") for name, value in _VARIABLE.findall(text)}}

    def value(use: re.Match[str]) -> str:
        return "$" if use[0] == "$$" else variables.get(use[1] or use[2], f"${use[1] or use[2]}")

    table: _Table = {}
    rules = [(names.split(), needs.split(), body) for names, needs, body in _RULE.findall(text)]
    known = {name for names, _, _ in rules for name in names}
    for names, needs, body in rules:
        lines = [_USE.sub(value, line.strip()) for line in body.split("\n") if line.strip()[:1] not in "#"]
        lines = [line.lstrip("@-+") + " || true" * ("-" in line[:2] and line[0] in "@-") for line in lines]
        for name in names if "#!" not in body else ():
            table[name] = [need for need in needs if need in known], lines
    return table


_DEFINITIONS: dict[str, tuple[Words, Callable[[str], _Table]]] = {
    "npm": (("package.json",), _scripts),
    "make": (("GNUmakefile", "makefile", "Makefile"), _recipes),
    "just": (("justfile", "Justfile", ".justfile"), _recipes),
    "mise": (("mise.toml", ".mise.toml"), _mise_tasks),
}

# How each runner echoes a command. Some name the task first.
_DOLLAR = r"^()\$ (.+)"
_ECHOES = {
    "npm": rf"^> (?:\S+@\S* )?([\w:.-]+)(?: /.*)?\n> (.+)|{_DOLLAR}",
    "mise": r"^\[([\w:.-]+)\] +\$ (.+)",
    "task": r"^task: \[([\w:.-]+)\] (.+)",
    "poe": r"^()Poe => (.+)",
    "composer": r"^()> (.+)",
    "deno": r"^Task ([\w:.-]+) (.+)",
    "git": _DOLLAR,
}
# These print a recipe's lines bare, and only those that are not marked silent.
_BARE_ECHO = ("make", "just")
_UP_TO_DATE = deferred(r"\Amake: (?:Nothing to be done for .*|.* is up to date\.)\s*\Z")


def echoes_everything(runner: str) -> bool:
    return runner not in _BARE_ECHO


def did_nothing(output: str) -> bool:
    return bool(_UP_TO_DATE.match(output))


def echoed(runner: str, output: str, is_command: Callable[[str], bool]) -> list[tuple[str, str]]:
    """The commands that the runner printed, each with its task's name if that is shown."""
    if runner in _BARE_ECHO:
        return [("", line) for line in output.split("\n", 200)[:200] if is_command(line)][:_MAX_TASKS]
    found = multiline(_ECHOES[runner]).findall(output) if runner in _ECHOES else []
    return [("".join(groups[::2]), "".join(groups[1::2])) for groups in found[:_MAX_TASKS]]
