"""Any other grader's results: records that each name a task and say whether it passed."""

from collections.abc import Iterable, Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, Outcome, ParsedGrade
from trajstore.formats.builder.values import as_dict, as_float, as_name, first_of, objects
from trajstore.formats.swe_bench import tests_in
from trajstore_schemas.afterwards import FailedTest, GraderTests

_TASK = ("instance_id", "task_id", "task_name", "task")
_PASSED = ("resolved", "is_resolved", "passed", "outcome")
_WORDS = {"true": True, "pass": True, "1": True, "false": False, "fail": False, "0": False}


def detect(log: Log) -> bool:
    return any(map(_grade, _listed(log) or log.head))


def read(log: Log) -> Iterator[ParsedGrade]:
    records: Iterable[Any] = _listed(log) or log.records()
    for record in records:
        if grade := _grade(record):
            yield grade
        else:
            log.unknown_record("no task or result")


def _listed(log: Log) -> list[dict[str, Any]]:
    return objects(log.document.get("results")) if isinstance(log.document, dict) else []


def _grade(record: Any) -> ParsedGrade | None:
    if not isinstance(record, dict) or not any(key in record for key in _PASSED):
        return None
    task, passed = as_name(first_of(record, *_TASK)), _WORDS.get(str(first_of(record, *_PASSED)).lower())
    grader = as_name(record.get("grader")) or "report"
    return ParsedGrade(task, Outcome(passed, grader, as_float(record.get("score")), _tests(record))) if task else None


def _tests(record: dict[str, Any]) -> GraderTests | None:
    """A list of `failed_tests`, Terminal-Bench 1's status of each test, or SWE-bench's `tests_status`."""
    if isinstance(names := record.get("failed_tests"), list):
        return GraderTests(tuple(map(FailedTest, filter(None, map(as_name, names)))))
    if results := as_dict(record.get("parser_results")):
        failed = tuple(FailedTest(name) for name, status in results.items() if status in ("failed", "error"))
        return GraderTests(failed, list(results.values()).count("passed"))
    return tests_in(record)


FORMAT = Format("grades", detect, read)
