"""Whether a command's write took effect, given how the command ended."""

import re

from trajstore_replay.revisions.exits import Ending
from trajstore_replay.revisions.trail import written_paths
from trajstore_replay.shell.commands import leaves_files
from trajstore_replay.shell.effects import Copy, Effect, Git, Opaque, Patch, Put, Remove, Write
from trajstore_replay.shell.simple import Command
from trajstore_replay.text.patterns import deferred

_MAX_FILES = 50
_QUIET = frozenset({"-q", "--quiet", "--silent"})
_NOT_STARTED = deferred(r"command not found|: not found|sh: .*(?:[Ss]yntax error|unexpected EOF)")
_HALF_DONE = deferred(r"CONFLICT|^(\d+) out of (?!\1 )\d+ hunks|patching file[\s\S]*patching file", re.M)


def _is_complained_of(effect: Write, output: str) -> bool:
    paths = (*written_paths(effect), effect.source) if isinstance(effect, Copy) else written_paths(effect)
    return any(f"{path}'" in output or f"{path}:" in output for path in paths)


def _shows_all(command: Command, ending: Ending) -> bool:
    """If not, the words that nothing changed may be another command's, or about some of the files."""
    return command.shown != "none" and not ending.cut_by and _QUIET.isdisjoint(command.argv)


def took_effect(command: Command, effect: Write, effects: list[Effect], ending: Ending, output: str) -> bool | None:
    """None: it may have."""
    status, paths = ending.exit.status, written_paths(effect)
    if (
        isinstance(effect, Opaque)
        and effect.unless
        and _shows_all(command, ending)
        and re.search(effect.unless, output)
    ):
        return False
    if status == "ok" and ending.ran:
        return True
    if isinstance(effect, Put) and any(path == effect.path for path, _ in command.outputs):
        return False if re.search(rf"sh: .*{re.escape(paths[0])}: ", output) else ending.ran
    if isinstance(effect, Remove):
        return False if _is_complained_of(effect, output) else ending.ran
    if status != "error":
        return ending.ran if status == "ok" or (isinstance(effect, Git) and leaves_files(effect)) else None
    if isinstance(effect, Opaque):
        refused = command.argv[0] == "git" and "CONFLICT" not in output and "error: could not" not in output
        return False if refused or _NOT_STARTED.search(output[:500]) else None
    if isinstance(effect, Git | Patch):
        return None if _HALF_DONE.search(output) else False
    # A program that is given several files goes on to the next.
    others = (each for each in effects if isinstance(each, Write))
    went_on = len(effects) > _MAX_FILES or any(_is_complained_of(each, output) for each in others)
    return None if went_on and not _is_complained_of(effect, output) else False
