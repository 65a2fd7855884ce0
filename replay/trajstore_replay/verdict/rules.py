"""The verdict on one claim: the first rule that applies. docs/verdicts.md gives the same rules in words."""

from msgspec import Struct

from trajstore_replay.checks.facts import Check, Timeline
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


def decide(line: Timeline, standing: Standing, required: tuple[str, ...], blind_spot: str | None) -> Finding:
    """`blind_spot` is why the whole record is in doubt, if it is."""
    passes, failures, doubtful = standing.passes, standing.failures, standing.doubtful
    doubts = [doubt for doubt in line.doubts if doubt.step <= standing.step]

    def opaque_after(check: Check) -> Doubt | None:
        return next((doubt for doubt in doubts if not doubt.running and doubt.at > check.at), None)

    if failures:
        doubt = opaque_after(failures[-1])
        return Finding("unknown" if doubt else "contradicted", failures[-1], doubt)

    # Without required checks one pass is enough, and the latest counts. With them, the earliest is the weakest link.
    deciding = (passes[0] if required else passes[-1]) if passes else None
    if blind_spot:
        return Finding("unknown", deciding, Doubt(0, 0, blind_spot))
    if running := next((doubt for doubt in doubts if doubt.running), None):
        return Finding("unknown", deciding, running)
    if doubtful and (required or not passes):
        return Finding("unknown", doubtful[-1])
    if deciding and {check.name for check in passes}.issuperset(required):
        doubt = opaque_after(deciding)
        return Finding("unknown" if doubt else "supported", deciding, doubt)

    if line.basis == "hashed" and standing.runs and standing.runs[-1].doubt and standing.runs[-1].result == "passed":
        return Finding("unknown", standing.runs[-1])
    earlier = standing.earlier_passes()
    passed = {check.name for check in (*earlier, *passes)}
    if not earlier or not passed.issuperset(required):
        return Finding("unsupported", missing=tuple(name for name in required if name not in passed))
    current = {check.name for check in passes}
    deciding = next((check for check in reversed(earlier) if check.name not in current), earlier[-1])
    doubt = opaque_after(deciding) or standing.unsure_change(earlier)
    return Finding("unknown" if doubt else "stale", deciding, doubt)
