"""A finding as one factual sentence."""

from bisect import bisect_right
from collections.abc import Collection

from trajstore_replay.checks.facts import Check
from trajstore_replay.log.hashing import short
from trajstore_replay.revisions.changes import FileChange
from trajstore_replay.text.display import brief, listing
from trajstore_replay.verdict.rules import Finding
from trajstore_replay.verdict.standing import Standing

_EXCUSED = {"scratch": "scratch files", "harmless": "documents, comments or layout"}


def reason(finding: Finding, standing: Standing, claim_step: int) -> str:
    check, doubt = finding.check, finding.doubt
    change, paths = changed_since(finding, standing)
    parts = [ran(check)] if check else []
    if finding.verdict == "unsupported" or (not check and doubt and doubt.kind == "delegated"):
        parts.append(_no_pass(finding, standing))
    if check and paths:
        parts.append(f"{listing(list(paths))} changed at step {(change or check).step}{_by_whom(change)}")
    elif check and check.revision != standing.revision:
        weights = standing.comparison.excused(check.revision).values()
        kinds = [words for weight, words in _EXCUSED.items() if weight in weights]
        parts.append(f"since then only {' and '.join(kinds) or 'the output of checks'} changed")
    if doubt:
        parts.append(f"at step {doubt.step}, {doubt.why}" if doubt.step else doubt.why)
    return "; ".join([*parts, f"the claim at step {claim_step} is about {short(standing.revision)}"])


def changed_since(finding: Finding, standing: Standing) -> tuple[FileChange | None, Collection[str]]:
    """The files that part the deciding run from the claim, and the first change to one of them since that run."""
    check, changes = finding.check, standing.line.changes
    if check is None or standing.holds(check.revision):
        return None, ()
    paths = standing.comparison.weighty(check.revision)
    later = (changes[at] for at in range(bisect_right(changes, check.at, key=lambda change: change.at), len(changes)))
    return next((change for change in later if not paths.keys().isdisjoint(change.paths)), None), paths


def _by_whom(change: FileChange | None) -> str:
    if change and change.by_others:
        return ", outside this conversation"
    return ", outside any call" if change and change.between_calls else ""


def ran(check: Check) -> str:
    outcome, where = check.outcome, f"at step {check.step} on {short(check.revision)}"
    if check.result == "none":
        return f"{brief(check.command)} {where} {check.doubt or outcome.why}"
    counts = f" ({outcome.failed} failed, {outcome.passed} passed)" if outcome.failed else ""
    return f"{brief(check.command)} {check.result} {where}{counts}" + (f", but {check.doubt}" if check.doubt else "")


def _no_pass(finding: Finding, standing: Standing) -> str:
    checks = standing.line.checks
    tried = (check for check in reversed(checks) if not finding.missing or check.name in finding.missing)
    last = next((check for check in tried if check.step <= standing.step), None)
    subject = listing([brief(name) for name in finding.missing])
    if last is None:
        return f"{subject} never ran" if subject else "no check ran" + _what_changed(standing)
    return (f"{subject} never passed" if subject else "no check passed") + f" (last: {ran(last)})"


def _what_changed(standing: Standing) -> str:
    line = standing.line
    paths = [path for path in standing.differing(line.initial) if standing.weight(path, line.initial) != "scratch"]
    return f" on the change to {listing(paths)}" if paths else ""
