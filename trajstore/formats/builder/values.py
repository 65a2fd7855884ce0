"""Reads the values that many logs share. Odd values read as unknown, never as errors."""

import heapq
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from msgspec.structs import astuple

from trajstore_schemas.base import Usage
from trajstore_schemas.events import ResultStatus
from trajstore_schemas.provenance import Outcome

Json = dict[str, Any]

_MEDIA = ("image", "audio", "video", "file", "document")
_REASONING_PARTS = ("thinking", "reasoning", "redacted_thinking")
CALL_PARTS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "toolCall", "tool-call")
ANSWER_PARTS = ("tool_result", "tool_call_response", "tool-result")
_YEAR_5000 = 1e11
_NO_USAGE = Usage()


def as_dict(value: Any) -> dict[str, Any]:
    """An object, also when it was saved as a JSON string. Anything else is empty."""
    if type(value) is dict:
        return value
    if value is None:
        return {}
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    value = decoded(value)
    return value if isinstance(value, list) else []


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in (value if type(value) is list else as_list(value)) if isinstance(item, dict)]


def blocks_of(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def decoded(value: Any) -> Any:
    """The object or list that a string holds as JSON, or else the value itself."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value, strict=False)
        except (ValueError, RecursionError):
            return value
    return value


def json_text(value: Any) -> str:
    """Rows of Parquet files can hold dates and bytes."""
    return json.dumps(value, ensure_ascii=False, default=str)


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = as_dict(value).get(key)
    return value


def first_of(record: dict[str, Any], *keys: str) -> Any:
    """The value under the first key that has one. Zero and False are values."""
    for key in keys:
        if (value := record.get(key)) is not None and value != "":
            return value
    return None


def as_name(value: Any) -> str | None:
    """An id or a name, which some logs write as a number."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if isinstance(value, str | int | float) and value != "" else None


def as_keyword(value: Any) -> str:
    """A role or a type, however it was typed."""
    return unicodedata.normalize("NFKC", as_name(value) or "").strip(" .").lower()


def as_float(value: Any) -> float | None:
    if value is None:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_int(value: Any) -> int | None:
    if value is None or (type(value) is int and -(2**53) < value < 2**53):
        return value
    number = None if isinstance(value, bool) else as_float(value)
    return int(number) if number is not None and number.is_integer() and abs(number) < 2**53 else None


def time_of(value: Any) -> float | None:
    """Seconds since the epoch, from ISO text (UTC if it names no zone) or a count of s, ms, µs or ns."""
    if value is None:
        return None
    number = as_float(value)
    if number is not None:
        while number > _YEAR_5000:
            number /= 1000
        return number if number > 0 else None
    try:
        moment = datetime.fromisoformat(value.strip().upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (AttributeError, ValueError, OverflowError):
        return None


def text_of(content: Any) -> str:
    """The words of content that is null, a string or a list of parts. Reasoning and tool blocks are left out."""
    if content is None or isinstance(content, str):
        return content or ""
    if type(content) is list and len(content) == 1 and type(part := content[0]) is dict and part.get("type") == "text":
        # By far the most common list.
        return text_of(part.get("text", part.get("content")))
    if isinstance(content, list) and all(isinstance(part, str) or _is_part(part) for part in content):
        return "\n".join(filter(None, map(text_of, content)))
    if not _is_part(content):
        return json_text(content)
    kind = str(content.get("type"))
    if kind in _REASONING_PARTS or kind in CALL_PARTS or kind.endswith(ANSWER_PARTS):
        return ""
    for key in ("text", "refusal", "content"):
        if isinstance(content.get(key), str):
            return str(content[key])
    if kind.endswith("text"):
        return ""
    medium = next((medium for medium in _MEDIA if medium in kind), None)
    return f"[{medium}]" if medium else json_text(content)


def _is_part(value: Any) -> bool:
    return isinstance(value, dict) and ("type" in value or "text" in value)


def reasoning_of(content: Any) -> str:
    """The readable thinking among content's parts."""
    if not isinstance(content, list):
        return ""
    parts = [part for part in content if isinstance(part, dict)]
    thoughts = (
        part.get("summary") if part.get("redacted") else first_of(part, "thinking", "reasoning", "text", "content")
        for part in parts
        if part.get("type") in _REASONING_PARTS
    )
    return "\n".join(filter(None, map(text_of, thoughts)))


def reasoning_in(message: dict[str, Any]) -> str:
    """The thinking that a reply carries beside its content."""
    thought = message.get("reasoning_content") or message.get("reasoning")
    return text_of(thought) if thought else reasoning_of(message.get("thinking_blocks"))


def arguments_of(value: Any) -> dict[str, Any] | str:
    """A call's arguments as an object, or as raw text where they are not one."""
    parsed = decoded(value)
    if parsed is None or isinstance(parsed, dict):
        return parsed or {}
    return value if isinstance(value, str) else json_text(value)


def usage_from(
    tokens_in: Any = None, tokens_out: Any = None, cached: Any = None, cost: Any = None, cache_written: Any = None
) -> Usage | None:
    """`tokens_in` includes the cache."""
    written = as_int(cache_written) if cache_written else None
    usage = Usage(as_int(tokens_in), as_int(tokens_out), as_int(cached), as_float(cost), written or None)
    return None if usage == _NO_USAGE else usage


def usage_under(counts: Any, *keys: str, cost: Any = None) -> Usage | None:
    """`keys` name the counts of input (with the cache), output, cache reads and perhaps cache writes."""
    tokens_in, tokens_out, cached, *written = map(as_dict(counts).get, keys)
    return usage_from(tokens_in, tokens_out, cached, cost, *written)


def usage_beside_cache(fresh: Any, tokens_out: Any, cached: Any, cache_written: Any, cost: Any = None) -> Usage | None:
    """For logs whose input count leaves out the cache."""
    tokens_in = None if as_int(fresh) is None else sum_of(fresh, cached, cache_written)
    return usage_from(tokens_in, tokens_out, cached, cost, cache_written)


def sum_of(*counts: Any) -> int | None:
    known = [count for count in map(as_int, counts) if count is not None]
    return sum(known) if known else None


def usage_of(value: Any, cost: Any = None) -> Usage | None:
    """Reads the `usage` object of OpenAI's APIs or of Anthropic's."""
    usage = as_dict(value)
    cached, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    if (tokens_in := usage.get("prompt_tokens")) is None and (fresh := as_int(usage.get("input_tokens"))) is not None:
        tokens_in = sum_of(fresh, cached, written)
    if (tokens_out := usage.get("completion_tokens")) is None:
        tokens_out = usage.get("output_tokens")
    if cached is None:
        cached = as_dict(usage.get("prompt_tokens_details") or usage.get("input_tokens_details")).get("cached_tokens")
    own = usage_from(tokens_in, tokens_out, cached, cost, written)
    if not usage.get("iterations"):
        return own
    # The top level sums only the iterations of type "message", and not an advisor's or a compaction's.
    others = (each for each in objects(usage["iterations"]) if each.get("type") not in (None, "message"))
    return total_usage([own, *map(usage_of, others)])


def total_usage(usages: Iterable[Usage | None]) -> Usage | None:
    """A figure that no part knows stays unknown."""
    columns = zip(*(astuple(usage) for usage in usages if usage), strict=True)
    known = ([figure for figure in column if figure is not None] for column in columns)
    return usage_from(*(sum(figures) if figures else None for figures in known))


def status_of(exit_code: int | None, otherwise: ResultStatus = "unknown") -> ResultStatus:
    return otherwise if exit_code is None else "error" if exit_code else "ok"


def status_if_failed(flag: Any) -> ResultStatus | None:
    """From a flag such as `is_error`, which may be missing."""
    return None if flag is None else "error" if flag else "ok"


def outcome_of(score: float | None, grader: str) -> Outcome | None:
    """Only a full score passes. A score on another scale than 0 to 1 says nothing of passing."""
    return None if score is None else Outcome(score == 1 if 0 <= score <= 1 else None, grader, score)


def timed(records: Iterable[Json]) -> Iterator[tuple[float, Json]]:
    """A record with no time stays behind the one before it."""
    moment = 0.0
    for record in records:
        moment = time_of(record.get("timestamp")) or moment
        yield moment, record


def interleaved(*files: Iterable[Json]) -> list[Json]:
    """The records of several files, by time."""
    return [record for _, record in heapq.merge(*map(timed, files), key=lambda pair: pair[0])]


def sessions_in(records: Iterable[Any], session_of: Callable[[Json], Any]) -> Iterator[list[Json]]:
    """Parts files that were joined end to end. `session_of` gives None for a record that names no session."""
    group: list[Json] = []
    session = None
    for record in map(as_dict, records):
        if (named := session_of(record)) is not None:
            if session not in (None, named):
                yield group
                group = []
            session = named
        group.append(record)
    yield group


def uploaded_folder(prompt: str) -> str | None:
    """The workspace, as the prompts of SWE-agent and OpenHands name it."""
    found = re.search(r"<uploaded_files>\s*(/\S+)\s*</uploaded_files>", prompt)
    return found and found[1]


def local_path(uri: Any) -> str | None:
    """A folder, which some logs give as a `file:` URL."""
    path = as_name(uri)
    return unquote(path.removeprefix("file://")) if path and path.startswith("file://") else path
