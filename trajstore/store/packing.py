"""Events to the bytes that are stored. It needs no database, so workers can do it."""

import threading
from collections.abc import Iterable
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from trajstore_replay.log.hashing import blob_hash
from trajstore_schemas.base import Blob, Tagged
from trajstore_schemas.codec import Event, KnownEvent, UnknownEvent, encode, utf8
from trajstore_schemas.events import Call, Snapshot, Started

BLOB_FROM_BYTES = 512
MAX_BLOB_BYTES = 900_000_000
_INLINE_CHANGES = 8

_T = TypeVar("_T", bound=Tagged)
# A zstd context must not be shared between threads.
_contexts = threading.local()


class Packed(msgspec.Struct):
    bodies: list[bytes]
    # hash -> compressed content
    blobs: dict[str, bytes]


def pack(events: Iterable[KnownEvent]) -> Packed:
    """Raises ValueError for an invalid event."""
    blobs: dict[str, bytes] = {}
    return Packed([encode(_shrink_event(event, blobs)) for event in events], blobs)


def blobs_named(event: Event) -> list[str]:
    """The blobs that an event itself names. A snapshot's files are named by its changes."""
    if isinstance(event, UnknownEvent):
        return []
    values: list[object] = [getattr(event, name) for name in event.TEXTS]
    if isinstance(event, Call):
        values += [getattr(action, name) for action in event.actions for name in action.TEXTS]
    elif isinstance(event, Snapshot):
        values.append(event.changes)
    elif isinstance(event, Started) and event.environment:
        values.append(event.environment.dependencies)
    return [value.blob for value in values if type(value) is Blob]


def compress(content: bytes) -> bytes:
    try:
        compressor = _contexts.compressor
    except AttributeError:
        import zstandard

        compressor = _contexts.compressor = zstandard.ZstdCompressor(level=1)
    data: bytes = compressor.compress(content)
    return data


def decompress(data: bytes) -> bytes:
    """Raises ValueError for anything but one whole frame."""
    import zstandard

    try:
        decompressor = _contexts.decompressor
    except AttributeError:
        decompressor = _contexts.decompressor = zstandard.ZstdDecompressor()
    try:
        if zstandard.frame_content_size(data) > MAX_BLOB_BYTES:
            raise ValueError("its stated size is impossible")
        content: bytes = decompressor.decompress(data, allow_extra_data=False)
    except (zstandard.ZstdError, TypeError) as error:
        raise ValueError(str(error)) from None
    return content


def _shrink_event(event: KnownEvent, blobs: dict[str, bytes]) -> KnownEvent:
    if isinstance(event, Call):
        actions = tuple([_shrink(action, blobs) for action in event.actions])
        if actions != event.actions:
            event = replace(event, actions=actions)
    elif isinstance(event, Snapshot):
        if not isinstance(event.changes, Blob) and len(event.changes) > _INLINE_CHANGES:
            event = replace(event, changes=_to_blob(msgspec.json.encode(event.changes), blobs))
    elif isinstance(event, Started) and event.environment and isinstance(event.environment.dependencies, str):
        listing = utf8(event.environment.dependencies)
        if len(listing) >= BLOB_FROM_BYTES:
            event = replace(event, environment=replace(event.environment, dependencies=_to_blob(listing, blobs)))
    return _shrink(event, blobs)


def _shrink(holder: _T, blobs: dict[str, bytes]) -> _T:
    for name in holder.TEXTS:
        text = getattr(holder, name)
        # A character takes at most six bytes, as a spelt-out surrogate.
        if text and isinstance(text, str) and len(text) * (1 if text.isascii() else 6) >= BLOB_FROM_BYTES:
            content = utf8(text)
            if len(content) >= BLOB_FROM_BYTES:
                holder = replace(holder, **{name: _to_blob(content, blobs)})
    return holder


def _to_blob(content: bytes, blobs: dict[str, bytes]) -> Blob:
    if len(content) > MAX_BLOB_BYTES:
        raise ValueError(f"a text of {len(content):,} bytes is over the limit of {MAX_BLOB_BYTES:,}")
    digest = blob_hash(content)
    if digest not in blobs:
        blobs[digest] = compress(content)
    return Blob(digest)
