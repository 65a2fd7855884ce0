"""What kind of work a span stands for, and its arguments, result and usage, in each convention."""

from typing import Any

from trajstore.formats.builder.values import Json, as_float, first_of, usage_from
from trajstore.formats.otel.spans import Span
from trajstore_schemas.base import Usage

_KINDS = {
    "model": ("chat", "generate_content", "text_completion", "completion", "llm", "call_llm"),
    "tool": ("execute_tool", "tool"),
    "agent": ("invoke_agent", "agent"),
    # These judge the agent, and are not its work.
    "referee": ("guardrail", "evaluator"),
    "other": (
        "chain",
        "retriever",
        "embedding",
        "embeddings",
        "workflow",
        "invoke_workflow",
        "create_agent",
        "reranker",
        "prompt",
        "task",
        "unknown",
    ),
}
_KIND_KEYS = ("gen_ai.operation.name", "openinference.span.kind", "llm.request.type", "traceloop.span.kind")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "gcp.vertex.agent.tool_call_args",
    "input.value",
    "traceloop.entity.input",
)
_RESULTS = (
    "gen_ai.tool.call.result",
    "gen_ai.output",
    "gcp.vertex.agent.tool_response",
    "output.value",
    "traceloop.entity.output",
)
_TOKENS = (
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    ("gen_ai.usage.cost", "llm.cost.total"),
    (
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "llm.token_count.prompt_details.cache_write",
    ),
)


def kind_of(span: Span) -> str | None:
    stated = [str(span.attributes[key]).lower() for key in _KIND_KEYS if key in span.attributes]
    if not stated and span.name.startswith("execute_tool"):
        return "tool"
    if not stated and "gen_ai.request.model" in span.attributes:
        return "model"
    kinds = [kind for name in stated for kind, names in _KINDS.items() if name in names]
    if not kinds and stated:
        # An operation with a name of its own is known by what it holds.
        if "gen_ai.tool.name" in span.attributes or "tool.name" in span.attributes:
            return "tool"
        return "model" if usage_in(span.attributes) else None
    return min(kinds, key=lambda kind: kind == "other", default=None)


def arguments_in(span: Span) -> Any:
    return first_of(span.attributes, *_ARGUMENTS)


def result_in(span: Span) -> Any:
    return first_of(span.attributes, *_RESULTS)


def usage_in(attributes: Json) -> Usage | None:
    tokens_in, tokens_out, cached, cost, written = (first_of(attributes, *keys) for keys in _TOKENS)
    parts = [as_float(attributes.get(f"gen_ai.usage.{side}_cost")) for side in ("input", "output")]
    if cost is None and any(parts):
        cost = sum(filter(None, parts))
    return usage_from(tokens_in, tokens_out, cached, cost, written)
