"""Cline: a task folder's `api_conversation_history.json`, and the `messages.json` of its SDK."""

import re
import shlex
from collections.abc import Iterator
from itertools import count
from typing import Any

from trajstore.formats.builder.contract import Format, Log, LogError, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import requests_of
from trajstore.formats.builder.pairing import LOST_CALL
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_keyword,
    as_list,
    blocks_of,
    decoded,
    first_of,
    objects,
    reasoning_of,
    status_if_failed,
    sum_of,
    text_of,
    total_usage,
    usage_beside_cache,
    usage_from,
)
from trajstore_schemas.actions import Delegate, Shell
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, ResultStatus

_NAME = "cline"
_RESULT = re.compile(r"\[(\w+)\b.*?\]\sResult:\s?", re.DOTALL)
_SKIPPED = re.compile(r"Skipping tool \[?(\w+)|Tool \[?(\w+).* was (?:not executed|interrupted)", re.DOTALL)
_FROM_PERSON = re.compile(r"<(task|feedback|user_message|answer|user_input)\b[^>]*>\s*(.*?)\s*</\1>", re.DOTALL)
_WORKSPACE = re.compile(r"# Current Work(?:ing|space) Directory \((.+)\) Files")
# Before native tool calls, a call was XML in the reply's text.
_XML_CALL = re.compile(
    r"<(execute_command|read_file|write_to_file|replace_in_file|apply_diff|apply_patch|insert_content|search_files"
    r"|search_and_replace|list_files|list_code_definition_names|browser_action|use_mcp_tool|access_mcp_resource"
    r"|ask_followup_question|attempt_completion|new_task|plan_mode_respond|web_fetch|web_search)>(.*?)</\1>",
    re.DOTALL,
)
_XML_ARGUMENT = re.compile(r"<(\w+)>\n?(.*?)</\1>", re.DOTALL)
_NO_CODE = re.compile(r"Command executed\.(?:\nOutput:\n)?")


def detect(log: Log) -> bool:
    if any({"sessionId", "agent", "messages"} <= record.keys() for record in log.head):
        return True
    said = [text_of(message.get("content")) for message in log.head[:3] if as_keyword(message.get("role")) == "user"]
    opens_task = any(text.lstrip().startswith("<task>") and "<environment_details>" in text for text in said)
    return opens_task or any("role" in message and "modelInfo" in message for message in log.head)


def read(log: Log) -> Iterator[ParsedTrial]:
    if log.head and "role" in log.head[0]:
        return iter([_trial(log, {"messages": list(log.records())}, _totals(log))])
    return each_trial(log.records(), lambda session: _trial(log, session, None))


def _totals(log: Log) -> Usage | None:
    """Only the task's other file has the cost, and tells the cache's reads from its writes."""
    shown = log.follow("ui_messages.json") if log.stem == "api_conversation_history" else None
    try:
        entries = objects(shown.document) if shown else []
    except LogError as error:
        log.warn(f"ui_messages.json was skipped, so its cost is missing: {error}")
        return None
    requests = (
        as_dict(entry.get("text")) for entry in entries if entry.get("say") in ("api_req_started", "deleted_api_reqs")
    )
    keys = ("tokensIn", "tokensOut", "cacheReads", "cacheWrites", "cost")
    return total_usage(usage_beside_cache(*map(request.get, keys)) for request in requests)


def _trial(log: Log, session: Json, totals: Usage | None) -> ParsedTrial:
    conversation = Conversation(_NAME, agent=_NAME, session=session.get("sessionId"), workspace=session.get("cwd"))
    conversation.describe(workspace=_workspace(log, session))
    conversation.message("system", session.get("system_prompt"))
    for message in objects(session["messages"]):
        role = as_keyword(message.get("role"))
        if role == "assistant":
            _reply(conversation, message)
        elif role in ("user", "tool"):
            _given(conversation, message, tagged="sessionId" not in session)
        else:
            log.unknown_record(f"message with role {role}", message)
    return ParsedTrial(conversation.end(usage=totals))


def _workspace(log: Log, session: Json) -> Any:
    """The SDK keeps it in the session's manifest."""
    manifest = log.follow(f"{session['sessionId']}.json") if "sessionId" in session else None
    return as_dict(manifest.text()).get("cwd") if manifest else None


def _reply(conversation: Conversation, message: Json) -> None:
    content, time, requests = message.get("content"), message.get("ts"), requests_of(message)
    if not requests and (written := _XML_CALL.search(text := text_of(content))):
        requests = [(None, written[1], dict(_XML_ARGUMENT.findall(written[2])))]
        content = (text[: written.start()] + text[written.end() :]).strip()
    model = first_of(as_dict(message.get("modelInfo")), "id", "modelId")
    usage = _usage(as_dict(message.get("metrics")))
    conversation.decide(content, reasoning_of(message.get("content")), usage=usage, model=model, time=time)
    for call_id, tool, arguments in requests:
        commands = _commands(arguments) if tool == "run_commands" else []
        actions = [Delegate()] if len(commands) > 1 else [Shell(command) for command in commands] or None
        call = conversation.call(call_id, tool, arguments, actions, time=time)
        # Several commands in one call each have a result of their own.
        for number, command in enumerate(commands if len(commands) > 1 else ()):
            conversation.call(f"{call.id}/{number}", tool, None, [Shell(command)], within=call.id, time=time)


def _commands(arguments: Any) -> list[str]:
    given = decoded(first_of(as_dict(arguments), "commands", "command", "cmd") or arguments)
    return [
        " ".join([text_of(one.get("command")), *(shlex.quote(str(word)) for word in as_list(one.get("args")))])
        if isinstance(one, dict)
        else text_of(one)
        for one in (given if isinstance(given, list) else [given])
    ]


def _usage(metrics: Json) -> Usage | None:
    if tokens := as_dict(metrics.get("tokens")):
        cached = tokens.get("cached")
        return usage_from(sum_of(tokens.get("prompt"), cached), tokens.get("completion"), cached, metrics.get("cost"))
    return usage_from(*map(metrics.get, ("inputTokens", "outputTokens", "cacheReadTokens", "cost", "cacheWriteTokens")))


def _given(conversation: Conversation, message: Json, tagged: bool) -> None:
    """`tagged`: the person's words stand in tags, and other text is Cline's own."""
    blocks, time = blocks_of(message.get("content")), message.get("ts")
    while blocks:
        block = blocks.pop(0)
        text = text_of([block])
        if block.get("type") == "tool_result":
            _result(conversation, block, time)
        elif (header := _RESULT.match(text)) and (call := _waiting(conversation, header[1])):
            body = text[header.end() :]
            if not body and blocks and not text_of(blocks[:1]).startswith("<environment_details>"):
                body = text_of([blocks.pop(0)])
            _answer(conversation, call, body, None, time)
        elif (skipped := _SKIPPED.match(text)) and (call := _waiting(conversation, skipped[1] or skipped[2])):
            conversation.result(call.id, text, "refused", time=time)
        elif said := _FROM_PERSON.search(text):
            conversation.user(said[2], time=time)
            conversation.message("harness", (text[: said.start()] + text[said.end() :]).strip(), time=time)
        elif tagged or block.get("type") == "file":
            conversation.describe(workspace=(folder := _WORKSPACE.search(text)) and folder[1])
            conversation.message("harness", text, time=time)
            if header:
                conversation.gap(LOST_CALL)
        else:
            conversation.user(text, time=time)


def _waiting(conversation: Conversation, tool: str) -> Call | None:
    return next((call for call in conversation.open_calls() if call.tool == tool), None)


def _result(conversation: Conversation, block: Json, time: Any) -> None:
    call_id, content = block.get("tool_use_id"), decoded(block.get("content"))
    reports = [one for one in objects(content if isinstance(content, list) else [content]) if "success" in one]
    text = "\n".join(map(_reported, reports)) if reports else text_of(block.get("content"))
    failed = bool(block.get("is_error")) or not all(report["success"] for report in reports)
    for number in count():
        if (inner := conversation.open_call(f"{call_id}/{number}")) is None:
            break
        own = reports[number : number + 1]
        status: ResultStatus = "unknown" if not own else "ok" if own[0]["success"] else "error"
        conversation.answer(inner, "".join(map(_reported, own)), status, time=time)
    header = _RESULT.match(text)
    _answer(
        conversation, call_id, text[header.end() :] if header else text, failed if reports or failed else None, time
    )


def _reported(report: Json) -> str:
    return "\n".join(filter(None, (text_of(report.get("result")), text_of(report.get("error")))))


def _answer(conversation: Conversation, call: Any, text: str, failed: bool | None, time: Any) -> None:
    found = conversation.open_call(call)
    if found and found.is_command and (bare := _NO_CODE.match(text)):
        # The terminal gave no exit code, so none that the output shows is the command's.
        conversation.result(found.id, text[bare.end() :], "unknown", time=time)
    else:
        conversation.answer(call, text, status_if_failed(failed), time=time)


FORMAT = Format(_NAME, detect, read)
