"""Langfuse exports. Observations are spans by another name, so they are read as a trace of OpenTelemetry."""

import re
from collections.abc import Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_float,
    as_keyword,
    as_name,
    decoded,
    first_of,
    objects,
    sum_of,
    text_of,
    time_of,
)
from trajstore.formats.otel.spans import Span
from trajstore.formats.otel.traces import TraceReader

_NAME = "langfuse"
_KINDS = {"generation": "llm", "tool": "tool", "agent": "agent", "guardrail": "guardrail", "evaluator": "evaluator"}


def detect(log: Log) -> bool:
    return any(_observations(item) for record in log.head for item in _items(record)[:5])


def read(log: Log) -> Iterator[ParsedTrial]:
    return each_trial(_traces(log), lambda trace: _trial(log, *trace))


def _trial(log: Log, trace: Json, observations: list[Json]) -> ParsedTrial:
    reader = TraceReader(log, _spans(trace, list(filter(_is_whole, observations))), _NAME)
    if not all(map(_is_whole, observations)):
        reader.conversation.gap("an observation lacks its id, type or time, and was skipped")
    return reader.trial()


def _is_whole(observation: Json) -> bool:
    return {"id", "traceId", "type", "startTime"} <= observation.keys()


def _items(record: Any) -> list[Json]:
    """The API answers with pages."""
    return objects(as_dict(record).get("data")) or [as_dict(record)]


def _observations(item: Json) -> list[Json]:
    listed = objects(item.get("observations")) or objects(as_dict(item.get("trace")).get("observations")) or [item]
    found = list(map(_camel_case, listed))
    return found if any(map(_is_whole, found)) else []


def _camel_case(observation: Json) -> Json:
    """Exports to blob storage, and the Python client, write `trace_id`."""
    if "trace_id" not in observation:
        return observation
    return {key[0] + key.title().replace("_", "")[1:]: value for key, value in observation.items() if key}


def _traces(log: Log) -> Iterator[tuple[Json, list[Json]]]:
    """A record is a whole trace, or one observation."""
    loose: dict[str, list[Json]] = {}
    for item in (item for record in log.records() for item in _items(record)):
        observations = _observations(item)
        if not observations:
            log.unknown_record("record with no observations")
        elif "observations" in item or "trace" in item:
            yield as_dict(item.get("trace")) or item, observations
        else:
            loose.setdefault(str(observations[0]["traceId"]), []).extend(observations)
    yield from (({}, observations) for observations in loose.values())


def _spans(trace: Json, observations: list[Json]) -> dict[str, Span]:
    spans = {str(one["id"]): _span(one) for one in observations}
    around_models = {outer.id for span in spans.values() if _is_model(span) for outer in span.ancestors(spans)}
    for span in spans.values():
        # A wrapper is a GENERATION too, with the whole run's input and output and no usage.
        if _is_model(span) and span.id in around_models and span.attributes["llm.token_count.prompt"] is None:
            span.attributes["openinference.span.kind"] = "chain"
    first = min(spans.values(), key=lambda span: span.start)
    outer = next((one for one in observations if not one.get("parentObservationId")), {})
    asked, answer = (_value(trace.get(key) or outer.get(key)) for key in ("input", "output"))
    attributes = {"openinference.span.kind": "agent", "input.value": asked, "output.value": answer}
    tops = [span for span in spans.values() if span.parent not in spans]
    agents = (span.name for span in tops if span.attributes["openinference.span.kind"] == "agent")
    name, end = next(agents, text_of(trace.get("name")) or _NAME), max(span.end for span in spans.values())
    # The trace itself is the span around all others. Its id is empty, and so sorts first.
    root = Span(first.trace, "", None, name, first.start, end, attributes, tops[-1].error if tops else None)
    return {"": root} | spans | {span.id: span._replace(parent="") for span in tops}


def _is_model(span: Span) -> bool:
    return bool(span.attributes["openinference.span.kind"] == "llm")


def _span(observation: Json) -> Span:
    kind, name = _KINDS.get(as_keyword(observation["type"]), "chain"), text_of(observation.get("name"))
    given, output = _value(observation.get("input")), _value(observation.get("output"))
    own = as_dict(as_dict(observation.get("metadata")).get("attributes"))
    if "ai.toolCall.name" in own:
        kind, name = "tool", text_of(own["ai.toolCall.name"])
    elif labelled := re.fullmatch(r"(?i)tool: ?(\S+)", name):
        # Hooks for coding agents name their spans so. Older clients have no type for a tool.
        kind, name = "tool", labelled[1]
    usage = _usage(observation)
    if kind == "chain" and usage["llm.token_count.completion"]:
        kind = "llm"
    attributes = {"openinference.span.kind": kind, "llm.model_name": observation.get("model"), **usage}
    if kind != "llm":
        attributes |= {"input.value": given, "output.value": output}
    else:
        prompt = objects(as_dict(given).get("messages") or given)
        reply = objects([choice.get("message") for choice in objects(as_dict(output).get("choices"))])
        reply = reply or objects(output if isinstance(output, list) else [output])
        for messages, value, side in ((prompt, given, "input"), (reply, output, "output")):
            if any("role" in message or "content" in message or "tool_calls" in message for message in messages):
                attributes[f"gen_ai.{side}.messages"] = messages
            else:
                attributes[f"{side}.value"] = value
    start = time_of(observation["startTime"]) or 0.0
    error = text_of(observation.get("statusMessage")) if as_keyword(observation.get("level")) == "error" else None
    trace, span, parent = (as_name(observation.get(key)) for key in ("traceId", "id", "parentObservationId"))
    return Span(
        str(trace),
        str(span),
        parent,
        name,
        start,
        max(start, time_of(observation.get("endTime")) or 0),
        attributes,
        error,
    )


def _value(value: Any) -> Any:
    """Input and output are often JSON inside a string, and sometimes twice over."""
    if isinstance(value, str) and value.startswith('"'):
        inner = decoded(f"[{value}]")
        value = inner[0] if isinstance(inner, list) and len(inner) == 1 else value
    return decoded(value)


def _usage(observation: Json) -> Json:
    """The kinds of tokens in `usageDetails` do not overlap."""
    counts = as_dict(observation.get("usageDetails")) or as_dict(observation.get("usage"))

    def total(*words: str) -> int | None:
        return sum_of(*(count for key, count in counts.items() if any(word in key for word in words)))

    cost = as_dict(observation.get("costDetails")).get(
        "total", first_of(observation, "calculatedTotalCost", "totalCost")
    )
    spent = bool(total("input", "output", "prompt", "completion"))
    return {
        "llm.token_count.prompt": total("input", "prompt") if spent else None,
        "llm.token_count.completion": total("output", "completion") if spent else None,
        "llm.token_count.prompt_details.cache_read": total("cached", "cache_read"),
        "llm.token_count.prompt_details.cache_write": total("cache_creation", "cache_write"),
        "llm.cost.total": as_float(cost) or None,
    }


FORMAT = Format(_NAME, detect, read)
