"""SWE-bench's reports, for a whole run or for one instance."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from trajstore.formats.builder.contract import Format, Log, Outcome, ParsedGrade
from trajstore.formats.builder.values import as_dict, as_list, as_name, dig
from trajstore.formats.grader_files import text_beside
from trajstore_replay.failures.grader_output import FailureMessages
from trajstore_schemas.afterwards import FailedTest, GraderTests

_NAME = "swe-bench"
# A later list overrides an earlier one. None: the grader could not tell. An id in no list was never submitted.
_LISTS = {
    "unresolved_ids": False,
    "unresolved": False,
    "empty_patch_ids": False,
    "no_generation": False,
    "ambiguous_failure_ids": False,
    "error_ids": None,
    "infra_failure_ids": None,
    "resolved_ids": True,
    "resolved": True,
}
_EXPLAINED = re.compile(r"^(FAIL_TO_PASS|PASS_TO_PASS):\s+(\{\}|\{\n.*?\n\})", re.MULTILINE | re.DOTALL)


def detect(log: Log) -> bool:
    report = log.document if isinstance(log.document, dict) else {}
    return _is_run(report) or _is_instance(report) or (bool(report) and all(map(_is_instance, report.values())))


def _is_run(report: dict[str, Any]) -> bool:
    return isinstance(report.get("resolved_ids", report.get("resolved")), list)


def _is_instance(report: Any) -> bool:
    return (
        isinstance(report, dict)
        and isinstance(report.get("resolved"), bool)
        and ("tests_status" in report or "patch_exists" in report)
    )


def read(log: Log) -> Iterator[ParsedGrade]:
    report = as_dict(log.document)
    if _is_run(report):
        results = {as_name(task): passed for key, passed in _LISTS.items() for task in as_list(report.get(key))}
        yield from (ParsedGrade(task, Outcome(passed, _NAME)) for task, passed in results.items() if task)
        return
    if _is_instance(report):
        # Instance ids read OWNER__REPO-NUMBER, and name either the file or its folder.
        named = log.stem.removesuffix(".report") if "__" in log.stem else log.path.absolute().parent.name
        report = {as_name(report.get("instance_id")) or named: report}
    for task, instance in report.items():
        if task and _is_instance(instance):
            outcome = _outcome(instance)
            yield ParsedGrade(task, _with_side_files(log, outcome) if log.path.parent.name == task else outcome)


def tests_in(instance: Any) -> GraderTests | None:
    """Those that decide the outcome. Tests that failed with the reference solution too do not."""
    status = as_dict(dig(instance, "tests_status"))
    if "FAIL_TO_PASS" not in status and "PASS_TO_PASS" not in status:
        return None

    def names(group: str, result: str) -> list[str]:
        return list(filter(None, map(as_name, as_list(dig(status, group, result)))))

    failed = [FailedTest(name) for name in names("FAIL_TO_PASS", "failure")]
    failed += [FailedTest(name, passed_before=True) for name in names("PASS_TO_PASS", "failure")]
    fixed = len(names("FAIL_TO_PASS", "success"))
    return GraderTests(tuple(failed), fixed + len(names("PASS_TO_PASS", "success")), fixed)


def tests_explained(explanation: str) -> GraderTests | None:
    """Inspect's SWE-bench scorer explains itself with two JSON objects, of each test's status."""
    status = {}
    for group, listing in _EXPLAINED.findall(explanation):
        with suppress(msgspec.DecodeError):
            results = msgspec.json.decode(listing, type=dict[str, str | bool])
            passed = {name for name, result in results.items() if result in (True, "PASSED", "XFAIL")}
            status[group] = {"success": list(passed), "failure": [name for name in results if name not in passed]}
    return tests_in({"tests_status": status})


def patch_fingerprint(patch: str) -> str | None:
    """Of the lines that it adds and removes, as tools rewrite the rest. None for text that is no patch."""
    lines = (line.rstrip() for line in patch.splitlines() if line.startswith(("+", "-")))
    changed = sorted(line for line in lines if not line.startswith(("+++", "---")))
    if not changed or "\n@@ " not in patch:
        return None
    return hashlib.sha256("\n".join(changed).encode(errors="replace")).hexdigest()[:16]


def _outcome(instance: dict[str, Any]) -> Outcome:
    if instance.get("infra_failure") and not instance["resolved"]:
        return Outcome(None, _NAME)
    return Outcome(instance["resolved"], _NAME, tests=tests_in(instance))


def _with_side_files(log: Log, outcome: Outcome) -> Outcome:
    """The harness leaves the patch that it graded, and the tests' output, beside an instance's report."""
    outcome = replace(outcome, patch=patch_fingerprint(text_beside(log, "patch.diff")))
    if outcome.tests is None or not outcome.tests.failed:
        return outcome
    messages = FailureMessages(text_beside(log, "test_output.txt"))
    failed = tuple(replace(test, message=messages.of(test.name)) for test in outcome.tests.failed)
    return replace(outcome, tests=replace(outcome.tests, failed=failed))


FORMAT = Format(_NAME, detect, read)
