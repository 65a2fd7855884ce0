"""Seals, and what the heads of streams show: a removed or rewritten stream, or two copies that forked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.store.database import Database
from trajstore.store.streams import trial_of
from trajstore_replay.text.display import counted
from trajstore_schemas.custody import Head, Seal
from trajstore_schemas.integrity import Problem

_MAX_SEAL_BYTES = 1_000_000_000


def heads_of(database: Database, streams: Iterable[str]) -> dict[str, Head]:
    """A stream whose head cannot be read is left out: checking its chain reports it."""
    heads = {}
    for stream in streams:
        with suppress(DamagedStoreError):
            if (head := database.head(stream)) and isinstance(head[0], int):
                heads[stream] = Head(*head)
    return heads


def holds(database: Database, stream: str, head: Head) -> bool:
    """Whether the stream passes through that head. Each hash covers all the events before it."""
    stored = database.row(stream, head.length - 1)
    return stored is not None and stored[2] == head.head


def seal_text(heads: Mapping[str, Head]) -> str:
    """JSON with one stream a line, so that a diff shows what was added."""
    import json

    lines = [f"\n  {json.dumps(name)}: {json.dumps(msgspec.to_builtins(heads[name]))}" for name in sorted(heads)]
    return '{"trajstore_seal": 1, "streams": {' + ",".join(lines) + "\n}}\n"


def read_seal(path: Path) -> dict[str, Head]:
    from trajstore.base.userfiles import read_text

    try:
        return msgspec.json.decode(read_text(path, _MAX_SEAL_BYTES), type=Seal).streams
    except (msgspec.MsgspecError, RecursionError) as error:
        raise TrajstoreError(f"{path}: not a seal ({error}). Give a file that `trajstore seal` printed.") from None


class Copies:
    """The longest copy of each stream in a set of stores. Every other copy, and every seal, must be a prefix of it."""

    def __init__(self) -> None:
        # stream -> (store, head)
        self.longest: dict[str, tuple[str, Head]] = {}
        self._others: list[tuple[str, str, Head]] = []

    def add(self, store: str, heads: Mapping[str, Head]) -> None:
        for stream, head in heads.items():
            copy = (store, head)
            known = self.longest.setdefault(stream, copy)
            if known[1] != head:
                longer, other = (copy, known) if head.length > known[1].length else (known, copy)
                self.longest[stream] = longer
                self._others.append((stream, *other))

    def forks(self) -> Iterator[Problem]:
        for store, stream, other, _ in self._departing(self._others):
            yield Problem(store, trial_of(stream), stream, None, f"this stream conflicts with its copy in {other}")

    def against_seal(self, name: str, seal: Mapping[str, Head], store_shown: str) -> Iterator[Problem]:
        comparable = []
        for stream, sealed in seal.items():
            store, head = self.longest.get(stream, (store_shown, Head(0, "")))
            if head.length < sealed.length:
                found = f"only {head.length:,} are left" if head.length else "the whole stream is gone"
                reason = f"the seal {name} has {counted(sealed.length, 'event')} here, but {found}"
                yield Problem(store, trial_of(stream), stream, head.length, reason)
            elif head != sealed:
                comparable.append((stream, name, sealed))
        for store, stream, _, sealed in self._departing(comparable):
            reason = f"the stream was rewritten: its events up to here are not those of the seal {name}"
            yield Problem(store, trial_of(stream), stream, sealed.length - 1, reason)

    def _departing(self, claims: Iterable[tuple[str, str, Head]]) -> Iterator[tuple[str, str, str, Head]]:
        """Each (stream, origin, head) that the longest copy does not pass through, after that copy's store."""
        by_store = defaultdict(list)
        for claim in claims:
            by_store[self.longest[claim[0]][0]].append(claim)
        for store, claimed in by_store.items():
            # Damage that stops this was reported when the store was checked.
            with suppress(DamagedStoreError), Database(store) as database:
                yield from ((store, *claim) for claim in claimed if not holds(database, claim[0], claim[2]))
