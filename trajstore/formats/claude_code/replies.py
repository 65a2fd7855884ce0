"""Finds which lines of a Claude Code session make one reply."""

from collections import defaultdict

from trajstore.formats.builder.values import Json, as_name, dig, objects, usage_of


def replies_in(lines: list[Json]) -> dict[int, tuple[str | None, list[Json]]]:
    """By `id()` of each assistant line: its reply's id, and all the lines of that reply.

    A reply's lines share an id, and results of its first calls can lie between them. But a relay can give every reply
    the same id, and then each user line parts two replies.
    """
    # By speaker and id: the stretches of lines that no user line interrupts.
    stretches: dict[tuple[object, ...], list[list[Json]]] = defaultdict(list)
    unbroken: dict[object, set[object]] = defaultdict(set)
    for line in lines:
        speaker = (line.get("isSidechain") is True, as_name(line.get("agentId") or line.get("parent_tool_use_id")))
        if line["type"] == "user":
            unbroken[speaker].clear()
        elif line["type"] == "assistant":
            name = as_name(dig(line, "message", "id")) or id(line)
            if name not in unbroken[speaker]:
                unbroken[speaker].add(name)
                stretches[speaker, name].append([])
            stretches[speaker, name][-1].append(line)
    found: dict[int, tuple[str | None, list[Json]]] = {}
    for (_, shared), parts in stretches.items():
        if all(_goes_on(parts[0], later) for later in parts[1:]):
            replies = [(shared if isinstance(shared, str) else None, [line for part in parts for line in part])]
        else:
            replies = [(as_name(part[0].get("uuid")), part) for part in parts]
        found |= {id(line): reply for reply in replies for line in reply[1]}
    return found


def _goes_on(first: list[Json], later: list[Json]) -> bool:
    """A reply goes on after a result only to make more calls, and it is still the answer to the same request."""
    calls = (block.get("type") == "tool_use" for line in later for block in objects(dig(line, "message", "content")))
    (request, tokens), (later_request, later_tokens) = _request(first[-1]), _request(later[0])
    return any(calls) and request == later_request and (not tokens or not later_tokens or tokens == later_tokens)


def _request(line: Json) -> tuple[object, int | None]:
    usage = usage_of(dig(line, "message", "usage"))
    return line.get("requestId"), usage.tokens_in if usage else None
