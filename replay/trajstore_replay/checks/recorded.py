"""The runs of required checks that can be told without a shell parser."""

import shlex

from trajstore_replay.checks.facts import Check
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.results.printed import read_required
from trajstore_replay.shell.required import required_check
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Result


def recorded_checks(trial: TrialState) -> list[Check] | None:
    """The runs of required checks. None if one may be part of a longer command, which takes a shell parser."""
    required = {shlex.join(argv): _telling_words(argv) for argv in trial.started.policy.checks}
    checks = []
    for call in trial.calls:
        if check := recorded_check(trial, call):
            checks.append(check)
            continue
        for action in call.call.actions:
            if type(action) is Shell:
                command = trial.text(action.command)
                if command in required and call.after and call.end_seq and len(call.call.actions) == 1:
                    checks.append(_required_run(trial, call, command, call.after))
                elif any(all(map(command.__contains__, words)) for words in required.values()):
                    return None
    checks.sort(key=lambda check: check.at)
    return checks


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


def _telling_words(check: tuple[str, ...]) -> list[str]:
    """The parts of the check that a command which runs it must hold, however it is quoted or wrapped."""
    words = [word for word in check if "python" not in word and "'" not in word and '"' not in word]
    return words[-2:]
