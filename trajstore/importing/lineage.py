"""Fingerprints that tell a log that has grown from another run, and a repeated reply from a new one."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b

from trajstore_replay.log.hashing import blob_hash
from trajstore_schemas.actions import Delegate, Other
from trajstore_schemas.base import Text
from trajstore_schemas.codec import Event, decode, utf8
from trajstore_schemas.events import Call, Decision, Result, Started

# Shorter reply ids, such as "msg_1", come from counters and recur in unrelated runs.
_UNIQUE_ID_LENGTH = 20
# Among the fingerprints.
START = 1
_MASKED = b'{"kind":"notice","topic":"masked"'


def fingerprints(events: Sequence[Event], bodies: Sequence[bytes]) -> list[str]:
    """One from before the goal, one at the `START`, and one after each reply and call of the main agent.

    They leave out what a log fills in later: results, usage, subagents and the ending. `agrees` compares those.
    """
    started = events[0]
    assert isinstance(started, Started)
    digest = blake2b(ascii((started.source, started.session, started.task, started.attempt)).encode(), digest_size=8)
    found = [digest.hexdigest()]
    digest.update(_text_hash(started.goal) if started.goal else b"")
    found.append(digest.hexdigest())
    for event, body in zip(events, bodies, strict=True):
        if type(event) is Call and event.agent is None:
            # Only later records may show that an unknown tool starts a script or a subagent.
            vague = event.actions and type(event.actions[0]) in (Other, Delegate)
            digest.update(ascii((event.id, event.tool)).encode() + _text_hash(event.arguments) if vague else body)
        elif type(event) is Decision and event.parent is None and (mark := event.time or event.reply or event.text):
            # A reply's text can still be growing, so its time or id stands for it.
            digest.update(b"%f" % mark if isinstance(mark, float | int) else _text_hash(mark))
        else:
            continue
        found.append(digest.hexdigest())
    return found


def agrees(earlier: Sequence[bytes], later: Sequence[bytes]) -> bool:
    """Whether the start, every settled result and every word of the earlier events stand in the later ones."""
    before, after = [decode(body) for body in earlier], [decode(body) for body in later]
    times = {None, *(getattr(event, "time", None) for event in after)}
    return getattr(before[0], "time", None) in times and _settled(before) <= _settled(after)


def differs_in_masking(earlier: Sequence[bytes], later: Sequence[bytes]) -> bool:
    """Whether only one is masked, and the shorter has the first steps of the longer, apart from their texts."""
    masked = [any(body.startswith(_MASKED) for body in bodies) for bodies in (earlier, later)]
    return masked[0] != masked[1] and all(a == b for a, b in zip(_outline(earlier), _outline(later), strict=False))


def _outline(bodies: Sequence[bytes]) -> Iterator[object]:
    for event in map(decode, bodies):
        if isinstance(event, Call | Decision) and event.agent is None:
            yield (event.id, event.tool, event.time) if isinstance(event, Call) else (event.reply, event.time)


def _settled(events: Sequence[Event]) -> set[object]:
    results = {event for event in events if isinstance(event, Result) and event.status in ("ok", "error")}
    return results | {event.text for event in events if isinstance(event, Decision) and event.text}


def _text_hash(text: Text) -> bytes:
    """The same before and after the store has moved a text into a blob."""
    return (blob_hash(utf8(text)) if isinstance(text, str) else text.blob).encode()


def reply_key(reply: str, time: float | None) -> str | None:
    """None when nothing shows that an equal id means the same reply."""
    if len(reply) >= _UNIQUE_ID_LENGTH:
        return reply
    return f"{reply}@{time}" if time else None
