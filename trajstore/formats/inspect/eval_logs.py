"""Inspect AI's `.eval` and `.json` logs. A trial is one sample in one epoch."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from trajstore.formats.builder.contract import Format, Log, Outcome, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import MessageReader
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_float,
    as_list,
    as_name,
    dig,
    first_of,
    objects,
    outcome_of,
    text_of,
    total_usage,
)
from trajstore.formats.inspect.sample_events import TranscriptReader, usage_in
from trajstore.formats.swe_bench import tests_explained

_HEADERS = ("header.json", "_journal/start.json")
_ATTACHMENT = re.compile(r"(?:attachment|tc)://(\w+)")
_GRADES = {"c": 1.0, "i": 0.0, "p": 0.5, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def detect(log: Log) -> bool:
    if log.container == "zip":
        return any(name in _HEADERS for name in log.members())
    return isinstance(log.document, dict) and "task" in as_dict(log.document.get("eval"))


def read(log: Log) -> Iterator[ParsedTrial]:
    if log.container == "zip":
        members = log.members()
        header = as_dict(next(members[name] for name in _HEADERS if name in members)())
        names = sorted(name for name in members if name.startswith("samples/"))
        return each_trial(names, lambda name: _trial(log, header, members[name]()))
    return each_trial(as_list(log.document.get("samples")), lambda sample: _trial(log, log.document, sample))


def _trial(log: Log, header: Json, sample: Json) -> ParsedTrial:
    attachments = as_dict(sample.get("attachments") or dig(sample, "transcript", "content"))
    sample = _resolved({key: value for key, value in sample.items() if key != "attachments"}, attachments)
    spec, metadata = as_dict(header.get("eval")), as_dict(sample.get("metadata"))
    settings = as_dict(dig(header, "plan", "config")) | as_dict(spec.get("model_generate_config"))
    solvers = [step.get("solver") for step in objects(dig(header, "plan", "steps"))]
    conversation = Conversation(
        "inspect",
        task=f"{spec.get('task')}/{sample['id']}",
        attempt=sample.get("epoch"),
        session=sample.get("uuid"),
        agent=spec.get("solver") or next(reversed(solvers), None),
        model=spec.get("model"),
        seed=settings.get("seed"),
        config={
            key: value for key, value in settings.items() if isinstance(value, int | float) or key == "reasoning_effort"
        },
        tags={key: metadata.get(key) for key in ("difficulty", "type")} | {"task_version": spec.get("task_version")},
        time=sample.get("started_at"),
    )
    events = objects(sample.get("events") or dig(sample, "transcript", "events"))
    if any(event.get("event") in ("model", "tool") for event in events):
        TranscriptReader(log, conversation, events, as_list(dig(sample, "events_data", "messages"))).read()
    else:
        reader = MessageReader(log, conversation)
        for message in objects(sample.get("messages")):
            reader.add(message)
    conversation.describe(goal=sample.get("input") if isinstance(sample.get("input"), str) else None)
    status, detail = "completed", None
    if sample.get("error"):
        status, detail = "error", dig(sample, "error", "message")
    elif dig(sample, "limit", "type") == "operator":
        status, detail = "interrupted", "stopped by an operator"
    elif sample.get("limit"):
        status, detail = "budget_exhausted", f"{dig(sample, 'limit', 'type')} limit of {dig(sample, 'limit', 'limit')}"
    usage = total_usage(usage_in(as_dict(tokens)) for tokens in as_dict(sample.get("model_usage")).values())
    trial = conversation.end(status, detail, usage=usage, time=sample.get("completed_at"))
    return ParsedTrial(trial, outcome_in(spec, sample), run_from_path=log.stem)


def _resolved(value: Any, attachments: Json) -> Any:
    """Any long string may be stored once, and named by its hash."""
    if isinstance(value, str):
        reference = _ATTACHMENT.fullmatch(value)
        return attachments.get(reference[1], value) if reference else value
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    return value


def outcome_in(spec: Json, sample: Json) -> Outcome | None:
    """The headline metric's scorer decides, or else the first. A map of scores decides only where they all agree."""
    scores = as_dict(sample.get("scores")) or ({"score": sample["score"]} if sample.get("score") else {})
    declared = (str(scorer.get("name")) for scorer in objects(spec.get("scorers")))
    headline = as_dict(spec.get("headline_metric"))
    named = as_name(headline.get("score"))
    holders = (name for name, score in scores.items() if name == named or named in as_dict(dig(score, "value")))
    scorer = as_name(headline.get("scorer")) or next(holders, None)
    scorer = scorer or next((name for name in (*declared, *scores) if name in scores), None)
    if scorer is None or not scores:
        return None
    if sample.get("invalidation") or scorer not in scores:
        return Outcome(None, scorer)
    score = as_dict(scores[scorer])
    value = as_dict(score.get("value")).get(str(named), first_of(score, "value"))
    explanation = text_of(score.get("explanation"))
    return replace(_outcome(value, scorer), tests=tests_explained(explanation), output=explanation)


def _outcome(value: Any, scorer: str) -> Outcome:
    if not isinstance(value, dict):
        return outcome_of(_number(value), scorer) or Outcome(None, scorer)
    numbers = set(map(_number, value.values()))
    return outcome_of(numbers.pop() if numbers in ({0.0}, {1.0}) else None, scorer) or Outcome(None, scorer)


def _number(value: Any) -> float | None:
    return _GRADES.get(str(value).lower(), as_float(value))


FORMAT = Format("inspect", detect, read)
