"""Rows of trajectory data sets, whose calls are text in the assistant's messages."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from msgspec.structs import replace

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.text_calls import has_text_calls, split_fence
from trajstore.formats.builder.values import Json, objects, text_of
from trajstore.formats.chat import chat_trial, conversations_in, facts_of, messages_in, outcome_in, submission_in
from trajstore.formats.mini_swe_agent import mini_trial
from trajstore.formats.swe_agent.traj_files import add_steps, steps_of
from trajstore_schemas.events import Started

_NAME = "dataset-rows"
# SWE-agent runs the last fenced block of a reply.
_FENCE_LINE = re.compile(r"^```(\S*)[ \t]*$", re.MULTILINE)


def detect(log: Log) -> bool:
    return any(
        _is_swe_agent(row) or _is_mini(messages := messages_in(row)) or has_text_calls(messages) for row in log.head
    )


def read(log: Log) -> Iterator[ParsedTrial]:
    if any(map(_is_swe_agent, log.head)):
        return each_trial(log.records(), lambda row: _swe_agent_trial(log, row))
    return each_trial(conversations_in(log), lambda row: _trial(log, row))


def _is_swe_agent(row: Json) -> bool:
    """The shape of nebius/SWE-agent-trajectories."""
    return any(entry.get("role") == "ai" and "text" in entry for entry in objects(row.get("trajectory"))[:5])


def _is_mini(messages: list[Json]) -> bool:
    texts = [text_of(message.get("content")) for message in messages if not message.get("tool_calls")]
    return any(answer.startswith("<returncode>") and split_fence(reply)[1] for reply, answer in pairwise(texts))


def _trial(log: Log, row: Json) -> ParsedTrial:
    if _is_mini(row["messages"]) and (trial := mini_trial(row | {"info": None, "trajectory_format": None}, log)):
        started = trial.events[0]
        assert isinstance(started, Started)
        facts = Conversation(_NAME, **facts_of(row)).facts
        return ParsedTrial([replace(started, **facts), *trial.events[1:]], outcome_in(row))
    return chat_trial(log, row, _NAME)


def _swe_agent_trial(log: Log, row: Json) -> ParsedTrial:
    conversation = Conversation(_NAME, agent="swe-agent", **facts_of(row))
    history = []
    for entry in objects(row["trajectory"]):
        text = text_of(entry.get("text") or entry.get("system_prompt"))
        if entry.get("role") == "ai":
            history.append({"role": "assistant", **_thought_and_action(text)})
        else:
            history.append({"role": entry.get("role"), "content": text})
    for entry in takewhile(lambda entry: entry["role"] != "assistant", history):
        conversation.message("system" if entry["role"] == "system" else "user", entry["content"])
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
