"""A finding as one factual sentence."""

from trajstore_replay.checks.facts import Check
from trajstore_replay.log.hashing import short
from trajstore_replay.text.display import brief, listing
from trajstore_replay.verdict.rules import Finding
from trajstore_replay.verdict.standing import Standing

_EXCUSED = {"scratch": "scratch files", "harmless": "documentation or comments"}


def reason(finding: Finding, standing: Standing, claim_step: int, changed: tuple[int | None, tuple[str, ...]]) -> str:
    check, doubt = finding.check, finding.doubt
    parts = [ran(check)] if check else []
    if finding.verdict == "unsupported":
        parts.append(_no_pass(finding, standing))
    if changed[1]:
        parts.append(_changed(standing, *changed))
    elif check and check.revision != standing.revision:
        parts.append(_excused(standing, check.revision))
    if doubt:
        parts.append(f"at step {doubt.step}, {doubt.why}" if doubt.step else doubt.why)
    return "; ".join([*parts, f"the claim at step {claim_step} is about {short(standing.revision)}"])


def _changed(standing: Standing, step: int | None, paths: tuple[str, ...]) -> str:
    changes = [change for change in standing.line.changes if change.step == step and set(change.paths) & set(paths)]
    outside = bool(changes) and all(change.between_calls for change in changes)
    return f"{listing(paths)} changed at step {step}" + (", outside any call" if outside else "")


def _excused(standing: Standing, revision: str) -> str:
    weights = {standing.weight(path, revision) for path in standing.differing(revision)}
    kinds = [words for weight, words in _EXCUSED.items() if weight in weights]
    return f"since then only {' and '.join(kinds) or 'the output of checks'} changed"


def ran(check: Check) -> str:
    outcome, where = check.outcome, f"at step {check.step} on {short(check.revision)}"
    if check.result == "none":
        return f"{brief(check.command)} {where} {check.doubt or outcome.why}"
    counts = f" ({outcome.failed} failed, {outcome.passed} passed)" if outcome.failed else ""
    return f"{brief(check.command)} {check.result} {where}{counts}" + (f", but {check.doubt}" if check.doubt else "")


def _no_pass(finding: Finding, standing: Standing) -> str:
    tried = [
        check
        for check in standing.line.checks
        if check.step <= standing.step and (not finding.missing or check.name in finding.missing)
    ]
    subject = listing([brief(name) for name in finding.missing])
    if not tried:
        return f"{subject} never ran" if subject else "no check ran"
    return (f"{subject} never passed" if subject else "no check passed") + f" (last: {ran(tried[-1])})"
