"""Codex CLI's rollout files. Its exec streams are handed to `exec_stream`."""

import glob
import posixpath
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from trajstore.formats.builder.contract import Format, Log, ParsedTrial
from trajstore.formats.builder.conversation import BY_USER, Conversation
from trajstore.formats.builder.messages import MessageReader, is_response_item
from trajstore.formats.builder.values import Json, as_dict, as_int, as_name, dig, first_of, objects, text_of
from trajstore.formats.codex.exec_stream import is_stream, read_stream
from trajstore.formats.codex.items import change_actions, command_actions, reading_of
from trajstore.formats.codex.tokens import TokenCounter
from trajstore_schemas.actions import Action, Delegate, Delete, Edit, Shell, Write
from trajstore_schemas.events import Call

_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context")
# These repeat other records or describe the client.
_REPEATS = (
    "world_state",
    "token_usage_record",
    "ghost_snapshot",
    "additional_tools",
    "compaction",
    "inter_agent_communication_metadata",
)
_EARLY_HEADER = {"id", "timestamp", "instructions", "git"}
_MAX_ANCESTORS = 50
_COMMANDS = ("CommandExecution", "exec_command_end")
_PATCHES = ("FileChange", "patch_apply_end")


def detect(log: Log) -> bool:
    return is_stream(log) or any(
        (record.get("type") in _ENVELOPES and "payload" in record) or _is_early_header(record) for record in log.head
    )


def read(log: Log) -> Iterator[ParsedTrial]:
    if is_stream(log):
        yield from read_stream(log)
        return
    rollout = _Rollout(log)
    for record in map(as_dict, log.records()):
        if rollout.is_followed_by(record):
            yield rollout.finish()
            rollout = _Rollout(log)
        rollout.add(record)
    yield rollout.finish()


def _is_early_header(record: Json) -> bool:
    """The first rollouts had no envelope around their records."""
    return record.get("record_type") == "state" or {"id", "timestamp", "instructions"} <= record.keys() <= _EARLY_HEADER


class _Rollout:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.conversation = Conversation("codex", agent="codex")
        self.messages = MessageReader(log, self.conversation)
        self.status: str | None = None
        self.error = ""
        self.model: Any = None
        self.folder: str | None = None
        self.tokens = TokenCounter()
        # In code mode: the latest script, whose commands are reported as events.
        self.script: Call | None = None
        # Exit codes that were reported before their call's output.
        self.exits: dict[str, Json] = {}
        self.requested: set[str] = set()
        # This thread's id, then those of the threads that it was forked from.
        self.threads: list[str] = []
        self.inherited: set[str] = set()

    def is_followed_by(self, record: Json) -> bool:
        """Whether the record opens another rollout, as in files joined end to end."""
        if record.get("type") != "session_meta" or not (self.conversation.events or "goal" in self.conversation.facts):
            return False
        return bool(self.threads) and str(dig(record, "payload", "id")) not in self.threads

    def finish(self) -> ParsedTrial:
        return ParsedTrial(self.conversation.end(self.status, self.error, usage=self.tokens.own_total()))

    def add(self, record: Json) -> None:
        kind, time = str(first_of(record, "type", "record_type") or "no type"), record.get("timestamp")
        payload = as_dict(record.get("payload"))
        if kind == "session_meta" or ("id" in record and not {"type", "role"} & record.keys()):
            self._header(payload or record, time)
        elif kind == "turn_context":
            self.model, self.folder = payload.get("model"), as_name(payload.get("cwd"))
            self.conversation.describe(model=self.model, workspace=payload.get("cwd"))
            if effort := as_name(payload.get("effort")):
                self.conversation.facts.setdefault("config", {}).setdefault("reasoning_effort", effort)
        elif kind == "event_msg":
            self._event(payload, time)
        elif kind == "compacted":
            self.conversation.notice("compacted", payload.get("message"))
        elif kind != "state":
            self._item(payload if kind == "response_item" else record, time)

    def _header(self, header: Json, time: Any) -> None:
        for thread in map(as_name, (header.get("id"), header.get("forked_from_id"))):
            if thread and thread not in self.threads:
                self.threads.append(thread)
        self.conversation.describe(
            session=header.get("id"),
            workspace=header.get("cwd"),
            config={"version": header.get("cli_version")},
            time=time,
        )
        if base := as_dict(header.get("history_base")):
            self._inherit(base)

    def _inherit(self, base: Json) -> None:
        """Such a fork does not copy its parent's history: it names a part of the parent's file."""
        thread, end = str(base.get("thread_id")), as_int(base.get("end_ordinal_exclusive"))
        name = f"rollout-*{glob.escape(thread)}.jsonl*"
        is_new = thread not in self.inherited and "/" not in thread and len(self.inherited) < _MAX_ANCESTORS
        self.inherited.add(thread)
        found = (self.log.glob(name) or self.log.glob(f"../../../*/*/*/{name}")) if is_new else []
        if parent := self.log.follow(found[0], own=False) if found else None:
            for number, record in enumerate(map(as_dict, parent.records())):
                if end is not None and (as_int(record.get("ordinal")) or number) >= end:
                    break
                if dig(record, "payload", "type") != "token_count":
                    self.add(record)
        else:
            self.conversation.gap("the session is a fork, and the file with its earlier history was not found")
        self.messages.replying = False
        self.tokens.fork(self.threads[0] if self.threads else "")

    def _item(self, item: Json, time: Any) -> None:
        kind, conversation = str(item.get("type")), self.conversation
        if is_response_item(item) or item.get("role") == "assistant":
            self.messages.add_item(item, time, self.model)
            self.tokens.note(item)
            call_id = str(item.get("call_id"))
            self.requested.add(call_id)
            if kind.endswith("_call") and self.folder not in (None, conversation.facts.get("workspace")):
                self._start_in_folder(call_id, str(self.folder))
            if kind == "custom_tool_call" and item.get("name") == "exec":
                self.script = conversation.open_call(item.get("call_id"))
            elif kind.endswith("_output") and call_id in self.exits:
                self._exited(call_id, self.exits.pop(call_id), time)
        elif kind == "message":
            self.messages.add(item, time)
            self.tokens.note(item)
        elif kind == "agent_message":
            # From another agent. The part that is encrypted says nothing.
            words = [part for part in objects(item.get("content")) if "text" in part]
            conversation.message("harness", words, time=time)
        elif kind not in _REPEATS:
            self.log.unknown_record(kind, item)

    def _start_in_folder(self, call_id: str, folder: str) -> None:
        """A session that was resumed in another folder runs its commands, and finds its files, there."""

        def moved(action: Action) -> Action:
            if isinstance(action, Shell):
                return replace(action, cwd=posixpath.join(folder, action.cwd) if action.cwd else folder)
            if isinstance(action, Write | Edit | Delete):
                return replace(action, path=posixpath.join(folder, action.path))
            return action

        if call := self.conversation.open_call(call_id):
            self.conversation.reinterpret(call, list(map(moved, call.actions)))

    def _event(self, event: Json, time: Any) -> None:
        """Most events repeat the conversation. These few add to it."""
        kind = event.get("type")
        if kind == "token_count":
            if counted := self.tokens.count(as_dict(event.get("info")), self.threads[-1] if self.threads else ""):
                self.conversation.amend(usage=counted[0], reply=counted[1])
        elif kind in ("task_started", "turn_started"):
            self.status, self.error = "interrupted", ""
        elif kind in ("task_complete", "turn_complete"):
            self.error = text_of(dig(event, "error", "message") or event.get("error"))
            self.status, self.messages.replying = "error" if self.error else "completed", False
        elif kind == "turn_aborted":
            self.status, self.error = "interrupted", text_of(event.get("reason"))
        elif kind == "thread_rolled_back":
            # Codex takes back turns of the conversation, and leaves the files as they are.
            self.conversation.notice(kind)
        elif kind == "error":
            self.conversation.notice(kind, event.get("message"))
        else:
            item = as_dict(event.get("item")) if kind == "item_completed" else event
            if item.get("type") in (*_COMMANDS, *_PATCHES):
                self._activity(item, time)

    def _activity(self, item: Json, time: Any) -> None:
        conversation, call_id = self.conversation, str(first_of(item, "call_id", "id"))
        is_command = item["type"] in _COMMANDS
        if call_id in self.requested:
            if is_command and conversation.open_call(call_id):
                self.exits[call_id] = item
            elif is_command:
                self._exited(call_id, item, time)
            return
        # A script made the call, or else the person did.
        within = self.script.id if self.script and item.get("source") != "user_shell" else BY_USER
        if self.script and within != BY_USER:
            self.script = conversation.reinterpret(self.script, (Delegate(),))
        if is_command:
            call = conversation.call(call_id, "exec_command", None, command_actions(item), within=within, time=time)
        else:
            changes = {"changes": item.get("changes")}
            call = conversation.call(call_id, "apply_patch", changes, change_actions(item), within=within, time=time)
        conversation.settle(call, reading_of(item), time)

    def _exited(self, call_id: str, item: Json, time: Any) -> None:
        if (exit_code := as_int(item.get("exit_code"))) is not None:
            reading = reading_of(item)
            self.conversation.process_ended(call_id, reading.output, None if exit_code == -1 else exit_code, time)


FORMAT = Format("codex", detect, read)
