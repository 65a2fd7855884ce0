"""Steps and calls in words. Nothing here is made printable: that is for whoever shows it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from trajstore_replay.log.state import CallState, Step, TrialState
from trajstore_schemas.actions import Code, Delete, Edit, Read, Shell, Submit, Undo, Write


def call_title(trial: TrialState, call: CallState) -> str:
    """Such as `pytest -q` or `edit pricing.py`."""
    for action in call.call.actions:
        if isinstance(action, Shell):
            return trial.text(action.command)
        if isinstance(action, Code):
            return f"{action.language}: {trial.text(action.source)}"
        if isinstance(action, Submit):
            return "submit"
        if isinstance(action, Write | Edit | Delete | Undo | Read) and action.path:
            return f"{type(action).__name__.lower()} {relative_path(trial, action.path)}"
    return f"{call.call.tool} {trial.text(call.call.arguments)}".strip()


def step_title(trial: TrialState, step: Step) -> str:
    if step.claim is not None:
        return f"claim: {trial.text(step.claim.text) or trial.text(step.decision.text)}"
    if not step.calls:
        return trial.text(step.decision.text) or trial.text(step.decision.reasoning) or "(no words)"
    more = f"(+{len(step.calls) - 1}) " if len(step.calls) > 1 else ""
    return more + call_title(trial, step.calls[0])


def result_word(call: CallState) -> str:
    """Such as "ok", "exit 1" or "no result"."""
    if call.result is None:
        return "no result"
    if call.result.exit_code and call.result.status in ("ok", "error"):
        return f"exit {call.result.exit_code}"
    return "no status" if call.result.status == "unknown" else call.result.status.replace("_", " ")


def went_wrong(call: CallState) -> bool:
    return call.result is not None and call.result.status in ("error", "refused", "timed_out")


def shell_commands(trial: TrialState, call: CallState) -> list[str]:
    return [trial.text(action.command) for action in call.call.actions if isinstance(action, Shell)]


def call_arguments(trial: TrialState, call: CallState) -> dict[str, Any]:
    """The arguments as the agent gave them, or as the actions hold them."""
    if raw := trial.text(call.call.arguments):
        try:
            return msgspec.json.decode(raw, type=dict[str, Any])
        except (ValueError, RecursionError):
            return {"input": raw}
    actions = [
        {
            name: trial.text(getattr(action, name)) if name in action.TEXTS else value
            for name, value in msgspec.to_builtins(action).items()
            if name != "kind"
        }
        for action in call.call.actions
    ]
    actions = [action for action in actions if action]
    return {"actions": actions} if len(actions) > 1 else actions[0] if actions else {}


def relative_path(trial: TrialState, path: str) -> str:
    root = trial.started.workspace
    return path.removeprefix(root.rstrip("/") + "/") if root else path


def ends_in(path: str, tail: str) -> bool:
    """Whether `tail` is the path's last parts, whole."""
    return f"/{path}".endswith(f"/{tail}")


def texts_by_step(trial: TrialState) -> Iterator[tuple[int, str]]:
    """Every text of the trial, with its step. The task's is step 0."""
    yield 0, trial.text(trial.started.goal)
    for step in trial.steps:
        texts = [*(message.text for message in step.messages), step.decision.reasoning, step.decision.text]
        for call in step.calls:
            texts += [getattr(action, name) for action in call.call.actions for name in action.TEXTS]
            texts += [getattr(action, "path", "") for action in call.call.actions]
            texts += [call.call.tool, call.call.arguments, call.result.output if call.result else ""]
        texts.append(step.claim.text if step.claim else "")
        yield from ((step.number, trial.text(text)) for text in texts if text)
    closing = [message.text for message in trial.last_messages]
    closing += [trial.ended.detail, trial.ended.submission] if trial.ended else []
    yield from ((len(trial.steps), trial.text(text)) for text in closing if text)
