"""Which runs of checks stand for a claim's revision, and which excuses apply to them."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from trajstore_replay.checks.facts import Check, Timeline, first_steps
from trajstore_replay.log.roles import stem_of
from trajstore_replay.revisions.changes import Doubt, Weight
from trajstore_replay.revisions.comparison import RevisionMatcher
from trajstore_replay.verdict.excuses import Baselines, added_failures

# Past this many revisions with other code, an older run counts only if its revision is the very same.
_MAX_OTHER_REVISIONS = 20


class _Past:
    """The runs up to some step. One claim after another takes it over, so that no run is gone through twice."""

    def __init__(self, line: Timeline, revision: str, excuses: bool) -> None:
        self.all = [check for check in line.checks if check.result != "none" or check.doubt]
        self._steps, self._elsewhere, self.count = first_steps(self.all), line.baselines[::-1], 0
        self.comparison = RevisionMatcher(line.history, revision, line.outputs, excuses)
        self.baselines = Baselines(line)
        self.by_revision: dict[str, list[int]] = {}
        # By name: the latest pass that says something about a change.
        self.passed: dict[str, Check] = {}
        self._new_passes: list[Check] = []

    def extend(self, step: int) -> None:
        while self._elsewhere and self._elsewhere[-1].step <= step:
            self.baselines.add(self._elsewhere.pop())
        end = bisect_right(self._steps, step)
        for at in range(self.count, end):
            check = self.all[at]
            self.by_revision.setdefault(check.revision, []).append(at)
            self.baselines.add(check)
            if check.result == "passed" and not check.doubt:
                self._new_passes.append(check)
        self.count = end

    def last_passes(self, required: bool) -> list[Check]:
        """Of each required check, or of any."""
        for check in self._new_passes if required else reversed(self._new_passes):
            # A script that prints how the code behaved before any change has checked nothing of that change.
            if not (check.weak and check.own and self.baselines.without_change(check)):
                self.passed[check.name * required] = check
                if not required:
                    break
        self._new_passes = []
        return list(self.passed.values())


class Standing:
    """The latest run of each check on the revision after `step`: `passes`, unexcused `failures`, and `doubtful`."""

    def __init__(
        self, line: Timeline, step: int, revision: str, excuses: bool, before: "Standing | None" = None
    ) -> None:
        """`before` is the standing at an earlier step, which is of no use afterwards."""
        self.line, self.step, self.revision, self.excuses = line, step, revision, excuses
        self._past: _Past = before._past if before else _Past(line, revision, excuses)
        self.comparison, start = self._past.comparison, self._past.count
        self._past.extend(step)
        self.comparison.move_to(revision)
        carried = before is not None and self.holds(before.revision)
        self.latest: list[Check] = before.latest if before and carried else []
        for check in self._latest_from(start if carried else 0):
            kept = self.latest if check.maybe else [run for run in self.latest if not check.covers(run)]
            self.latest = [*kept, check]
        self.doubtful = [check for check in self.latest if check.doubt]
        failed = [check for check in self.latest if check.result == "failed" and not check.doubt]
        self.preexisting = [check for check in failed if excuses and self.failed_anyway(check)]
        self.passes = [check for check in self.latest if _counts(check, self.preexisting)]
        failed = [check for check in failed if not _among(check, self.preexisting)]
        self.scratch_failures = [check for check in failed if excuses and self.passes and self._is_own(check)]
        self.failures = [check for check in failed if not _among(check, self.scratch_failures)]

    @cached_property
    def runs(self) -> list[Check]:
        """All that have a result, or might have."""
        return self._past.all[: self._past.count]

    @cached_property
    def current(self) -> list[Check]:
        """All runs that hold for this revision, replaced or not."""
        return [check for check in self.runs if self.holds(check.revision)]

    def runs_on(self, revision: str) -> list[Check]:
        return [self._past.all[at] for at in self._past.by_revision.get(revision, ())]

    @property
    def last_run(self) -> Check | None:
        return self._past.all[self._past.count - 1] if self._past.count else None

    def _recent(self, start: int = 0) -> Iterator[Check]:
        """The runs from that position on, backwards, for as long as they may be on the same code."""
        seen, others = set[str](), 0
        for at in range(self._past.count - 1, start - 1, -1):
            check = self._past.all[at]
            yield check
            others += check.revision not in seen and not self.comparison.is_known_to_hold(check.revision)
            seen.add(check.revision)
            if others > _MAX_OTHER_REVISIONS:
                return

    def _latest_from(self, start: int) -> list[Check]:
        """Comparing revisions is slow, so it is spared for a run that a later one replaces."""
        same = self._past.by_revision.get(self.revision, [])
        identical = (self._past.all[at] for at in reversed(same[bisect_right(same, start - 1) :]))
        latest: list[Check] = []
        for check in chain(self._recent(start), identical):
            replaced = any(run is check or (not run.maybe and run.covers(check)) for run in latest)
            if not replaced and self.holds(check.revision):
                latest.append(check)
        return latest[::-1]

    def holds(self, revision: str) -> bool:
        """Whether evidence from that revision holds for this one."""
        return self.comparison.holds(revision)

    def differing(self, revision: str) -> list[str]:
        return sorted([*self.comparison.weighty(revision), *self.comparison.excused(revision)])

    def weight(self, path: str, revision: str) -> Weight:
        return self.comparison.weighty(revision).get(path) or self.comparison.excused(revision)[path]

    def earlier_passes(self, required: bool) -> list[Check]:
        """The last pass on another revision: of each required check, or of any."""
        passes = [check for check in self._past.last_passes(required) if not self.holds(check.revision)]
        for check in self._recent() if self.excuses else ():
            if passes and check.at <= passes[0].at:
                break
            if (
                not check.doubt
                and check.outcome.passed
                and self.failed_anyway(check)
                and not self.holds(check.revision)
            ):
                return [check]
        return sorted(passes, key=lambda check: check.at)

    def unsure_change(self) -> Doubt | None:
        """Whether a pass may hold after all, because the log does not show what an edit since then amounts to."""
        for check in self._recent() if self.line.basis == "inferred" else ():
            may_count = check.result != "failed" or (self.excuses and self.failed_anyway(check))
            if may_count and (path := next(self.comparison.unsure(check.revision), None)):
                changes = (
                    each for each in reversed(self.line.changes) if each.step <= self.step and path in each.paths
                )
                step = next(changes).step
                return Doubt(
                    step, 0, f"the log does not show whether the edit of {path} changed the code that was checked"
                )
        return None

    def failed_anyway(self, check: Check) -> bool | None:
        """Whether only collection or fixtures failed, or the log shows the same failures without the change."""
        return check.result == "failed" and self._past.baselines.failed_anyway(check)

    def without_change(self, check: Check) -> bool:
        return self._past.baselines.without_change(check)

    def _is_own(self, check: Check) -> bool:
        """It is the agent's own, or all that failed is tests that the agent added and has taken out again."""
        if check.own:
            return True
        paths = [path for path in self.differing(check.revision) if stem_of(path) in check.outcome.failing_text]
        added = {name for path in paths for name in added_failures(self.line, check, path)}
        return bool(added) and added == check.outcome.failures


def _counts(check: Check, excused: list[Check]) -> bool:
    return not check.doubt and (check.result == "passed" or (check.outcome.passed > 0 and _among(check, excused)))


def _among(check: Check, checks: list[Check]) -> bool:
    return any(check is other for other in checks)
