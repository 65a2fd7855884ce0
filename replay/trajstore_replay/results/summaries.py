"""Adds up the summaries that test runners print."""

import re
from collections import defaultdict
from functools import cache

from msgspec import Struct

from trajstore_replay.results.runners import COUNT_WORDS, RUNNERS, Runner
from trajstore_replay.text.patterns import multiline

_LAST_LINES = 12
_MAX_REPORTS = 100
_COUNT = r"(?<![\w./:-])(\d{1,9}) (?:tests? |specs? |cases? |(?:was|were) )?([a-z]+)\b(?![:=] ?\d)"
_LABELLED_COUNT = r"\b([a-z]+)(?:[:=] *|(?<=skipped) |(?<=total) )(\d{1,9})\b(?! [a-z])"
_SAYS_NONE_RAN = (
    r"\bno (?:tests?|specs?|test cases?)(?: (?:were|was))? (?:found|ran|run|to run|collected|executed|defined|matched)"
    r"|\ball tests (?:were )?skipped|\bnotests\b|\bexecuted 0 (?:out )?of \d+(?!.*pass)|\btests? collected\b"
    r"|^listing tests:|^\d+ tests?, \d+ benchmarks?$|^s+ +\[100%\]$"
)
_PASS_MARK = r"\bpass(?:ed)?\b|^ *ok\b|[✓✔]|^\.+[.s]* +\["


class Tally(Struct):
    passed: int
    failed: int
    skipped: int
    # Files, fixtures or suites that failed before their tests ran.
    broken: int = 0
    failed_files: int = 0
    runners: list[Runner] = []


def tally(output: str) -> Tally | None:
    """The counts of every summary of a known runner, if there is one."""
    counts: dict[str, int] = defaultdict(int)
    seen: list[Runner] = []
    text = "\n" + output
    for runner in [runner for runner in RUNNERS if runner.hint in output]:
        for found in at_line_start(runner.summary).finditer(text):
            for meaning, count in _counts(found, runner).items():
                counts[meaning] += count
            seen += [] if runner in seen else [runner]
            text = text.replace(found[0], "\n", 1) if "\n" in found[0][1:] else text
    if not seen:
        return None
    failed, skipped = counts["failed"], counts["skipped"]
    passed = counts["passed"] + max(counts["ran"] - failed - skipped, 0)
    # A file that failed with no failed test in it did not load.
    broken = counts["broken"] + max(counts["files"] - failed, 0)
    if failed and "ERROR: " in output:
        unloaded = min(failed, len(at_line_start(r"ERROR: (?:.*_FailedTest|setUp(?:Class|Module) )").findall(text)))
        failed, broken = failed - unloaded, broken + unloaded
    return Tally(passed, failed, skipped, broken, counts["files"], seen)


def loose_tally(output: str) -> Tally | None:
    """For a runner that is in no table: the counts in its last lines, by the words that runners share."""
    ending = "\n".join(output.rstrip().rsplit("\n", _LAST_LINES)[-_LAST_LINES:]).lower()
    pairs = [(word, count) for count, word in multiline(_COUNT).findall(ending)]
    counts: dict[str, int] = {}
    for word, count in pairs + multiline(_LABELLED_COUNT).findall(ending):
        if meaning := COUNT_WORDS.get(word):
            counts[meaning] = max(counts.get(meaning, 0), int(count))
    failed, skipped = counts.get("failed", 0), counts.get("skipped", 0)
    if counts.get("passed") or failed:
        return Tally(counts.get("passed", 0), failed, skipped)
    if multiline(_SAYS_NONE_RAN).search(ending) and not multiline(r"^\.+[.s]* +\[").search(output):
        return Tally(0, 0, skipped)
    if "total" in counts and "passed" not in counts and (counts["total"] <= skipped or "failed" in counts):
        return Tally(max(counts["total"] - skipped, 0), 0, skipped)
    only_skips = skipped and "total" not in counts and not multiline(_PASS_MARK).search(output.lower())
    return Tally(0, 0, skipped) if only_skips or "passed" in counts else None


def failure_reports(output: str, runners: list[Runner]) -> tuple[frozenset[str], str]:
    """The names of the failed tests, and the lines that report them and their files."""
    text = "\n" + output
    reports = [found for runner in runners if runner.failure for found in at_line_start(runner.failure).finditer(text)]
    names = frozenset(re.split(r"::|\.(?=test)", found[found.lastindex or 0])[-1] for found in reports)
    lines = [text[found.start() : found.end() + 100].partition("\nok ")[0] for found in reports[:_MAX_REPORTS]]
    files = [found[0] for runner in runners if runner.place for found in at_line_start(runner.place).finditer(text)]
    return names, "".join(lines + files[:_MAX_REPORTS])


@cache
def at_line_start(pattern: str) -> re.Pattern[str]:
    # A leading newline lets the search skip ahead, which `^` does not.
    return multiline(rf"\n(?:{pattern})")


def _counts(found: re.Match[str], runner: Runner) -> dict[str, int]:
    if found.lastgroup:
        marks = {name: text for name, text in found.groupdict().items() if text is not None}
        return {name: int(text[:9]) if text.isdecimal() else 1 for name, text in marks.items()}
    text = multiline(r"\d+ expected to fail|\d+ tests? run:").sub("", found[0])
    text = text.replace("expected failures=", "skipped=").replace("unexpected successes=", "failures=")
    if multiline(r"[a-z][:=] *\d+\b(?! [a-z])|[#ℹ] pass +\d").search(text):
        pairs = multiline(r"([A-Za-z]+)(?:[:=] *|(?<=pass) +|(?<=fail) +)(\d{1,9})\b").findall(text)
        pairs += [("total", count) for count in multiline(r"Ran (\d{1,9}) test").findall(text)]
    else:
        pairs = [(word, count) for count, word in multiline(r"(\d{1,9}) (?:tests? (?=[fps]))?([a-z]+)").findall(text)]
    counts = dict.fromkeys(("passed", "failed", "broken", "errors", "skipped", "total"), 0)
    for word, count in pairs:
        if meaning := COUNT_WORDS.get(word.lower()):
            counts[meaning] += int(count)
    if runner.file_errors:
        counts["files"], counts["errors"] = counts["errors"], 0
        counts["failed"] = max(counts["failed"] - counts["files"], 0)
    at_setup = runner.setup_errors or "outside of examples" in text
    counts["broken" if at_setup else "failed"] += counts["errors"]
    if not counts["passed"]:
        counts["passed"] = max(counts["total"] - counts["failed"] - counts["skipped"], 0)
    return counts
