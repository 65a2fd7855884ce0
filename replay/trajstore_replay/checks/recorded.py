"""The runs of required checks that can be told without a shell parser."""

import re
import shlex

from trajstore_replay.checks.facts import Check
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.results.printed import read_required
from trajstore_replay.revisions.places import shell_keeps_folder
from trajstore_replay.shell.required import required_check
from trajstore_replay.shell.wrappers import unwrap
from trajstore_replay.text.patterns import deferred, multiline
from trajstore_schemas.actions import Action, Edit, Shell, Write
from trajstore_schemas.events import Result

# A script, a task or a hook may run the check. A copy of the project tells where it ran.
_INDIRECT = (
    "make",
    "just ",
    "mise ",
    "npm ",
    "yarn",
    "bun ",
    "task ",
    "git commit",
    "git push",
    ".sh",
    "worktree",
    "clone",
    "cp -",
)
_EDITS = deferred(r">(?!&| ?/dev/)|\b(?:sed|perl) .*-\w*i|\btee ")
_EXECUTABLE = deferred(r"\./(?<![\w.]\./)[\w/-]+(?![\w./-])")


def recorded_checks(trial: TrialState, read_from: int) -> tuple[list[Check], list[CallState]]:
    """The runs of required checks that are whole commands, and the other calls in which one may have run.

    Before `read_from`, those are only the calls on the final revision.
    """
    started, final = trial.started, trial.snapshots[-1].revision
    required = {text: shlex.join(argv) for argv in started.policy.checks for text in (shlex.join(argv), _script(argv))}
    telling = _any_of((*map(_telling_word, started.policy.checks), *_INDIRECT))
    keeps_folder = shell_keeps_folder(started)
    checks: list[Check] = []
    others: list[CallState] = []
    moved = False
    for call in trial.calls:
        if call.evidence and not moved and (check := recorded_check(trial, call)):
            checks.append(check)
            continue
        matters = (call.end_seq or read_from) >= read_from or call.before == final or call.after == final
        for action in call.call.actions:
            # A write that no snapshot shows may be to an ignored file.
            if call.before == call.after == final and _may_edit(trial, action) and call not in others[-1:]:
                others.append(call)
            if type(action) is not Shell:
                continue
            command = trial.text(action.command)
            moves = keeps_folder and action.cwd is None and ("cd " in command or "pushd " in command)
            at_root = action.cwd == started.workspace or (action.cwd is None and not moved)
            if command in required and at_root and len(call.call.actions) == 1 and call.after and call.end_seq:
                checks.append(_required_run(trial, call, required[command], call.after))
            elif moves or (matters and (telling.search(command) or _EXECUTABLE.search(command))):
                others += [] if others and others[-1] is call else [call]
                moved |= moves
    return checks, others


def _may_edit(trial: TrialState, action: Action) -> bool:
    if isinstance(action, Shell):
        command = trial.text(action.command)
        is_required = any(command in (shlex.join(argv), _script(argv)) for argv in trial.started.policy.checks)
        return bool(_EDITS.search(command)) and not is_required
    return isinstance(action, Edit | Write)


def _any_of(words: tuple[str, ...]) -> re.Pattern[str]:
    return multiline("|".join(map(re.escape, words)))


def _script(check: tuple[str, ...]) -> str:
    return check[2] if len(check) == 3 and check[0] in ("sh", "bash") and check[1] == "-c" else shlex.join(check)


def recorded_check(trial: TrialState, call: CallState) -> Check | None:
    """The check that the recorder itself bound to revisions."""
    if call.evidence is None or call.result is None:
        return None
    started = trial.started
    argv = required_check(
        started.policy, call.evidence.check, started.environment.executable if started.environment else None
    )
    return None if argv is None else _required_run(trial, call, shlex.join(argv), call.evidence.after)


def _required_run(trial: TrialState, call: CallState, name: str, revision: str) -> Check:
    result = call.result or Result(call.call.id, "unknown")
    outcome = read_required(trial.text(result.output), result.exit_code, result.status)
    doubt = outcome.why if outcome.unreadable else None
    return Check(call, call.end_seq or call.seq, name, revision, outcome, "required", name, doubt=doubt)


def _telling_word(check: tuple[str, ...]) -> str:
    """A word that a command which runs the check must hold, however it is launched."""
    words = unwrap(check)[0] or check
    named = (word for word in words if word[:1] != "-" and not re.fullmatch(r".*python[\d.]*|.*/?(?:ba)?sh|node", word))
    word = next(named, words[0])
    return "" if re.search(r"[\s'\"]", word) else word.rpartition("/")[2]
