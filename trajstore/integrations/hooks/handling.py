"""What each hook event adds to the record."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec

from trajstore.integrations.hooks.agent_session import AgentSession, open_conversation
from trajstore.integrations.hooks.payload import (
    Payload,
    ToolUse,
    call_id,
    call_of,
    failure_of,
    read_payload,
    result_of,
)
from trajstore.recording.open_calls import OpenCalls, SeenCalls
from trajstore.recording.recorder import Recorder
from trajstore.store.reading import read_stream
from trajstore_schemas.actions import Delegate
from trajstore_schemas.events import Call, Decision, Ended, Gap, Message, Notice, Result, Snapshot, Supplement

_E = TypeVar("_E")

# Codex does not say which calls share a reply. Those that begin together do.
_SAME_REPLY_SECONDS = 2


def handle(agent: str, content: bytes, gate: bool) -> bytes:
    """Records one event. Returns the answer for the agent, which is empty unless the gate blocks."""
    payload = read_payload(content)
    event = payload.hook_event_name
    if event not in _HANDLERS:
        return b""
    with open_conversation(agent, payload.session_id, event, payload.cwd) as conversation:
        if isinstance(payload.model, str):
            conversation.memo.model = payload.model
        _HANDLERS[event](conversation, payload)
        if gate and event == "Stop":
            from trajstore.integrations.hooks.gate import objection

            if reason := objection(conversation.recorder()[0]):
                return msgspec.json.encode({"decision": "block", "reason": reason}) + b"\n"
    return b""


def _session_start(conversation: AgentSession, payload: Payload) -> None:
    """The trial begins with the first prompt, so that an agent that is only opened and closed leaves none."""
    if payload.source in ("resume", "fork"):
        conversation.memo.resumed = True
        if (recorder := conversation.running()) and not conversation.outer_trial():
            recorder.append(Ended("interrupted", "the agent was not closed; the conversation was resumed later"))


def _prompt(conversation: AgentSession, payload: Payload) -> None:
    text, agent = payload.prompt or "", payload.subagent
    recorder, is_new = conversation.recorder(goal=text)
    if is_new:
        return
    calls = _caught_up(recorder)
    if calls.open:
        from trajstore.integrations.hooks.transcript import Transcript

        Transcript(conversation, payload).close_calls(calls)
    _reply_over(conversation, payload)
    injected = text.lstrip().startswith(("<task-notification", "<hook_prompt"))
    message = Message("harness" if injected else "user", text, agent, time.time())
    recorder.observe(lambda revision: [message])


def _call_begins(conversation: AgentSession, payload: Payload) -> None:
    calls = _caught_up(conversation.recorder()[0])
    # Hooks that are installed for both the user and the project fire twice.
    if call_id(payload) not in calls.open:
        if conversation.agent == "codex":
            _close_patches(calls, payload)
        _begin(conversation, calls, payload, payload)


def _call_ends(conversation: AgentSession, payload: Payload) -> None:
    calls = _caught_up(conversation.recorder()[0])
    if call_id(payload) not in calls.seen.ids:
        _begun_unseen(conversation, calls, payload, payload)
    if begun := calls.open.get(call_id(payload)):
        calls.finish(result_of(payload, begun.call, conversation.agent))
        # A Claude Code that fires no PostToolBatch would otherwise make one step of a whole turn.
        if not conversation.memo.has_batches and begun.call.may_write and not calls.open:
            _reply_over(conversation, payload)


def _batch_ends(conversation: AgentSession, payload: Payload) -> None:
    """Every call of the reply has ended, also those that were rejected and so fired no hook of their own."""
    calls = _caught_up(conversation.recorder()[0])
    conversation.memo.has_batches = True
    for use in payload.tool_calls or ():
        if call_id(use) in calls.open:
            calls.finish(failure_of(calls.open[call_id(use)].call, use.tool_response, "unknown"))
        elif call_id(use) not in calls.seen.ids:
            result = failure_of(call_of(use, payload, None), use.tool_response, "unknown")
            (_begin if result.status == "refused" else _begun_unseen)(conversation, calls, use, payload)
            calls.finish(result)
    _reply_over(conversation, payload)


def _stop(conversation: AgentSession, payload: Payload) -> None:
    from trajstore.integrations.hooks.transcript import Transcript

    if payload.hook_event_name == "SubagentStop" and not payload.agent_id:
        return
    recorder = conversation.recorder()[0]
    calls, transcript, agent = _caught_up(recorder), Transcript(conversation, payload), payload.subagent
    last = _last_event(calls)
    transcript.close_calls(calls)
    _close_tools(calls, agent)
    transcript.fill_in(recorder)
    _reply_over(conversation, payload)
    decision = transcript.last_words(payload.last_assistant_message, _every(calls, Decision))
    if isinstance(last, Decision) and (last.agent, last.text) == (agent, decision.text):
        return
    decision = msgspec.structs.replace(decision, agent=agent, parent=_parent(calls, payload), time=time.time())
    recorder.observe(lambda revision: [decision], rehash=agent is None)


def _stop_failure(conversation: AgentSession, payload: Payload) -> None:
    detail = ": ".join(str(part) for part in (payload.error, payload.error_details) if part)
    conversation.recorder()[0].append(Notice("error", detail, time=time.time()))


def _session_end(conversation: AgentSession, payload: Payload) -> None:
    if recorder := conversation.running():
        from trajstore.integrations.hooks.transcript import Transcript

        calls, transcript = _caught_up(recorder), Transcript(conversation, payload, hurry=True)
        last = _last_event(calls)
        transcript.close_calls(calls)
        _close_tools(calls, None)
        transcript.fill_in(recorder)
        stopped = isinstance(last, Decision) and last.agent is None and not calls.open
        # After the agent's last words, what changes in the folder is the user's own work.
        if not stopped:
            recorder.observe()
        if not conversation.outer_trial():
            status, detail = transcript.failure() or ("completed" if stopped else "interrupted", "")
            recorder.append(Ended(status, detail, usage=transcript.total_usage(recorder), time=time.time()))
            recorder.forget()
    conversation.over = True


def _begin(conversation: AgentSession, calls: OpenCalls, use: ToolUse, payload: Payload) -> None:
    agent, replying = payload.subagent, conversation.memo.replying
    if conversation.agent == "codex":
        recent = time.time() - _SAME_REPLY_SECONDS
        joins = any(each.call.agent == agent and (each.call.time or 0) > recent for each in calls.open.values())
    else:
        joins = agent in replying
    decision = None if joins else Decision(agent=agent, parent=_parent(calls, payload), time=time.time())
    calls.begin(call_of(use, payload, calls.recorder.started.workspace), decision)
    if agent not in replying:
        replying.append(agent)


def _begun_unseen(conversation: AgentSession, calls: OpenCalls, use: ToolUse, payload: Payload) -> None:
    _begin(conversation, calls, use, payload)
    if calls.open[call_id(use)].call.may_write:
        calls.recorder.append(Gap(f"no hook saw the {use.tool_name} call {call_id(use)} begin", time.time()))


def _reply_over(conversation: AgentSession, payload: Payload) -> None:
    conversation.memo.replying = [agent for agent in conversation.memo.replying if agent != payload.subagent]


def _close_patches(calls: OpenCalls, payload: Payload) -> None:
    """Codex applies a patch with no other call running, and fires no closing hook for one that it rejects."""
    for begun in list(calls.open.values()):
        if begun.call.tool == "apply_patch" and begun.call.agent == payload.subagent:
            _close_unheard(calls, begun.call)


def _close_tools(calls: OpenCalls, agent: str | None) -> None:
    """The agent's own tools end with its turn. A command or a subagent may run on."""
    for begun in list(calls.open.values()):
        if begun.call.agent == agent and not begun.call.is_command and Delegate() not in begun.call.actions:
            _close_unheard(calls, begun.call)


def _close_unheard(calls: OpenCalls, call: Call) -> None:
    calls.finish(Result(call.id, "unknown", "[the call ended with no closing hook]", time=time.time()))


def _caught_up(recorder: Recorder) -> OpenCalls:
    calls = OpenCalls(recorder)
    calls.catch_up(SeenCalls())
    return calls


def _every(calls: OpenCalls, kind: type[_E]) -> list[_E]:
    return [each for each in read_stream(calls.recorder.database, calls.recorder.trial_id) if isinstance(each, kind)]


def _last_event(calls: OpenCalls) -> object:
    return next(
        each for each in reversed(_every(calls, object)) if not isinstance(each, Supplement | Notice | Snapshot)
    )


def _parent(calls: OpenCalls, payload: Payload) -> str | None:
    """The call that started this subagent. Empty if that is not known, None for the main agent."""
    if payload.subagent is None:
        return None
    decisions = _every(calls, Decision)
    if known := next((each.parent for each in decisions if each.agent == payload.subagent and each.parent), None):
        return known
    folder = os.path.splitext(payload.transcript_path or "")[0]
    about = os.path.join(folder, "subagents", f"agent-{os.path.basename(payload.agent_id or '')}.meta.json")
    with suppress(OSError, ValueError, KeyError), open(about, "rb") as file:
        return str(msgspec.json.decode(file.read(), type=dict)["toolUseId"])
    taken = {decision.parent for decision in decisions}
    free = [call.id for call in _every(calls, Call) if Delegate() in call.actions and call.id not in taken]
    candidates = [each for each in free if each in calls.open] or free
    return candidates[0] if len(candidates) == 1 else ""


_HANDLERS: dict[str, Callable[[AgentSession, Payload], None]] = {
    "SessionStart": _session_start,
    "UserPromptSubmit": _prompt,
    "PreToolUse": _call_begins,
    "PostToolUse": _call_ends,
    "PostToolUseFailure": _call_ends,
    "PostToolBatch": _batch_ends,
    "SubagentStop": _stop,
    "Stop": _stop,
    "StopFailure": _stop_failure,
    "SessionEnd": _session_end,
}
