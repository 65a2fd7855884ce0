"""The result of one run, read with what its command and its script show."""

import re
from collections.abc import Callable

from trajstore_replay.log import roles
from trajstore_replay.log.roles import word_set
from trajstore_replay.results.printed import (
    NOT_STARTED,
    UNREADABLE,
    PrintedResult,
    has_traceback,
    plain,
    printed_failure,
    read_outcome,
    read_required,
    without_warnings,
)
from trajstore_replay.revisions.bodies import is_named_as_check
from trajstore_replay.revisions.exits import Ending
from trajstore_replay.revisions.runs import Ran
from trajstore_replay.revisions.trail import Trail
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


_SHARED = PrintedResult(
    "none", "shares its output with another program, so its own result is not shown", unreadable=True
)
_DROPS_FAILURES = deferred(r"\bhead\b|\b(?:grep|rg)\b(?!.*(?:-v|FAIL|-i.*fail|failing|test result(?!: ok)))")
# Of unittest without its last word, of mocha, and of one of cargo's test programs.
_PART_OF_SUMMARY = deferred(r"\A(?![\s\S]*^OK\b)[\s\S]*^Ran \d+ tests? in|^ *\d+ passing\b|^test result: ok", re.M)
_SEEKS_PASSES = deferred(r"(?i)\A(?!.*fail).*\b(?:e?grep|rg) (?!-\w*v).*(?:pass|\bok\b|[✓✔])")
# One line for the whole run, which would also tell of any failure.
_WHOLE_SUMMARY = deferred(r"^[= ]*\d+ passed.* in \d|^ *Tests:? .*(?:total|\(\d+\))|^OK(?: \(.*)?$", re.M)
_NONE_UPDATED = deferred(r"^Snapshots: +(?:\d+ passed, )?\d+ total", re.M)
_DIFFERS = deferred(r"^\d+(?:,\d+)?[acd]\d+|^@@ | differ\b|DIFFER", re.M)
_NO_ASSERTS = deferred(r"-OO?|PYTHONOPTIMIZE=[^0].*")
_HEEDS_STATUS = deferred(r"check[=_]|returncode|status|assert|exit|raise|throw|exec\w*Sync")
_PRINTS_COMPARISON = deferred(r"(?:print|console\.log)\(.*==")
_BUILD_ERROR = deferred(
    r"(?i)\berror\b(?:\[\w+\])?[: ]|\b[1-9]\d* (?:issues?|problems?|errors?)\b|^\S+\.go:\d+:\d+: ", re.M
)


def outcome_of(trail: Trail, ran: Ran, delivered_text: Callable[[], str]) -> PrintedResult:
    outcome = _as_shown(trail, ran, delivered_text)
    if outcome.result == "passed" and _may_have_updated(ran):
        return PrintedResult("none", "was told to update its snapshots, so it could not fail on them", unreadable=True)
    return outcome


def _may_have_updated(ran: Ran) -> bool:
    if not ran.run.updates and not (ran.task and ran.task.run.updates):
        return False
    same_files = ran.call.before is not None and ran.call.before == ran.call.after
    return not same_files and not _NONE_UPDATED.search(plain(ran.ending.output))


def _as_shown(trail: Trail, ran: Ran, delivered_text: Callable[[], str]) -> PrintedResult:
    ending, runner = ran.ending, ran.run.kind == "tests"
    exit, output = ending.exit, ending.output
    if exit.status == "ok" and output.startswith("<persisted-output>"):
        # Only the beginning is shown, and so no summary.
        output = ""
    if ran.background and not output.strip():
        is_check = runner or is_named_as_check(ran.file or "")
        return PrintedResult("none", "ran in the background, and its result is not shown", unreadable=is_check)
    if ran.declared and not runner:
        outcome = read_required(output, exit.code, exit.status)
    else:
        outcome = read_outcome(output, exit.code, exit.status, runner=runner)
    if ending.shared and (apart := _apart_from_others(ran, outcome)):
        return apart
    if exit.status == "unknown" and (by_text := _without_status(ran, outcome)):
        return by_text
    if outcome.summarised:
        return outcome
    if _never_loaded(trail, outcome, output):
        return NOT_STARTED
    if outcome.result != "failed":
        return (outcome.result == "passed" and _empty_success(ran)) or outcome
    output = plain(output)
    if runner:
        # With no summary and no failed test, it fell over before it ran any, unless the change itself does not load.
        broke = printed_failure(output) or re.search(r"(?:Syntax|Indentation|Name)Error", output)
        return outcome if broke or not _fell_over(output) else NOT_STARTED
    return _script_failure(trail, ran, output, delivered_text) or outcome


def errors_in(output: str) -> frozenset[str]:
    """The kinds of programming error that a runner reports."""
    return frozenset(kind for kind in _MISTAKES if kind in output)


def says_it_passed(ran: Ran) -> bool:
    return read_required(ran.ending.output, None, "unknown").result == "passed"


def _apart_from_others(ran: Ran, outcome: PrintedResult) -> PrintedResult | None:
    """Output that another program may have printed tells nothing against this one, nor for it."""
    status = ran.ending.exit.status
    if status == "ok":
        return PrintedResult("passed") if outcome.result == "failed" and ran.ending.contested else None
    if status != "unknown":
        return None
    if outcome.result != "passed":
        return _SHARED if ran.ending.contested else None
    # The failure of a compiler, or of a Python script, would be unmistakable.
    return None if ran.run.kind == "build" or ran.run.language in ("python", "module") else _SHARED


def _without_status(ran: Ran, outcome: PrintedResult) -> PrintedResult | None:
    """With no exit status, a pass must be printed, or else a failure must have been sure to show."""
    ending, kind = ran.ending, ran.run.kind
    if outcome.unreadable and ran.command.timed and kind == "tests":
        return PrintedResult("none", "timed out")
    if ran.run.name in ("diff", "cmp") and not ran.command.is_mute:
        return PrintedResult("failed" if _DIFFERS.search(ending.output) else "passed")
    if outcome.result != "passed":
        return None
    if kind != "build" and _keeps_only_passes(ending):
        return UNREADABLE
    if outcome.summarised:
        return UNREADABLE if _may_hide_failures(ending, outcome) else None
    if kind == "build":
        return PrintedResult("failed") if _BUILD_ERROR.search(ending.output) else None
    if _ends_in_exception(ending.output) and not ending.heard:
        return UNREADABLE
    would_show = ending.heard and not (ran.script.fails_silently if ran.script else kind == "program" and ending.shared)
    unseen_shell = ran.script is None and (ran.file or "").endswith(".sh")
    says_so = says_it_passed(ran) and not ending.shared
    return (
        None if kind == "tests" or (would_show and not unseen_shell) or says_so or ran.command.captured else UNREADABLE
    )


def _may_hide_failures(ending: Ending, outcome: PrintedResult) -> bool:
    """Some runners report failures on other lines than passes, and a filter may have dropped those."""
    if not _DROPS_FAILURES.search(ending.cut_by):
        return False
    return not outcome.counts_tests or bool(_PART_OF_SUMMARY.search(plain(ending.output)))


def _keeps_only_passes(ending: Ending) -> bool:
    """A search for passes finds some in a failed run too."""
    return bool(_SEEKS_PASSES.search(ending.cut_by)) and not _WHOLE_SUMMARY.search(plain(ending.output))


def _ends_in_exception(output: str) -> bool:
    return bool(_EXCEPTION.match(output.rstrip()[-500:].rpartition("\n")[2]))


def _empty_success(ran: Ran) -> PrintedResult | None:
    """A script that would also have ended well if what it checks were wrong."""
    command, source, output = ran.command, ran.source or "", ran.ending.output.strip()
    if ran.silence and not output:
        why = ran.silence
    elif ran.run.language == "python" and any(map(_NO_ASSERTS.fullmatch, (*command.argv[1:2], *command.environment))):
        why = "ran with assertions turned off"
    elif (
        ran.script
        and any(map(is_named_as_check, " ".join(ran.script.commands).split()[:20]))
        and not output
        and not _HEEDS_STATUS.search(source)
    ):
        why = "ignores the result of what it starts"
    elif output in ("False", "false") and _PRINTS_COMPARISON.search(source):
        why = "prints that its comparison is false"
    else:
        return None
    return PrintedResult("none", why, unreadable=True)


def _never_loaded(trail: Trail, outcome: PrintedResult, output: str) -> bool:
    """A script that caught its own failed import, or a runner of which only the end of a traceback shows."""
    if outcome.result == "passed":
        return any(
            text in output and text in without_warnings(output) and text not in trail.goal for text in _NOT_LOADED
        )
    return outcome.unreadable and _ends_in_exception(output)


def _fell_over(output: str) -> bool:
    return has_traceback(output) or bool(re.search(r"(?im)^(?:usage:|error:|npm err|.*ENOENT|.*no such file)", output))


def _script_failure(trail: Trail, ran: Ran, output: str, delivered_text: Callable[[], str]) -> PrintedResult | None:
    """A better reading of a script that seems to have failed, if there is one."""
    exceptions = _EXCEPTION.findall(output) if has_traceback(output) else []
    files = re.findall(r'File "([^"\n]+)", line', output)
    if _DIED_IMPORTING.search(output) and files and not any(files[-1].endswith(path) for path in trail.files.now):
        return NOT_STARTED
    if not exceptions:
        return None
    kind, message = exceptions[-1]
    own_names = ("<string>", "<stdin>", roles.name_of(ran.file or "<string>"))
    if kind in ("SyntaxError", "IndentationError") and files and roles.name_of(files[-1]) in own_names:
        return None if ran.file and ran.file in trail.submission else NOT_STARTED
    if kind == "AssertionError" or printed_failure(output):
        return None
    words = message.split()
    phrases = (" ".join(words[at : at + 3]) for at in range(min(len(words) - 2, 50)))
    if kind not in _MISTAKES - {"TypeError"} and any(len(text) > 12 and text in delivered_text() for text in phrases):
        # The change itself raises it. With a real exit status of failure, the script may still not have meant to.
        return PrintedResult("passed") if ran.ending.exit.status != "error" else _UNCLEAR
    caught = ran.ending.exit.status == "ok" and "except" in (ran.source or "")
    return _UNCLEAR if caught and kind not in _MISTAKES and f"{kind}: {message}" not in trail.goal else None


_UNCLEAR = PrintedResult("none", "shows an error that may or may not be the wanted one", unreadable=True)
