"""Which call started a subagent."""

import os
from contextlib import suppress

import msgspec

from trajstore.integrations.hooks.agent_session import AgentSession
from trajstore.integrations.hooks.payload import Payload
from trajstore_schemas.actions import Delegate
from trajstore_schemas.events import Call


def parent_of(conversation: AgentSession, payload: Payload) -> str | None:
    """Empty if that is not known, None for the main agent."""
    if payload.subagent is None:
        return None
    parents = conversation.memo.parents
    if not parents.get(payload.subagent):
        parents[payload.subagent] = _stated(payload) or _only_candidate(conversation)
    return parents[payload.subagent]


def _stated(payload: Payload) -> str | None:
    folder = os.path.splitext(payload.transcript_path or "")[0]
    about = os.path.join(folder, "subagents", f"agent-{os.path.basename(payload.agent_id or '')}.meta.json")
    with suppress(OSError, ValueError, KeyError), open(about, "rb") as file:
        return str(msgspec.json.decode(file.read(), type=dict)["toolUseId"])
    return None


def _only_candidate(conversation: AgentSession) -> str:
    events = [event for trial in conversation.all_running() for event in trial.last_two_turns()]
    started = {event.id for event in events if isinstance(event, Call) and Delegate() in event.actions}
    free = started - set(conversation.memo.parents.values())
    candidates = free & conversation.open_calls().keys() or free
    return candidates.pop() if len(candidates) == 1 else ""
