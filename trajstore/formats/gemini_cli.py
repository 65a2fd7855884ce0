"""Gemini CLI's saved sessions: one JSON object, or JSON Lines of messages and updates. A subagent has its own file."""

import glob
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from trajstore.formats import gemini_stream
from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.tool_output import without_untrusted_tags
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_int,
    as_keyword,
    as_list,
    as_name,
    dig,
    first_of,
    objects,
    sessions_in,
    sum_of,
    text_of,
    usage_from,
)
from trajstore_schemas.actions import Delegate, Read
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, ResultStatus

_STATUSES: dict[str, ResultStatus] = {"success": "ok", "error": "error", "cancelled": "cancel_confirmed"}
_WORKSPACE = re.compile(r"Workspace Directories:\W*?- (\S.*)|currently working in the directory: (\S.*)")


def detect(log: Log) -> bool:
    return gemini_stream.detect(log) or any("sessionId" in record and "projectHash" in record for record in log.head)


def read(log: Log) -> Iterator[ParsedTrial]:
    if gemini_stream.detect(log):
        return gemini_stream.read(log)
    # A resumed session changes its id by `$set`, and stays one trial.
    sessions = sessions_in(log.records(), lambda record: record.get("sessionId") if "projectHash" in record else None)
    return each_trial(sessions, lambda records: _Session(log, records).trial())


def _latest_copies(log: Log, records: Iterable[Json]) -> tuple[Json, dict[str, Json]]:
    """The header, and the messages by id. A message is written again each time that it changes."""
    header: Json = {}
    messages: dict[str, Json] = {}
    for record in records:
        if "$rewindTo" in record:
            messages[f"rewind {len(messages)}"] = record
        elif "$set" in record or "sessionId" in record:
            header |= as_dict(record.get("$set", record))
            for message in objects(header.pop("messages", None)):
                messages[str(message.get("id", len(messages)))] = message
        elif "id" in record:
            messages[str(record["id"])] = record
        # `$patch` rewrites what the model will be sent, and not what happened.
        elif "$patch" not in record:
            log.unknown_record(next(iter(record), "empty record"), record)
    return header, messages


class _Session:
    def __init__(self, log: Log, records: list[Json]) -> None:
        self.log = log
        self.header, self.messages = _latest_copies(log, records)
        # Early versions of Qwen Code, a fork, wrote the same files.
        name = "qwen-code" if any(one.get("type") == "qwen" for one in self.messages.values()) else "gemini-cli"
        self.conversation = Conversation(
            name, session=self.header.get("sessionId"), agent=name, time=self.header.get("startTime")
        )
        # The subagents' files that have not been read yet, by the id of their agent.
        sessions = {as_name(as_dict(record.get("$set", record)).get("sessionId")) for record in records}
        found = (path for one in sorted(filter(None, sessions)) for path in log.glob(f"{glob.escape(one)}/*.json*"))
        self.subagent_files = {PurePath(path).name.partition(".")[0]: path for path in found}
        self.subagents = 0

    def trial(self) -> ParsedTrial:
        conversation = self.conversation
        conversation.mark(None)
        for key, message in self.messages.items():
            if "$rewindTo" in message:
                # Rewinding to an unknown id takes back everything.
                conversation.continue_from(message["$rewindTo"] if str(message["$rewindTo"]) in self.messages else None)
            else:
                # A rewind takes back the message that it names, so the place is the one before it.
                conversation.mark(key)
                self._add(message, None, None)
        # A call names its subagent only once that has finished.
        if waiting := [call for call in conversation.open_calls() if call.actions == (Delegate(),)]:
            for number, running in enumerate(list(self.subagent_files)):
                self._add_subagent(running, waiting[min(number, len(waiting) - 1)], None)
        return ParsedTrial(conversation.end(time=self.header.get("lastUpdated")))

    def _add(self, message: Json, agent: str | None, parent: str | None) -> None:
        conversation = self.conversation
        kind, time, content = as_keyword(message.get("type")), message.get("timestamp"), message.get("content")
        if isinstance(content, list):
            # Calls, their results and thoughts are repeated here as parts.
            content = [
                part for part in content if not isinstance(part, dict) or ("text" in part and not part.get("thought"))
            ]
        if kind == "user":
            if folder := _WORKSPACE.search(text_of(content)):
                conversation.describe(workspace=(folder[1] or folder[2]).strip())
            conversation.user(content, agent=agent, time=time)
        elif kind in ("gemini", "qwen"):
            thoughts = [
                ": ".join(filter(None, (text_of(thought.get("subject")), text_of(thought.get("description")))))
                for thought in objects(message.get("thoughts"))
            ]
            usage = gemini_usage(
                *map(as_dict(message.get("tokens")).get, ("input", "output", "thoughts", "cached", "total"))
            )
            model, reply = message.get("model"), message.get("id")
            conversation.decide(
                content, thoughts, usage=usage, agent=agent, parent=parent, model=model, reply=reply, time=time
            )
            for call in objects(message.get("toolCalls")):
                self._add_call(call, agent, time)
        else:
            if kind not in ("info", "error", "warning"):
                self.log.unknown_record(f"message of type {kind}", message)
            conversation.message("harness", content, agent=agent, time=time)

    def _add_call(self, record: Json, agent: str | None, time: Any) -> None:
        # A subagent hands its answer to its parent with `complete_task`.
        actions = [Read()] if record.get("name") == "complete_task" else None
        request = record.get("id"), record.get("name"), record.get("args")
        call = self.conversation.call(*request, actions, agent=agent, time=time)
        if (subagent := str(record.get("agentId"))) in self.subagent_files:
            self._add_subagent(subagent, call, dig(record, "args", "agent_name"))
        if str(record.get("status")) in _STATUSES or record.get("result"):
            result = record.get("result")
            text = response_text(as_list(result) or [result]) or text_of(result or record.get("resultDisplay"))
            answer_gemini_call(self.conversation, call, text, record.get("status"), record.get("timestamp"))

    def _add_subagent(self, agent_id: str, call: Call, name: Any) -> None:
        path = self.subagent_files.pop(agent_id, None)
        if path and (file := self.log.follow(path)):
            self.subagents += 1
            agent = f"{as_name(name) or 'subagent'}-{self.subagents}"
            for message in _latest_copies(file, objects(list(file.records())))[1].values():
                self._add(message, agent, call.id)


def response_text(parts: list[Any]) -> str:
    responses = [as_dict(dig(part, "functionResponse", "response")) for part in parts]
    texts = [text_of(first_of(response, "output", "error") or response or None) for response in responses]
    return without_untrusted_tags("\n".join(filter(None, texts)))


def answer_gemini_call(conversation: Conversation, call: Any, text: str, stated: Any, time: Any) -> None:
    """ "success" says that the tool worked, also of a command that failed. Only the shell's own report tells."""
    status = _STATUSES.get(str(stated))
    found = conversation.open_call(call)
    if text.startswith("[Operation Cancelled]") and re.search("did not allow|denied", text[:100]):
        status = "refused"
    elif found and found.is_command and status == "ok" and not _is_plain_output(text):
        status = "unknown"
    conversation.answer(call, text, status, time=time)


def _is_plain_output(text: str) -> bool:
    """An exit code of 0 is left out. Text that was added after the report hides a code or a signal from its reader."""
    return text.startswith("Output: ") and not re.search(r"\n(?:Exit Code|Signal): ", text)


def gemini_usage(tokens_in: Any, answer: Any, thoughts: Any, cached: Any, total: Any) -> Usage | None:
    """Thoughts are output. Where the total shows that the answer's count holds them, they are not added again."""
    included = total is not None and as_int(total) == sum_of(tokens_in, answer)
    return usage_from(tokens_in, answer if included else sum_of(answer, thoughts), cached)


FORMAT = Format("gemini-cli", detect, read)
