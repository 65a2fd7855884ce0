"""Whether a commit's tree is the one that the checks passed on. Trials are found by content alone."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from trajstore.verification.commit_tree import CommitTree
from trajstore.verification.demands import Demands, with_fail_on, with_required
from trajstore.verification.matching import Match, match_of, restated
from trajstore_replay.checks.facts import Check
from trajstore_replay.checks.hashed_timeline import hashed_timeline
from trajstore_replay.log.hashing import short
from trajstore_replay.log.state import CallState
from trajstore_replay.model.trial import TrialView
from trajstore_replay.shell.declared import as_check
from trajstore_replay.text.display import brief, listing
from trajstore_replay.verdict.afterwards import with_attachments
from trajstore_replay.verdict.judge import judge
from trajstore_replay.verdict.restating import final_standing, judge_by, leave_out_other_work, restated_timeline
from trajstore_replay.verdict.standing import Standing
from trajstore_schemas.judgement import Judgement

# Beside those that had all of the commit's code, so many of the nearest trials are judged.
_NEAREST = 20


class CommitFinding(NamedTuple):
    trial: TrialView
    judgement: Judgement
    # Gives the trial's checks that passed on the commit's files, each with the required checks that it meets.
    passed: Callable[[], dict[str, list[str]]]


class _Candidate:
    """A trial, as if it had claimed the commit's files."""

    def __init__(self, tree: CommitTree, match: Match, demands: Demands) -> None:
        self.match, self.state, self._strict = match, restated(tree, match), demands.strict
        self._timeline_of = partial(restated_timeline, original=match.trial.timeline, beside=match.beside)
        self.line = self._timeline_of(self.state)
        leave_out_other_work(self.standing())
        self.required = demands.by_each_check(self.state, self._timeline_of)

    def standing(self) -> Standing:
        return final_standing(self.state, self.line, strict=self._strict)

    def passed(self) -> dict[str, list[str]]:
        """The judge is asked about each command as `--require` would ask, since CI has no trial to ask."""
        standing, found = self.standing(), dict[str, list[str]]()
        # The judge leaves out a linter or a build unless the claim is about it.
        builds = [check for check in hashed_timeline(self.state).checks if check.kind == "build"]
        builds = [check for check in builds if check.result == "passed" and standing.holds(check.revision)]

        @cache
        def is_met(command: str) -> bool:
            judgement = judge_by(self.state, as_check(command), strict=self._strict, timeline_of=self._timeline_of)
            return judgement.verdict == "supported"

        for check in [check for check in standing.passes if not check.own] + builds:
            there = "" if check.folder == "." else f"cd {shlex.quote(check.folder)} && "
            spellings = (there + check.command, check.command, there + (shlex.join(check.argv) or check.command))
            met = list(filter(is_met, dict.fromkeys(spellings)))
            if met or check.kind != "build":
                found.setdefault((met or spellings)[0], []).extend(met)
        for name, judgement in self.required.items():
            if judgement.verdict == "supported" and not any(name in met for met in found.values()):
                found[name] = [name]
        return found

    def ran_at(self, judgement: Judgement) -> float:
        return max(map(_began, self.state.steps[(judgement.evidence_step or 1) - 1].calls), default=0)


def judge_commit(tree: CommitTree, trials: Iterable[TrialView], demands: Demands) -> list[CommitFinding]:
    """Of each trial that ran a check on the commit's files, or else of the nearest. Empty if none is hashed."""
    matches = [match_of(tree, trial) for trial in trials if trial.state.hashed]
    matches.sort(key=lambda each: (each.distance, len(each.differing), -(each.trial.state.started.time or 0)))
    judged = sum(not each.distance for each in matches) + _NEAREST
    candidates = [_Candidate(tree, each, demands) for each in matches[:judged]]
    _drop_answered_failures(candidates)
    met = _required_met(candidates)
    findings = [_finding(tree, each, demands.strict, met) for each in candidates]
    deciding = [each for each in findings if each.judgement.verdict in ("supported", "contradicted")]
    findings.sort(key=lambda each: (len(each.judgement.changed_paths), each.judgement.verdict == "unsupported"))
    return [
        each._replace(judgement=with_fail_on(each.trial, each.judgement, demands.fail_on))
        for each in deciding or findings[:1]
    ]


def _drop_answered_failures(candidates: Sequence[_Candidate]) -> None:
    """The runs on the commit's files are weighed together, whichever trials made them."""
    standings = [each.standing() for each in candidates]
    for own in standings:
        others = [other for other in standings if other is not own and other.passes] if own.failures else []
        failed = (check for check in own.current if check.result == "failed")
        answered = {id(check) for check in failed if any(_answers(other, check, own.excuses) for other in others)}
        own.line.checks = [check for check in own.line.checks if id(check) not in answered]


def _answers(other: Standing, failure: Check, excuses: bool) -> bool:
    """The other trial ran the check again later, or has what it takes to excuse the failure."""
    later = (check for check in other.passes if _began(check.call) > _began(failure.call))
    if any(check.covers(failure) or check.command == failure.command for check in later):
        return True
    older = {name for check in other.preexisting for name in check.outcome.failures}
    named = failure.outcome.failures
    return excuses and (failure.own or (len(named) >= failure.outcome.failed > 0 and named <= older))


def _required_met(candidates: Sequence[_Candidate]) -> set[str]:
    """Those that passed in some trial. Their failures before that pass are dropped."""
    last_pass: dict[str, float] = {}
    for each in candidates:
        for name, judgement in each.required.items():
            if judgement.verdict == "supported":
                last_pass[name] = max(last_pass.get(name, 0), each.ran_at(judgement))
    for each in candidates:
        each.required = {
            name: judgement
            for name, judgement in each.required.items()
            if judgement.verdict != "contradicted" or each.ran_at(judgement) >= last_pass.get(name, 0)
        }
    return set(last_pass)


def _finding(tree: CommitTree, candidate: _Candidate, strict: bool, met: set[str]) -> CommitFinding:
    match, state = candidate.match, candidate.state
    own = with_attachments(judge(state, strict=strict, line=candidate.line), match.trial.attached)
    judgement = _about_commit(tree, match, with_required(state, own, candidate.required, met))
    return CommitFinding(match.trial, judgement, candidate.passed)


def _about_commit(tree: CommitTree, match: Match, judgement: Judgement) -> Judgement:
    """In the commit's terms. That the conversation is still going on says nothing about these files."""
    commit, paths = f"commit {tree.commit.id[:8]}", judgement.changed_paths
    ran = f"at step {judgement.evidence_step} on {short(judgement.evidence_revision)}"
    check = brief(judgement.check or "the check")
    # The claim was only made up, to ask the judge.
    judged = judgement.reason.partition("; the claim at step")[0]
    if judgement.verdict in ("supported", "contradicted"):
        exactly = (
            "has exactly those files"
            if judgement.evidence_revision == judgement.revision
            else "differs only harmlessly"
        )
        reason = f"{check} {'passed' if judgement.verdict == 'supported' else 'did not pass'} {ran}; {commit} {exactly}"
        reason = judged if "preexisting_failure" in judgement.notes else reason
    elif judgement.verdict == "stale" and paths and not match.differing:
        reason = f"{check} passed {ran}; {commit} {_difference(tree, paths)}"
    elif judgement.verdict == "stale" and 0 < len(paths) <= len(match.differing):
        reason = f"the nearest revision is {short(judgement.evidence_revision)}, on which {check} passed"
        reason += f" at step {judgement.evidence_step}; {commit} {_difference(tree, paths)}"
    elif match.differing:
        paths = tuple(match.differing)
        reason = f"no check passed on {commit}; the nearest revision is {short(match.nearest.revision)}"
        reason += f" of step {match.nearest.step}; the commit {_difference(tree, paths)}"
    else:
        reason = f"{commit} has the files of step {match.nearest.step}; {judged}"
    own = match.trial.judgement
    violations = tuple(name for name in own.violations if name != "incomplete")
    details = {name: judgement.details.get(name, "") for name in judgement.notes}
    details |= {name: own.details.get(name, "") for name in violations}
    return replace(
        judgement,
        reason=reason,
        changed_paths=paths,
        violations=violations,
        details=details,
        claim_step=None,
        changed_step=None,
        earlier_claims=(),
    )


def _difference(tree: CommitTree, paths: Sequence[str]) -> str:
    kinds = {
        "lacks": [path for path in paths if path not in tree.files],
        "differs in": [path for path in paths if path in tree.files],
    }
    return " and ".join(f"{kind} {listing(names)}" for kind, names in kinds.items() if names)


def _began(call: CallState) -> float:
    return call.call.time or 0
