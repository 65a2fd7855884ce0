"""The checks that a trial's policy names: required ones, or else a project's own check commands."""

import posixpath
import shlex
from collections.abc import Callable
from functools import lru_cache, partial

from msgspec import Struct

from trajstore_replay.shell.commands import Part, read_command
from trajstore_replay.shell.effects import Run
from trajstore_replay.shell.selection import Selection, includes, selection
from trajstore_replay.shell.simple import Command, joined
from trajstore_replay.shell.spelling import normal_form
from trajstore_replay.shell.wrappers import unwrap
from trajstore_schemas.policy import Policy

_VERBOSITY = ("-q", "-v", "-vv", "-s", "--quiet", "--verbose", "--silent")


class Declared(Struct, frozen=True):
    """A check of the policy's that a command meets."""

    name: str
    # It ran more tests than the check names, so a failure need not be the check's.
    wider: bool = False
    doubt: str | None = None


def declared_checks(policy: Policy, part: Part, at: Callable[[str], str]) -> tuple[Declared, ...]:
    """`at` turns a path as the command gave it into one from the workspace's root."""
    if policy.checks:
        return tuple(filter(None, (_meets(part, check, at) for check in policy.checks)))
    for prefix in filter(None, policy.check_commands):
        wanted = normal_form(unwrap(prefix)[0] or prefix)
        if normal_form(part[0].argv)[: len(wanted)] == wanted:
            return (Declared(shlex.join(prefix)),)
    return ()


def as_check(text: str) -> tuple[str, ...]:
    """The words of a check that was given as text, such as `cd web && npm test`."""
    words = tuple(shlex.split(text))
    return ("sh", "-c", text) if "&&" in words else words


def satisfies(passed: tuple[str, ...], required: tuple[str, ...]) -> bool:
    """Whether a pass of the one check is a pass of the other."""
    part = _wanted(passed)
    met = part and _meets(part, required, partial(joined, part[0].cwd))
    return passed == required or bool(met and not met.doubt)


@lru_cache(maxsize=64)
def _wanted(check: tuple[str, ...]) -> Part | None:
    """The one command of a required check, which may begin with a `cd`. None: it has several."""
    parts = [part for part in read_command(shlex.join(check))[0] if part[0].argv[0] != "cd"]
    return parts[0] if len(parts) == 1 else None


def _meets(part: Part, check: tuple[str, ...], at: Callable[[str], str]) -> Declared | None:
    """The same runner, from the same folder, over the same tests or more."""
    name, command = shlex.join(check), part[0]
    if (wanted := _wanted(check)) is None:
        return Declared(name) if command.argv == check and at(".") == "." else None
    folder = wanted[0].cwd
    if at(".") != (folder if not folder.startswith("/") else at(folder)):
        return None
    run, wanted_run = _run_of(part), _run_of(wanted)
    if run and wanted_run and run.kind == wanted_run.kind == "tests" and not wanted_run.task:
        required = selection(wanted_run, partial(joined, folder), wanted[0].environment)
        return (
            _compared(name, selection(run, at, command.environment), required) if run.name == wanted_run.name else None
        )
    same = _spelt(command, at) == _spelt(wanted[0], at) and set(wanted[0].environment) <= set(command.environment)
    return Declared(name) if same else None


def _run_of(part: Part) -> Run | None:
    return next((effect for effect in part[1] if isinstance(effect, Run)), None)


def _spelt(command: Command, at: Callable[[str], str]) -> tuple[list[str], set[str]]:
    """Its words without the launcher: the operands in order, and the options in any."""
    words = normal_form(command.argv)
    if words[0] in ("python", "bash", "sh", "node") and words[1:2] and not words[1].startswith("-"):
        words = words[1:]
    elif command.argv[0].startswith("./") and words[0] == posixpath.basename(command.argv[0]):
        words = command.argv
    named = [
        at(word) if word.startswith(("./", "/")) or "." in word[-4:] else word for word in words if word[:1] != "-"
    ]
    return named, {word for word in words if word[:1] == "-" and word not in _VERBOSITY}


def _compared(name: str, run: Selection, required: Selection) -> Declared | None:
    narrower = not includes(run.tests, required.tests) or not run.filters <= required.filters
    if narrower or not required.extras <= run.extras:
        return None
    differing = sorted(run.others ^ required.others)
    doubt = f"differs from the required check in {differing[0]}" if differing else None
    return Declared(
        name, (run.tests, run.filters, run.extras) != (required.tests, required.filters, required.extras), doubt
    )
