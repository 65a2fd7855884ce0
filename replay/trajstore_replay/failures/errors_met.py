"""The errors that a trial met, worded so that the same error reads the same in every trial."""

import re
from collections.abc import Iterator

from trajstore_replay.failures.grader_output import raised
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.log.statuses import broke_off
from trajstore_replay.results.printed import plain
from trajstore_replay.text.display import one_line
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.afterwards import GraderTests

_MOST = 30
_MAX_LENGTH = 70
# An error is near the end of the output.
_TAIL = 1_500
_NO_PROGRAM = deferred(r"(?m)(?:^|: )([\w.+-]+): (?:command )?not found$|command not found: ([\w.+-]+)$")
_REPORTED = deferred(r"(?m)^(?:<\w+>)?((?:fatal|error|ERROR|Error|panic|npm ERR!|E)(?:\[\w+\])?:? +[A-Za-z].*)")
# What differs from one task to the next. A missing module's name stays, as it is the point.
_PARTICULARS = (
    (deferred(r"""(?<!module named )(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)"""), "…"),
    (deferred(r"[\w.~-]*(?:/[\w.@+-]+)+/?|\b0x[0-9a-f]+|\b[0-9a-f]{12,}\b"), "…"),
    (deferred(r"\b\d+(?:\.\d+)*\b"), "N"),
    # These mean something in a filter or a shell.
    (deferred(r"""[,*'"`\\$!]|</?\w+>"""), ""),
)


def errors_met(trial: TrialState, tests: GraderTests | None) -> tuple[str, ...]:
    """The error that it ended with, those of the grader's tests, then those of its calls. Each is named once."""
    found: dict[str, str] = {}
    for error in filter(None, _errors(trial, tests)):
        found.setdefault(error.lower(), error)
        if len(found) == _MOST:
            break
    return tuple(found.values())


def _errors(trial: TrialState, tests: GraderTests | None) -> Iterator[str]:
    if trial.ended and broke_off(trial.ended.status):
        cause = trial.text(trial.ended.detail).strip().partition("\n")[0]
        yield "ended: " + (_general(cause) or _general(trial.ended.status))
    for test in tests.failed if tests else ():
        if error := _exception(test.message):
            yield f"grader: {error}"
    yield from (_of_call(trial, call) for call in trial.calls)


def _of_call(trial: TrialState, call: CallState) -> str:
    result = call.result
    if result is None or (result.status in ("ok", "cancel_asked", "cancel_confirmed") and not result.exit_code):
        return ""
    if result.status == "timed_out":
        return "a call timed out"
    output = plain(trial.text(result.output)[-_TAIL:])
    if "not found" in output and (missing := _NO_PROGRAM.search(output)):
        return f"{missing[1] or missing[2]}: command not found"
    # With no status, the output may be a file that was only shown.
    if result.status == "unknown" and not result.exit_code and "Traceback (most" not in output:
        return ""
    if error := raised(output):
        return _exception(error)
    if reported := _REPORTED.search(output):
        return _general(reported[1])
    is_tool = result.exit_code is None and len(output) < _TAIL and "\n" not in output.strip()
    return _general(output) if is_tool else ""


def _exception(line: str) -> str:
    """A failed assertion is only a test that fails, and says nothing more when it recurs."""
    name, colon, message = line.partition(":")
    if not re.fullmatch(r"[\w.]+", name) or name.endswith("AssertionError"):
        return ""
    return _general(name.rpartition(".")[2] + colon + message)


def _general(message: str) -> str:
    message = message[: 4 * _MAX_LENGTH]
    for pattern, stand_in in _PARTICULARS:
        message = pattern.sub(stand_in, message)
    return one_line(message, _MAX_LENGTH).replace("\\", "").lstrip("<>= ")
