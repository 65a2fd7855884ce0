"""Reads a check's result from what it printed and how it ended. What it printed outranks the exit code."""

import re

from msgspec import Struct

from trajstore_replay.results.runners import (
    COULD_NOT_START,
    NEVER_STARTED,
    NO_INTERPRETER,
    NO_TESTS,
    RUNNERS,
    STAGE_FAILED,
    USAGE_ERROR,
    WRAPPER_FAILED,
    WRAPPER_PASSED,
)
from trajstore_replay.results.summaries import Tally, at_line_start, failure_reports, loose_tally, tally
from trajstore_replay.text.patterns import multiline
from trajstore_schemas.events import ResultStatus
from trajstore_schemas.judgement import CheckResult

_MAX_OUTPUT = 400_000
_MAX_LINE = 1_000


class PrintedResult(Struct, frozen=True):
    result: CheckResult
    # Why there is no result.
    why: str = ""
    # It may have had a result, but the record does not show which.
    unreadable: bool = False
    # The rest comes from a runner's summary, if there was one.
    summarised: bool = False
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    failures: frozenset[str] = frozenset()
    # All that failed was collection or fixtures.
    setup_only: bool = False
    # The lines that report the failures, which name their files.
    failing_text: str = ""
    # The counts are of tests, not of packages.
    counts_tests: bool = True
    # Of the runner's tests, where its summary tells.
    language: str = ""

    @property
    def failing_names(self) -> set[str]:
        """What a person would call the failed tests: by name, without suite or parameters, or by file."""
        bare = (part for name in self.failures for part in re.split(r" [>›] |/", name.partition("[")[0]))
        files = re.findall(r"[\w.-]*(?:[Tt]est|spec)[\w.-]*\.[a-z]{1,4}\b", self.failing_text[:5_000])
        return {*self.failures, *files, *(part for part in bare if re.search(r"(?i)test|\w \w", part))}


_PASSED, _FAILED = PrintedResult("passed"), PrintedResult("failed")
NOT_STARTED, _NO_TESTS = PrintedResult("none", "could not start"), PrintedResult("none", "ran no tests")
UNREADABLE = PrintedResult("none", "shows no result", unreadable=True)
# Go's `ok` has no counts, so the passes may have been cut off.
_ONLY_SKIPS = PrintedResult("none", "shows only skipped tests", unreadable=True)
# Node counts a file with no test in it as a test that passed.
_ONLY_FILES = PrintedResult("none", "shows files that loaded, but no test", unreadable=True)
_CUT_SHORT = {
    "refused": PrintedResult("none", "was refused"),
    "timed_out": PrintedResult("none", "timed out"),
    "cancel_asked": PrintedResult("none", "was cancelled"),
    "cancel_confirmed": PrintedResult("none", "was cancelled"),
}
# What `timeout`, an interrupt and a kill leave.
_KILLED = frozenset({124, 130, 137, 143, -1, -2, -9, -15})


def read_result(output: str, exit_code: int | None, status: ResultStatus) -> CheckResult:
    return read_outcome(output, exit_code, status).result


def read_outcome(output: str, exit_code: int | None, status: ResultStatus, *, runner: bool = False) -> PrintedResult:
    """With status "unknown" and no exit code, only the text tells. A `runner` is expected to print a summary."""
    if status in _CUT_SHORT:
        return _CUT_SHORT[status]
    failed = bool(exit_code) if exit_code is not None else None if status == "unknown" else status == "error"
    if exit_code in _KILLED:
        return _CUT_SHORT["timed_out"]
    if not output or output.isspace():
        return NOT_STARTED if exit_code in (126, 127) else UNREADABLE if failed is None else _verdict(failed)
    output = plain(output)
    if "! KeyboardInterrupt !" in output and " failed" not in output[-200:]:
        return _CUT_SHORT["cancel_confirmed"]
    if (counted := tally(output)) and (summary := _summed_up(output, counted, failed)):
        return summary
    if failed is not False and _search(_STOPPED, output[:100] + "\n" + output[-200:]):
        return _CUT_SHORT["timed_out"]
    if exit_code in (126, 127) or (failed is not False and _did_not_start(output)):
        return NOT_STARTED
    if any(text in output for text in NO_TESTS):
        return _NO_TESTS
    if _search(_STILL_RUNNING, output[:300].lower()):
        return UNREADABLE
    if runner and not counted and (counted := loose_tally(output)) and (summary := _summed_up(output, counted, failed)):
        return summary
    if failed:
        return _FAILED
    if printed_failure(output) or (has_traceback(output) and not _search(_ON_PURPOSE, output)):
        return NOT_STARTED if _did_not_start(output) else _FAILED
    if (failed is None or runner) and _search(WRAPPER_FAILED, output):
        return NOT_STARTED if _did_not_start(output) else _FAILED
    if len(output) < 300 and _search(_ONLY_SKIPPED, output):
        return _NO_TESTS
    if failed is None and runner and not _search(WRAPPER_PASSED, output) and not _each_passed(output):
        return UNREADABLE
    return _PASSED


def read_required(output: str, exit_code: int | None, status: ResultStatus) -> PrintedResult:
    """A required check speaks through its exit status. Where that is lost, it must say in words that it passed."""
    outcome = read_outcome(output, exit_code, status)
    if outcome is _PASSED and (counted := loose_tally(plain(output))) and counted.skipped and not counted.passed:
        return _NO_TESTS
    if outcome is not _PASSED or exit_code is not None or status != "unknown":
        return outcome
    if _search(r"(?i)\bwrong\b|\bexpected .*\bgot\b", plain(output)):
        return _FAILED
    return _PASSED if _search(r"(?i)\b(?:ok|pass(?:ed|es)?|success\w*|all good)\b|[✓✅]", output) else UNREADABLE


def plain(output: str) -> str:
    """Without colours, and short enough to search."""
    if len(output) > _MAX_OUTPUT:
        output = output[: _MAX_OUTPUT // 2] + "\n" + output[-_MAX_OUTPUT // 2 :]
    if "\x1b" in output:
        output = multiline(r"\x1b\[[0-9;?]*[A-Za-z]").sub("", output)
    if "\r" in output:
        output = output.replace("\r\n", "\n").replace("\r", "\n")
    if '"Action":"output"' in output:
        # `go test -json` wraps each line of its usual text.
        output = multiline(r'^\{"Time".*?"Output":"(.*)\\n".*').sub(lambda line: line[1].replace(r"\t", "\t"), output)
    if len(output) > _MAX_LINE and max(map(len, lines := output.split("\n"))) > _MAX_LINE:
        output = "\n".join([line[:_MAX_LINE] for line in lines])
    return output


def split_runs(output: str) -> list[str]:
    """The output cut after each summary of pytest or unittest, for a command that ran several."""
    output = plain(output)
    ends = sorted(
        found.end() for runner in RUNNERS[:3] for found in at_line_start(runner.summary).finditer("\n" + output)
    )
    return [output[start:end] for start, end in zip([0, *ends], ends, strict=False)]


# Where every test fails and this shows, none of them reached the work.
_LACKS_SETUP = (
    r"^(?:E +)?[\w.]*(?:ModuleNotFoundError|ImproperlyConfigured|AppRegistryNotReady): |Error: Cannot find module"
    r"|no required module provides|missing go\.sum entry|does not contain main module"
)
# One module of a build had no tests, but another ran its own or broke.
_OTHER_MODULE = r"^(?:\[INFO\] )?BUILD FAIL|^> Task \S*:test(?: UP-TO-DATE| FROM-CACHE)?$"
_DOES_NOT_COMPILE = r"\b(?:Syntax|Indentation|Name)Error\b|error TS\d|Failed to parse|^error: (?:Une|E)xpected "
_FILE_AS_TEST = r"(?:ok \d+ -|✔) \S+\.[cm]?[jt]s(?: \([\d.]+ms\))?$"
# All that a script or a task says is that it left its tests out.
_ONLY_SKIPPED = (
    r"(?i)\A(?:\W*skip(?:ped|ping)?\b|.*\bskipping(?: \w+){0,2} (?:tests?|checks?)\b|.*\btests skipped\b"
    r"|make: (?:Nothing to be done for )?['`][\w-]*(?:test|check)[\w-]*')(?!.*\b(?:ok|pass)).*\s*\Z"
)
_STILL_RUNNING = r"running in (?:the )?background|process running with session|no new output after"
_STOPPED = r"^(?:Error: )?(?:Command timed out|Terminated$|Killed$|KeyboardInterrupt$)"
_ON_PURPOSE = (
    r"(?i)(?<!un)(?<!not )expected (?:\w*error|exception|traceback|failure)|as expected|correctly (?:rais|rej)"
)
_FAILURE_MARK = (
    r"(?<![\w/.-])(?:FAIL(?:ED|URES?|S)?|MISMATCH)(?![\w/-]|\.\w)|[✗✘❌]|^ *Assertion(?:Error| failed)|^ *not ok \d"
    r"|^Segmentation fault|^panic: |panicked at|^ *Fail(?:ed|ure)[:!]"
    r"|(?i:^\W{0,9}(?:tests?|some tests|verification|check|case) (?:\S+ )?failed"
    r"|^\W{0,9}(?:issue|bug) (?:is )?(?:reproduced|still (?:present|exists))"
    r"|^\W{0,9}(?:caught |got )?(?:an )?unexpected (?:error|exception))"
)
_FAILURE_HINTS = (
    *("FAIL", "MISMATCH", "✗", "✘", "❌", "Assertion", "not ok", "failed", "Fail", "Segment", "panic"),
    *("eproduced", "REPRODUCED", " still ", "nexpected e"),
)
# A line of source, a count of zero, or a failure that was meant.
_NO_FAILURE = (
    r"(?i)print\(|echo |console\.|\b0 fail|fail\w*\W{1,3}(?:0(?![\w.]| [a-z])|none\W*$|\[\])|\bno (?:fail|mismatch)"
    r"|should (?:be )?fail|(?<!not )as expected|(?<!un)expected(?: to)? fail|\(expected\)|^\W*(?:pass|ok\b|success)"
    r"|^(?!.*(?:not|n't) ).*\bcorrectly|[✓✅]|reproduced\W+(?:false|no)\W*$"
    r"|\b(?:before|without) (?:the )?fix|\b(?:old|original|buggy) (?:code|behaviou?r|version|impl)"
)


def printed_failure(output: str) -> bool:
    """Whether a script says, in plain output, that something failed."""
    hints = [hint for hint in _FAILURE_HINTS if hint in output]
    lines = (line for hint in hints for line in output.split("\n") if hint in line)
    return any(_search(_FAILURE_MARK, line) and not _search(_NO_FAILURE, line) for line in lines)


def has_traceback(output: str) -> bool:
    if "Traceback (most recent call last)" in output:
        return True
    return "Error" in output and _search(r"^(?:Syntax|Indentation)Error: |^\w*Error\b.*\n +at ", output)


def _each_passed(output: str) -> bool:
    """Whether pytest's output, cut off before its summary, shows a pass for every test that it collected."""
    return f"collected {output.count('PASSED')} item" in output and "PASSED" in output


def without_warnings(output: str) -> str:
    """A warning may speak of a missing module, though the program went on."""
    return multiline(r"(?i)^.*\b\w*warn(?:ing)?\b[]:].*").sub("", output) if "arn" in output.lower() else output


def _did_not_start(output: str) -> bool:
    output = without_warnings(output)
    if any(text in output for text in NEVER_STARTED):
        return True
    if any(text in output for text in COULD_NOT_START) or _search(USAGE_ERROR, output[:2_000]):
        return not printed_failure(output)
    return _search(r"^(?:\S*sh|timeout|env): .*(?:No such file|Permission denied|syntax error)", output)


def _summed_up(output: str, counted: Tally, exited_badly: bool | None) -> PrintedResult | None:
    passed, failed, skipped, broken = counted.passed, counted.failed, counted.skipped, counted.broken
    language = next((runner.language for runner in counted.runners), "")
    if not failed and not broken:
        if not passed:
            return None if not skipped and _search(_OTHER_MODULE, output) else _NO_TESTS
        if "--- SKIP: " in output and _only_go_skips(output):
            return _ONLY_SKIPS
        if " fail 0" in output and len(at_line_start(_FILE_AS_TEST).findall("\n" + output)) == passed:
            return _ONLY_FILES
        exact = all(runner.counts_tests for runner in counted.runners)
        result: CheckResult = "failed" if _rest_failed(output, exited_badly) else "passed"
        return PrintedResult(result, "", False, True, passed, 0, skipped, counts_tests=exact, language=language)
    if not failed and not passed and not _search(_DOES_NOT_COMPILE, output):
        return NOT_STARTED
    if not passed and "Assertion" not in output and _search(_LACKS_SETUP, output):
        return NOT_STARTED
    names, lines = failure_reports(output, counted.runners)
    # A file of jest or vitest also fails where the code under test does not compile.
    setup_only = not failed and (not counted.failed_files or "Cannot find " in output)
    failed += broken
    return PrintedResult(
        "failed", "", False, True, passed, failed, skipped, names, setup_only, lines, language=language
    )


def _only_go_skips(output: str) -> bool:
    """A test whose subtests were all skipped is itself said to pass."""
    ended = re.findall(r"--- (PASS|SKIP): (\S+)", output)
    parents = {name.rpartition("/")[0] for _, name in ended}
    return not any(result == "PASS" and name not in parents for result, name in ended)


def _rest_failed(output: str, exited_badly: bool | None) -> bool:
    """Whether, beside tests that passed, something else did not: a coverage limit, a later stage, a crash."""
    if exited_badly and not any(text in output for text in NO_INTERPRETER):
        return True
    return _search(STAGE_FAILED, output[-5_000:])


def _verdict(failed: bool) -> PrintedResult:
    return _FAILED if failed else _PASSED


def _search(pattern: str, text: str) -> bool:
    return multiline(pattern).search(text) is not None
