"""How a verification is put into words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from trajstore.cli.common import VERDICT_COLOURS, quoted, say, styled
from trajstore_replay.log.hashing import short
from trajstore_replay.present.explain import StepReading
from trajstore_replay.text.display import counted, one_line
from trajstore_schemas.integrity import Integrity, Verification
from trajstore_schemas.judgement import Judgement

Readings = Mapping[str, Sequence[StepReading]]

_LONGEST_LINE = 600


def print_verification(
    result: Verification, dbs: Sequence[Path], *, show_all: bool = False, readings: Readings | None = None
) -> None:
    """Findings, then a summary, then what to do next."""
    for judgement in result.trials:
        # A test that was edited after it failed deserves a look even though the verdict stands.
        if show_all or not judgement.ok or "had failed" in judgement.details.get("tests_edited", ""):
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


def print_judgement(judgement: Judgement) -> None:
    verdict = styled(judgement.verdict, VERDICT_COLOURS.get(judgement.verdict), bold=True)
    print(f"{verdict} ({judgement.basis})  {styled(judgement.trial[:8])}  {one_line(judgement.task or '')}".rstrip())
    say(f"  {one_line(judgement.reason, _LONGEST_LINE)}")
    for kind, names, colour in (("violation", judgement.violations, "red"), ("note", judgement.notes, None)):
        for name in names:
            detail = one_line(judgement.details.get(name, ""), _LONGEST_LINE)
            say(f"  {kind} {name}: {detail}".removesuffix(": "), colour)
    if judgement.earlier_claims:
        claims = ", ".join(f"step {claim.step} {claim.verdict}" for claim in judgement.earlier_claims)
        say(f"  earlier claims: {claims}", dim=True)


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
        verdicts = Counter(judgement.verdict for judgement in trials if judgement.basis == basis)
        if verdicts:
            counts = [styled(f"{n:,} {verdict}", VERDICT_COLOURS.get(verdict)) for verdict, n in verdicts.most_common()]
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
    finding = next((judgement for judgement in result.trials if not judgement.ok), None)
    if finding is None or len(dbs) > 1:
        return f"Next: {quoted('trajstore', 'report', *dbs[:3])}{' ...' * (len(dbs) > 3)}"
    return f"Next: {quoted('trajstore', 'show', dbs[0], finding.trial[:8])}, or {quoted('trajstore', 'tui', dbs[0])}"
