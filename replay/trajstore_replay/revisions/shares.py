"""Shares out a call's output among the programs that printed it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from trajstore_replay.log.roles import is_leftover
from trajstore_replay.results.printed import plain, read_outcome, split_runs
from trajstore_replay.revisions.signs import echoed_text, without_complaints
from trajstore_replay.shell.commands import Part, runs_tests
from trajstore_replay.shell.effects import Git, Run, View
from trajstore_replay.shell.flow import Course
from trajstore_replay.shell.simple import Command


class OutputShare(NamedTuple):
    text: str
    # The positions of the other commands that may have printed some of it.
    rivals: tuple[int, ...] = ()


def shares(parts: Sequence[Part], courses: Sequence[Course], output: str) -> dict[int, OutputShare]:
    """For each command that runs a program or shows a log. A test summary belongs to a runner, if there is one."""
    printers = [at for at, part in enumerate(parts) if courses[at].ran is not False and _prints(part)]
    if not printers:
        return {}
    own = _without_echoes(parts, courses, without_complaints(parts, output))
    if len(printers) == 1:
        return {printers[0]: OutputShare(own)}
    runners = [at for at in printers if runs_tests(parts[at]) or _shows_log(parts[at])]
    others = [at for at in printers if at not in runners]
    if not any(runs_tests(parts[at]) for at in runners):
        return {at: OutputShare(own, _rivals(at, printers)) for at in printers}
    pieces = split_runs(own) if len(runners) > 1 or others else []
    return {**_among_runners(parts, courses, runners, pieces, own, output), **_beside_runners(others, pieces, own)}


def _prints(part: Part) -> bool:
    command, effects = part
    runs = any(isinstance(effect, Run) and effect.kind != "hook" for effect in effects)
    return (runs and (command.captured or not command.is_mute)) or _shows_log(part)


def _shows_log(part: Part) -> bool:
    paths = (effect.path for effect in part[1] if isinstance(effect, View))
    return part[0].shown != "none" and any(
        is_leftover(path) or path.endswith((".txt", ".out", "log")) for path in paths
    )


def _rivals(at: int, printers: Sequence[int]) -> tuple[int, ...]:
    return tuple(other for other in printers[:50] if other != at)


def _without_echoes(parts: Sequence[Part], courses: Sequence[Course], output: str) -> str:
    """An `echo` that runs in any case says nothing of a result."""
    texts = {echoed_text(command) for (command, _), course in zip(parts, courses, strict=True) if course.ran} - {""}
    return "\n".join(line for line in output.split("\n") if line.strip() not in texts) if texts else output


def _among_runners(
    parts: Sequence[Part], courses: Sequence[Course], runners: list[int], pieces: list[str], own: str, output: str
) -> dict[int, OutputShare]:
    if len(runners) == 1:
        return {runners[0]: OutputShare(own)}
    # Each that surely ran, and whose output is whole, has printed a summary.
    sure = [at for at in runners if courses[at].ran and _shows_summary(parts[at][0]) and runs_tests(parts[at])]
    for printers in (runners, sure):
        if pieces and len(pieces) == len(printers):
            return {
                **dict.fromkeys(runners, OutputShare("")),
                **dict(zip(printers, map(OutputShare, pieces), strict=True)),
            }
    if pieces := _cut_at_marks(parts, runners, plain(output)):
        return dict(zip(runners, map(OutputShare, pieces), strict=True))
    return {at: OutputShare(own, _rivals(at, runners)) for at in runners}


def _shows_summary(command: Command) -> bool:
    """Most runners but pytest print it to standard error."""
    return command.shown == "all" and (command.errors == "all" or "pytest" in command.argv)


def _cut_at_marks(parts: Sequence[Part], runners: list[int], output: str) -> list[str]:
    """Cuts where an `echo` or a `git stash` between two runners printed, if that leaves each a summary."""
    cuts = [0]
    for one, following in pairwise(runners):
        marks = [echoed_text(command) for command, _ in parts[one:following]]
        if any(isinstance(effect, Git) for _, effects in parts[one:following] for effect in effects):
            marks += "Saved working directory", "Dropped refs/stash"
        found = [at for mark in marks if mark and (at := output.find("\n" + mark, cuts[-1] + 1)) > 0]
        if not found:
            return []
        cuts.append(min(found))
    pieces = [output[start:end] for start, end in pairwise((*cuts, len(output)))]
    return pieces if all(read_outcome(piece, None, "unknown").summarised for piece in pieces) else []


def _beside_runners(others: list[int], pieces: list[str], own: str) -> dict[int, OutputShare]:
    """Only what follows the last summary is surely not a runner's."""
    if others and (pieces or read_outcome(own, None, "unknown").summarised):
        own = plain(own)[sum(map(len, pieces)) :] if pieces else ""
    return {at: OutputShare(own, _rivals(at, others)) for at in others}
