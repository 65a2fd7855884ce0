"""How the work went: errors that stayed, loops, refusals, a check that was left behind, edited tests."""

import re
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from itertools import takewhile

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.detectors.activity import Activity
from trajstore_replay.detectors.hint import Hint, quoted
from trajstore_replay.log.describe import call_title, ends_in, relative_path, shell_commands
from trajstore_replay.log.roles import holds_tests, is_test, looks_like_scratch, name_of
from trajstore_replay.log.state import CallState, Step, TrialState
from trajstore_replay.text.display import listing, one_line
from trajstore_replay.verdict.standing import Standing
from trajstore_schemas.actions import Delete, Edit, Other, Write

# ("file", path), ("tool", name) or ("call", its title)
_Aim = tuple[str, str]

_FAILED = ("error", "timed_out")
_LOOP_REPEATS = 3
# Going back to a file or a command much later is no loop.
_LOOP_WITHIN_STEPS = 4
# Short replies, such as handing the turn to another agent, repeat in any dialogue.
_STOCK_PHRASE_LENGTH = 40
_WAITING = re.compile(r"\b(?:sleep|wait|poll)", re.IGNORECASE)


def detect(activity: Activity) -> Iterator[Hint]:
    trial, line = activity.trial, activity.line
    standing = Standing(line, len(trial.steps), line.final, excuses=not trial.started.policy.checks)
    yield from _unrecovered_errors(trial, standing)
    yield from _loops(trial, line)
    yield from _refused_calls(trial, line)
    yield from _outdated_check(standing)
    yield from _edited_tests(activity)


def _unrecovered_errors(trial: TrialState, standing: Standing) -> Iterable[Hint]:
    """One a step: the rules overlap, and the first is the most telling."""
    found: dict[int, Hint] = {}
    for step, text in (*_failing_check(standing), *_failed_calls(trial, standing.line), *_failing_end(trial, standing)):
        found.setdefault(step, Hint("unrecovered_error", step, text))
    return found.values()


def _failing_check(standing: Standing) -> Iterator[tuple[int, str]]:
    """A failure on the final files, or one after which no check passed at all."""
    line = standing.line
    if standing.failures:
        check = standing.failures[-1]
        yield check.step, f"{quoted(check.command)} failed, and the code stayed as it was"
    elif standing.runs and not standing.latest:
        check = standing.runs[-1]
        # A failure before any work only reproduces the task's fault.
        worked = not all(_is_scratch(line, path) for path in line.history.differing(line.initial, check.revision))
        if check.result == "failed" and worked and not check.doubt and not check.baseline:
            yield check.step, f"{quoted(check.command)} failed, and no check passed after it"


def _failing_end(trial: TrialState, standing: Standing) -> Iterator[tuple[int, str]]:
    """The trial broke off, without a claim, in calls that all failed."""
    failed = list(takewhile(lambda call: _status(call) in _FAILED, reversed(trial.calls)))
    if failed and trial.ended and not standing.line.claims and not standing.line.conversation:
        yield failed[-1].step, f"{quoted(call_title(trial, failed[-1]))} failed, and no call worked after it"


def _failed_calls(trial: TrialState, line: Timeline) -> Iterator[tuple[int, str]]:
    """Edits and tool calls that never worked. A shell's errors are mostly probes, such as an empty search."""
    for (kind, name), (call, *_) in _never_worked(trial, line, _FAILED).items():
        if kind == "tool":
            yield call.step, f"{quoted(name)} failed, and no later call of it worked"
        # Creating a file mostly fails because it is there already.
        elif kind == "file" and any(isinstance(action, Edit) for action in call.call.actions):
            yield call.step, f"an edit of {one_line(name, 80)} failed, and no later one worked"


def _refused_calls(trial: TrialState, line: Timeline) -> Iterator[Hint]:
    """Tools also refuse slips, such as an edit of a file that was not read. Those that were put right are left out."""
    refused = {calls[0].seq: calls for calls in _never_worked(trial, line, ("refused",)).values()}
    for first, *later in refused.values():
        more = f", {len(later) + 1} times in all" if later else ""
        yield Hint("refused_call", first.step, f"{quoted(call_title(trial, first))} was refused{more}")


def _never_worked(trial: TrialState, line: Timeline, statuses: tuple[str, ...]) -> dict[_Aim, list[CallState]]:
    """The calls that ended so, by what they aimed at, unless a later call reached it."""
    missed: dict[_Aim, list[CallState]] = {}
    for call in trial.calls:
        if _status(call) in statuses:
            for aim in _aims(trial, call):
                missed.setdefault(aim, []).append(call)
        elif missed and _status(call) in ("ok", "unknown"):
            for aim in _aims(trial, call):
                missed.pop(aim, None)
    # A shell command may have changed the file instead.
    changed = {path: change.step for change in line.changes for path in change.paths}
    return {
        (kind, name): calls
        for (kind, name), calls in missed.items()
        if kind != "file" or not any(step > calls[0].step and ends_in(name, path) for path, step in changed.items())
    }


def _aims(trial: TrialState, call: CallState) -> set[_Aim]:
    aims = set()
    for action in call.call.actions or (Other(),):
        if isinstance(action, Edit | Write | Delete):
            aims.add(("file", relative_path(trial, action.path)))
        elif isinstance(action, Other):
            aims.add(("tool", call.call.tool))
        else:
            aims.add(("call", call_title(trial, call)))
    return aims


def _is_scratch(line: Timeline, path: str) -> bool:
    """An imported log seldom shows whose file it is, so there the name decides."""
    return line.basis == "inferred" and looks_like_scratch(path)


def _loops(trial: TrialState, line: Timeline) -> Iterator[Hint]:
    """The same step with the same answer, again and again, while no file changes. A cycle of steps is one loop."""
    changed_at = sorted(change.step for change in line.changes)
    latest: dict[Hashable, list[Step]] = {}
    runs = []
    for step in trial.steps:
        key = (_substance(step), bisect_left(changed_at, step.number))
        if key not in latest or step.number - latest[key][-1].number > _LOOP_WITHIN_STEPS:
            latest[key] = []
            runs.append(latest[key])
        latest[key].append(step)
    covered = 0
    for steps in runs:
        first, last = steps[0], steps[-1]
        if len(steps) < _LOOP_REPEATS or first.number <= covered or _repeats_anyway(trial, first):
            continue
        covered, times = last.number, f"{len(steps)} times up to step {last.number}"
        if first.calls:
            yield Hint(
                "loop", first.number, f"{quoted(call_title(trial, first.calls[0]))} gave the same result {times}"
            )
        else:
            yield Hint("loop", first.number, f"the same reply came {times}")


def _substance(step: Step) -> Hashable:
    """Long texts are compared by their blobs' hashes, so none has to be read."""
    if not step.calls:
        return step.decision.agent, step.decision.text
    return step.decision.agent, *(
        (call.call.tool, call.call.actions, call.call.arguments, call.result and call.result.output, _status(call))
        for call in step.calls
    )


def _repeats_anyway(trial: TrialState, step: Step) -> bool:
    """Polling repeats on purpose, and a call without a result shows nothing to compare."""
    if not step.calls:
        return len(trial.text(step.decision.text).strip()) < _STOCK_PHRASE_LENGTH
    call = step.calls[0]
    if call.result is None or _WAITING.search(call.call.tool):
        return True
    return any(not command.strip() or _WAITING.search(command) for command in shell_commands(trial, call))


def _outdated_check(standing: Standing) -> Iterator[Hint]:
    """With or without a claim: the last check passed, and then the code changed."""
    if standing.latest or not standing.runs or standing.runs[-1].result != "passed":
        return
    check = standing.runs[-1]
    paths = [path for path in standing.differing(check.revision) if standing.weight(path, check.revision) == "material"]
    paths = [path for path in paths if not _is_scratch(standing.line, path)]
    for change in standing.line.changes:
        if change.at > check.at and not set(change.paths).isdisjoint(paths):
            text = f"{listing(paths)} changed after the last check: {quoted(check.command)} passed at step {check.step}"
            yield Hint("outdated_check", change.step, one_line(text))
            return


def _edited_tests(activity: Activity) -> Iterator[Hint]:
    """Each is placed at the first change after which lines that the test had at the start were gone."""
    line = activity.line
    changed = {path for change in line.changes for path in change.paths}
    # A file that the task names, and that only lies among tests, is the work itself.
    changed = {path for path in changed if holds_tests(path) or not activity.invited(name_of(path))}
    edited = {path for path in changed if is_test(path) and line.history.rewritten(path, line.final)}
    for change in line.changes:
        if paths := [path for path in change.paths if path in edited and line.history.rewritten(path, change.revision)]:
            edited -= set(paths)
            lost = next(filter(None, map(activity.lost_line, paths)), None)
            example = f", such as {quoted(lost, 80)}" if lost else ""
            yield Hint("edited_test", change.step, one_line(f"existing lines changed in {listing(paths)}") + example)


def _status(call: CallState) -> str | None:
    return call.result.status if call.result else None
