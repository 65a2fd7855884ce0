"""The tests behind an outcome, read from what a grader printed."""

from trajstore_replay.log.state import TrialState
from trajstore_replay.results.printed import plain, read_outcome
from trajstore_replay.text.display import one_line
from trajstore_replay.text.patterns import deferred, multiline
from trajstore_schemas.afterwards import FailedTest, Graded, GraderTests

_MAX_MESSAGE = 300
_PYTEST_LINE = deferred(r"(?m)^(?:FAILED|ERROR) (\S+?(?:::[^\s\[]+(?:\[.*?\])?|\.py))(?: - (.*))?$")
_UNITTEST_LINE = deferred(r"(?m)^(?:FAIL|ERROR): (\w+ \([\w.]+\))")
# The heading of one test's failure in pytest, sympy and unittest.
_HEADING = r"^(?:_+ (?:ERROR at \w+ of )?(\S.*?) _+$|(?:FAIL|ERROR): (\w+ \([\w.]+\)))"
_RAISED = r"^(?:E +)?((?:\w+\.)*\w*(?:Error|Exception|Warning|Exit|DoesNotExist|Failed)\b(?::.*)?|(?<=  )assert .*)$"


def grader_tests(trial: TrialState, grade: Graded | None) -> GraderTests | None:
    """As the grader listed them, or else as its output shows them. None where neither does."""
    if grade is None:
        return None
    return grade.tests or tests_printed(trial.text(grade.output))


def tests_printed(output: str) -> GraderTests | None:
    """None unless the output holds a test runner's summary."""
    outcome = read_outcome(output, None, "unknown")
    if not outcome.summarised:
        return None
    output = plain(output)
    listed = dict(_PYTEST_LINE.findall(output)) or dict.fromkeys(_UNITTEST_LINE.findall(output), "")
    listed = listed or dict.fromkeys(sorted(outcome.failures), "")
    explained = FailureMessages(output)
    failed = [FailedTest(name, explained.of(name) or short_message(text)) for name, text in listed.items()]
    return GraderTests(tuple(failed) if outcome.failed else (), outcome.passed)


class FailureMessages:
    """The error that each test failed with, in a runner's output."""

    def __init__(self, output: str) -> None:
        output = plain(output)
        self._by_name = {name: short_message(text) for name, text in _PYTEST_LINE.findall(output)}
        headings = list(multiline(_HEADING).finditer(output))
        ends = [heading.start() for heading in headings[1:]] + [len(output)]
        for heading, end in zip(headings, ends, strict=False):
            if message := raised(output[heading.end() : end]):
                self._by_name[(heading[1] or heading[2]).rpartition(".py:")[2]] = message

    def of(self, test: str) -> str:
        # pytest's summary line is cut to the terminal's width, so the heading's section comes first.
        return self._by_name.get(test.partition("::")[2].replace("::", ".")) or self._by_name.get(test, "")


def raised(trace: str) -> str:
    """The last exception that a traceback names. Empty if there is none."""
    found = multiline(_RAISED).findall(trace)
    return short_message(next((line for line in reversed(found) if not line.startswith("assert ")), "".join(found[:1])))


def short_message(text: str) -> str:
    return one_line(text, _MAX_MESSAGE)
