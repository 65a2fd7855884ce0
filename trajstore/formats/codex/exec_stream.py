"""The output of `codex exec --json`, which has no prompt and no times."""

from collections.abc import Iterator

from trajstore.formats.builder.contract import Log, ParsedTrial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.values import Json, as_dict, dig, first_of, sessions_in, text_of
from trajstore.formats.codex.items import change_actions, command_actions, reading_of, usage_in
from trajstore_schemas.actions import Delegate, Read
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call

_CALLS = ("command_execution", "file_change", "mcp_tool_call", "web_search", "collab_tool_call")


def is_stream(log: Log) -> bool:
    return any(
        record.get("type") == "thread.started" or (record.get("type") == "item.completed" and "item" in record)
        for record in log.head
    )


def read_stream(log: Log) -> Iterator[ParsedTrial]:
    threads = sessions_in(
        log.records(), lambda one: one.get("thread_id") if one.get("type") == "thread.started" else None
    )
    return (_Thread(log).trial(records) for records in threads)


class _Thread:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.conversation = Conversation("codex", agent="codex")
        self.status, self.error = "interrupted", ""
        self.usage: Usage | None = None
        self.replying = False

    def _add(self, record: Json) -> None:
        kind = str(record.get("type"))
        if kind == "thread.started":
            self.conversation.describe(session=record.get("thread_id"))
        elif kind == "turn.started":
            self.status, self.error, self.replying = "interrupted", "", False
        elif kind == "turn.completed":
            self.status, self.usage = "completed", usage_in(record.get("usage")) or self.usage
        elif kind == "turn.failed":
            self.status, self.error = "error", text_of(dig(record, "error", "message"))
        elif kind == "error":
            self.conversation.notice("error", record.get("message"))
        elif kind in ("item.started", "item.updated", "item.completed"):
            self._item(as_dict(record.get("item")), completed=kind == "item.completed")
        else:
            self.log.unknown_record(kind, record)

    def trial(self, records: list[Json]) -> ParsedTrial:
        for record in records:
            self._add(record)
        return ParsedTrial(self.conversation.end(self.status, self.error, usage=self.usage))

    def _item(self, item: Json, completed: bool) -> None:
        conversation, kind = self.conversation, str(first_of(item, "type", "item_type"))
        if kind in _CALLS:
            call = conversation.open_call(item.get("id")) or self._call(kind, item)
            # A command that is still running when the turn ends is reported as completed and in progress.
            if completed and item.get("status") != "in_progress":
                conversation.settle(call, reading_of(item))
                self.replying = False
        elif not completed:
            return
        elif kind == "reasoning":
            self._reply()
            conversation.amend(reasoning=text_of(item.get("text")))
        elif kind in ("agent_message", "assistant_message"):
            self.replying &= not isinstance(conversation.latest, Call)
            self._reply()
            conversation.amend(text_of(item.get("text")))
        elif kind in ("error", "todo_list"):
            conversation.notice(kind, first_of(item, "message", "items"))
        else:
            self.log.unknown_record(f"item {kind}", item)

    def _reply(self) -> None:
        if not self.replying:
            self.conversation.decide()
        self.replying = True

    def _call(self, kind: str, item: Json) -> Call:
        self._reply()
        call, call_id = self.conversation.call, item.get("id")
        if kind == "command_execution":
            return call(call_id, "shell", actions=command_actions(item))
        if kind == "file_change":
            return call(call_id, "apply_patch", {"changes": item.get("changes")}, change_actions(item))
        if kind == "web_search":
            return call(call_id, kind, item.get("query"), (Read(),))
        if kind == "collab_tool_call":
            return call(call_id, item.get("tool"), item.get("prompt"), (Delegate(),))
        return call(call_id, item.get("tool"), item.get("arguments"))
