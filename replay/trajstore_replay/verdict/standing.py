"""Which runs of checks stand for a claim's revision, and which excuses apply to them."""

from functools import cached_property

from trajstore_replay.checks.facts import Check, Timeline
from trajstore_replay.log.roles import is_test, stem_of
from trajstore_replay.revisions.changes import Doubt, Weight

# Comparing revisions costs more than anything else here, and a pass this far back is never the same state.
_MAX_REVISIONS = 200


class Standing:
    """The latest run of each check on the revision after `step`: `passes`, unexcused `failures`, and `doubtful`."""

    def __init__(self, line: Timeline, step: int, revision: str, excuses: bool) -> None:
        self.line, self.step, self.revision, self.excuses = line, step, revision, excuses
        self._holds = {revision: True}
        self.runs = [check for check in line.checks if check.step <= step and (check.result != "none" or check.doubt)]
        self.current = [check for check in reversed(self.runs) if self.holds(check.revision)][::-1]
        latest: list[Check] = []
        for check in self.current:
            latest = [*(earlier for earlier in latest if not check.covers(earlier)), check]
        self.doubtful = [check for check in latest if check.doubt]
        failed = [check for check in latest if check.result == "failed" and not check.doubt]
        self.preexisting = [check for check in failed if excuses and self.failed_anyway(check)]
        self.passes = [check for check in latest if self._counts(check, self.preexisting)]
        failed = [check for check in failed if not _among(check, self.preexisting)]
        self.scratch_failures = [check for check in failed if excuses and self.passes and self._is_own(check)]
        self.failures = [check for check in failed if not _among(check, self.scratch_failures)]

    def holds(self, revision: str) -> bool:
        """Whether evidence from that revision holds for this one."""
        if not self.excuses and not self.line.outputs:
            return revision == self.revision
        if revision not in self._holds:
            near = len(self._holds) < _MAX_REVISIONS
            paths = self.differing(revision) if near else []
            self._holds[revision] = near and all(
                self.weight(path, revision) in ("harmless", "scratch") for path in paths
            )
        return self._holds[revision]

    def differing(self, revision: str) -> list[str]:
        if revision == self.revision:
            return []
        return [path for path in self.line.history.differing(revision, self.revision) if path not in self.line.outputs]

    def weight(self, path: str, revision: str) -> Weight:
        return self.line.history.weight(path, revision, self.revision) if self.excuses else "material"

    def earlier_passes(self) -> list[Check]:
        earlier = [check for check in self.runs if not self.holds(check.revision) and not self._only_shows_bug(check)]
        excused = [
            check for check in earlier if self.excuses and check.result == "failed" and self.failed_anyway(check)
        ]
        return [check for check in earlier if self._counts(check, excused)]

    def _only_shows_bug(self, check: Check) -> bool:
        """A script that prints how the code behaved before any change has checked nothing of that change."""
        return check.weak and check.own and self.without_change(check)

    def unsure_change(self, earlier: list[Check]) -> Doubt | None:
        """Whether a pass may hold after all, because the log does not show what an edit since then amounts to."""
        for check in reversed(earlier[-_MAX_REVISIONS:]):
            weights = {path: self.weight(path, check.revision) for path in self.differing(check.revision)}
            unsure = [path for path, weight in weights.items() if weight == "unsure"]
            if unsure and "material" not in weights.values():
                step = max(c.step for c in self.line.changes if unsure[0] in c.paths and c.step <= self.step)
                return Doubt(step, 0, f"an edit of {unsure[0]} may or may not have changed the code that passed")
        return None

    @staticmethod
    def _counts(check: Check, excused: list[Check]) -> bool:
        return not check.doubt and (check.result == "passed" or (check.outcome.passed > 0 and _among(check, excused)))

    def failed_anyway(self, check: Check) -> bool:
        """Only collection or fixtures failed, or the log shows the same failures without the change."""
        outcome = check.outcome
        if outcome.setup_only:
            return True
        if not outcome.failed or check.own or self.without_change(check):
            return False
        baselines = self._baselines
        if not outcome.failures:
            return any(run.covers(check) and run.outcome.failed == outcome.failed for run in baselines)
        known = frozenset().union(*(run.outcome.failures for run in baselines))
        if len(outcome.failures) >= outcome.failed:
            return outcome.failures <= known
        # Output that was cut short names only some of them.
        return bool(outcome.failures & known) and any(run.outcome.failed >= outcome.failed for run in baselines)

    def _is_own(self, check: Check) -> bool:
        """It is the agent's own, or all that failed is tests that the agent added and has taken out again."""
        paths = [path for path in self.differing(check.revision) if stem_of(path) in check.outcome.failing_text]
        added = {name for path in paths for name in self._added_failures(check, path)}
        return check.own or (bool(added) and added == check.outcome.failures)

    def _added_failures(self, check: Check, path: str) -> set[str]:
        added = self.line.history.added(path, check.revision) if check.outcome.failures else ""
        return {name for name in check.outcome.failures if name.partition("[")[0] + "(" in added}

    @cached_property
    def _baselines(self) -> list[Check]:
        return [run for run in self.runs if run.outcome.failed and self.without_change(run)]

    def without_change(self, check: Check) -> bool:
        """It ran on the original code, and what failed is no test that the agent added."""
        history, initial = self.line.history, self.line.initial
        if check.baseline or check.revision == initial:
            return True
        for path in set(history.differing(check.revision, initial)) - self.line.outputs:
            if is_test(path):
                if self._added_failures(check, path):
                    return False
            elif history.weight(path, check.revision, initial) in ("material", "unsure"):
                return False
        return True


def _among(check: Check, checks: list[Check]) -> bool:
    return any(check is other for other in checks)
