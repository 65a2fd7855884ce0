"""Calls that a reply holds only as text, and the terminal screens that answer them."""

import re
from itertools import pairwise
from typing import Any

from trajstore.formats.builder.messages import role_of
from trajstore.formats.builder.values import Json, as_dict, objects, text_of
from trajstore_replay.text.patterns import deferred

TextCall = tuple[str, dict[str, Any]]

_FUNCTION = deferred(r"<function=([^>\n]+)>(.*?)(?:</function>|\Z)", re.DOTALL)
_PARAMETER = deferred(r"<parameter=([^>\n]+)>(.*?)(?:</parameter>|\Z)", re.DOTALL)
_TAGGED_JSON = deferred(r"<tool_call>(.*?)</tool_call>", re.DOTALL)
_CODE_ACT = deferred(r"<execute_(bash|ipython)>\n?(.*?)\n?</execute_\1>", re.DOTALL)
_KEYSTROKES = deferred(r"<keystrokes[^>]*>(.*?)(?:</keystrokes>|\Z)", re.DOTALL)
FENCE = deferred(r"```(?:mswea_bash_command|bash)[^\S\n]*\n")
_NOTHING_RAN = deferred(r"\s*(?:Previous response had parsing errors|Please always provide EXACTLY ONE|Format error)")


def requests_in(message: str, agent_name: str, observation: str | None) -> tuple[str, list[TextCall]]:
    """The message's prose, and the calls in it that the harness carried out."""
    if observation is not None and _NOTHING_RAN.match(observation):
        return message, []
    prose, requests = split_calls(message)
    if requests:
        return (message, []) if observation is None and requests[0][0] != "finish" else (prose, requests[:1])
    if "terminus" in agent_name:
        return _terminus_requests(message, ran=observation is not None)
    prose, command = split_fence(message)
    if command is not None and ("mini-swe" in agent_name or "<returncode>" in (observation or "")):
        return prose, [("bash", {"command": command})]
    return message, []


def split_calls(text: str) -> tuple[str, list[TextCall]]:
    """The prose around calls written as `<function=NAME>`, `<tool_call>` or `<execute_bash>`, and those calls."""
    requests = [
        (name, {key: value.strip("\n") for key, value in _PARAMETER.findall(body)})
        for name, body in _FUNCTION.findall(text)
    ]
    tagged = [call for call in map(as_dict, _TAGGED_JSON.findall(text)) if "name" in call]
    requests += [(str(call["name"]), as_dict(call.get("arguments"))) for call in tagged]
    requests += [(tool, {"command": source}) for tool, source in _CODE_ACT.findall(text)]
    if not requests:
        return text, []
    return _CODE_ACT.sub("", _FUNCTION.sub("", _TAGGED_JSON.sub("", text))).strip(), requests


def has_text_calls(messages: list[Json]) -> bool:
    """Whether a harness answered such a call. A chat can also merely show one."""
    if any(message.get("tool_calls") for message in messages):
        return False
    return any(
        role_of(reply) == "assistant"
        and split_calls(text_of(reply.get("content")))[1]
        and role_of(answer) in ("tool", "user")
        for reply, answer in pairwise(messages)
    )


def split_fence(text: str) -> tuple[str, str | None]:
    """The reply without its one command fence, and the command. With none or several, nothing ran."""
    start = FENCE.search(text)
    end = text.find("\n```", start.end() - 1) if start else -1
    if start is None or end < 0:
        return text, None
    if (another := FENCE.search(text, end + 4)) and text.find("\n```", another.end()) >= 0:
        return text, None
    return (text[: start.start()] + text[end + 4 :]).strip(), text[start.end() : end].strip()


def _terminus_requests(message: str, ran: bool) -> tuple[str, list[TextCall]]:
    reply = as_dict(message[message.find("{") : message.rfind("}") + 1])
    if "commands" in reply:
        keys = [text_of(command.get("keystrokes")) for command in objects(reply["commands"])]
        complete = str(reply.get("task_complete", reply.get("is_task_complete"))).lower() == "true"
        prose = [text_of(value) for value in reply.values() if isinstance(value, str)]
    else:
        keys = _KEYSTROKES.findall(message)
        complete = "<task_complete>true</task_complete>" in message
        prose = re.findall(r"<(?:analysis|plan)>([^<]*)</", message)
    if keys and not ran:
        return message, []
    requests: list[TextCall] = [("bash_command", {"keystrokes": typed}) for typed in keys]
    if complete:
        requests.append(("mark_task_complete", {}))
    return ("\n\n".join(prose) if requests else message), requests


def split_screen(screen: str, commands: list[str]) -> list[str]:
    """Shares one screen among the commands typed into it, cutting where each is echoed after a prompt."""
    starts: dict[int, int] = {}
    position = 0
    for index, command in enumerate(commands):
        opening = command.strip().partition("\n")[0][:40]
        echo = re.compile(rf"[#$%] {re.escape(opening)}").search(screen, position) if opening else None
        if echo:
            starts[index], position = screen.rfind("\n", 0, echo.start()) + 1, echo.end()
    # What comes before the first echo is the end of the command before it, whose own echo has scrolled away.
    starts[max(min(starts, default=len(commands)) - 1, 0)] = 0
    ends = [*sorted(starts.values())[1:], len(screen)]
    parts = {index: screen[starts[index] : end] for index, end in zip(sorted(starts), ends, strict=True)}
    return [parts.get(index, "") for index in range(len(commands))]
