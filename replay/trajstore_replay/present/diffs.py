"""What changed between two steps: exact for a hashed trial, and from the logged edits otherwise."""

import difflib
import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.log.describe import relative_path, shell_commands
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.text.display import looks_binary
from trajstore_schemas.actions import Delete, Edit, Write
from trajstore_schemas.events import Change

# difflib takes quadratic time on some inputs.
_MAX_DIFFED_LINES = 20_000


class FileDiff(Struct, frozen=True):
    path: str
    change: Literal["added", "removed", "modified"]
    # A unified diff, or a line that says why there is none.
    diff: str
    # Set where the diff is one logged edit, not a comparison of stored files.
    step: int | None = None

    @property
    def text(self) -> str:
        """The diff, after the file's name if it does not give that itself."""
        return self.diff if self.diff.startswith("--- ") else f"{self.path} was {self.change}\n{self.diff}"


def signed_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each line of one file's diff, after its sign: "+", "-", "@" or "". Lines before the first hunk have none."""
    in_hunks = False
    for line in diff.removesuffix("\n").split("\n") if diff else ():
        in_hunks = in_hunks or line.startswith("@@ -")
        yield line[:1] if in_hunks and line.startswith(("+", "-", "@")) else "", line


def diff_steps(trial: TrialState, start: int, end: int, line: Timeline | None = None) -> list[FileDiff]:
    """From the state after `start` (0: the beginning) to the state after `end`."""
    if trial.hashed:
        return diff_files(trial, trial.files_at(start), trial.files_at(end))
    diffs: list[FileDiff] = []
    for change in (line or timeline(trial)).changes:
        if start < change.step <= end and all(diff.step != change.step for diff in diffs[-1:]):
            calls = trial.steps[change.step - 1].calls
            diffs += [diff for call in calls for diff in logged_edits(trial, call)] or [
                FileDiff(path, "modified", _by_command(trial, calls), change.step) for path in change.paths
            ]
    return diffs


def diff_files(trial: TrialState, before: dict[str, Change], after: dict[str, Change]) -> list[FileDiff]:
    diffs = []
    for path in sorted(before.keys() | after.keys()):
        old, new = before.get(path), after.get(path)
        if old is None or new is None or (old.digest, old.mode) != (new.digest, new.mode):
            change: Literal["added", "removed", "modified"] = (
                "modified" if old and new else "added" if new else "removed"
            )
            diffs.append(FileDiff(path, change, _file_diff(trial, path, old, new)))
    return diffs


def logged_edits(trial: TrialState, call: CallState) -> list[FileDiff]:
    """A call's edits as its arguments state them. Line numbers count from the edited passage."""
    diffs = []
    for action in call.call.actions:
        if not isinstance(action, Edit | Write | Delete):
            continue
        path = relative_path(trial, action.path)
        if isinstance(action, Delete):
            diffs.append(FileDiff(path, "removed", "", call.step))
        else:
            old, new = (action.old, action.new) if isinstance(action, Edit) else ("", action.content)
            passages = [text.removesuffix("\n") + "\n" if (text := trial.text(part)) else "" for part in (old, new)]
            diffs.append(FileDiff(path, "modified", unified(f"a/{path}", f"b/{path}", *passages), call.step))
    return diffs


def unified(old_name: str, new_name: str, old: str, new: str) -> str:
    old_lines, new_lines = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    if min(len(old_lines), len(new_lines)) > _MAX_DIFFED_LINES:
        return f"(over {_MAX_DIFFED_LINES:,} lines: check out both steps to compare them)\n"
    lines = difflib.unified_diff(old_lines, new_lines, old_name, new_name)
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)


def _file_diff(trial: TrialState, path: str, old: Change | None, new: Change | None) -> str:
    mode = f"({old.mode} became {new.mode})\n" if old and new and old.mode != new.mode else ""
    if withheld := next((file.withheld for file in (old, new) if file and file.withheld), None):
        return f"{mode}(content not stored: {withheld})\n"
    before, after = ((trial.content(file) if file else None) or b"" for file in (old, new))
    if looks_binary(before) or looks_binary(after):
        return f"{mode}(binary: {len(before):,} bytes became {len(after):,})\n"
    names = f"a/{path}" if old else "/dev/null", f"b/{path}" if new else "/dev/null"
    return mode + unified(*names, before.decode(errors="backslashreplace"), after.decode(errors="backslashreplace"))


def _by_command(trial: TrialState, calls: list[CallState]) -> str:
    commands = [command for call in calls for command in shell_commands(trial, call)]
    return "(the log holds no content)\n" + "".join(f"$ {command}\n" for command in commands)
