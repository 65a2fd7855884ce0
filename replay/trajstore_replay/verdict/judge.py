"""The one judge: does the evidence hold for the final revision?"""

import shlex

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.claims.statements import ClaimMade
from trajstore_replay.log.state import TrialState
from trajstore_replay.verdict.notes import notes, nothing_to_check
from trajstore_replay.verdict.reasons import reason
from trajstore_replay.verdict.rules import Finding, decide
from trajstore_replay.verdict.standing import Standing
from trajstore_replay.verdict.violations import violations
from trajstore_schemas.judgement import EarlierClaim, Judgement

# Keys cached verdicts. Raise it with any change that can alter one.
RULES_VERSION = 6


def judge(trial: TrialState, *, strict: bool = False, line: Timeline | None = None) -> Judgement:
    """`strict` turns the excuses off. A trial that has not ended is judged as it stands.

    `line` is the trial's timeline, for a caller that has it already.
    """
    line = line or timeline(trial)
    broken = dict(violations(trial, line))
    exempt = {"nothing_to_check": sentence} if (sentence := nothing_to_check(trial, line)) else {}
    if not line.claims or exempt:
        why = "the trial is only a conversation" if line.conversation else sentence or "the agent made no claim"
        return Judgement(
            trial.id,
            trial.started.task,
            "no_claim",
            line.basis,
            why,
            tuple(exempt),
            tuple(broken),
            revision=line.final,
            details=exempt | broken,
        )
    earlier = []
    for claim in line.claims[:-1]:
        finding, standing = _weigh(trial, line, claim.step, strict)
        earlier.append(EarlierClaim(claim.step, finding.verdict, _reason(finding, standing, claim)))
    claim = line.claims[-1]
    finding, standing = _weigh(trial, line, len(trial.steps), strict)
    noted = dict(notes(finding, standing, claim))
    changed_step, changed_paths = _changed_since(finding, standing)
    return Judgement(
        trial=trial.id,
        task=trial.started.task,
        verdict=finding.verdict,
        basis=line.basis,
        reason=_reason(finding, standing, claim),
        notes=tuple(noted),
        violations=tuple(broken),
        claim_step=claim.step,
        evidence_step=finding.check.step if finding.check else None,
        changed_step=changed_step,
        changed_paths=changed_paths,
        revision=line.final,
        check=finding.check.command if finding.check else None,
        evidence_revision=finding.check.revision if finding.check else None,
        details=noted | broken,
        earlier_claims=tuple(earlier),
    )


def _weigh(trial: TrialState, line: Timeline, step: int, strict: bool) -> tuple[Finding, Standing]:
    required = tuple([shlex.join(check) for check in trial.started.policy.checks])
    standing = Standing(line, step, line.revision_at(step), excuses=not strict and not required)
    blind_spot = None
    if trial.gaps:
        blind_spot = f"the recorder marked a gap: {trial.gaps[0].reason}"
    elif trial.unknown_kinds:
        blind_spot = f"the trial holds an event of the unknown kind {trial.unknown_kinds[0]!r}"
    return decide(line, standing, required, blind_spot), standing


def _reason(finding: Finding, standing: Standing, claim: ClaimMade) -> str:
    return reason(finding, standing, claim.step, _changed_since(finding, standing))


def _changed_since(finding: Finding, standing: Standing) -> tuple[int | None, tuple[str, ...]]:
    """The files that part the deciding run from the claim, and the first step since then that changed one."""
    check = finding.check
    if check is None or standing.holds(check.revision):
        return None, ()
    paths = [
        path
        for path in standing.differing(check.revision)
        if standing.weight(path, check.revision) in ("material", "unsure")
    ]
    since = (c.step for c in standing.line.changes if c.at > check.at and not set(c.paths).isdisjoint(paths))
    return next(since, check.step), tuple(paths)
