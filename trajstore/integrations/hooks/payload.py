"""What an agent hands to a hook, read as calls and results."""

import os
import time
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Call, Result, ResultStatus

_SAVED_OUTPUT_BYTES = 4_000_000
_TAIL_BYTES = 1_000_000


class ToolUse(msgspec.Struct, kw_only=True):
    tool_name: str = ""
    tool_input: Any = None
    tool_use_id: str | None = None
    tool_response: Any = None


class Payload(ToolUse, kw_only=True):
    session_id: str
    hook_event_name: str
    cwd: str | None = None
    transcript_path: str | None = None
    model: Any = None
    source: Any = None
    prompt: str | None = None
    agent_id: str | None = None
    agent_type: str | None = None
    error: Any = None
    error_details: Any = None
    is_interrupt: bool | None = None
    tool_calls: list[ToolUse] | None = None
    last_assistant_message: str | None = None
    background_tasks: Any = None

    @property
    def subagent(self) -> str | None:
        return f"{self.agent_type or 'subagent'}-{self.agent_id[-6:]}" if self.agent_id else None


def read_payload(content: bytes) -> Payload:
    try:
        return msgspec.json.decode(content, type=Payload)
    except ValueError:
        # An agent that cuts its output in the middle of an emoji writes half a surrogate pair.
        import json

        return msgspec.convert(json.loads(content.decode("utf-8-sig", "replace")), Payload)


def call_of(use: ToolUse, payload: Payload, workspace: str | None) -> Call:
    from trajstore.formats.builder.toolmap import actions_of

    given = use.tool_input if isinstance(use.tool_input, dict | str) else {}
    actions = actions_of(use.tool_name, given)
    held = [value for action in actions for value in astuple(action)]
    repeats = isinstance(given, dict) and all(value in held for value in given.values())
    if workspace and payload.cwd and (cwd := os.path.realpath(payload.cwd)) != workspace:
        actions = tuple(replace(each, cwd=each.cwd or cwd) if isinstance(each, Shell) else each for each in actions)
    arguments = "" if repeats else _as_text(use.tool_input)
    return Call(call_id(use), use.tool_name, actions, arguments, payload.subagent, time=time.time())


def call_id(use: ToolUse) -> str:
    """Early versions of Claude Code give none."""
    return use.tool_use_id or use.tool_name


def result_of(payload: Payload, call: Call, agent: str) -> Result:
    """From a closing hook. Claude Code has another one for a command that failed; Codex has one for all."""
    if payload.hook_event_name == "PostToolUseFailure":
        return failure_of(call.id, payload.error, "error", interrupted=bool(payload.is_interrupt))
    response = payload.tool_response
    if not call.is_command:
        return Result(call.id, "ok", _response_text(response), time=time.time())
    fields = response if isinstance(response, dict) else {}
    streams = [_as_text(fields[key]) for key in ("stdout", "output", "stderr") if key in fields]
    output = _saved_output(fields) or ("\n".join(filter(None, streams)) if streams else _response_text(response))
    exit_code = next((fields[key] for key in ("exit_code", "exitCode") if type(fields.get(key)) is int), None)
    status: ResultStatus = "unknown" if agent == "codex" else "ok"
    if fields.get("interrupted"):
        status = "cancel_confirmed"
    elif exit_code is not None:
        status = "error" if exit_code else "ok"
    elif fields.get("returnCodeInterpretation"):
        # Claude Code takes the status 1 of grep, diff and test for no failure, and says this instead.
        status, exit_code = "error", 1
    return Result(call.id, status, output, exit_code, time=time.time())


def failure_of(call: str, response: Any, otherwise: ResultStatus, *, interrupted: bool = False) -> Result:
    """`otherwise` is the status where the text does not say how the call ended."""
    from trajstore.formats.claude_code.lines import ending_of

    status, exit_code, output = ending_of(_response_text(response), True, interrupted)
    status = otherwise if status == "error" and exit_code is None else status
    return Result(call, status, output, exit_code, time=time.time())


def unheard_end(call: Call) -> Result:
    return Result(call.id, "unknown", "[the call ended with no closing hook]", time=time.time())


def _response_text(response: Any) -> str:
    if isinstance(response, dict):
        if isinstance(response.get("file"), dict):
            # An image's bytes would only fill the store.
            return _as_text(response["file"].get("content", f"[{response.get('type')}]"))
        if isinstance(response.get("content"), list):
            return _response_text(response["content"])
        # The snapshots hold the file as it was.
        response = {key: value for key, value in response.items() if key != "originalFile"}
    elif isinstance(response, list) and all(isinstance(part, dict) and "type" in part for part in response):
        return "\n".join(_as_text(part.get("text", f"[{part['type']}]")) for part in response)
    return _as_text(response)


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        import json

        return json.dumps(value)


def _saved_output(response: dict[str, Any]) -> str:
    """The hook gets only the start of a long output, and a test run's summary is at its end."""
    path = response.get("persistedOutputPath")
    if not isinstance(path, str) or os.path.basename(os.path.dirname(path)) != "tool-results":
        return ""
    return head_and_tail(path) or ""


def head_and_tail(path: str) -> str | None:
    """A saved output. None if it cannot be read."""
    if not os.path.isfile(path):
        return None
    with suppress(OSError), open(path, "rb") as file:
        content = file.read(_SAVED_OUTPUT_BYTES - _TAIL_BYTES)
        if (left_out := os.path.getsize(path) - _SAVED_OUTPUT_BYTES) > 0:
            content += b"\n[%d bytes left out]\n" % left_out
            file.seek(left_out, os.SEEK_CUR)
        return (content + file.read(_TAIL_BYTES)).decode(errors="replace")
    return None
