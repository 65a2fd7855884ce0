"""Shares out one call's exit status and output among the simple commands in it."""

import re
from collections.abc import Callable

from msgspec import Struct

from trajstore_replay.log.roles import name_of
from trajstore_replay.results.printed import has_traceback, read_outcome
from trajstore_replay.shell.commands import Part
from trajstore_replay.shell.effects import Run
from trajstore_replay.shell.parsing import Command
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.events import Result, ResultStatus


class Exit(Struct, frozen=True):
    status: ResultStatus
    code: int | None = None


HIDDEN = Exit("unknown")
_OK = Exit("ok", 0)
_COMPLAINT = r"(?!.*(?:[Ww]arning|offset|fuzz))"
_GIT_COMPLAINT = deferred(r"^(?:error|fatal): |^No (?:local changes to save|stash entries)", re.M)
_PATCH_COMPLAINT = deferred(r"^patch: \*\*\*|^(\d+) out of \1 hunks? (?:FAILED|ignored)|can't find file to patch", re.M)


def exit_of(result: Result | None) -> Exit:
    if result is None:
        return HIDDEN
    if result.status in ("ok", "error", "unknown") and result.exit_code is not None:
        return Exit("error", result.exit_code) if result.exit_code else _OK
    return Exit(result.status, result.exit_code)


def exits(parts: list[Part], whole: Exit, output: Callable[[], str]) -> list[Exit | None]:
    """How each command ended. None: it did not run, or it failed and so did nothing."""
    if len(parts) == 1 and whole.status == "ok":
        return [whole]
    if not any(effects for _, effects in parts):
        return [None] * len(parts)
    commands = [command for command, _ in parts]
    result: list[Exit | None] = [HIDDEN] * len(parts)
    # The commands of the closing `&&` chain are the ones that the status speaks for.
    start = len(parts) - 1
    while start > 0 and commands[start].joint in ("&&", "|"):
        start -= 1
    chain = [at for at in range(max(start, 0), len(parts)) if not _masked(commands, at)]
    if whole.status == "ok":
        for at in chain if parts and commands[start].joint != "||" else ():
            result[at] = _OK
    elif whole.status == "error" and chain:
        culprit = _culprit(parts, chain, output())
        result[culprit:] = [whole, *[None] * (len(parts) - culprit - 1)]
        for at in chain[: chain.index(culprit)]:
            result[at] = _OK
    elif whole.status != "unknown":
        slow = [at for at, part in enumerate(parts) if _runs(part) and not part[0].background]
        for at in range(slow[-1] if slow else len(parts), len(parts)):
            result[at] = whole if at == slow[-1] else None
    for at, (command, effects) in enumerate(parts):
        if not effects or result[at] is None:
            continue
        if command.joint == "||" and not _failed_aloud(output()):
            result[at] = None
        elif _runs(parts[at]):
            result[at] = _echoed(commands, at, output()) or result[at]
        elif result[at] is not _OK and not command.outputs and _complains(command, output):
            result[at] = None
    return result


def _runs(part: Part) -> bool:
    return any(isinstance(effect, Run) for effect in part[1])


def _masked(commands: list[Command], at: int) -> bool:
    command = commands[at]
    return command.tested or command.background or (at + 1 < len(commands) and commands[at + 1].joint == "|")


def _culprit(parts: list[Part], chain: list[int], output: str) -> int:
    """Which command of an `&&` chain ended it."""
    if len(chain) == 1:
        return chain[0]
    for at in chain:
        if not _runs(parts[at]) and _complains(parts[at][0], lambda: output):
            return at
    runs = [at for at in chain if _runs(parts[at])]
    # A search that finds nothing fails without a word.
    searches = [at for at in chain if parts[at][0].argv[0] in ("grep", "rg", "test", "git")]
    if not runs:
        silent = [at for at in searches if parts[at][0].argv[0] != "git" and not output.strip()]
        return silent[-1] if silent else chain[-1]
    outcome = read_outcome(output, None, "unknown")
    for at in runs:
        run = next(effect for effect in parts[at][1] if isinstance(effect, Run))
        if run.file and re.search(rf"{re.escape(name_of(run.file))}(?:\", line|:|')", output):
            return at
        if run.kind == "tests" and outcome.summarised and outcome.result == "failed":
            return at
        if run.kind == "build" and re.search(r"\berror\b|\*\*\* ", output) and not has_traceback(output):
            return at
    last_ran_tests = any(isinstance(effect, Run) and effect.kind == "tests" for effect in parts[runs[-1]][1])
    if outcome.result == "passed" and (chain[-1] in searches or (outcome.summarised and last_ran_tests)):
        return chain[-1]
    return runs[-1]


def _complains(command: Command, output: Callable[[], str]) -> bool:
    name = name_of(command.argv[0])
    if name == "git":
        return command.argv[1:2] not in (("diff",), ("add",)) and bool(_GIT_COMPLAINT.search(output()))
    if name == "sh":
        return bool(re.search(r"sh: .*(?:[Ss]yntax error|unexpected EOF)", output()[:500]))
    if name == "patch":
        return bool(_PATCH_COMPLAINT.search(output()))
    # `rm` goes on to its other operands.
    if name == "rm" or f"{name}: " not in output():
        return False
    return bool(re.search(rf"^(?:\S*sh: (?:line )?(?:\d+: )?)?{re.escape(name)}: {_COMPLAINT}", output(), re.M))


def _failed_aloud(output: str) -> bool:
    return read_outcome(output, None, "unknown").result != "passed" and bool(output.strip())


def _echoed(commands: list[Command], at: int, output: str) -> Exit | None:
    """The status that a following `echo "exit $?"` printed."""
    following = commands[at + 1] if at + 1 < len(commands) else None
    if following is None or following.argv[0] != "echo" or following.joint == "|":
        return None
    before, found, after = " ".join(following.argv[1:]).partition("$?")
    if not found or "$" in before:
        return None
    codes = re.findall(
        rf"{re.escape(before) or '^'}(\d{{1,3}}){re.escape(after.partition('$')[0]) or '$'}", output, re.M
    )
    earlier = sum(command.argv == following.argv for command in commands[: at + 1])
    if not codes:
        return None
    code = int(codes[min(earlier, len(codes) - 1)] if before else codes[-1])
    return Exit("error" if code else "ok", code)
