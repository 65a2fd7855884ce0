"""Events that another program hands in as JSON Lines. What the files were is never taken from its word."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.formats.builder.toolmap import actions_of
from trajstore.recording.recorder import Recorder
from trajstore.store.packing import blobs_named
from trajstore.store.reading import load_trial
from trajstore_schemas.actions import Delete, Edit, Write
from trajstore_schemas.events import Call, Claim, Decision, Gap, Message, Notice, Result, Supplement

MAX_BYTES = 200_000_000

Appendable = Message | Decision | Call | Result | Claim | Supplement | Gap | Notice

_KINDS = [kind.__struct_config__.tag for kind in get_args(Appendable)]
_NOT_APPENDABLE = {
    "started": "`trajstore start` writes it",
    "ended": "`trajstore end` writes it",
    "snapshot": "trajstore hashes the workspace itself",
    "evidence": "run the check with `trajstore exec`",
}
_UNORDERED = "several calls that may write were appended after they ran, so what each one ran on is not known"


def append_lines(recorder: Recorder, content: bytes, source: str) -> list[Appendable]:
    """Stores all the events or none, and returns those stored."""
    lines = _parse(content, source)
    events = list(lines.values())
    with recorder.database.transaction():
        trial = load_trial(recorder.database, recorder.trial_id)
        writers = _writers_ending(lines, [call.call for call in trial.calls if call.end_seq is None], source)
        # The files are seen once, now, so a change belongs to the last call that may have made it.
        last = max(writers, default=0)
        recorder.append(*(event for number, event in lines.items() if number < last))
        later = [event for number, event in lines.items() if number >= last]
        revision = recorder.observe(
            lambda revision: [replace(each, revision=revision) if isinstance(each, Claim) else each for each in later],
            call=writers[last].id if writers else None,
            rehash=any(isinstance(event, Claim) for event in later),
        )
        edited = any(isinstance(action, Write | Edit | Delete) for call in writers.values() for action in call.actions)
        unseen = len(writers) > 1 and any(call in events for call in writers.values())
        if trial.hashed and unseen and (edited or revision != trial.revision_at()):
            events.append(Gap(_UNORDERED, time.time()))
            recorder.append(events[-1])
    return events


def _parse(content: bytes, source: str) -> dict[int, Appendable]:
    """By line number."""
    if len(content) > MAX_BYTES:
        raise TrajstoreError(f"{source}: larger than the limit of {MAX_BYTES // 1_000_000} MB. Append it in parts.")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise _bad_line(source, content.count(b"\n", 0, error.start) + 1, "not UTF-8 text") from None
    events = {}
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        try:
            if line.strip():
                events[number] = _event(msgspec.json.decode(line))
        except (ValueError, RecursionError) as error:
            raise _bad_line(source, number, str(error)) from None
    if not events:
        raise TrajstoreError(f"{source}: it holds no event. Give one JSON object a line.")
    return events


def _event(data: Any) -> Appendable:
    kind = data.get("kind") if isinstance(data, dict) else None
    if kind not in _KINDS:
        if why := _NOT_APPENDABLE.get(str(kind)):
            raise ValueError(f"an event of kind {kind!r} cannot be appended: {why}")
        raise ValueError(f'expected an object whose "kind" is one of {", ".join(map(str, _KINDS))}')
    event: Appendable = msgspec.convert(data, Appendable)
    _refuse_unknown_keys(data, event)
    if any(blobs_named(event)):
        raise ValueError("give text as a string, not as a blob")
    if isinstance(event, Claim) and event.revision is not None:
        raise ValueError("a claim takes no revision: trajstore hashes the workspace itself")
    if isinstance(event, Call) and not event.actions:
        arguments: Any = event.arguments
        with suppress(ValueError):
            arguments = msgspec.json.decode(arguments, type=dict)
        event = replace(event, actions=actions_of(event.tool, arguments))
    return event if isinstance(event, Supplement) or event.time is not None else replace(event, time=time.time())


def _refuse_unknown_keys(given: Any, read: object) -> None:
    """A misspelt `exit_code` must not turn a failure into a pass."""
    if isinstance(read, msgspec.Struct):
        for key, value in given.items():
            if key in read.__struct_fields__:
                _refuse_unknown_keys(value, getattr(read, key))
            elif key != "kind":
                raise ValueError(f"unknown key {key!r}; the keys are {', '.join(read.__struct_fields__)}")
    elif isinstance(read, tuple):
        for value, item in zip(given, read, strict=True):
            _refuse_unknown_keys(value, item)


def _writers_ending(lines: dict[int, Appendable], still_open: Sequence[Call], source: str) -> dict[int, Call]:
    """The calls that may write, by the line of the result that ends each."""
    calls = {call.id: call for call in still_open}
    unanswered = Counter(call.id for call in still_open)
    writers = {}
    for number, event in lines.items():
        if isinstance(event, Call):
            calls[event.id] = event
            unanswered[event.id] += 1
        elif isinstance(event, Result):
            if not unanswered[event.call]:
                raise _bad_line(source, number, f"no open call has the id {event.call!r}")
            if event.status != "cancel_asked":
                unanswered[event.call] -= 1
                if calls[event.call].may_write:
                    writers[number] = calls[event.call]
    return writers


def _bad_line(source: str, number: int, cause: str) -> TrajstoreError:
    return TrajstoreError(f"{source}, line {number}: {cause}. Nothing was stored.")
