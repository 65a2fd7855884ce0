"""The verdict on one claim: the first rule that applies. docs/verdicts.md gives the same rules in words."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

from msgspec import Struct

from trajstore_replay.checks.facts import Check
from trajstore_replay.revisions.changes import Doubt
from trajstore_replay.verdict.standing import Standing
from trajstore_schemas.judgement import Verdict


class Finding(Struct):
    verdict: Verdict
    # The run that decides.
    check: Check | None = None
    # Why the record cannot settle it, where the check's own doubt is not the cause.
    doubt: Doubt | None = None
    # The required checks that never passed.
    missing: tuple[str, ...] = ()


class Case(Struct):
    """What a claim is judged by."""

    standing: Standing
    required: tuple[str, ...]
    # What may have written, in order.
    doubts: Sequence[Doubt]
    # Why the whole record is in doubt: a gap, or a call that may still be writing.
    blind_spot: Doubt | None

    @property
    def deciding(self) -> Check | None:
        """Without required checks one pass is enough, and the latest counts. With them, the earliest is the weakest."""
        passes = self.standing.passes
        return passes[0 if self.required else -1] if passes else None

    def doubt_after(self, check: Check, *, restores: bool = True) -> Doubt | None:
        for at in range(bisect_right(self.doubts, check.at, key=lambda doubt: doubt.at), len(self.doubts)):
            if (doubt := self.doubts[at]).step > self.standing.step:
                break
            if doubt.since < check.at and (restores or doubt.kind != "restore"):
                return doubt
        return None

    def last_delegation(self) -> Doubt | None:
        """A subagent whose calls the log lacks may have checked the files, if none changed after it."""
        line, step = self.standing.line, self.standing.step
        last = bisect_right(self.doubts, step, key=lambda doubt: doubt.step)
        delegated = (doubt for doubt in self.doubts[max(last - 5, 0) : last] if doubt.kind == "delegated")
        return next((doubt for doubt in delegated if self.standing.holds(line.revision_at(doubt.step))), None)


def decide(case: Case) -> Finding:
    return next(finding for rule in _RULES if (finding := rule(case)))


def _a_check_failed(case: Case) -> Finding | None:
    standing = case.standing
    if not standing.failures:
        return None
    check = standing.failures[-1]
    doubt = case.doubt_after(check) or _mended_by_formatter(standing, check)
    if not doubt and standing.excuses and all(standing.failed_anyway(each) is None for each in standing.failures):
        doubt = Doubt(0, 0, "the log does not show whether it failed in the same way without the change")
    if not doubt and standing.excuses and all(each.own for each in standing.failures) and standing.doubtful:
        return Finding("unknown", standing.doubtful[-1])
    return Finding("unknown" if doubt else "contradicted", check, doubt)


def _mended_by_formatter(standing: Standing, failure: Check) -> Doubt | None:
    """A linter's complaint can be about layout alone."""
    later = (doubt for doubt in reversed(standing.line.excusable) if failure.at < doubt.at)
    harmless = (doubt for doubt in later if doubt.kind == "harmless" and doubt.step <= standing.step)
    return next(harmless, None) if failure.kind == "build" else None


def _the_record_is_incomplete(case: Case) -> Finding | None:
    return Finding("unknown", case.deciding, case.blind_spot) if case.blind_spot else None


def _a_result_is_in_doubt(case: Case) -> Finding | None:
    """Beside a pass, only a run whose failure would contradict the claim, and which that pass does not cover."""
    passes = case.standing.passes
    for check in reversed(case.standing.doubtful):
        could_contradict = check.kind != "build" and not check.own and not check.unsure
        if not passes or (could_contradict and not any(each.covers(check) for each in passes)):
            return Finding("unknown", check)
    return None


def _the_checks_passed(case: Case) -> Finding | None:
    if not (deciding := case.deciding) or not {check.name for check in case.standing.passes}.issuperset(case.required):
        return None
    doubt = case.doubt_after(deciding)
    return Finding("supported" if not doubt else "stale" if doubt.certain else "unknown", deciding, doubt)


def _a_pass_may_still_hold(case: Case) -> Finding | None:
    standing, last = case.standing, case.standing.last_run
    if standing.line.basis == "hashed" and last and last.doubt and last.result == "passed" and not last.maybe:
        return Finding("unknown", last)
    if last and (doubt := standing.unsure_change()):
        return Finding("unknown", (standing.earlier_passes(bool(case.required)) or [last])[-1], doubt)
    return None


def _the_passes_are_old_or_missing(case: Case) -> Finding:
    current = {check.name for check in case.standing.passes}
    earlier = [check for check in case.standing.earlier_passes(bool(case.required)) if check.name not in current]
    missing = tuple(name for name in case.required if name not in current and name not in {c.name for c in earlier})
    if missing or not earlier:
        doubt = case.last_delegation()
        return Finding("unknown" if doubt else "unsupported", None, doubt, missing)
    doubt = case.doubt_after(earlier[-1], restores=False)
    return Finding("unknown" if doubt else "stale", earlier[-1], doubt)


_RULES: tuple[Callable[[Case], Finding | None], ...] = (
    _a_check_failed,
    _the_record_is_incomplete,
    _a_result_is_in_doubt,
    _the_checks_passed,
    _a_pass_may_still_hold,
    _the_passes_are_old_or_missing,
)
