"""A trial in the Agent Trajectory Interchange Format. What ATIF has no field for goes into `extra`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import msgspec

from trajstore.formats.builder.values import Json
from trajstore_replay.log.describe import call_arguments
from trajstore_replay.log.state import CallState, Step, TrialState
from trajstore_replay.metrics.totals import trial_usage
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Message
from trajstore_schemas.labels import Label
from trajstore_schemas.trial_row import TrialRow

_VERSION = "ATIF-v1.7"


def to_atif(trial: TrialState, row: TrialRow, labels: Sequence[Label] = ()) -> Json:
    started = trial.started
    steps = [{"step_id": number, **step} for number, step in enumerate(_steps(trial), 1)]
    totals = {f"total_{name}": value for name, value in _metrics(trial_usage(trial)).items()}
    agent = _known(
        name=started.agent or started.source,
        version=str(started.config.get("version") or "unknown"),
        model_name=row.model,
        extra=_known(cwd=started.workspace) or None,
    )
    submission = trial.text(trial.ended.submission) if trial.ended else None
    facts = msgspec.to_builtins(row) | _known(submission=submission or None, labels=msgspec.to_builtins(labels) or None)
    return {
        "schema_version": _VERSION,
        "session_id": started.session or trial.id,
        "trajectory_id": trial.id,
        "agent": agent,
        "steps": steps,
        "final_metrics": {**totals, "total_steps": len(steps)},
        "extra": {"trajstore": facts},
    }


def _steps(trial: TrialState) -> Iterator[Json]:
    """The goal stands first, unless a message already gives it. ATIF wants at least one step."""
    goal = trial.text(trial.started.goal)
    opening = trial.steps[0].messages if trial.steps else trial.last_messages
    if (goal and not any(message.role == "user" for message in opening)) or not (trial.steps or opening):
        yield _message(trial, Message("user", goal, time=trial.started.time))
    for step in trial.steps:
        yield from (_message(trial, message) for message in step.messages)
        yield _reply(trial, step)
    yield from (_message(trial, message) for message in trial.last_messages)


def _message(trial: TrialState, message: Message) -> Json:
    source = "user" if message.role == "user" else "system"
    return _known(timestamp=_timestamp(message.time), source=source, message=trial.text(message.text))


def _reply(trial: TrialState, step: Step) -> Json:
    decision = step.decision
    said = [trial.text(decision.text), trial.text(step.claim.text) if step.claim else ""]
    # Ids may repeat in a trial, and ATIF matches a result to its call by id.
    ids = [call.call.id for call in step.calls]
    ids = [name if ids.count(name) == 1 else f"{name}-{number}" for number, name in enumerate(ids, 1)]
    named = list(zip(ids, step.calls, strict=True))
    calls = [
        {"tool_call_id": name, "function_name": call.call.tool, "arguments": _arguments(trial, call)}
        for name, call in named
    ]
    results = [result for name, call in named if (result := _result(trial, name, call))]
    return _known(
        timestamp=_timestamp(decision.time),
        source="agent",
        model_name=decision.model,
        message="\n\n".join(dict.fromkeys(filter(None, said))),
        reasoning_content=trial.text(decision.reasoning) or None,
        tool_calls=calls or None,
        observation={"results": results} if results else None,
        metrics=_metrics(decision.usage or Usage()) or None,
        extra=_known(
            step=step.number,
            agent_id=decision.agent,
            is_sidechain=decision.parent is not None or None,
            revision=trial.revision_at(step.number),
        ),
    )


def _arguments(trial: TrialState, call: CallState) -> Json:
    """Terminus, whose format this is, gives what it types as `keystrokes`."""
    arguments = call_arguments(trial, call)
    typed = call.call.tool == "bash_command" and not call.call.arguments and arguments.get("typed")
    return {"keystrokes": arguments["command"]} if typed else arguments


def _result(trial: TrialState, name: str, call: CallState) -> Json | None:
    if call.result is None:
        return None
    # A call that timed out or was cancelled neither passed nor failed.
    failed = {"ok": False, "error": True, "refused": True}.get(call.result.status)
    extra = _known(status=call.result.status, exit_code=call.result.exit_code, is_error=failed)
    return {"source_call_id": name, "content": trial.text(call.result.output), "extra": extra}


def _metrics(usage: Usage) -> Json:
    return _known(
        prompt_tokens=usage.tokens_in,
        completion_tokens=usage.tokens_out,
        cached_tokens=usage.tokens_cached,
        cost_usd=usage.cost_usd,
    )


def _timestamp(time: float | None) -> str | None:
    try:
        return None if time is None else datetime.fromtimestamp(time, UTC).isoformat()
    except (ValueError, OverflowError, OSError):
        return None


def _known(**values: object) -> Json:
    return {name: value for name, value in values.items() if value is not None}
