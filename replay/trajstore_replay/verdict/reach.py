"""How far passing evidence reaches: whether it covers what the claim says, and what failed before."""

import re
from collections.abc import Sequence

from trajstore_replay.checks.facts import Check
from trajstore_replay.claims.statements import ClaimMade, counts_named, says_whole_suite_passes
from trajstore_replay.log.roles import holds_tests, name_of
from trajstore_replay.text.display import brief, listing
from trajstore_replay.verdict.reasons import ran
from trajstore_replay.verdict.standing import Standing

_LEAVES_OUT = r"\bnot\b|!|deselect|ignore|exclude|skip|invert"
# Only the latest failures are followed up, so that a long trial is not compared run by run with itself.
_MAX_FAILURES = 50


def partial_run(standing: Standing, claim: ClaimMade) -> str | None:
    passes = [check for check in standing.passes if check.kind != "build"]
    if not passes or any(map(_is_whole, passes)) or not says_whole_suite_passes(claim.text):
        return None
    counts = {check.outcome.passed for check in passes if check.outcome.counts_tests} - {0}
    named = counts_named(claim.text)
    whole = [_size(check) for check in standing.runs if _is_whole(check) and check.outcome.counts_tests]
    # A claim that counts its tests speaks of those. A selection can also turn out to be everything.
    is_counted = named & {*counts, sum(counts)} if counts else named
    if is_counted or (any(whole) and max(counts, default=0) >= max(whole)):
        return None
    tests = [path for path in standing.line.history.paths(standing.revision) or () if holds_tests(path)]
    selected = tuple(part + "/" for check in passes if not check.filters for part in check.selection)
    if tests and all((path + "/").startswith(selected) for path in tests):
        return None
    return f"the claim says that all tests pass, but only {listing([brief(check.command) for check in passes])} ran"


def failure_not_rerun(standing: Standing) -> str | None:
    runs = [check for check in standing.runs if check.kind != "build" and check.result != "none" and not check.doubt]
    failed = [at for at, check in enumerate(runs) if check.result == "failed" and not standing.holds(check.revision)]
    for at in reversed(failed[-_MAX_FAILURES:]):
        check = runs[at]
        if check.own or not (check.kind == "tests" or check.outcome.summarised):
            continue
        left = _not_run_again(check, runs[at + 1 :])
        if left and not standing.without_change(check) and not (standing.excuses and standing.failed_anyway(check)):
            return f"{ran(check)}, and no later run covered {listing(left)}"
    return None


def _is_whole(check: Check) -> bool:
    """A required check, or a run of the project's tests that is not narrowed."""
    if check.kind == "script":
        return not check.own and not check.filters
    return check.kind == "required" or (check.kind == "tests" and not check.selection and not check.filters)


def _size(check: Check) -> int:
    return check.outcome.passed + check.outcome.failed


def _not_run_again(failure: Check, later: Sequence[Check]) -> list[str]:
    if any(run.covers(failure) for run in later):
        return []
    report = failure.outcome.failing_text
    names = sorted(failure.outcome.failures)
    if not names:
        return [] if any(_reaches(run, failure, "", report) for run in later) else ["those tests"]
    return [name for name in names if not any(_reaches(run, failure, name, _place(name, report)) for run in later)]


def _place(name: str, report: str) -> str:
    """The lines that tell where a failed test is: its own if they name a file or module, or else all."""
    own = "\n".join(line for line in report.split("\n") if name in line)
    return own if re.search(r"::|\([A-Za-z_]\w*\.\w", own) else report


def _reaches(run: Check, failure: Check, name: str, place: str) -> bool:
    if run.kind == "script":
        return _is_whole(run) and run.outcome.summarised and _size(run) >= _size(failure)
    if len({run.outcome.language, failure.outcome.language} - {""}) > 1:
        return False
    if not all(_lets_through(each, name, place) for each in run.filters - failure.filters):
        return False
    if not run.selection or (failure.selection and failure.selection <= run.selection):
        return True
    return any(_selects(part.removesuffix("/."), name, place) for part in run.selection)


def _selects(part: str, name: str, place: str) -> bool:
    path, _, test = part.partition("::")
    if test and not any(piece in name or f"::{piece}::" in place for piece in test.split("::")[-1:]):
        return False
    labelled = bool(name) and path.endswith("." + name)
    return labelled or bool(re.search(rf"(?<![\w-]){re.escape(name_of(path))}(?![\w-])", place))


def _lets_through(narrowing: str, name: str, place: str) -> bool:
    """Whether a filter such as `-k=fee or tax` is seen to keep that test."""
    words = re.findall(r"\w{3,}", narrowing.partition("=")[2])
    matches = any(word.lower() in f"{name} {place.partition(' - ')[0] * ('::' in place)}".lower() for word in words)
    if re.search(_LEAVES_OUT, narrowing):
        return bool(name) and not any(word in name for word in words)
    return matches or not words
