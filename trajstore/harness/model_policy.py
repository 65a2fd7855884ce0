"""A policy that asks a model behind an OpenAI-compatible endpoint."""

import json
import time
from collections.abc import Sequence
from typing import Any

import msgspec
import openai
from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.harness.runtime import Reply, Request
from trajstore.harness.tools import TOOLS
from trajstore.recording.recorder import Recorder
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Notice
from trajstore_schemas.experiment import Setup

_TRIES = 5
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60
_LONGEST_ANSWER = 20_000
_WORTH_RETRYING = (408, 409, 429)


# Servers differ in what they leave out, so these ask for less than the client's own types do.
class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _ToolCall(Struct):
    id: str | int | None = None
    function: _Function | None = None


class _Part(Struct):
    text: str | None = None


class _Message(Struct):
    content: str | list[_Part] | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(Struct):
    message: _Message


class _Cached(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None
    cost: Any = None


class _Completion(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


class ModelPolicy:
    def __init__(self, recorder: Recorder, setup: Setup, key: str, tools: Sequence[str], opening: list[Any]) -> None:
        self._recorder = recorder
        self._setup = setup
        # The client's own retries would leave no trace in the trial.
        self._client = openai.OpenAI(base_url=setup.endpoint, api_key=key or "none", max_retries=0)
        self._tools: list[Any] = list(map(_declaration, tools))
        self._messages = opening
        self._unanswered: list[str] = []

    def __call__(self, answers: Sequence[str]) -> Reply:
        for number, answer in enumerate(answers):
            to = {"role": "tool", "tool_call_id": self._unanswered[number]} if self._unanswered else {"role": "user"}
            self._messages.append({**to, "content": _shortened(answer)})
        message, usage = self._ask()
        content = message.content or ""
        text = content if isinstance(content, str) else "".join(part.text or "" for part in content)
        calls = message.tool_calls or []
        requests = [_request(call.function or _Function()) for call in calls]
        self._unanswered = [str(call.id or f"call_{len(self._messages)}_{n}") for n, call in enumerate(calls)]
        echoed = list(map(_echo, self._unanswered, requests))
        self._messages.append({"role": "assistant", "content": text, **({"tool_calls": echoed} if echoed else {})})
        reasoning = message.reasoning_content or (message.reasoning if isinstance(message.reasoning, str) else "")
        return Reply(text, requests, usage, reasoning)

    def _ask(self) -> tuple[_Message, Usage | None]:
        for number in range(1, _TRIES + 1):
            wait, usage, hopeless = _FIRST_WAIT_SECONDS * 2 ** (number - 1), None, False
            try:
                body = self._client.chat.completions.with_raw_response.create(
                    model=self._setup.model or "",
                    messages=self._messages,
                    tools=self._tools,
                    extra_body=self._setup.settings,
                ).content
                completion = msgspec.json.decode(body, type=_Completion, strict=False)
                usage = self._usage(completion.usage)
                if completion.choices:
                    # An empty Usage says that tokens were spent at no known price.
                    return completion.choices[0].message, usage or Usage()
                failure = f"the reply holds no message: {body[:500].decode(errors='replace')}"
            except openai.APIStatusError as error:
                failure = f"HTTP {error.status_code}: {error.response.text[:500]}"
                hopeless = error.status_code < 500 and error.status_code not in _WORTH_RETRYING
                asked = error.response.headers.get("retry-after", "")
                wait = float(asked) if asked.replace(".", "", 1).isdecimal() else wait
            except openai.APIConnectionError as error:
                failure = f"no connection: {error.__cause__ or error}"
            except ValueError as error:
                failure = f"the reply cannot be read: {error}"
            last = hopeless or number == _TRIES
            self._recorder.append(Notice("gave_up" if last else "retry", failure, usage=usage, time=time.time()))
            if last:
                break
            time.sleep(min(wait, _LONGEST_WAIT_SECONDS))
        raise TrajstoreError(f"the endpoint gave no answer (try {number}): {failure}")

    def _usage(self, given: _Usage | None) -> Usage | None:
        if given is None:
            return None
        tokens_in, tokens_out, setup = given.prompt_tokens, given.completion_tokens, self._setup
        cost = float(given.cost) if isinstance(given.cost, int | float) and given.cost >= 0 else None
        priced = setup.price_in is not None and setup.price_out is not None
        if cost is None and priced and tokens_in is not None and tokens_out is not None:
            cost = (tokens_in * (setup.price_in or 0) + tokens_out * (setup.price_out or 0)) / 1e6
        cached = given.prompt_tokens_details.cached_tokens if given.prompt_tokens_details else None
        return Usage(tokens_in, tokens_out, cached, cost)


def _declaration(name: str) -> dict[str, Any]:
    tool = TOOLS[name]
    properties = {parameter: {"type": "string"} for parameter in tool.parameters}
    schema = {"type": "object", "properties": properties, "required": list(tool.parameters)}
    return {"type": "function", "function": {"name": name, "description": tool.description, "parameters": schema}}


def _request(function: _Function) -> Request:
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
