"""How a verification is put into words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from trajstore.cli.common import VERDICT_COLOURS, quoted, say, styled
from trajstore_replay.log.hashing import short
from trajstore_replay.present.explain import StepReading
from trajstore_replay.text.display import counted, one_line
from trajstore_replay.verdict.qualified import qualifiers, verdict_text
from trajstore_schemas.integrity import Integrity, Verification
from trajstore_schemas.judgement import Judgement

Readings = Mapping[str, Sequence[StepReading]]

_LONGEST_LINE = 600


def print_verification(
    result: Verification, dbs: Sequence[Path], *, show_all: bool = False, readings: Readings | None = None
) -> None:
    """Findings, then a summary, then what to do next."""
    for judgement in result.trials:
        if show_all or _needs_a_look(judgement):
            print_judgement(judgement)
            for step in (readings or {}).get(judgement.trial, ()):
                for number, reading in enumerate(step.readings or ("no calls",)):
                    place = "" if number else f"{step.step:>4}  {short(step.revision)}"
                    say(f"  {place:<10}  {one_line(reading, _LONGEST_LINE)}")
            say()
    _print_integrity(result.integrity)
    if result.trials:
        _print_counts(result.trials)
    say(_hint(result, dbs), dim=True)


def _needs_a_look(judgement: Judgement) -> bool:
    """A finding, a qualified pass, or a pass after a failing test was edited."""
    edited_after_failure = "after it failed" in judgement.details.get("tests_edited", "")
    return not judgement.ok or bool(qualifiers(judgement.verdict, judgement.notes)) or edited_after_failure


def print_judgement(judgement: Judgement) -> None:
    limits = qualifiers(judgement.verdict, judgement.notes)
    verdict = styled(
        verdict_text(judgement.verdict, judgement.notes), _colour(judgement.verdict, bool(limits)), bold=True
    )
    print(f"{verdict} ({judgement.basis})  {styled(judgement.trial[:8])}  {one_line(judgement.task or '')}".rstrip())
    say(f"  {one_line(judgement.reason, _LONGEST_LINE)}")
    for kind, names, colour in (("violation", judgement.violations, "red"), ("note", judgement.notes, None)):
        for name in names:
            detail = one_line(judgement.details.get(name, ""), _LONGEST_LINE)
            say(f"  {kind} {name}: {detail}".removesuffix(": "), "yellow" if name in limits else colour)
    if judgement.earlier_claims:
        claims = ", ".join(f"step {claim.step} {claim.verdict}" for claim in judgement.earlier_claims)
        say(f"  earlier claims: {claims}", dim=True)


def _colour(verdict: str, qualified: bool) -> str | None:
    return "yellow" if qualified else VERDICT_COLOURS.get(verdict)


def _print_integrity(integrity: Integrity) -> None:
    for problem in integrity.problems:
        place = [problem.store, problem.stream, None if problem.seq is None else f"event {problem.seq}"]
        say(f"damaged: {', '.join(filter(None, place))}: {problem.problem}", "red")
    if not integrity.ok:
        say(f"The store is damaged: {counted(len(integrity.problems), 'problem')}.", "red", bold=True)
    else:
        anchor = "and anchored by the seal" if integrity.anchored else "but not anchored (no seal was given)"
        say(f"The store is consistent, {anchor}: {counted(integrity.events, 'event')} checked.")


def _print_counts(trials: Sequence[Judgement]) -> None:
    for basis, meaning in (("hashed", "hashed"), ("inferred", "inferred from the log, so an estimate")):
        verdicts = Counter((j.verdict, bool(qualifiers(j.verdict, j.notes))) for j in trials if j.basis == basis)
        if verdicts:
            counts = [
                styled(f"{n:,} {verdict}{' with limits' * qualified}", _colour(verdict, qualified))
                for (verdict, qualified), n in verdicts.most_common()
            ]
            print(f"{counted(verdicts.total(), 'trial')} ({meaning}): {', '.join(counts)}")
    for title, names in (
        ("Violations", Counter(name for judgement in trials for name in judgement.violations)),
        ("Notes", Counter(name for judgement in trials for name in judgement.notes)),
    ):
        if names and len(trials) > 1:
            say(f"{title}: {', '.join(f'{n:,} {name}' for name, n in names.most_common())}")


def _hint(result: Verification, dbs: Sequence[Path]) -> str:
    if not result.integrity.ok:
        damaged = result.integrity.problems[0].store
        return f"Next: {quoted('trajstore', 'salvage', damaged, 'salvaged.db')} copies every intact trial."
    if not result.trials:
        return f"It holds no trial. Next: {quoted('trajstore', 'import', dbs[0])} LOGS"
    finding = min(filter(_needs_a_look, result.trials), key=lambda judgement: judgement.ok, default=None)
    if finding is None or len(dbs) > 1:
        return f"Next: {quoted('trajstore', 'report', *dbs[:3])}{' ...' * (len(dbs) > 3)}"
    return f"Next: {quoted('trajstore', 'show', dbs[0], finding.trial[:8])}, or {quoted('trajstore', 'tui', dbs[0])}"
