"""Finds OpenCode's sessions in an export, its database, its older folders of files, or the output of `run`."""

import glob
from collections.abc import Callable, Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, NotALogError, ParsedTrial, each_trial
from trajstore.formats.builder.values import Json, as_dict, as_int, dig, objects, sessions_in
from trajstore.formats.opencode.messages import SessionReader

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table'"
# A database that version 2 has upgraded keeps the old tables, with an outdated copy of each old session.
_SESSION_TABLES = ("session", "session_v2")


def detect(log: Log) -> bool:
    if log.container == "sqlite":
        return all(_tables(log).intersection(names) for names in (_SESSION_TABLES, ("part", "session_message")))
    return any(_is_export(record) or _is_session(record) or _is_streamed(record) for record in log.head)


def read(log: Log) -> Iterator[ParsedTrial]:
    if log.container == "sqlite":
        return _from_database(log)
    if any(map(_is_streamed, log.head)):
        sessions = sessions_in(log.records(), lambda event: event.get("sessionID"))
        return each_trial(map(_streamed, sessions), lambda export: _trial(log, export, lambda child: None))
    if _is_session(as_dict(log.document)):
        return iter([_trial(log, _stored(log, log.document), lambda child: _stored_child(log, child))])
    return each_trial(log.records(), lambda export: _trial(log, export, lambda child: None))


def _trial(log: Log, export: Json, child: Callable[[str], Json | None]) -> ParsedTrial:
    return SessionReader(log, as_dict(export.get("info")), child).trial(objects(export["messages"]))


def _is_export(record: Json) -> bool:
    return "messages" in record and (
        str(dig(record, "info", "id")).startswith("ses_")
        or any("info" in message and "parts" in message for message in objects(record["messages"])[:1])
    )


def _is_session(record: Json) -> bool:
    return str(record.get("id")).startswith("ses_") and "time" in record and "title" in record


def _is_streamed(record: Json) -> bool:
    return "sessionID" in record and "messageID" in as_dict(record.get("part"))


def _tables(log: Log) -> set[str]:
    return {row["name"] for row in log.rows(_TABLES)}


def _from_database(log: Log) -> Iterator[ParsedTrial]:
    """A subagent's session goes into its parent's trial. One that no call names is a trial of its own."""
    tables = _tables(log)
    unread = {
        str(row["id"]): row | {"table": table}
        for table in _SESSION_TABLES
        if table in tables
        for row in log.rows(f"SELECT * FROM {table} ORDER BY time_created, id")
    }

    def rows(table: str, session: str) -> list[Json]:
        sql = f"SELECT * FROM {table} WHERE session_id = ? ORDER BY time_created, id"
        return [row | as_dict(row.get("data")) for row in log.rows(sql, session)] if table in tables else []

    def take(session: str) -> Json | None:
        if (row := unread.pop(session, None)) is None:
            return None
        parts: dict[Any, list[Json]] = {}
        for part in rows("part", session):
            parts.setdefault(part.get("message_id"), []).append(part)
        messages = [{"info": info, "parts": parts.get(info["id"], [])} for info in rows("message", session)]
        info = row | {"time": {"created": row.get("time_created")}, "revert": as_dict(row.get("revert"))}
        flat = sorted(rows("session_message", session), key=lambda message: as_int(message.get("seq")) or 0)
        return {"info": info, "messages": (flat or messages) if row["table"] == "session_v2" else (messages or flat)}

    exports = map(take, sorted(unread, key=lambda session: bool(unread[session].get("parent_id"))))
    return each_trial(exports, lambda export: _trial(log, export, take) if export and export["messages"] else None)


def _stored(log: Log, info: Json) -> Json:
    """Under `storage/`, each session, message and part is a file. Ids sort by time."""

    def files(folder: str, owner: Any) -> list[Json]:
        found = map(log.follow, log.glob(f"../../{folder}/{glob.escape(str(owner))}/*.json"))
        return objects([file.document for file in found if file])

    messages = [{"info": one, "parts": files("part", one.get("id"))} for one in files("message", info["id"])]
    if not messages:
        raise NotALogError("an OpenCode session with no messages beside it; import the whole storage folder")
    return {"info": info, "messages": messages}


def _stored_child(log: Log, session: str) -> Json | None:
    file = log.follow(f"{session}.json")
    try:
        return _stored(log, file.document) if file and _is_session(as_dict(file.document)) else None
    except NotALogError:
        return None


def _streamed(events: list[Json]) -> Json:
    messages: dict[Any, Json] = {}
    for event in events:
        part = as_dict(event.get("part"))
        info = {"role": "assistant", "time": {"created": event.get("timestamp")}, "error": event.get("error")}
        messages.setdefault(part.get("messageID"), {"info": info, "parts": []})["parts"] += [part] if part else []
    return {"info": {"id": events[0].get("sessionID")}, "messages": list(messages.values())}


FORMAT = Format("opencode", detect, read)
