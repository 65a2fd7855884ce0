"""One spelling for a command, whatever launched it: `python -m pytest` is `pytest`, `yarn lint` is `npm run lint`."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from trajstore_replay.shell import programs
from trajstore_replay.shell.programs import Words
from trajstore_replay.text.patterns import deferred

_ALIASES = {
    **dict.fromkeys(("yarn", "pnpm"), "npm"),
    "py.test": "pytest",
    "mvnw": "mvn",
    "gradlew": "gradle",
    "bazelisk": "bazel",
    "gmake": "make",
    "gsed": "sed",
    "gawk": "awk",
    "nodejs": "node",
    "_mocha": "mocha",
    "jest.js": "jest",
    "django-admin.py": "django-admin",
    "py": "python",
    "podman": "docker",
}
_VERSIONED = deferred(r"(python|pypy|pip|pytest|gcc|g\+\+|clang)-?[\d.]+")
_SCRIPT = deferred(r".*\.[cm]?[jt]sx?")
_TEST_GOAL = deferred(r"(?:[\w:-]*[:_-])?(?:unit)?tests?(?:[:_-][\w:-]*|[A-Z]\w*)?")
# Their goals can come in any order, among options and other goals.
_GOAL_DRIVEN = ("mvn", "gradle", "sbt")
# The options, among those that can come before a subcommand or a task, that take a value.
_VALUED = ("-C", "-x", "-f", "-d", "-F", "-w", "--prefix", "--cwd", "--dir", "--filter", "--workspace", "--cd")
_INTERPRETER_OPTIONS = ("-m", "-c", "-", "-e", "-p", "-r", "-l")


@lru_cache(maxsize=256)
def program_name(word: str) -> str:
    name = word.rpartition("/")[2]
    if name in ("test", "doctest") and word.endswith("bin/" + name) and not word.startswith(("/usr", "/bin")):
        return "bin/" + name
    versioned = _VERSIONED.fullmatch(name)
    return versioned[1] if versioned else _ALIASES.get(name, name)


def operands(words: Sequence[str], valued: Sequence[str] = ()) -> list[str]:
    """What follows the program's name, without options."""
    return [word for before, word in pairwise(words) if word[:1] not in "-" and before not in valued]


def values(words: Sequence[str], *options: str) -> list[str]:
    """What these options were given, as `-o X` or `--out=X`."""
    found = [(word, value) for word, value in pairwise((*words, "")) if word.partition("=")[0] in options]
    return list(filter(None, [value if word in options else word.partition("=")[2] for word, value in found]))


def normal_form(argv: Sequence[str]) -> Words:
    name, rest = program_name(argv[0]), tuple(argv[1:])
    if name == "coverage" and rest[:1] == ("run",):
        name, rest = "python", rest[1:]
    if name in ("python", "pypy", "php", "node"):
        return _interpreted(name, rest)
    if name == "bun":
        script = rest[rest[:1] == ("run",) :][:1]
        if not rest or rest[0] in ("test", "build", "-e", "--eval", "-") or _SCRIPT.fullmatch("".join(script)):
            return (name, *rest)
        name = "npm"
    if name == "deno" and rest[:1] == ("task",):
        return (name, "run", *rest[1:])
    if name in programs.TASK_RUNNERS:
        return _task_first(name, rest)
    if name in _GOAL_DRIVEN or name in ("cargo", "go"):
        return _goal_first(name, rest)
    return (name, *rest)


def _interpreted(name: str, rest: Words) -> Words:
    if name == "node" and "--test" in rest:
        return (name, "--test", *(word for word in rest if word != "--test"))
    while rest and rest[0].startswith("-") and rest[0] not in _INTERPRETER_OPTIONS:
        if name == "node" and rest[0] in ("--check", "--eval"):
            break
        rest = rest[2 if rest[0] in ("-W", "-X", "--require", "--import") else 1 :]
    if rest[:1] == ("-m",) and len(rest) > 1:
        return normal_form(rest[1:]) if programs.is_program(rest[1]) and rest[1] != "python" else (name, *rest)
    script = (program_name(rest[0]), *rest[1:]) if rest else ("",)
    return (
        script if script[0] == "setup.py" or programs.ROLES.get(programs.listed(script)) == "tests" else (name, *rest)
    )


def _goals(words: Words) -> list[int]:
    pairs = enumerate(pairwise(("", *words)))
    return [at for at, (before, word) in pairs if word[:1] not in "-+" and "=" not in word and before not in _VALUED]


def _task_first(name: str, words: Words) -> Words:
    """A task comes after `run`. The runner's own subcommands, and programs that it only launches, have no `run`."""
    words = tuple(word for word in words if word != "--")
    goals = _goals(words)
    if not goals:
        return (name, "install") if name == "npm" and not words else (name, "run", "", *words)
    first, others = words[goals[0]], (*words[: goals[0]], *words[goals[0] + 1 :])
    if first in ("run", "run-script", "r") and name not in ("make", "just", "task") and len(goals) > 1:
        first, others = words[goals[1]], tuple(word for at, word in enumerate(words) if at not in goals[:2])
    elif name == "npm" and first in ("i", "install"):
        return (name, "add" if goals[1:] and {"-g", "--global", "--no-save"}.isdisjoint(words) else "install", *others)
    elif programs.listed((name, first, *others)):
        return (name, first, *others)
    elif name == "npm" and first not in ("build", "test", "format") and programs.is_program(first) and len(first) > 2:
        return normal_form((first, *others))
    return (name, "run", "test" if first == "t" else first, *others)


def _goal_first(name: str, words: Words) -> Words:
    goals = _goals(words)
    if not goals:
        return (name, *words)
    tests = next((at for at in goals if _TEST_GOAL.fullmatch(words[at])), None) if name in _GOAL_DRIVEN else None
    at = goals[0] if tests is None else tests
    others = (*(word for word in words[:at] if word != "clean"), *words[at + 1 :])
    return (name, words[at], *others) if tests is None or words[at] == "test" else (name, "test", words[at], *others)
