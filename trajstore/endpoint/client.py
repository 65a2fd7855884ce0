"""One chat request, with its retries and its cost. Loading this module loads the openai client."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
import openai
from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Notice

_TRIES = 5
_UNREACHABLE = "no connection"
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60
_WORTH_RETRYING = (408, 409, 429)


class NoAnswer(TrajstoreError):
    """`status` is the last try's HTTP error status, if it had one."""

    def __init__(self, message: str, status: int | None = None, unreachable: bool = False) -> None:
        super().__init__(message)
        self.status, self.unreachable = status, unreachable


# Servers differ in what they leave out, so these ask for less than the client's own types do.
class Function(Struct):
    name: str | None = None
    arguments: Any = None


class _ToolCall(Struct):
    id: str | int | None = None
    function: Function | None = None


class _Part(Struct):
    text: str | None = None


class Answer(Struct):
    content: str | list[_Part] | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    tool_calls: list[_ToolCall] | None = None

    @property
    def text(self) -> str:
        content = self.content or ""
        return content if isinstance(content, str) else "".join(part.text or "" for part in content)

    @property
    def thought(self) -> str:
        return self.reasoning_content or (self.reasoning if isinstance(self.reasoning, str) else "")


class _Choice(Struct):
    message: Answer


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


class ChatClient:
    """`settings` go with each request. Prices are dollars for a million tokens. Safe for threads."""

    def __init__(
        self,
        endpoint: str | None,
        model: str,
        key: str,
        settings: Mapping[str, object],
        price_in: float | None = None,
        price_out: float | None = None,
    ) -> None:
        # The client's own retries would leave no trace, and their cost would go uncounted.
        self._client = openai.OpenAI(base_url=endpoint, api_key=key or "none", max_retries=0)
        self._model, self._settings, self._price_in, self._price_out = model, settings, price_in, price_out

    def ask(self, messages: Sequence[Any], failed: Callable[[Notice], object], **fields: Any) -> tuple[Answer, Usage]:
        """`failed` hears of each try that fails. `fields` are further fields of the request, such as `tools`."""
        for number in range(1, _TRIES + 1):
            wait, usage, status = _FIRST_WAIT_SECONDS * 2 ** (number - 1), None, None
            try:
                body = self._client.chat.completions.with_raw_response.create(
                    model=self._model, messages=messages, extra_body=self._settings, **fields
                ).content
                completion = msgspec.json.decode(body, type=_Completion, strict=False)
                usage = self._usage(completion.usage)
                if completion.choices:
                    # An empty Usage says that tokens were spent at no known price.
                    return completion.choices[0].message, usage or Usage()
                failure = f"the reply holds no message: {body[:500].decode(errors='replace')}"
            except openai.APIStatusError as error:
                status = error.status_code
                failure = f"HTTP {status}: {error.response.text[:500]}"
                asked = error.response.headers.get("retry-after", "")
                wait = float(asked) if asked.replace(".", "", 1).isdecimal() else wait
            except openai.APIConnectionError as error:
                failure = f"{_UNREACHABLE}: {error.__cause__ or error}"
            except ValueError as error:
                failure = f"the reply cannot be read: {error}"
            last = number == _TRIES or (status is not None and status < 500 and status not in _WORTH_RETRYING)
            failed(Notice("gave_up" if last else "retry", failure, usage=usage, time=time.time()))
            if last:
                break
            time.sleep(min(wait, _LONGEST_WAIT_SECONDS))
        raise NoAnswer(
            f"the endpoint gave no answer (try {number}): {failure}", status, failure.startswith(_UNREACHABLE)
        )

    def _usage(self, given: _Usage | None) -> Usage | None:
        if given is None:
            return None
        tokens_in, tokens_out = given.prompt_tokens, given.completion_tokens
        cost = float(given.cost) if isinstance(given.cost, int | float) and given.cost >= 0 else None
        priced = self._price_in is not None and self._price_out is not None
        if cost is None and priced and tokens_in is not None and tokens_out is not None:
            cost = (tokens_in * (self._price_in or 0) + tokens_out * (self._price_out or 0)) / 1e6
        cached = given.prompt_tokens_details.cached_tokens if given.prompt_tokens_details else None
        return Usage(tokens_in, tokens_out, cached, cost)
