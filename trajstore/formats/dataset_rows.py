"""Rows of trajectory data sets, whose calls are text in the assistant's messages."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import role_of
from trajstore.formats.builder.text_calls import has_text_calls, split_fence
from trajstore.formats.builder.values import Json, objects, text_of
from trajstore.formats.chat import chat_trial, facts_of, messages_in, outcome_in, submission_in
from trajstore.formats.mini_swe_agent import mini_trial
from trajstore.formats.swe_agent.traj_files import add_opening, add_steps, steps_of
from trajstore_schemas.events import Started

_NAME = "dataset-rows"
# SWE-agent runs the last fenced block of a reply.
_FENCE_LINE = re.compile(r"^```(\S*)[ \t]*$", re.MULTILINE)
_SWE_AGENT_ANSWER = re.compile(r"\AOBSERVATION:|\nbash-\$\s*\Z")


def detect(log: Log) -> bool:
    return any(
        has_text_calls(messages) or _is_mini(messages) or _is_swe_agent(messages)
        for messages in map(_messages, log.head)
    )


def read(log: Log) -> Iterator[ParsedTrial]:
    return each_trial(log.records(), lambda row: _trial(log, row | {"messages": _messages(row)}))


def _messages(row: Json) -> list[Json]:
    """nebius/SWE-agent-trajectories has a shape of its own."""
    entries = objects(row.get("trajectory"))
    if any(entry.get("role") == "ai" and "text" in entry for entry in entries[:5]):
        return [
            {"role": role_of(entry), "content": entry.get("text") or entry.get("system_prompt")} for entry in entries
        ]
    return messages_in(row)


def _is_swe_agent(messages: list[Json]) -> bool:
    """A fenced command, and then an answer in SWE-agent's words."""
    if has_text_calls(messages) or any(message.get("tool_calls") for message in messages):
        return False
    texts = [text_of(message.get("content")) for message in messages]
    answered = (reply for reply, answer in pairwise(texts) if _SWE_AGENT_ANSWER.search(answer))
    return any(_thought_and_action(reply)["action"] for reply in answered)


def _is_mini(messages: list[Json]) -> bool:
    texts = [text_of(message.get("content")) for message in messages if not message.get("tool_calls")]
    return any(answer.startswith("<returncode>") and split_fence(reply)[1] for reply, answer in pairwise(texts))


def _trial(log: Log, row: Json) -> ParsedTrial | None:
    if not row["messages"]:
        log.unknown_record("row with no messages")
        return None
    if _is_swe_agent(row["messages"]):
        return _swe_agent_trial(log, row)
    if _is_mini(row["messages"]) and (trial := mini_trial(row | {"info": None, "trajectory_format": None}, log)):
        started = trial.events[0]
        assert isinstance(started, Started)
        facts = Conversation(_NAME, **facts_of(row)).facts
        return ParsedTrial([replace(started, **facts), *trial.events[1:]], outcome_in(row))
    return chat_trial(log, row, _NAME)


def _swe_agent_trial(log: Log, row: Json) -> ParsedTrial:
    conversation = Conversation(_NAME, agent="swe-agent", **facts_of(row))
    history = []
    for message in row["messages"]:
        role, text = role_of(message), text_of(message.get("content"))
        history.append({"role": role, **(_thought_and_action(text) if role == "assistant" else {"content": text})})
    add_opening(conversation, history)
    stopped = add_steps(conversation, list(steps_of(history)), {})
    events = conversation.end(row.get("exit_status"), stopped, submission_in(log, row, history))
    return ParsedTrial(events, outcome_in(row))


def _thought_and_action(text: str) -> Json:
    opened: list[re.Match[str]] = []
    block = None
    for fence in _FENCE_LINE.finditer(text):
        if opened and not fence[1]:
            start = opened.pop()
            block = block if opened else (start, fence)
        else:
            opened.append(fence)
    if block is None:
        return {"thought": text, "action": ""}
    start, end = block
    return {"thought": (text[: start.start()] + text[end.end() :]).strip(), "action": text[start.end() : end.start()]}


FORMAT = Format(_NAME, detect, read)
