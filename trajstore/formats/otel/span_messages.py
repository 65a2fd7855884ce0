"""A model span's messages, from any of the conventions for them, as OpenAI-shaped messages."""

from typing import Any

from trajstore.formats.builder.values import Json, as_dict, decoded, dig, first_of, objects, text_of


def prompt_of(attributes: Json) -> list[Json]:
    request = as_dict(attributes.get("gcp.vertex.agent.llm_request"))
    messages = _listed(attributes, "gen_ai.input.messages", "llm.input_messages.", "gen_ai.prompt.")
    system = decoded(attributes.get("gen_ai.system_instructions"))
    if not messages:
        messages, system = (
            list(map(_with_content, objects(request.get("contents")))),
            dig(request, "config", "system_instruction"),
        )
    if not messages and (plain := first_of(attributes, "gen_ai.prompt", "input.value")):
        messages = objects(as_dict(plain).get("messages", plain)) or [{"role": "user", "content": plain}]
    return [{"role": "system", "content": system}, *messages] if system else messages


def reply_of(attributes: Json) -> Json:
    """Some instrumentations list a reply's text and each of its calls as separate messages."""
    messages = _listed(attributes, "gen_ai.output.messages", "llm.output_messages.", "gen_ai.completion.")
    if not messages and (content := as_dict(dig(attributes.get("gcp.vertex.agent.llm_response"), "content"))):
        messages = [_with_content(content)]
    # any-agent gives a reply's calls as its output.
    calls = [call for call in objects(attributes.get("gen_ai.output")) if "tool.name" in call]
    if not messages and calls:
        return {"tool_calls": [{"name": call["tool.name"], "arguments": call.get("tool.args")} for call in calls]}
    if not messages:
        return {"content": first_of(attributes, "gen_ai.completion", "gen_ai.output", "output.value")}
    contents = [message.get("content") for message in messages]
    return {
        "content": [
            part
            for content in contents
            if content
            for part in (content if isinstance(content, list) else [text_of(content)])
        ],
        "tool_calls": [call for message in messages for call in objects(message.get("tool_calls"))],
    }


def _listed(attributes: Json, whole: str, *prefixes: str) -> list[Json]:
    messages = objects(attributes.get(whole))
    for prefix in prefixes:
        messages = messages or objects([_nested(flat) for flat in objects(attributes.get(prefix.rstrip(".")))])
        messages = messages or objects(
            _nested({k.removeprefix(prefix): v for k, v in attributes.items() if k.startswith(prefix)})
        )
    return [_with_content(message) for message in messages]


def _nested(flat: Json) -> Any:
    """Turns keys such as `0.message.tool_calls.1.tool_call.id` back into lists and objects."""
    groups: dict[str, Json] = {}
    for key, value in flat.items():
        head, _, rest = key.partition(".")
        groups.setdefault(head, {})[rest] = value
    nested = {head: _items(group[""]) if "" in group else _nested(group) for head, group in groups.items()}
    if nested and all(head.isdecimal() for head in nested):
        return [nested[head] for head in sorted(nested, key=int)]
    # OpenInference wraps each item in a key that only names its kind.
    return next(
        (nested[kind] for kind in ("message", "tool_call", "message_content") if [kind] == list(nested)), nested
    )


def _items(value: Any) -> Any:
    """In the flat form a list's items are objects, with dotted keys of their own."""
    if not isinstance(value, list):
        return value
    return [_nested(item) if isinstance(item, dict) and all("." in key for key in item) else item for item in value]


def _with_content(message: Json) -> Json:
    parts = objects(first_of(message, "parts", "contents"))
    return message | {"content": [_part(part) for part in parts]} if parts else message


def _part(part: Json) -> Json:
    """Gemini's parts have no type."""
    if call := as_dict(part.get("function_call")):
        return call | {"type": "tool_call"}
    if response := as_dict(part.get("function_response")):
        return response | {"type": "tool_call_response"}
    return part | {"type": "reasoning"} if part.get("thought") else part
