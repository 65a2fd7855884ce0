"""How each step of a trial was read."""

from collections import defaultdict

from msgspec import Struct

from trajstore_replay.checks.facts import Check
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.log.hashing import short
from trajstore_replay.log.state import TrialState
from trajstore_replay.text.display import brief, listing


class StepReading(Struct, frozen=True):
    step: int
    # The revision after the step.
    revision: str
    readings: tuple[str, ...]


def explain(trial: TrialState) -> list[StepReading]:
    line = timeline(trial)
    facts = [(change.at, change.step, f"changes {listing(change.paths)}") for change in line.changes]
    facts += [(check.at, check.step, _check(check)) for check in line.checks]
    facts += [(doubt.at, doubt.step, f"in doubt: {doubt.why}") for doubt in line.doubts]
    readings: dict[int, list[str]] = defaultdict(list)
    for _, step, text in sorted(facts, key=lambda fact: fact[0]):
        readings[step].append(text)
    for step, texts in line.readings.items():
        readings[step] += texts
    for claim in line.claims:
        readings[claim.step].append("claims that the work is done")
    return [
        StepReading(
            step.number,
            line.revision_at(step.number),
            tuple(readings[step.number] or ["no change and no check" if step.calls else "no claim"]),
        )
        for step in trial.steps
    ]


def _check(check: Check) -> str:
    outcome = check.outcome
    result = f"no result: it {outcome.why}" if check.result == "none" else check.result
    remarks = [
        f"{outcome.passed} passed, {outcome.failed} failed" if outcome.summarised else "",
        "the agent's own" if check.own else "",
        "compares nothing" if check.weak else "",
        check.doubt if check.doubt != outcome.why else "",
    ]
    aside = "; ".join(filter(None, remarks))
    return f"check {brief(check.command)} on {short(check.revision)}: {result}" + (f" ({aside})" if aside else "")
