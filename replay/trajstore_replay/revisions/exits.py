"""Works out, from a call's exit status and its output, which of its commands ran and how each ended."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from trajstore_replay.results.printed import read_outcome
from trajstore_replay.revisions import signs
from trajstore_replay.revisions.shares import OutputShare, shares
from trajstore_replay.shell.commands import Part, runs_tests
from trajstore_replay.shell.effects import Run, View
from trajstore_replay.shell.flow import FAILED, Course, trace
from trajstore_replay.shell.simple import Command
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.events import Result, ResultStatus


class Exit(Struct, frozen=True):
    status: ResultStatus
    code: int | None = None


HIDDEN, _OK = Exit("unknown"), Exit("ok", 0)
_SUCCEEDED = {"ok": True, "error": False}
_SKIPS_EMPTY = deferred(r"-0?[rI]|--no-run-if-empty")


class Ending(Struct, gc=False):
    # None: it may have run.
    ran: bool | None
    exit: Exit
    # As much of the output as can be its own.
    output: str = ""
    # If it had printed an error, the output would show that.
    heard: bool = True
    # Another program may have printed some of that output, and (with `contested`) may have failed.
    shared: bool = False
    contested: bool = False
    # The filters that may have dropped some of it.
    cut_by: str = ""


def exit_of(result: Result | None) -> Exit:
    if result is None:
        return HIDDEN
    if result.status in ("ok", "error", "unknown") and result.exit_code is not None:
        return Exit("error", result.exit_code) if result.exit_code else _OK
    return Exit(result.status, result.exit_code)


def endings(parts: Sequence[Part], whole: Ending) -> list[Ending]:
    """`whole` is how the call, or the script that these commands make up, ended."""
    first, output = parts[0][0], whole.output
    if len(parts) == 1 and whole.exit.status != "unknown" and not first.background and first.leads[1] == FAILED:
        heard = whole.heard and first.errors == "all"
        return [
            Ending(
                whole.ran,
                whole.exit,
                "" if first.is_mute else output,
                heard,
                whole.shared,
                whole.contested,
                whole.cut_by,
            )
        ]
    leads, succeeded = [command.leads for command, _ in parts], _SUCCEEDED.get(whole.exit.status)
    courses = trace(leads, succeeded, {}) or trace(leads, succeeded := None, {}) or []
    shared = shares(parts, courses, output)
    statuses = signs.echoed_statuses(parts, output) if len(parts) > 1 else {}
    known: signs.Signs = {}
    for more in _signs(parts, courses, whole, shared, statuses):
        # The stronger signs come first, and one that contradicts them is dropped.
        merged = {**more, **{at: _both(course, more.get(at)) for at, course in known.items()}}
        if more and (narrowed := trace(leads, succeeded, merged)):
            known, courses = merged, narrowed
    result = []
    for at, ((command, _), (ran, worked)) in enumerate(zip(parts, courses, strict=True)):
        exit = HIDDEN if worked is None else _OK if worked else Exit("error", statuses.get(at))
        if worked is False and command.leads[1] == FAILED and whole.exit.status == "error":
            exit = whole.exit
        text, rivals = shared.get(at, OutputShare(""))
        rivals = tuple(other for other in rivals if courses[other].ran is not False)
        contested = whole.contested or any(not courses[other].succeeded for other in rivals)
        heard = whole.heard and _is_heard(command, output)
        cut_by = "" if output.count("\n") + 1 < command.kept_lines else command.cut_by
        shares_it = whole.shared or bool(rivals)
        result.append(Ending(ran and whole.ran, exit, text, heard, shares_it, contested, cut_by or whole.cut_by))
    return result if whole.exit.status in ("ok", "error", "unknown") else _cut_short(parts, result, whole.exit)


def of_started(command: Command, ending: Ending) -> Ending:
    """How a program ended that `find` or `xargs` starts for each file. There may be none, and `find` drops statuses."""
    name, *words = command.argv
    needs_files = name == "find" or (name == "xargs" and any(map(_SKIPS_EMPTY.match, words[:3])))
    if not needs_files or ending.exit.status != "ok":
        return ending
    if not ending.output.strip():
        return replace(ending, ran=None, exit=HIDDEN)
    return replace(ending, exit=HIDDEN) if name == "find" and ";" in words else ending


def _is_heard(command: Command, output: str) -> bool:
    return command.errors == "all" or (command.errors == "some" and output.count("\n") + 1 < command.kept_lines)


def _both(course: Course, other: Course | None) -> Course:
    ran, succeeded = (mine if mine is not None else its for mine, its in zip(course, other or course, strict=True))
    return Course(ran, succeeded)


def _signs(
    parts: Sequence[Part],
    courses: Sequence[Course],
    whole: Ending,
    shared: dict[int, OutputShare],
    statuses: dict[int, int],
) -> Iterator[signs.Signs]:
    yield {at: Course(None, not code) for at, code in statuses.items()}
    branches = any(course.ran is None for course in courses)
    unsettled = (part for course, part in zip(courses, parts, strict=True) if course.succeeded is None)
    if len(shared) < 2 and not branches and not any(map(_acts, unsettled)):
        return
    shown, absent = signs.echoes(parts, courses, whole.output)
    loud, silent = signs.complaints(parts, whole.output, failed=whole.exit.status != "ok")
    own = (
        {at: share.text for at, share in shared.items() if not share.rivals and runs_tests(parts[at])}
        if branches
        else {}
    )
    results = {at: outcome for at, text in own.items() if (outcome := read_outcome(text, None, "unknown")).summarised}
    yield {at: Course(True, False if outcome.result == "failed" else None) for at, outcome in results.items()}
    yield shown
    yield signs.only_printer(parts, shared, whole.output)
    yield loud
    yield signs.tracebacks(parts, whole.output)
    yield {at: Course(True, True) for at, outcome in results.items() if outcome.result == "passed"}
    if whole.heard and (whole.output or whole.exit.status != "unknown"):
        yield absent
    if whole.heard:
        yield silent


def _acts(part: Part) -> bool:
    """Whether it matters to other commands how this one ended."""
    command, effects = part
    return command.enters != "." or not all(isinstance(effect, Run | View) for effect in effects)


def _cut_short(parts: Sequence[Part], ended: list[Ending], exit: Exit) -> list[Ending]:
    """A timeout or a cancel struck while some slow command ran. What follows it may not have run."""
    slow = [
        at
        for at, (command, effects) in enumerate(parts)
        if not command.background and (command.argv[0] == "sleep" or any(isinstance(each, Run) for each in effects))
    ]
    for at, ending in enumerate(ended):
        if at in slow and ending.exit is HIDDEN:
            ending.exit = exit
        if ending.ran and (not slow or at > slow[0]):
            ending.ran = None
    return ended
