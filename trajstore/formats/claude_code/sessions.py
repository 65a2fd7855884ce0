"""Claude Code transcripts, with their subagents' files, and its stream-json output."""

from collections.abc import Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, NotALogError, ParsedTrial
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_name,
    dig,
    interleaved,
    objects,
    total_usage,
    usage_beside_cache,
    usage_from,
    usage_of,
)
from trajstore.formats.claude_code.lines import SessionReader, is_stream
from trajstore.formats.lookalikes import imitator_of
from trajstore_schemas.base import Usage

_KEPT = ("user", "assistant", "system", "result", "cost-state", "attachment")
# Bookkeeping, or a repeat of what the messages say.
_PASSED_OVER = frozenset(
    """summary progress queue-operation file-history-snapshot last-prompt permission-mode ai-title
    custom-title agent-name tag pr-link api-request api-request-blob api-request-route api-request-shape atis-latch
    tools-used call-started stream_event rate_limit_event tool_progress tool_use_summary control_request
    control_response mode relocated worktree-state agent-color agent-setting attribution-snapshot""".split()  # noqa: SIM905
)
_LIMITS = ("error_max_turns", "error_max_budget_usd")
_COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def detect(log: Log) -> bool:
    if imitator_of(log):
        return False
    return any(
        ("sessionId" in line and "uuid" in line and ("parentUuid" in line or "message" in line))
        or ("session_id" in line and line.get("type") in ("system", "assistant", "result") and _is_streamed(line))
        for line in log.head
    )


def _is_streamed(line: Json) -> bool:
    return "subtype" in line or "parent_tool_use_id" in line


def read(log: Log) -> Iterator[ParsedTrial]:
    if log.path.name.endswith(".jsonl.record"):
        raise NotALogError("Claude Code's record of its own model calls, which is not a trial")
    for lines in _sessions(log):
        if subagents := list(_subagent_files(log, lines)):
            lines = interleaved(lines, *subagents)
        reader = SessionReader(log, lines)
        results = [line for line in lines if line["type"] == "result" and not line.get("parent_tool_use_id")]
        if results:
            events = reader.end(*_ending(results[-1]), _totals(results[-1]), results[-1].get("result"))
        else:
            costs = [line.get("totalCostUSD") for line in lines if line["type"] == "cost-state"]
            events = reader.end(None, "", usage_from(cost=costs[-1]) if costs else None)
        yield ParsedTrial(events)


def _sessions(log: Log) -> Iterator[list[Json]]:
    """Files joined end to end come apart again. A resumed session changes its id too, but carries the chain on."""
    lines: list[Json] = []
    session, spoken = None, False
    for line in log.records():
        kind = str(line.get("type")) if isinstance(line, dict) else "not an object"
        if kind not in _KEPT and kind not in _PASSED_OVER and not (kind == "None" and "_recording" in line):
            log.unknown_record("no type" if kind == "None" else kind, line)
        if not isinstance(line, dict):
            continue
        own = ("uuid" in line and line.get("sessionId")) or line.get("session_id")
        if own and own != session and not line.get("isSidechain") and not line.get("parent_tool_use_id"):
            if spoken and not line.get("parentUuid") and not line.get("logicalParentUuid") and session:
                yield lines
                lines, spoken = [], False
            session = own
        if kind in _KEPT:
            lines.append(line)
            spoken = spoken or kind in ("user", "assistant", "result")
        elif "uuid" in line:
            # Only its place in the chain matters.
            lines.append({"type": kind, **{key: line.get(key) for key in ("uuid", "parentUuid", "isSidechain")}})
    if spoken:
        yield lines


def _subagent_files(log: Log, lines: list[Json]) -> Iterator[list[Json]]:
    if is_stream(lines) or all(line.get("isSidechain") for line in lines):
        return
    folders = {log.stem, *(str(line["sessionId"]) for line in lines if line.get("sessionId"))}
    folders = {folder for folder in folders if folder.replace("-", "").replace("_", "").isalnum() and len(folder) < 100}
    names = {name for folder in folders for name in log.glob(f"{folder}/subagents/**/agent-*.jsonl*")}
    # `/compact` leaves a record of its request here.
    for name in (name for folder in folders for name in log.glob(f"{folder}/subagents/model-calls/*")):
        log.follow(name)
    # Some versions keep them beside the transcript.
    names |= {f"agent-{agent}.jsonl" for line in lines if (agent := as_name(dig(line, "toolUseResult", "agentId")))}
    for name in sorted(names):
        if file := log.follow(name):
            about = log.follow(name.partition(".jsonl")[0] + ".meta.json")
            marks = {"isSidechain": True, "agentId": file.stem.removeprefix("agent-")}
            if about and (started_by := as_name(dig(about.text(), "toolUseId"))):
                marks["parent_tool_use_id"] = started_by
            yield [line | marks for part in _sessions(file) for line in part if line["type"] != "cost-state"]


def _ending(result: Json) -> tuple[str, Any]:
    subtype = result.get("subtype")
    if subtype in _LIMITS:
        return "budget_exhausted", subtype
    if result.get("is_error") or subtype != "success":
        return "error", result.get("result") or subtype
    return "success", ""


def _totals(result: Json) -> Usage | None:
    models = objects(list(as_dict(result.get("modelUsage")).values()))
    tokens = [usage_beside_cache(*map(model.get, _COUNTS)) for model in models] or [usage_of(result.get("usage"))]
    return total_usage([*tokens, usage_from(cost=result.get("total_cost_usd", result.get("cost_usd")))])


FORMAT = Format("claude-code", detect, read)
