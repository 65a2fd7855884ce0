"""Finds the spans in OTLP JSON, Tempo and Jaeger exports and flat SDK dumps, and gives them one shape."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from trajstore.formats.builder.values import Json, as_dict, as_float, as_name, dig, first_of, objects, text_of, time_of

_CONTAINERS = (
    "resourceSpans",
    "resource_spans",
    "batches",
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "data",
    "spans",
)
_KEPT = (
    "gen_ai.",
    "llm.",
    "openinference.",
    "tool.",
    "input.",
    "output.",
    "gcp.vertex.",
    "traceloop.",
    "agent.",
    "session.",
)
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")


class Span(NamedTuple):
    trace: str
    id: str
    parent: str | None
    name: str
    start: float
    end: float
    attributes: Json
    # None unless the span failed.
    error: str | None

    def ancestors(self, spans: Mapping[str, "Span"]) -> list["Span"]:
        """From the nearest."""
        chain: dict[str, Span] = {}
        span = self
        while span.parent is not None and span.parent in spans and span.parent not in chain:
            span = spans[span.parent]
            chain[span.id] = span
        return list(chain.values())


def spans_in(record: Any, depth: int = 0) -> Iterator[Span]:
    for fields in objects(record) if isinstance(record, list) else objects([record]):
        context = as_dict(fields.get("context")) | fields
        trace, span = (
            first_of(context, "traceId", "traceID", "trace_id"),
            first_of(context, "spanId", "spanID", "span_id"),
        )
        if trace and span and ("attributes" in fields or "tags" in fields or "name" in fields):
            yield _span(fields, str(trace), str(span))
        elif depth < 4:
            for key in (*_CONTAINERS, "trace"):
                yield from spans_in(fields.get(key), depth + 1)


def _span(fields: Json, trace: str, span: str) -> Span:
    attributes = _attributes(first_of(fields, "attributes", "tags"))
    attributes = _told_by_events(objects(fields.get("events")), attributes) | attributes
    if isinstance(fields.get("span_kind"), str):
        # The flat form of the OpenInference specification.
        attributes = {"openinference.span.kind": fields["span_kind"]} | attributes
    references = (reference.get("spanID") for reference in objects(fields.get("references")))
    parent = first_of(fields, "parentSpanId", "parent_span_id", "parent_id") or next(references, None)
    parent = parent or dig(fields, "parent", "span_id")
    end = time_of(first_of(fields, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    start = (
        time_of(first_of(fields, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")) or end or 0.0
    )
    status = as_dict(fields.get("status"))
    code = str(first_of(status | {"flat": fields.get("status_code")}, "code", "status_code", "flat")).upper()
    failed = code in ("2", "ERROR", "STATUS_CODE_ERROR") or attributes.get("otel.status_code") == "ERROR"
    reason = first_of(status | attributes, "message", "description", "otel.status_description", "error.type")
    return Span(
        trace,
        span,
        as_name(parent),
        text_of(first_of(fields, "name", "operationName")),
        start,
        # Jaeger gives a duration in microseconds.
        max(start, end or start + (as_float(fields.get("duration")) or 0) / 1e6),
        {key: value for key, value in attributes.items() if key.startswith(_KEPT)},
        text_of(reason) if failed or attributes.get("error") is True else None,
    )


def _told_by_events(events: list[Json], own: Json) -> Json:
    """Some instrumentations put messages in a span's events. They are given as the attributes that others use."""
    told: Json = {}
    prompt, reply = [], []
    for event in events:
        name, fields = str(event.get("name")), _attributes(event.get("attributes"))
        told |= {key: value for key, value in fields.items() if key.startswith("gen_ai.")}
        if name == "gen_ai.choice":
            reply.append({"role": "assistant", "content": _words(fields.get("message"))})
        elif role := _MESSAGE_EVENT.fullmatch(name):
            prompt.append({"role": role[1], "content": _words(fields.get("content"))})
    keys = ("gen_ai.input.messages", "gen_ai.output.messages")
    if "gen_ai.tool.name" in own:
        keys = ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result")
        return {key: said[-1]["content"] for key, said in zip(keys, (prompt, reply), strict=True) if said} | told
    return {key: said for key, said in zip(keys, (prompt, reply), strict=True) if said} | told


def _words(content: Any) -> str:
    """Content may be a JSON list of blocks, among which calls and their results have spans of their own."""
    blocks = objects(content)
    return text_of([block for block in blocks if "text" in block] if blocks else content)


def _attributes(given: Any) -> Json:
    if isinstance(given, dict):
        return given
    return {str(pair.get("key")): _value(pair.get("value")) for pair in objects(given)}


def _value(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict):
        return value
    if "arrayValue" in value:
        return [_value(item) for item in objects(dig(value, "arrayValue", "values"))]
    if "kvlistValue" in value:
        return _attributes(dig(value, "kvlistValue", "values"))
    return next(iter(value.values()), None)
