"""What each step did, in a few words: "edit pricing.py +3 -1", "pytest: 2 failed"."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, NamedTuple

from trajstore_replay.checks.facts import Check
from trajstore_replay.log.describe import call_title, ends_in, shell_commands, step_title
from trajstore_replay.log.state import CallState, Step, TrialState
from trajstore_replay.model.steps import StepView
from trajstore_replay.shell import effects
from trajstore_replay.text.display import listing, looks_binary, one_line
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.actions import Delete, Edit, Submit, Undo, Write
from trajstore_schemas.events import Change

if TYPE_CHECKING:
    from trajstore_replay.shell.commands import Part

_LONGEST = 300
_FILES_NAMED = 2
# difflib takes quadratic time on some inputs.
_MOST_COMPARED_LINES = 2_000
_CHANGE_OF_FOLDER = deferred(r"^cd \S+ && ")
_SCRIPT = deferred(r"[\w.-]+\.[a-z]{1,3}(?=\s|$)")
_EXCEPTION = deferred(r"(?m)^(?:\w+\.)*(\w+(?:Error|Exception))\b")
_LINE_SPAN = deferred(r"(\d+),(\d+)p")
_FILE_READERS = ("cat", "sed", "head", "tail", "nl")
_GIT_VERBS = {"restore": "restore", "stash": "stash", "pop": "unstash", "clean": "delete"}


class _FileWords(NamedTuple):
    verb: str
    # Lines added and removed. None: the record does not show them.
    counts: tuple[int, int] | None = None


def step_words(trial: TrialState, steps: Sequence[StepView]) -> list[str]:
    """One printable line for each step, in order. An imported trial's line counts are those that its edits state."""
    if trial.hashed:
        changed = _hashed_changes(trial)
    else:
        changed = {
            step.number: _logged_changes(trial, step.state, paths) for step in steps if (paths := step.changed_paths)
        }
    return [one_line(_words(trial, step.state, changed.get(step.number, {}), step.checks), _LONGEST) for step in steps]


def file_name(path: str) -> str:
    """The last part of a path, with its folder where that part alone says nothing."""
    name = posixpath.basename(path)
    return "/".join(path.split("/")[-2:]) if name.partition(".")[0] in ("__init__", "index", "mod") else name


def line_counts(old: str, new: str) -> tuple[int, int] | None:
    """The lines added and removed. None if there are too many to compare."""
    before, after = old.splitlines(), new.splitlines()
    for _ in ("the start", "the end"):
        same = len(posixpath.commonprefix([before, after]))
        before, after = before[same:][::-1], after[same:][::-1]
    if min(len(before), len(after)) > _MOST_COMPARED_LINES:
        return None
    kept = sum(block.size for block in SequenceMatcher(None, before, after).get_matching_blocks())
    return len(after) - kept, len(before) - kept


def _words(trial: TrialState, step: Step, changed: dict[str, _FileWords], checks: Sequence[Check]) -> str:
    done = [*_change_words(changed), *dict.fromkeys(_check_words(trial, check) for check in checks)]
    if any(isinstance(action, Submit) for call in step.calls for action in call.call.actions):
        done.append("submit")
    if step.claim is not None or not (done or step.calls):
        done.append(step_title(trial, step).removeprefix("THOUGHT: "))
    if done:
        return "; ".join(done)
    return (f"(+{len(step.calls) - 1}) " if len(step.calls) > 1 else "") + _call_words(trial, step.calls[0])


def _change_words(changed: dict[str, _FileWords]) -> Iterator[str]:
    by_verb: dict[str, list[str]] = defaultdict(list)
    for path, (verb, counts) in changed.items():
        figures = [f"{sign}{count}" for sign, count in zip("+-", counts or (0, 0), strict=True) if count]
        by_verb[verb].append(" ".join([file_name(path), *figures]))
    return (f"{verb} {listing(names, _FILES_NAMED)}" for verb, names in by_verb.items())


def _check_words(trial: TrialState, check: Check) -> str:
    outcome, command = check.outcome, check.command[:_LONGEST].partition("\n")[0]
    script = _SCRIPT.search(command) if check.kind == "script" else None
    if check.kind == "tests":
        name = check.name if check.name.endswith("/test") else posixpath.basename(check.name)
    else:
        name = script[0] if script else "inline script" if "\n" in check.command or " -c " in command else command
    if check.result == "none":
        result = outcome.why or "no result"
    elif outcome.counts_tests and (outcome.failed if check.result == "failed" else outcome.passed):
        counts = {"failed": outcome.failed, "passed": outcome.passed}
        result = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    elif check.result == "failed":
        raised = _EXCEPTION.findall(trial.text(check.call.result.output if check.call.result else "")[-2000:])
        result = f"failed with {raised[-1]}" if raised else "failed"
    else:
        # A script that compares nothing has only run to its end.
        result = "ran" if check.weak else "passed"
    selection = ", ".join(sorted(map(posixpath.basename, check.selection))) if check.kind == "tests" else ""
    return f"{name}: {result}" + (f" ({selection})" if selection else "")


def _call_words(trial: TrialState, call: CallState) -> str:
    parts = [(command, done) for command, done in _shell_parts(trial, call) if command.argv[0] != "cd"]
    if parts and all(command.argv[0] in _FILE_READERS for command, _ in parts):
        done = [effect for _, of_command in parts for effect in of_command]
        if len(done) == 1 and isinstance(done[0], effects.View):
            last = (*parts[-1][0].argv, "")
            span = _LINE_SPAN.fullmatch(last[2]) if last[:2] == ("sed", "-n") else None
            return f"read {file_name(done[0].path)}" + (f":{span[1]}-{span[2]}" if span else "")
    return _CHANGE_OF_FOLDER.sub("", call_title(trial, call)[: 4 * _LONGEST])


def _shell_parts(trial: TrialState, call: CallState) -> "list[Part]":
    # Loaded late: it brings the shell parser.
    from trajstore_replay.shell.commands import read_command

    return [part for command in shell_commands(trial, call) for part in read_command(command)[0]]


def _shell_effects(trial: TrialState, call: CallState) -> list[effects.Effect]:
    return [effect for _, done in _shell_parts(trial, call) for effect in done]


def _hashed_changes(trial: TrialState) -> dict[int, dict[str, _FileWords]]:
    latest = {change.path: change for change in trial.snapshots[0].changes}
    ends: dict[int, dict[str, tuple[Change | None, Change]]] = defaultdict(dict)
    for snapshot in trial.snapshots[1:]:
        of_step = ends[snapshot.step]
        for change in snapshot.changes:
            of_step[change.path] = (
                of_step[change.path][0] if change.path in of_step else latest.get(change.path),
                change,
            )
            latest[change.path] = change
    return {
        step: {path: _compared(trial, old, new, count=len(files) <= 20) for path, (old, new) in files.items()}
        for step, files in ends.items()
    }


def _compared(trial: TrialState, old: Change | None, new: Change, *, count: bool) -> _FileWords:
    if new.digest is None:
        return _FileWords("delete")
    verb = "edit" if old and old.digest else "write"
    before, after = (trial.content(old) if old and old.digest else b"", trial.content(new)) if count else (None, None)
    if before is None or after is None or looks_binary(after):
        return _FileWords(verb)
    return _FileWords(verb, line_counts(before.decode(errors="replace"), after.decode(errors="replace")))


def _logged_changes(trial: TrialState, step: Step, paths: Sequence[str]) -> dict[str, _FileWords]:
    """The timeline says which files changed. The calls may say how."""
    stated: dict[str, list[tuple[str, _FileWords]]] = defaultdict(list)
    for call in step.calls:
        for path, words in _stated(trial, call):
            stated[posixpath.basename(path)].append((posixpath.normpath(path), words))
    # A script may have made the changes that no call names.
    verbs = {words.verb for _, words in stated[""]}
    scripted = any(isinstance(effect, effects.Run) for call in step.calls for effect in _shell_effects(trial, call))
    unnamed = "edit" if not verbs else verbs.pop() if len(verbs) == 1 and not scripted else "change"
    changed = {}
    for path in paths:
        named = [words for given, words in stated[posixpath.basename(path)] if _same_file(given, path)]
        named = named or [_FileWords(unnamed)]
        counts = [words.counts for words in named if words.counts]
        total = sum(added for added, _ in counts), sum(removed for _, removed in counts)
        changed[path] = _FileWords(named[-1].verb, total if len(counts) == len(named) else None)
    return changed


def _same_file(given: str, path: str) -> bool:
    return ends_in(given, path) or ends_in(path, given)


def _stated(trial: TrialState, call: CallState) -> Iterator[tuple[str, _FileWords]]:
    """The path "" stands for whichever files changed."""
    for action in call.call.actions:
        if isinstance(action, Write):
            yield action.path, _written(None if action.content is None else trial.text(action.content))
        elif isinstance(action, Edit):
            old, new = (None if text is None else trial.text(text) for text in (action.old, action.new))
            yield action.path, _edited(old, new, action.lines, action.everywhere)
        elif isinstance(action, Delete | Undo):
            yield action.path, _FileWords("delete" if isinstance(action, Delete) else "restore")
    for effect in _shell_effects(trial, call):
        if isinstance(effect, effects.Put):
            yield effect.path, _written(effect.text, "edit" if effect.append else "write")
        elif isinstance(effect, effects.Alter):
            yield from ((effect.path, _edited(e.old, e.new, e.lines, e.everywhere)) for e in effect.edits)
        elif isinstance(effect, effects.Remove):
            # It may be a folder or a pattern.
            yield from ((path, _FileWords("delete")) for path in (effect.path, ""))
        elif isinstance(effect, effects.Copy):
            yield "", _FileWords("move" if effect.move else "write")
        elif isinstance(effect, effects.Git) and effect.verb in _GIT_VERBS:
            yield "", _FileWords(_GIT_VERBS[effect.verb])


def _written(text: str | None, verb: str = "write") -> _FileWords:
    return _FileWords(verb, None if text is None else (len(text.splitlines()), 0))


def _edited(old: str | None, new: str | None, lines: tuple[int, int] | None, everywhere: bool) -> _FileWords:
    if new is not None and lines and not old:
        return _FileWords("edit", (len(new.splitlines()), max(lines[1] - lines[0] + 1, 0)))
    return _FileWords("edit", None if old is None or new is None or everywhere else line_counts(old, new))
