"""Qwen Code's sessions: Claude Code's envelope around Gemini's messages."""

import glob
from collections.abc import Iterator

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_keyword,
    as_name,
    dig,
    interleaved,
    objects,
    sessions_in,
    text_of,
)
from trajstore.formats.gemini_cli import answer_gemini_call, gemini_usage, response_text
from trajstore.formats.lookalikes import imitator_of, is_streamed, read_stream

_NAME = "qwen-code"
_COUNTS = ("prompt", "candidates", "thoughts", "cachedContent", "total")
_TELEMETRY_COUNTS = ("input", "output", "thoughts", "cached_content", "total")


def detect(log: Log) -> bool:
    return imitator_of(log) == _NAME


def read(log: Log) -> Iterator[ParsedTrial]:
    if is_streamed(log):
        return read_stream(log, _NAME)
    sessions = sessions_in(log.records(), lambda line: None if line.get("parentUuid") else line.get("sessionId"))
    return each_trial(sessions, lambda lines: _trial(log, lines))


def _trial(log: Log, lines: list[Json]) -> ParsedTrial:
    conversation = Conversation(_NAME, agent=_NAME)
    conversation.mark(None)
    if subagents := list(_subagent_files(log, lines[0])):
        lines = interleaved(lines, *subagents)
    for line in lines:
        kind, time, parts = as_keyword(line.get("type")), line.get("timestamp"), objects(dig(line, "message", "parts"))
        version = {"agent_version": line.get("version")}
        conversation.describe(session=line.get("sessionId"), workspace=line.get("cwd"), config=version)
        if kind == "assistant":
            _reply(conversation, line, parts)
        elif kind in ("user", "tool_result"):
            _given(conversation, line, parts)
        elif kind != "system":
            log.unknown_record(kind, line)
        elif line.get("subtype") == "chat_compression":
            conversation.notice("compacted", time=time)
        elif line.get("subtype") == "rewind":
            conversation.continue_from(line.get("parentUuid"), time)
        elif not subagents and (name := dig(line, "systemPayload", "uiEvent", "subagent_name")):
            # Without a subagent's file, only the telemetry has its tokens.
            counts = line["systemPayload"]["uiEvent"]
            if usage := gemini_usage(*(counts.get(f"{one}_token_count") for one in _TELEMETRY_COUNTS)):
                conversation.notice("subagent", name, usage, time)
        conversation.mark(line.get("uuid") or id(line))
    return ParsedTrial(conversation.end())


def _subagent_files(log: Log, first: Json) -> Iterator[list[Json]]:
    """Each line is marked with its `subagent`, and the call that it was `started_by`."""
    if first.get("isSidechain"):
        return
    paths = log.glob(f"../subagents/{glob.escape(str(first.get('sessionId')))}/agent-*.jsonl")
    for number, path in enumerate(paths, 1):
        if file := log.follow(path):
            beside = log.follow(path.removesuffix(".jsonl") + ".meta.json")
            about = as_dict(beside and beside.text())
            name = f"{as_name(about.get('agentType')) or 'subagent'}-{number}"
            marks = {"subagent": name, "started_by": as_name(about.get("toolUseId")) or name}
            yield [line | marks for line in objects(list(file.records()))]


def _reply(conversation: Conversation, line: Json, parts: list[Json]) -> None:
    time, counts = line.get("timestamp"), as_dict(line.get("usageMetadata"))
    agent = as_name(line.get("subagent"))
    # A subagent's calls follow its reply, on lines of their own.
    if counts or not line.get("isSidechain") or any("text" in part for part in parts):
        conversation.decide(
            [part for part in parts if "text" in part and not part.get("thought")],
            [part for part in parts if "text" in part and part.get("thought")],
            usage=gemini_usage(*(counts.get(f"{name}TokenCount") for name in _COUNTS)),
            agent=agent,
            parent=as_name(line.get("started_by")),
            model=line.get("model"),
            reply=line.get("uuid"),
            time=time,
        )
    for call in objects([part.get("functionCall") for part in parts]):
        conversation.call(call.get("id"), call.get("name"), call.get("args"), agent=agent, time=time)


def _given(conversation: Conversation, line: Json, parts: list[Json]) -> None:
    time, report = line.get("timestamp"), as_dict(line.get("toolCallResult"))
    responses = [part for part in parts if "functionResponse" in part]
    for part in responses:
        call_id = as_name(dig(part, "functionResponse", "id")) or report.get("callId")
        own = report if report.get("callId") in (None, call_id) else {}
        if own.get("executionStatus") == "not_started":
            conversation.result(call_id, response_text([part]), "refused", time=time)
        else:
            status = "error" if dig(part, "functionResponse", "response", "error") else "success"
            answer_gemini_call(conversation, call_id, response_text([part]), own.get("status", status), time)
    from_person = not responses and line.get("subtype") in (None, "mid_turn_user_message")
    agent = as_name(line.get("subagent"))
    if from_person and line.get("parentUuid") and not agent:
        conversation.continue_from(line["parentUuid"], time)
    for text in (text_of(part["text"]) for part in parts if "text" in part):
        if from_person:
            conversation.user(text, agent=agent, time=time)
        else:
            conversation.message("harness", text, agent=agent, time=time)


FORMAT = Format(_NAME, detect, read)
