"""OpenHands: event lists, `output.jsonl` of evaluations, and the SDK's conversation folders."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, Outcome, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_list,
    dig,
    first_of,
    objects,
    total_usage,
    uploaded_folder,
    usage_under,
)
from trajstore.formats.openhands.event_reader import UNREADABLE, EventReader
from trajstore.formats.swe_bench import tests_in
from trajstore_schemas.base import Usage

_EVENT_FILE = re.compile(r"(?:event-(\d+)-.*|(\d+))\.json(?:\.gz)?", re.IGNORECASE)
_TASK_KEYS = ("instance_id", "task_id", "question_id", "id")
_COUNTS = ("prompt_tokens", "completion_tokens", "cache_read_tokens", "cache_write_tokens")
_VERDICTS = (
    ("report", "resolved"),
    ("test_result", "report", "resolved"),
    ("test_result", "resolved"),
    ("test_result", "result"),
    ("test_result",),
    ("resolved",),
    ("correct",),
)


def detect(log: Log) -> bool:
    return any(_is_state(record) or _is_output(record) or _is_event(record) for record in log.head)


def read(log: Log) -> Iterator[ParsedTrial]:
    document = as_dict(log.document)
    if _is_state(document):
        yield _conversation(log, document, _event_files(log, "events"))
    elif _is_event(document) and _EVENT_FILE.fullmatch(log.path.name):
        # Before version 1, pages of the same events lie beside their folder.
        for page in log.glob("../event_cache/*.json"):
            log.follow(page)
        yield _conversation(log, {}, _event_files(log, "."))
    elif any(map(_is_output, log.head)):
        yield from each_trial(log.records(), lambda record: _output(log, as_dict(record)))
    else:
        yield _conversation(log, {}, log.records())


def _is_state(record: Json) -> bool:
    return "llm" in as_dict(record.get("agent")) and ("execution_status" in record or "agent_status" in record)


def _is_event(record: Json) -> bool:
    if "kind" in record:
        return str(record["kind"]).endswith("Event") and "source" in record
    return (
        isinstance(record.get("action"), str) and "args" in record and ("source" in record or "message" in record)
    ) or (isinstance(record.get("observation"), str) and "extras" in record)


def _is_output(record: Json) -> bool:
    if "history" not in record:
        return False
    events = list(_flat(as_list(record["history"])[:3]))
    return any(_is_event(event) or ("action" in event and "role" not in event) for event in events) or (
        not events and "test_result" in record
    )


def _flat(history: Iterable[Any]) -> Iterator[Json]:
    """In 2024 a history was a list of [action, observation] pairs."""
    for item in history:
        yield from objects(item if isinstance(item, list) else [item])


def _event_files(log: Log, folder: str) -> Iterator[Any]:
    names = (_EVENT_FILE.fullmatch(path.rpartition("/")[2]) for path in log.glob(f"{folder}/*"))
    for _, name in sorted((int(name[1] or name[2]), name[0]) for name in names if name):
        event = log if name == log.path.name else log.follow(f"{folder}/{name}")
        if event is not None and isinstance(event.document, dict):
            yield event.document
        else:
            log.warn(f"the event file {name} could not be read")
            yield {"kind": UNREADABLE}


def _conversation(log: Log, state: Json, events: Iterable[Any]) -> ParsedTrial:
    llm = as_dict(dig(state, "agent", "llm"))
    conversation = Conversation(
        "openhands",
        session=state.get("id"),
        model=llm.get("model"),
        workspace=dig(state, "workspace", "working_dir"),
        config=_settings(llm),
    )
    stats = as_dict(state.get("stats"))
    metrics = objects(list(as_dict(first_of(stats, "usage_to_metrics", "service_to_metrics")).values()))
    reader = _add_events(log, conversation, events, metrics)
    status = first_of(state, "execution_status", "agent_status") or ("error" if reader.error else None)
    return ParsedTrial(
        conversation.end(status, reader.error, usage=total_usage(map(_total, metrics or [reader.metrics])))
    )


def _output(log: Log, record: Json) -> ParsedTrial | None:
    if "history" not in record:
        log.unknown_record("line without a history")
        return None
    metadata = as_dict(record.get("metadata"))
    llm = as_dict(first_of(metadata, "llm_config", "llm"))
    conversation = Conversation(
        "openhands",
        task=first_of(record, *_TASK_KEYS) if "issue" not in record else dig(record, "issue", "number"),
        attempt=record.get("attempt"),
        agent=metadata.get("agent_class"),
        model=llm.get("model") or metadata.get("model_name"),
        goal=record.get("instruction"),
        workspace=uploaded_folder(str(record.get("instruction"))),
        config=_settings(llm) | {"max_iterations": metadata.get("max_iterations")},
    )
    metrics = as_dict(record.get("metrics"))
    reader = _add_events(log, conversation, as_list(record["history"]), [metrics])
    error = record.get("error") or reader.error
    patch = dig(record, "test_result", "git_patch") or record.get("git_patch")
    events = conversation.end("error" if error else None, error, patch, _total(metrics))
    passed = next((verdict for keys in _VERDICTS if isinstance(verdict := dig(record, *keys), bool)), None)
    tests = tests_in(record.get("report")) or tests_in(dig(record, "test_result", "report"))
    return ParsedTrial(events, None if passed is None else Outcome(passed, "openhands", tests=tests))


def _add_events(log: Log, conversation: Conversation, events: Iterable[Any], metrics: list[Json]) -> EventReader:
    replies = (reply for part in metrics for reply in objects(part.get("token_usages")))
    reader = EventReader(
        log, conversation, {str(reply.get("response_id")): usage_under(reply, *_COUNTS) for reply in replies}
    )
    for event in _flat(events):
        reader.add(event)
    conversation.describe(agent="openhands")
    return reader


def _settings(llm: Json) -> Json:
    return {key: llm.get(key) for key in ("temperature", "top_p", "reasoning_effort")}


def _total(metrics: Json) -> Usage | None:
    return usage_under(metrics.get("accumulated_token_usage"), *_COUNTS, cost=metrics.get("accumulated_cost"))


FORMAT = Format("openhands", detect, read)
