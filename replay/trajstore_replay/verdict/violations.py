"""What a trial did against its policy. These are reported beside the verdict and never change it."""

from collections.abc import Iterator

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.log.scope import allowed
from trajstore_replay.log.state import TrialState
from trajstore_replay.text.display import listing


def violations(trial: TrialState, line: Timeline) -> Iterator[tuple[str, str]]:
    """Each violation's name, with a sentence."""
    policy = trial.started.policy
    if policy.allowed_files is not None:
        writes = [
            (change.step, path) for change in line.changes if not change.by_others for path in change.paths
        ] + line.outside_writes
        if outside := [(step, path) for step, path in writes if path not in line.outputs and not allowed(policy, path)]:
            paths = listing(list(dict.fromkeys(path for _, path in outside)))
            yield "out_of_scope_write", f"written outside the allowed files, from step {min(outside)[0]} on: {paths}"
    if overruns := list(_overruns(trial)):
        yield "over_budget", "; ".join(overruns)
    if trial.ended is None:
        yield "incomplete", "the trial has no end event"


def _overruns(trial: TrialState) -> Iterator[str]:
    policy = trial.started.policy
    if policy.max_decisions is not None and len(trial.steps) > policy.max_decisions:
        yield f"{len(trial.steps)} decisions of {policy.max_decisions} allowed"
    if policy.max_seconds is not None and (seconds := _seconds(trial)) > policy.max_seconds:
        yield f"{seconds:.1f} seconds of {policy.max_seconds:g} allowed"
    if policy.max_cost_usd is not None and (cost := round(_cost(trial), 9)) > policy.max_cost_usd:
        yield f"${cost:g} of ${policy.max_cost_usd:g} allowed"


def _seconds(trial: TrialState) -> float:
    """To the agent's last act. Stopping it and closing the trial take time too, which is not the agent's."""
    times = [trial.started.time]
    for step in trial.steps:
        times += step.decision.time, step.claim.time if step.claim else None
    for call in trial.calls:
        ran_out = call.result is None or call.result.status in ("timed_out", "cancel_asked", "cancel_confirmed")
        times += call.call.time, None if ran_out or call.result is None else call.result.time
    known = [time for time in times if time is not None]
    return max(known) - min(known) if known else 0.0


def _cost(trial: TrialState) -> float:
    if trial.ended and trial.ended.usage and trial.ended.usage.cost_usd is not None:
        return trial.ended.usage.cost_usd
    usages = [step.decision.usage for step in trial.steps] + [notice.usage for notice in trial.notices]
    costs = [usage.cost_usd for usage in usages if usage] + [
        call.result.cost_usd for call in trial.calls if call.result
    ]
    return sum(cost or 0.0 for cost in costs)
