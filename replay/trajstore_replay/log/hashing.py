"""Every hash of the format. Each kind of object has its own prefix, so that none can stand for another."""

from collections.abc import Iterable
from hashlib import sha256

EVENT_PREFIX = b"trajstore.event\0"
BLOB_PREFIX = b"trajstore.blob\0"
TREE_PREFIX = b"trajstore.tree\0"
_STREAM_PREFIX = b"trajstore.stream\0"
_TRIAL_PREFIX = b"trajstore.trial\0"
_SESSION_PREFIX = b"trajstore.session\0"

TRIAL_ID_LENGTH = 16


def genesis(stream: str) -> str:
    """What a stream's first event chains from. It ties the events to the stream's name."""
    return sha256(_STREAM_PREFIX + stream.encode()).hexdigest()


def event_hash(previous: str, body: bytes) -> str:
    return chain(previous, [body])[0]


def chain(previous: str, bodies: Iterable[bytes]) -> list[str]:
    """The hash of each body in turn."""
    return [previous := sha256(EVENT_PREFIX + previous.encode() + body).hexdigest() for body in bodies]


def blob_hash(content: bytes) -> str:
    return sha256(BLOB_PREFIX + content).hexdigest()


def content_trial_id(bodies: Iterable[bytes]) -> str:
    """The id of an imported trial, which depends on its events alone."""
    return sha256(_TRIAL_PREFIX + b"\n".join(bodies)).hexdigest()[:TRIAL_ID_LENGTH]


def session_trial_id(agent: str, session: str, part: int = 0) -> str:
    """The id of a conversation recorded live, so that hooks and importers find it without a search."""
    name = f"{agent}\0{session}\0{part}".encode(errors="backslashreplace")
    return sha256(_SESSION_PREFIX + name).hexdigest()[:TRIAL_ID_LENGTH]


def short(revision: str | None) -> str:
    """A revision as people are shown it."""
    return revision[:4] if revision else "-"
