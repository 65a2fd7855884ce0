"""Compares how a command ended with how it ended in the log. Output differs too often to count: times, paths, order."""

import re

from trajstore.workspace.process import Completed
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.results.printed import read_result
from trajstore_replay.text.display import last_line, one_line
from trajstore_schemas.actions import Shell

# For a command that the log shows as never ending by itself, where it does not say how long it ran.
_UNENDING_SECONDS = 30.0
_STATED_LIMIT = re.compile(
    r"(?:timed out|cancelled|no new output)\D{1,40}?(?:(\d{1,4})m )?(\d{1,5}(?:\.\d+)?) ?s", re.I
)
_IN_BACKGROUND = re.compile(r'"(?:run_in_|is_)?background": ?true', re.IGNORECASE)
_CUT_SHORT = ("timed_out", "cancel_asked", "cancel_confirmed")
_MISSING = re.compile(r"^.*(?:command not found|No module named).*$", re.MULTILINE)
_WORDS = {"passed": "a pass", "failed": "a failure", "none": "no result"}


def time_allowed(trial: TrialState, call: CallState, limit: float) -> float:
    """A command that was stopped in the log is stopped here too, since it could do more if it ran on."""
    result = call.result
    if result is None or result.status not in _CUT_SHORT:
        serving = _ran_in_background(trial, call) and (not result or result.exit_code is None)
        return min(limit, _UNENDING_SECONDS) if serving else limit
    output = trial.text(result.output)
    if stated := _STATED_LIMIT.search(output[:300] + output[-300:]):
        return min(limit, max(60 * int(stated[1] or 0) + float(stated[2]), 1))
    lasted = result.time - call.call.time if result.time and call.call.time else 0
    return min(limit, lasted if lasted >= 1 else _UNENDING_SECONDS)


def difference(trial: TrialState, call: CallState, done: Completed) -> str | None:
    """None where the two agree, as far as the log tells."""
    logged = call.result
    if logged is None or done.status == "unknown":
        return None
    if logged.status in _CUT_SHORT:
        return None if done.exit_code is None else f"it ended with {done.exit_code}, and was stopped in the log"
    if done.exit_code is None:
        return None if logged.status == "unknown" and _ran_in_background(trial, call) else "it had to be stopped"
    output = trial.text(logged.output)
    cause = f": {one_line(last_line(done.output), 100)}" if done.exit_code else ""
    if logged.exit_code is not None:
        if done.exit_code != logged.exit_code:
            return f"exit status {done.exit_code}, and {logged.exit_code} in the log{cause}".removesuffix(": ")
    elif logged.status == "error" and not done.exit_code:
        return "exit status 0, and it failed in the log"
    elif logged.status == "ok" and done.exit_code and not (done.exit_code == 1 and _is_search(trial, call)):
        return f"exit status {done.exit_code}, and it succeeded in the log{cause}".removesuffix(": ")
    if output.strip() == done.output.strip():
        return None
    # A pipe hides an exit status, and some logs have none.
    if (missing := _MISSING.search(done.output[-4000:])) and not _MISSING.search(output[-8000:]):
        return one_line(missing[0], 100)
    then, now = (read_result(text, None, "unknown") for text in (output, done.output))
    if {then, now} == {"passed", "failed"}:
        return f"its output shows {_WORDS[now]}, and {_WORDS[then]} in the log"
    return None


def _ran_in_background(trial: TrialState, call: CallState) -> bool:
    return bool(_IN_BACKGROUND.search(trial.text(call.call.arguments)))


def _is_search(trial: TrialState, call: CallState) -> bool:
    """Claude Code counts a search without matches, or a diff with differences, as a success."""
    commands = (trial.text(action.command) for action in call.call.actions if isinstance(action, Shell))
    return any(re.search(r"\b(?:e?grep|rg|diff|find)\b", command) for command in commands)
