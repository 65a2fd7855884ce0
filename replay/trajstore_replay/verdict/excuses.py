"""Whether a failure is older than the change, or only that of the agent's own experiment."""

from trajstore_replay.checks.facts import Check, Timeline
from trajstore_replay.log.roles import is_test

_MAX_BASELINES = 50


class Baselines:
    """The runs so far that show how checks fare without the change."""

    def __init__(self, line: Timeline) -> None:
        self._line = line
        self._unsorted: list[Check] = []
        self._runs: list[Check] = []
        self._clean: dict[tuple[str, frozenset[str], frozenset[str]], Check] = {}
        self._changed_tests: dict[str, list[str] | None] = {}
        # A file that was last found changed. Most often it still is, which spares comparing all.
        self._witness = ""

    def add(self, check: Check) -> None:
        if check.outcome.failed or check.result == "failed" or check.doubt:
            self._unsorted.append(check)
        if check.outcome.summarised and not check.outcome.setup_only and not check.baseline:
            self._clean.setdefault((check.name, check.selection, check.filters), check)

    def failed_anyway(self, check: Check) -> bool | None:
        """None: a run that might show it is itself in doubt."""
        outcome = check.outcome
        if outcome.setup_only and not check.blames_change:
            clean = (run for run in self._clean.values() if run.at < check.at and run.result == "passed")
            if not any(run.covers(check) for run in clean):
                return True
        if check.own:
            return False
        self._runs += [run for run in self._unsorted if self.without_change(run)]
        self._unsorted = []
        runs = [run for run in self._runs[-_MAX_BASELINES:] if run is not check]
        sure = [run for run in runs if not run.doubt and not run.after_opaque]
        if self.without_change(check):
            return None if check.after_opaque and _same_failures(check, sure) else False
        if _same_failures(check, sure):
            return True
        unread = any(run.covers(check) and not run.outcome.summarised and run.result != "passed" for run in runs)
        return None if (outcome.failed and unread) or _same_failures(check, runs) else False

    def without_change(self, check: Check) -> bool:
        """It ran on the original code, and what failed is no test that the agent added."""
        if check.baseline or check.revision == self._line.initial:
            return True
        if check.revision not in self._changed_tests:
            self._changed_tests[check.revision] = self._only_tests_changed(check.revision)
        tests = self._changed_tests[check.revision]
        return tests is not None and not any(added_failures(self._line, check, path) for path in tests)

    def _only_tests_changed(self, revision: str) -> list[str] | None:
        history, initial = self._line.history, self._line.initial

        def is_change(path: str) -> bool:
            return not is_test(path) and history.weight(path, revision, initial) in ("material", "unsure")

        if self._witness and history.differs(self._witness, revision, initial) and is_change(self._witness):
            return None
        paths = [path for path in history.differing(revision, initial) if path not in self._line.outputs]
        if witness := next(filter(is_change, paths), None):
            self._witness = witness
            return None
        return list(filter(is_test, paths))


def _same_failures(check: Check, baselines: list[Check]) -> bool:
    outcome = check.outcome
    if not outcome.failures:
        return bool(outcome.failed) and any(
            run.covers(check) and run.outcome.failed == outcome.failed for run in baselines
        )
    errors = [run.errors for run in baselines if run.outcome.failures & outcome.failures]
    if errors and all(errors) and check.errors.difference(*errors, {"AssertionError"}):
        # The same tests, but now they crash in a new way.
        return False
    known = frozenset().union(*(run.outcome.failures for run in baselines))
    if len(outcome.failures) >= outcome.failed:
        return outcome.failures <= known
    # Output that was cut short names only some of them.
    return bool(outcome.failures & known) and any(run.outcome.failed >= outcome.failed for run in baselines)


def added_failures(line: Timeline, check: Check, path: str) -> set[str]:
    """The failed tests that the agent had added to that file."""
    added = line.history.added(path, check.revision) if check.outcome.failures else ""
    return {name for name in check.outcome.failures if name.partition("[")[0] + "(" in added}
