"""A policy that asks a model behind an OpenAI-compatible endpoint."""

import json
from collections.abc import Sequence
from typing import Any

from trajstore.endpoint.client import ChatClient, Function
from trajstore.harness.chat_history import shortened, tool_call
from trajstore.harness.runtime import Reply, Request
from trajstore.harness.tools import TOOLS
from trajstore.recording.recorder import Recorder
from trajstore_schemas.experiment import Setup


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
            self._messages.append({**to, "content": shortened(answer)})
        message, usage = self._client.ask(self._messages, self._recorder.append, tools=self._tools)
        text = message.text
        calls = message.tool_calls or []
        requests = [_request(call.function or Function()) for call in calls]
        self._unanswered = [str(call.id or f"call_{len(self._messages)}_{n}") for n, call in enumerate(calls)]
        echoed = [
            tool_call(call_id, each.tool, each.arguments)
            for call_id, each in zip(self._unanswered, requests, strict=True)
        ]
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
