"""The result of one run, read with what its command and its script show."""

import re

from trajstore_replay.log import roles
from trajstore_replay.log.roles import word_set
from trajstore_replay.results.printed import (
    PrintedResult,
    has_traceback,
    plain,
    printed_failure,
    read_outcome,
    read_required,
    split_runs,
)
from trajstore_replay.revisions.runs import Ran
from trajstore_replay.revisions.walk import Walk
from trajstore_replay.text.patterns import deferred

_EXCEPTION = deferred(r"^(?:[\w.]+\.)?(\w*(?:Error|Exception|Warning|Exist|Denied))\b:? ?(.*)", re.M)
# No script provokes these on purpose.
_MISTAKES = word_set(
    "AssertionError AttributeError IndexError KeyError NameError RecursionError SyntaxError TypeError "
    "IndentationError UnboundLocalError ZeroDivisionError"
)
_NOT_LOADED = (
    *("No module named '", "cannot import name '", "settings are not configured", "Apps aren't loaded yet"),
    *("Could not import ", "Cannot import ", "Failed to import ", "Import failed"),
)
_DIED_IMPORTING = deferred(r'Traceback .*\n +File ".*", line \d+, in <module>\n +(?:from \S+ )?import ')


def outcome_of(walk: Walk, ran: Ran, place: tuple[int, int], delivered_text: str) -> PrintedResult:
    """`place` is its position among the test runners of its call, and their number."""
    runner = ran.run.kind == "tests"
    if ran.command.background and ran.shown_by is ran.call:
        return PrintedResult("none", "ran in the background")
    output = walk.output(ran.shown_by)
    if runner and place[1] > 1 and len(shares := split_runs(output)) == place[1]:
        output = shares[place[0]]
    if ran.declared and not runner:
        outcome = read_required(output, ran.exit.code, ran.exit.status)
    else:
        outcome = read_outcome(output, ran.exit.code, ran.exit.status, runner=runner)
    if outcome.unreadable and ran.command.timed and runner:
        return PrintedResult("none", "timed out")
    if ran.run.name in ("diff", "cmp") and ran.exit.status == "unknown":
        differs = re.search(r"^\d+(?:,\d+)?[acd]\d+|^@@ | differ\b|DIFFER", output, re.M)
        return PrintedResult("failed" if differs else "passed")
    if ran.run.kind == "build" and ran.exit.status == "unknown" and re.search(r"\berror\b[: ]", output):
        return PrintedResult("failed") if outcome.result == "passed" else outcome
    if not outcome.summarised and _never_loaded(walk, outcome, output):
        return PrintedResult("none", "could not start")
    if outcome.result != "failed" or outcome.summarised:
        return outcome
    output = plain(output)
    if runner:
        # With no summary and no failed test, it fell over before it ran any, unless the change itself does not load.
        broke = printed_failure(output) or re.search(r"(?:Syntax|Indentation|Name)Error", output)
        return outcome if broke or not _fell_over(output) else PrintedResult("none", "could not start")
    return _script_failure(walk, ran, output, delivered_text) or outcome


def _never_loaded(walk: Walk, outcome: PrintedResult, output: str) -> bool:
    """A script that caught its own failed import, or a runner of which only the end of a traceback shows."""
    if outcome.result == "passed":
        return any(text in output and text not in walk.goal for text in _NOT_LOADED)
    return outcome.unreadable and bool(_EXCEPTION.match(output.rstrip()[-500:].rpartition("\n")[2]))


def _fell_over(output: str) -> bool:
    return has_traceback(output) or bool(re.search(r"(?im)^(?:usage:|error:|npm err|.*ENOENT|.*no such file)", output))


def _script_failure(walk: Walk, ran: Ran, output: str, delivered_text: str) -> PrintedResult | None:
    """A better reading of a script that seems to have failed, if there is one."""
    exceptions = _EXCEPTION.findall(output) if has_traceback(output) else []
    files = re.findall(r'File "([^"\n]+)", line', output)
    if _DIED_IMPORTING.search(output) and files and not any(files[-1].endswith(path) for path in walk.files.now):
        return PrintedResult("none", "could not start")
    if not exceptions:
        return None
    kind, message = exceptions[-1]
    own_names = ("<string>", "<stdin>", roles.name_of(ran.file or "<string>"))
    if kind in ("SyntaxError", "IndentationError") and files and roles.name_of(files[-1]) in own_names:
        return None if ran.file and ran.file in walk.submission else PrintedResult("none", "could not start")
    if kind == "AssertionError" or printed_failure(output):
        return None
    words = message.split()
    phrases = (" ".join(words[at : at + 3]) for at in range(min(len(words) - 2, 50)))
    if kind not in _MISTAKES - {"TypeError"} and any(len(text) > 12 and text in delivered_text for text in phrases):
        # The change itself raises it. With a real exit status of failure, the script may still not have meant to.
        return PrintedResult("passed") if ran.exit.status != "error" else _UNCLEAR
    caught = ran.exit.status == "ok" and "except" in (ran.source or "")
    return _UNCLEAR if caught and kind not in _MISTAKES and f"{kind}: {message}" not in walk.goal else None


_UNCLEAR = PrintedResult("none", "shows an error that may or may not be the wanted one", unreadable=True)
