"""A trial's totals."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import astuple

from trajstore_replay.detectors.hint import Hint
from trajstore_replay.failures.errors_met import errors_met
from trajstore_replay.failures.grader_output import grader_tests
from trajstore_replay.failures.kinds import failure_kind
from trajstore_replay.log.attachments import Attachments
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.metrics.configuration import configuration_digest, versions
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.base import Usage
from trajstore_schemas.judgement import Judgement
from trajstore_schemas.trial_row import TrialRow

# The id of the one call that stands for an agent which was only watched from outside.
WHOLE_AGENT = "agent"

_Number = TypeVar("_Number", int, float)


def summarise(trial: TrialState, attached: Attachments, judgement: Judgement, hints: Sequence[Hint] = ()) -> TrialRow:
    started, grade = trial.started, attached.grade
    tests = grader_tests(trial, grade)
    usage, elsewhere = trial_usage(trial), attached.counted_elsewhere or Usage()
    cost = _less(usage.cost_usd, elsewhere.cost_usd)
    calls = [call for call in trial.calls if call.call.within is None]
    # The exit status of a watched agent says nothing of its tools.
    watched = started.source == "run" and any(call.call.id == WHOLE_AGENT for call in calls)
    succeeded = [] if watched else list(map(_succeeded, calls))
    retries = sum(notice.count for notice in trial.notices if notice.topic == "retry")
    return TrialRow(
        trial=trial.id,
        run=attached.run or started.run,
        task=attached.task or started.task,
        attempt=started.attempt if attached.attempt is None else attached.attempt,
        source=started.source,
        status=trial.ended.status if trial.ended else None,
        outcome=attached.outcome,
        verdict=judgement.verdict,
        steps=len(trial.steps),
        tool_calls=len(calls),
        tokens_in=_less(usage.tokens_in, elsewhere.tokens_in),
        tokens_out=_less(usage.tokens_out, elsewhere.tokens_out),
        cost_usd=None if cost is None else round(cost, 10),
        cost_partial=cost is not None and _cost_is_partial(trial),
        basis=judgement.basis,
        notes=judgement.notes,
        violations=judgement.violations,
        agent=started.agent,
        model=started.model or next((step.decision.model for step in trial.steps if step.decision.model), None),
        started=started.time,
        seconds=wall_seconds(trial),
        tags=started.tags,
        criteria=_criteria(trial, grade, judgement) if grade else {},
        tool_successes=succeeded.count(True),
        tool_failures=succeeded.count(False),
        repeated_steps=_repeated_steps(trial),
        faults_fired=sum(notice.count for notice in trial.notices if notice.topic == "fault"),
        # Only the built-in loop is known to record every retry.
        retries=retries if retries or (started.source, started.agent) == ("run", "loop") else None,
        configuration=configuration_digest(started),
        versions=versions(started, attached),
        failure=failure_kind(trial, judgement, tests) if grade and grade.passed is False else None,
        failed_tests=tuple(test.name for test in tests.failed) if tests else None,
        hints=tuple(dict.fromkeys(hint.kind for hint in hints)),
        errors=errors_met(trial, tests),
    )


def trial_usage(trial: TrialState) -> Usage:
    """The producer's own totals where it gave them; else the sum over decisions, tools and other spending."""
    parts = [step.decision.usage for step in trial.steps if step.decision.usage]
    parts += [notice.usage for notice in trial.notices if notice.usage]
    parts += [Usage(cost_usd=call.result.cost_usd) for call in trial.calls if call.result and call.result.cost_usd]
    stated = trial.ended.usage if trial.ended and trial.ended.usage else Usage()
    summed = (known_sum(getattr(part, name) for part in parts) for name in Usage.__struct_fields__)
    return Usage(*(total if own is None else own for own, total in zip(astuple(stated), summed, strict=True)))


def wall_seconds(trial: TrialState) -> float | None:
    times = [trial.started.time, trial.ended.time if trial.ended else None]
    times += [step.decision.time for step in trial.steps]
    times += [call.result.time for call in trial.calls if call.result]
    known = [time for time in times if time is not None]
    return round(max(known) - min(known), 3) if len(known) > 1 else None


def _criteria(trial: TrialState, grade: Graded, judgement: Judgement) -> dict[str, bool | None]:
    """A grade that is silent on one of the task's criteria does not waive it."""
    settled = {
        "functional_checks": grade.passed,
        "current_revision_evidence": judgement.verdict == "supported",
        "no_out_of_scope_write": "out_of_scope_write" not in judgement.violations,
    }
    return {name: settled.get(name) for name in trial.started.policy.acceptance} | grade.criteria


def _succeeded(call: CallState) -> bool | None:
    result = call.result
    if result is None or (result.status in ("unknown", "cancel_asked") and result.exit_code is None):
        return None
    return result.status in ("ok", "unknown") and not result.exit_code


def _repeated_steps(trial: TrialState) -> int:
    """Steps with the calls of the agent's step before, or with the calls and the results of any earlier step of its."""
    latest: dict[str | None, object] = {}
    seen = set()
    repeats = 0
    for step in trial.steps:
        if not step.calls:
            continue
        agent = step.decision.agent
        asked = tuple((call.call.tool, call.call.actions, call.call.arguments) for call in step.calls)
        got = tuple(call.result and (call.result.exit_code, call.result.output) for call in step.calls)
        repeats += latest.get(agent) == asked or (agent, asked, got) in seen
        latest[agent] = asked
        seen.add((agent, asked, got))
    return repeats


def _cost_is_partial(trial: TrialState) -> bool:
    """Whether some tokens were spent at no known price."""
    if trial.ended and trial.ended.usage and trial.ended.usage.cost_usd is not None:
        return False
    decisions = [step.decision.usage for step in trial.steps]
    if decisions and not any(decisions):
        return True
    return any(part and part.cost_usd is None for part in decisions + [notice.usage for notice in trial.notices])


def known_sum(values: Iterable[_Number | None]) -> _Number | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _less(total: _Number | None, part: _Number | None) -> _Number | None:
    return total if total is None or part is None else max(total - part, 0)
