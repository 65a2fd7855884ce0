"""The one judge: does the evidence hold for the final revision?"""

import shlex

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.checks.recent import unread_may_hold
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.log.roles import word_set
from trajstore_replay.log.state import TrialState
from trajstore_replay.revisions.changes import Doubt
from trajstore_replay.verdict.notes import notes, nothing_to_check
from trajstore_replay.verdict.reasons import changed_since, reason
from trajstore_replay.verdict.rules import Case, decide
from trajstore_replay.verdict.standing import Standing
from trajstore_replay.verdict.violations import violations
from trajstore_schemas.judgement import EarlierClaim, Judgement

# Keys cached verdicts. Raise it with any change that can alter one.
RULES_VERSION = 7

# An older run can change these notes.
_FROM_OLD_RUNS = word_set("partial_run failure_not_rerun count_mismatch weak_evidence tests_edited")
_EXCUSED = word_set("preexisting_failure scratch_failure")


def judge(
    trial: TrialState, *, strict: bool = False, line: Timeline | None = None, earlier_claims: bool = True
) -> Judgement:
    """`strict` turns the excuses off. A trial that has not ended is judged as it stands.

    `line` is the trial's timeline, for a caller that has it already. Without `earlier_claims`, only the last is judged.
    """
    if line is None:
        turns = sum(
            step.claim is not None or any(each.role == "user" for each in step.messages) for step in trial.steps
        )
        if trial.hashed and not (earlier_claims and turns > 2):
            judgement, line = judge_last(trial, strict=strict)
            if not earlier_claims or len(line.claims) < 2:
                return judgement
        line = timeline(trial)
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
    earlier, cases = [], _Cases(trial, line, strict)
    for claim in line.claims[:-1] if earlier_claims else ():
        finding = decide(case := cases.at(claim.step))
        earlier.append(EarlierClaim(claim.step, finding.verdict, reason(finding, case.standing, claim.step)))
    claim = line.claims[-1]
    # Afresh, so that the verdict is the same with and without the earlier claims.
    case = (_Cases(trial, line, strict) if earlier else cases).at(len(trial.steps))
    finding, standing = decide(case), case.standing
    noted = dict(notes(finding, standing, claim))
    change, changed_paths = changed_since(finding, standing)
    return Judgement(
        trial=trial.id,
        task=trial.started.task,
        verdict=finding.verdict,
        basis=line.basis,
        reason=reason(finding, standing, claim.step),
        notes=tuple(noted),
        violations=tuple(broken),
        claim_step=claim.step,
        evidence_step=finding.check.step if finding.check else None,
        changed_step=change.step if change else finding.check.step if changed_paths and finding.check else None,
        changed_paths=tuple(sorted(changed_paths)),
        revision=line.final,
        check=finding.check.command if finding.check else None,
        evidence_revision=finding.check.revision if finding.check else None,
        details=noted | broken,
        earlier_claims=tuple(earlier),
    )


def judge_last(trial: TrialState, *, strict: bool = False, notes_matter: bool = True) -> tuple[Judgement, Timeline]:
    """The judgement of the last claim, with its facts. Old calls are read only if the latest do not settle it."""
    line = timeline(trial, recent=True)
    judgement = judge(trial, strict=strict, line=line, earlier_claims=False)
    deciding = next((check for check in reversed(line.checks) if check.step == judgement.evidence_step), None)
    was_read = deciding and (deciding.call.seq >= line.read_from or deciding.revision == line.final)
    # An excuse for a failure rests on what came before it, such as whether a copy had been edited.
    settled = was_read and judgement.verdict in ("supported", "stale") and _EXCUSED.isdisjoint(judgement.notes)
    if settled and line.read_from and judgement.verdict == "stale" and not strict and not trial.started.policy.checks:
        settled = not unread_may_hold(line, judgement.changed_paths)
    may_differ = notes_matter and not _FROM_OLD_RUNS.isdisjoint(judgement.notes)
    if not line.read_from or not line.claims or (settled and not may_differ):
        return judgement, line
    return judge(trial, strict=strict, line=(line := timeline(trial)), earlier_claims=False), line


class _Cases:
    """The case for one claim after another, each built on the one before."""

    def __init__(self, trial: TrialState, line: Timeline, strict: bool) -> None:
        self._line, self._required = line, tuple([shlex.join(check) for check in trial.started.policy.checks])
        self._excuses = not strict and not self._required
        doubts = line.doubts if self._excuses else sorted(line.doubts + line.excusable, key=lambda doubt: doubt.at)
        self._doubts = [doubt for doubt in doubts if not doubt.running]
        whole = [f"the record has a gap: {gap.reason}" for gap in trial.gaps[:1]]
        whole += [f"the trial holds an event of the unknown kind {kind!r}" for kind in trial.unknown_kinds[:1]]
        blind_spots = [*(Doubt(0, 0, why) for why in whole), *(doubt for doubt in doubts if doubt.running)]
        self._blind_spot = min(blind_spots, key=lambda doubt: doubt.step, default=None)
        self._standing: Standing | None = None

    def at(self, step: int) -> Case:
        self._standing = Standing(self._line, step, self._line.revision_at(step), self._excuses, self._standing)
        blind_spot = self._blind_spot if self._blind_spot and self._blind_spot.step <= step else None
        return Case(self._standing, self._required, self._doubts, blind_spot)
