"""A policy that asks a model behind an OpenAI-compatible endpoint."""

import json
from collections.abc import Sequence
from typing import Any

from trajstore.endpoint.client import ChatClient, Function
from trajstore.harness.runtime import Reply, Request
from trajstore.harness.tools import TOOLS
from trajstore.recording.recorder import Recorder
from trajstore_schemas.experiment import Setup

_LONGEST_ANSWER = 20_000


class ModelPolicy:
    def __init__(self, recorder: Recorder, setup: Setup, key: str, tools: Sequence[str], opening: list[Any]) -> None:
        self._recorder = recorder
        self._client = ChatClient(
            setup.endpoint, setup.model or "", key, setup.settings, setup.price_in, setup.price_out
        )
        self._tools: list[Any] = list(map(_declaration, tools))
        self._messages = opening
        self._unanswered: list[str] = []

    def __call__(self, answers: Sequence[str]) -> Reply:
        for number, answer in enumerate(answers):
            to = {"role": "tool", "tool_call_id": self._unanswered[number]} if self._unanswered else {"role": "user"}
            self._messages.append({**to, "content": _shortened(answer)})
        message, usage = self._client.ask(self._messages, self._recorder.append, tools=self._tools)
        text = message.text
        calls = message.tool_calls or []
        requests = [_request(call.function or Function()) for call in calls]
        self._unanswered = [str(call.id or f"call_{len(self._messages)}_{n}") for n, call in enumerate(calls)]
        echoed = list(map(_echo, self._unanswered, requests))
        self._messages.append({"role": "assistant", "content": text, **({"tool_calls": echoed} if echoed else {})})
        return Reply(text, requests, usage, message.thought)


def _declaration(name: str) -> dict[str, Any]:
    tool = TOOLS[name]
    properties = {parameter: {"type": "string"} for parameter in tool.parameters}
    schema = {"type": "object", "properties": properties, "required": list(tool.parameters)}
    return {"type": "function", "function": {"name": name, "description": tool.description, "parameters": schema}}


def _request(function: Function) -> Request:
    given = function.arguments
    return Request(function.name or "unnamed", given if isinstance(given, str) else json.dumps(given or {}))


def _echo(call_id: str, request: Request) -> dict[str, Any]:
    """Some servers refuse a history that holds the malformed arguments of their own model."""
    try:
        arguments = request.arguments if isinstance(json.loads(request.arguments), dict) else "{}"
    except (ValueError, RecursionError):
        arguments = "{}"
    return {"id": call_id, "type": "function", "function": {"name": request.tool, "arguments": arguments}}


def _shortened(answer: str) -> str:
    if len(answer) <= _LONGEST_ANSWER:
        return answer
    half = _LONGEST_ANSWER // 2
    return f"{answer[:half]}\n[{len(answer) - _LONGEST_ANSWER} characters left out]\n{answer[-half:]}"
