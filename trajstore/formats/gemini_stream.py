"""What Gemini CLI prints with `--output-format stream-json`."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from trajstore.formats.builder.contract import Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.values import Json, as_dict, as_int, dig, sessions_in, text_of, usage_from
from trajstore_schemas.events import Decision

_NAME = "gemini-cli"
_FAILED_IN_SILENCE = re.compile(r"Command exited with code: ([1-9]\d{0,9})")


def detect(log: Log) -> bool:
    return any(line.get("type") == "init" and {"session_id", "model", "timestamp"} <= line.keys() for line in log.head)


def read(log: Log) -> Iterator[ParsedTrial]:
    sessions = sessions_in(log.records(), lambda line: line.get("session_id") if line.get("type") == "init" else None)
    return each_trial(sessions, lambda lines: _trial(log, lines))


def _trial(log: Log, lines: list[Json]) -> ParsedTrial:
    conversation = Conversation(_NAME, agent=_NAME)
    result: Json = {}
    for (kind, role), group in groupby(lines, lambda line: (line.get("type"), line.get("role"))):
        alike = list(group)
        if role == "assistant":
            # A reply comes in pieces.
            conversation.decide("".join(text_of(line.get("content")) for line in alike), time=alike[0].get("timestamp"))
        elif kind == "result":
            result = alike[-1]
        else:
            if kind == "tool_use" and not isinstance(conversation.latest, Decision):
                conversation.decide(time=alike[0].get("timestamp"))
            for line in alike:
                _add(log, conversation, line)
    counts = as_dict(result.get("stats"))
    total, tokens_in = as_int(counts.get("total_tokens")), as_int(counts.get("input_tokens"))
    # `output_tokens` leaves out the thoughts.
    tokens_out = total - tokens_in if total and tokens_in else counts.get("output_tokens")
    usage = usage_from(tokens_in, tokens_out, counts.get("cached"))
    return ParsedTrial(conversation.end(result.get("status", "unknown"), dig(result, "error", "message"), usage=usage))


def _add(log: Log, conversation: Conversation, line: Json) -> None:
    kind, time = line.get("type"), line.get("timestamp")
    if kind == "init":
        conversation.describe(session=line.get("session_id"), model=line.get("model"), time=time)
    elif kind == "message":
        conversation.user(line.get("content"), time=time)
    elif kind == "tool_use":
        conversation.call(line.get("tool_id"), line.get("tool_name"), line.get("parameters"), time=time)
    elif kind == "tool_result":
        text = text_of(line.get("output") or dig(line, "error", "message"))
        answer_as_shown(conversation, line.get("tool_id"), text, line.get("status") != "success", time)
    elif kind == "error":
        conversation.message("harness", line.get("message"), time=time)
    else:
        log.unknown_record(str(kind), line)


def answer_as_shown(conversation: Conversation, call_id: Any, text: str, failed: bool, time: Any = None) -> None:
    """The stream holds what the screen showed. A failed command can be a "success", with no exit code unless silent."""
    call = conversation.open_call(call_id)
    if call and call.is_command and not failed and not text.startswith("Command: "):
        code = _FAILED_IN_SILENCE.fullmatch(text)
        conversation.result(call_id, text, "unknown", int(code[1]) if code else None, time)
    else:
        conversation.answer(call_id, text, "error" if failed else None, time=time)
