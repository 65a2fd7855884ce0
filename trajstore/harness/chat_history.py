"""A trial's conversation up to a step, as the messages of a chat endpoint."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from trajstore.harness.runtime import told
from trajstore.workspace.process import Completed
from trajstore_replay.log.state import CallState, Step, TrialState
from trajstore_schemas.actions import Shell

ChatMessage = dict[str, Any]

_LONGEST_ANSWER = 20_000


def conversation_through(trial: TrialState, last_step: int) -> list[ChatMessage]:
    """Without system prompts and subagents. It begins with what the agent was asked."""
    steps = [step for step in trial.steps if step.decision.parent is None]
    messages: list[ChatMessage] = []
    for step in steps:
        # What the agent was told after the last step kept is part of what it knew at that point.
        said = (trial.text(each.text) for each in step.messages if each.role != "system")
        messages += [{"role": "user", "content": text} for text in said]
        if step.number > last_step:
            break
        messages += _exchange(trial, step)
    if not messages or messages[0]["role"] != "user":
        messages.insert(0, {"role": "user", "content": trial.text(trial.started.goal)})
    for message in messages:
        message["content"] = with_relative_paths(trial, message["content"])
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = with_relative_paths(trial, call["function"]["arguments"])
    return messages


def with_relative_paths(trial: TrialState, text: str) -> str:
    """A fork works in another folder, so an agent that went on with the old paths would find no file."""
    root = (trial.started.workspace or "").rstrip("/")
    # In JSON, a line starts after a backslash and a letter.
    start = r"(?:(?<![\w./~-])|(?<=\\[nt]))"
    return re.sub(rf"{start}{re.escape(root)}(?![\w-]|\.\w)", ".", text) if root.startswith("/") else text


def tool_call(call_id: str, tool: str, arguments: str) -> dict[str, Any]:
    """Some servers refuse a history that holds the malformed arguments of their own model."""
    try:
        arguments = arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        arguments = "{}"
    name = re.sub(r"[^\w-]", "_", tool, flags=re.ASCII)[:64] or "unnamed"
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def shortened(answer: str) -> str:
    if len(answer) <= _LONGEST_ANSWER:
        return answer
    half = _LONGEST_ANSWER // 2
    return f"{answer[:half]}\n[{len(answer) - _LONGEST_ANSWER} characters left out]\n{answer[-half:]}"


def _exchange(trial: TrialState, step: Step) -> Iterator[ChatMessage]:
    calls = [_as_asked(trial, call) for call in step.calls if call.call.within is None]
    if step.claim is not None:
        calls.append(("claim", json.dumps({"text": trial.text(step.claim.text)}), "The claim was recorded."))
    ids = [f"call_{trial.id[:6]}_{step.number}_{position}" for position in range(len(calls))]
    asked = [tool_call(call_id, tool, arguments) for call_id, (tool, arguments, _) in zip(ids, calls, strict=True)]
    yield {"role": "assistant", "content": trial.text(step.decision.text), **({"tool_calls": asked} if asked else {})}
    for call_id, (_, _, answer) in zip(ids, calls, strict=True):
        yield {"role": "tool", "tool_call_id": call_id, "content": answer}


def _as_asked(trial: TrialState, state: CallState) -> tuple[str, str, str]:
    """The tool, its arguments as JSON, and its answer."""
    call, result = state.call, state.result
    answer = told(Completed(result.status, result.exit_code, trial.text(result.output))) if result else "No result."
    if trial.started.agent in ("loop", "scripted") and call.tool == "run" and not call.arguments:
        return "run_checks", "{}", answer
    if arguments := trial.text(call.arguments):
        return call.tool, arguments if arguments.lstrip().startswith("{") else json.dumps({"input": arguments}), answer
    actions = [
        {"command": trial.text(action.command)}
        if isinstance(action, Shell)
        else msgspec.to_builtins(action) | {name: trial.text(getattr(action, name)) for name in action.TEXTS}
        for action in call.actions
    ]
    return call.tool, json.dumps(actions[0] if len(actions) == 1 else {"actions": actions}), answer
