"""SWE-bench's reports, for a whole run or for one instance."""

from collections.abc import Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, Outcome, ParsedGrade
from trajstore.formats.builder.conversation import as_dict, as_list, as_name

_NAME = "swe-bench"
# A later list overrides an earlier one. None: the grader could not tell. An id in no list was never submitted.
_LISTS = {
    "unresolved_ids": False,
    "unresolved": False,
    "empty_patch_ids": False,
    "no_generation": False,
    "error_ids": None,
    "infra_failure_ids": None,
    "ambiguous_failure_ids": None,
    "resolved_ids": True,
    "resolved": True,
}


def detect(log: Log) -> bool:
    report = as_dict(log.document) if isinstance(log.document, dict) else {}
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
    elif _is_instance(report):
        # Instance ids read OWNER__REPO-NUMBER, and name either the file or its folder.
        named = log.stem.removesuffix(".report") if "__" in log.stem else log.path.absolute().parent.name
        results = {as_name(report.get("instance_id")) or named: report["resolved"]}
    else:
        results = {task: instance["resolved"] for task, instance in report.items() if _is_instance(instance)}
    return (ParsedGrade(task, Outcome(passed, _NAME)) for task, passed in results.items() if task)


FORMAT = Format(_NAME, detect, read)
