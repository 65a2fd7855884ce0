"""The calls of a hashed trial that can bear on its last claim. Snapshots bind each check, so the rest can go unread."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.log.roles import name_of
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.revisions.hashed import SnapshotHistory
from trajstore_replay.revisions.places import shell_keeps_folder
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Change

# How far before the last change of code the latest pass is looked for.
_CHANGES_BEFORE = 2
_MAX_FAILURES = 50
_MAX_NAMES = 200
_ENDING = 400


def recent_calls(trial: TrialState, line: Timeline, history: SnapshotHistory) -> list[CallState]:
    """All calls from `line.read_from` on, and the earlier ones that may matter all the same."""
    from trajstore_replay.shell.commands import plainly_looks

    calls = trial.calls
    count = bisect_left(calls, line.read_from, key=lambda call: call.seq)
    while count and (calls[count - 1].end_seq or line.read_from) >= line.read_from:
        count -= 1
    # Whether a new file is scratch turns on whether it was run. A copy or a `cd` tells where later calls ran.
    created = {name_of(path) for change in line.changes for path in change.paths if path not in history.at_start}
    if len(created) > _MAX_NAMES:
        line.read_from = 0
        return calls
    words = ["worktree", "clone", "cp -", "rsync", *created, *["cd ", "pushd "] * shell_keeps_folder(trial.started)]
    telling, final, failures, kept = re.compile("|".join(map(re.escape, words))), line.final, 0, []
    for call in reversed(calls[:count]):
        if commands := [trial.text(action.command) for action in call.call.actions if type(action) is Shell]:
            failed = (
                failures < _MAX_FAILURES and _may_have_failed(trial, call) and not all(map(plainly_looks, commands))
            )
            failures += failed
            if failed or final in (call.before, call.after) or any(map(telling.search, commands)):
                kept.append(call)
        elif any(name_of(getattr(action, "path", None) or "") in created for action in call.call.actions):
            kept.append(call)
    return kept[::-1] + calls[count:]


def start_of_recent(trial: TrialState, line: Timeline, history: SnapshotHistory) -> int:
    """A position before the last change that surely keeps older evidence from holding."""
    exact = bool(trial.started.policy.checks)
    revisions = [line.initial, *(change.revision for change in line.changes)]
    first_held: dict[Change, int] = {}
    for at, snapshot in enumerate(trial.snapshots, -1):
        for file in snapshot.changes:
            first_held.setdefault(file, at)
    # By path: when it first held any of the contents that it has from here on. Going back to one revives old evidence.
    since: dict[str, int] = {}
    for at in reversed(range(len(line.changes))):
        for file in trial.snapshots[at + 1].changes:
            since[file.path] = min(since.get(file.path, at), first_held[file])
        old = (path for path in line.changes[at].paths if path in history.at_start and (exact or since[path] == at))
        if any(exact or history.weight(path, revisions[at], revisions[at + 1]) == "material" for path in old):
            # An ended trial was most often checked after that change, which makes the calls before it needless.
            first = at if trial.ended else at - _CHANGES_BEFORE
            return line.changes[first].at if first >= 0 else 0
    return 0


def unread_may_hold(line: Timeline, paths: Sequence[str]) -> bool:
    """Whether each path once held what it ends with, but for comments or layout, before the calls that were read."""
    unread = [change for change in line.changes if change.at <= line.read_from]

    def held(path: str) -> bool:
        revisions = (line.initial, *(change.revision for change in unread if path in change.paths))
        return any(
            not line.history.differs(path, old, line.final) or line.history.weight(path, old, line.final) != "material"
            for old in revisions
        )

    return all(map(held, paths))


def _may_have_failed(trial: TrialState, call: CallState) -> bool:
    result = call.result
    if result is None or result.status == "error" or result.exit_code:
        return True
    ending = trial.text(result.output)[-_ENDING:]
    return "FAIL" in ending or (" fail" in ending and bool(re.search(r"\b[1-9]\d* fail|fail [1-9]", ending)))
