"""What each hook event adds to the record."""

import os
import time
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from trajstore.integrations.hooks.agent_session import AgentSession, open_conversation
from trajstore.integrations.hooks.background_calls import announced_ends, ends_shown_by, went_to_background
from trajstore.integrations.hooks.payload import (
    Payload,
    ToolUse,
    call_id,
    call_of,
    failure_of,
    read_payload,
    result_of,
    unheard_end,
)
from trajstore.integrations.hooks.routing import worktrees_touched
from trajstore.integrations.hooks.subagents import parent_of
from trajstore_schemas.events import Call, Decision, Ended, Gap, Message, Notice

# Codex does not say which calls share a reply. Those that begin together do.
_SAME_REPLY_SECONDS = 2


def handle(agent: str, content: bytes, gate: bool) -> bytes:
    """Records one event. Returns the answer for the agent, which is empty unless the gate blocks."""
    payload = read_payload(content)
    event = payload.hook_event_name
    if event not in (*_HANDLERS, "Stop", "SubagentStop", "SessionEnd"):
        return b""
    with open_conversation(agent, payload.session_id, event, payload.cwd) as conversation:
        if isinstance(payload.model, str):
            conversation.memo.model = payload.model
        if event in _HANDLERS:
            _HANDLERS[event](conversation, payload)
            return b""
        # These read the transcript and ask the judge, which the hooks around a call need not load.
        from trajstore.integrations.hooks.stopping import end_session, stop, stop_subagent

        if event != "Stop":
            (end_session if event == "SessionEnd" else stop_subagent)(conversation, payload)
        elif reason := stop(conversation, payload, gate):
            return msgspec.json.encode({"decision": "block", "reason": reason}) + b"\n"
    return b""


def _session_start(conversation: AgentSession, payload: Payload) -> None:
    """The trial begins with the first prompt, so that an agent that is only opened and closed leaves none."""
    if payload.source in ("resume", "fork"):
        why = "the agent was not closed; the conversation was resumed later"
        for trial in conversation.all_running():
            conversation.end(trial, Ended("interrupted", why))
        conversation.start_over()


def _prompt(conversation: AgentSession, payload: Payload) -> None:
    text, agent, memo = payload.prompt or "", payload.subagent, conversation.memo
    first = conversation.running(memo.root)
    if first is None:
        conversation.first_trial(goal=text)
        return
    if agent is None:
        memo.stopped = False
    injected = text.lstrip().startswith(("<task-notification", "<hook_prompt"))
    if injected:
        conversation.finish(*announced_ends(memo, text))
    if any(call not in memo.background.values() for call in conversation.open_calls()):
        from trajstore.integrations.hooks.transcript import Transcript

        Transcript(conversation, payload).close_calls()
    conversation.reply_over(agent)
    message = Message("harness" if injected else "user", text, agent, time.time())
    if memo.worked_in in ([], [first.root]):
        first.recorder.record(message)
    else:
        # The agent has left this worktree, so what changes here is not about its earlier claims.
        first.recorder.append(message)
    if not injected and agent is None:
        stored = first.recorder.database.latest(first.recorder.trial_id, "message")
        memo.prompt = first.memo.prompt = stored[0] if stored else 0


def _call_begins(conversation: AgentSession, payload: Payload) -> None:
    calls = conversation.open_calls()
    # Hooks that are installed for both the user and the project fire twice.
    if call_id(payload) in calls:
        return
    # Codex applies a patch with no other call running, and fires no closing hook for one that it rejects.
    patches = [call for call in calls.values() if call.tool == "apply_patch" and call.agent == payload.subagent]
    conversation.finish(*map(unheard_end, patches))
    _begin(conversation, payload, payload)


def _call_ends(conversation: AgentSession, payload: Payload) -> None:
    memo = conversation.memo
    if not conversation.has_seen(call_id(payload)):
        _begin(conversation, payload, payload, unseen=True)
    call = conversation.open_calls().get(call_id(payload))
    if call is None:
        return
    if task := went_to_background(payload):
        memo.background[task] = call.id
    else:
        _meet_new_worktrees(conversation, payload)
        conversation.finish(*ends_shown_by(memo, payload), result_of(payload, call, conversation.agent))
    # A Claude Code that fires no PostToolBatch would otherwise make one step of a whole turn.
    if not memo.has_batches and call.may_write and conversation.open_calls().keys() <= set(memo.background.values()):
        conversation.reply_over(payload.subagent)


def _batch_ends(conversation: AgentSession, payload: Payload) -> None:
    """Every call of the reply has ended, also those that were rejected and so fired no hook of their own."""
    conversation.memo.has_batches = True
    for use in payload.tool_calls or ():
        result = failure_of(call_id(use), use.tool_response, "unknown")
        if not conversation.has_seen(result.call):
            _begin(conversation, use, payload, unseen=result.status != "refused")
        if result.call not in conversation.memo.background.values():
            conversation.finish(result)
    conversation.reply_over(payload.subagent)


def _stop_failure(conversation: AgentSession, payload: Payload) -> None:
    detail = ": ".join(str(part) for part in (payload.error, payload.error_details) if part)
    conversation.first_trial().recorder.append(Notice("error", detail, time=time.time()))


def _begin(conversation: AgentSession, use: ToolUse, payload: Payload, *, unseen: bool = False) -> None:
    """The call goes into the trial of each worktree that it touches, and is counted in the first."""
    agent, counted_in = payload.subagent, None
    if agent is None:
        conversation.memo.stopped = False
    for root in _roots(conversation, call_of(use, payload, None), payload):
        trial = conversation.trial(root)
        if conversation.agent == "codex":
            recent = time.time() - _SAME_REPLY_SECONDS
            joins = any(
                each.call.agent == agent and (each.call.time or 0) > recent for each in trial.calls.open.values()
            )
        else:
            joins = agent in trial.memo.replying
        decision = None if joins else Decision(agent=agent, parent=parent_of(conversation, payload), time=time.time())
        call = replace(call_of(use, payload, trial.recorder.started.workspace), within=counted_in)
        trial.calls.begin(call, decision)
        if unseen and call.may_write:
            trial.recorder.append(Gap(f"no hook saw the {call.tool} call {call.id} begin", time.time()))
        if agent not in trial.memo.replying:
            trial.memo.replying.append(agent)
        if agent and not counted_in:
            conversation.memo.whereabouts[agent] = root
        counted_in = counted_in or trial.recorder.trial_id


def _roots(conversation: AgentSession, call: Call, payload: Payload) -> list[str]:
    memo, roots = conversation.memo, conversation.worktree_roots()
    if roots in ([], [memo.root]):
        return [memo.root]
    touched = worktrees_touched(call, payload.cwd or os.getcwd(), roots)
    # A look is not worth the first snapshot of another worktree.
    return [root for root in touched if call.may_write or root in memo.worktrees] or [memo.root]


def _meet_new_worktrees(conversation: AgentSession, payload: Payload) -> None:
    if conversation.worktree_roots() not in ([], [conversation.memo.root]) and payload.tool_name != "EnterWorktree":
        for root in _roots(conversation, call_of(payload, payload, None), payload):
            if root not in conversation.memo.worktrees:
                from trajstore.integrations.hooks.new_worktrees import meet_worktree

                meet_worktree(conversation, payload, root)


_HANDLERS: dict[str, Callable[[AgentSession, Payload], None]] = {
    "SessionStart": _session_start,
    "UserPromptSubmit": _prompt,
    "PreToolUse": _call_begins,
    "PostToolUse": _call_ends,
    "PostToolUseFailure": _call_ends,
    "PostToolBatch": _batch_ends,
    "StopFailure": _stop_failure,
}
