"""What graders leave beside a result: their output, and CTRF test reports."""

from typing import Any

from msgspec.structs import replace

from trajstore.formats.builder.contract import Log, LogError, Outcome
from trajstore.formats.builder.values import as_name, dig, objects, text_of
from trajstore_replay.failures.grader_output import raised, short_message, tests_printed
from trajstore_schemas.afterwards import FailedTest, GraderTests

# The end of a verifier's output tells why it failed. The start is mostly installation.
_KEPT_OUTPUT = 20_000


def with_verifier_files(outcome: Outcome | None, log: Log, folders: list[str]) -> Outcome | None:
    """Adds the tests and the output that Harbor's verifier left in these folders."""
    if outcome is None:
        return None
    output = "".join(text_beside(log, f"{folder}/test-stdout.txt") for folder in folders)
    tests = _ctrf_tests([test for folder in folders for test in _listed(log, f"{folder}/ctrf.json")])
    return replace(outcome, tests=tests or tests_printed(output), output=output[-_KEPT_OUTPUT:])


def text_beside(log: Log, relative: str) -> str:
    """Empty if the file is missing. One that cannot be read costs only a warning."""
    if file := log.follow(relative):
        try:
            return file.text()
        except LogError as error:
            file.warn(str(error))
    return ""


def _listed(log: Log, relative: str) -> list[dict[str, Any]]:
    if file := log.follow(relative):
        try:
            if isinstance(tests := dig(file.document, "results", "tests"), list):
                return objects(tests)
            file.warn("it is not a CTRF report, so its tests were not read")
        except LogError as error:
            file.warn(str(error))
    return []


def _ctrf_tests(tests: list[dict[str, Any]]) -> GraderTests | None:
    failed = [
        FailedTest(
            as_name(test.get("name")) or "(unnamed)",
            raised(text_of(test.get("trace"))) or short_message(text_of(test.get("message"))),
        )
        for test in tests
        if test.get("status") == "failed"
    ]
    return GraderTests(tuple(failed), sum(test.get("status") == "passed" for test in tests)) if tests else None
