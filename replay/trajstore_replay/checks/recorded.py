"""The runs of required checks that can be told without a shell parser."""

import re
import shlex

from trajstore_replay.checks.facts import Check
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.results.printed import read_required
from trajstore_replay.revisions.places import shell_keeps_folder
from trajstore_replay.shell.required import required_check
from trajstore_replay.shell.wrappers import unwrap
from trajstore_replay.text.patterns import multiline
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Result

# A script, a task or a hook may run the check, and a `cd` or a copy may move it.
_INDIRECT = r"\b(?:make|just|mise|npm|yarn|pnpm|bun|task|commit|push|worktree|clone|rsync|cp)\b|\.sh\b|(?:^|[ ;&(])\./"


def recorded_checks(trial: TrialState) -> tuple[list[Check], list[CallState]]:
    """The runs of required checks that are whole commands, and the other calls in which one may have run."""
    policy = trial.started.policy
    required = {text: shlex.join(argv) for argv in policy.checks for text in (shlex.join(argv), _script(argv))}
    telling = multiline("|".join([*(re.escape(_telling_word(argv)) for argv in policy.checks), _INDIRECT]))
    keeps_folder = shell_keeps_folder(trial.started)
    checks: list[Check] = []
    others: list[CallState] = []
    moved = False
    for call in trial.calls:
        if call.evidence and not moved and (check := recorded_check(trial, call)):
            checks.append(check)
            continue
        for action in call.call.actions:
            if type(action) is Shell:
                command, at_root = trial.text(action.command), action.cwd == trial.started.workspace
                plain = (at_root or (action.cwd is None and not moved)) and len(call.call.actions) == 1
                moves = keeps_folder and action.cwd is None and ("cd " in command or "pushd " in command)
                if command in required and plain and call.after and call.end_seq:
                    checks.append(_required_run(trial, call, required[command], call.after))
                elif (moves or telling.search(command)) and (not others or others[-1] is not call):
                    others.append(call)
                    moved |= moves
    return checks, others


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
