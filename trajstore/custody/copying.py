"""Copies streams byte for byte, with the blobs that they stand on."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.store.database import Database
from trajstore.store.packing import Packed
from trajstore.store.reading import Blobs, blobs_needed
from trajstore.store.streams import REVIEW, is_trial
from trajstore.verification.seal import holds
from trajstore_schemas.codec import decode
from trajstore_schemas.custody import Head

_BLOB_REFERENCE = re.compile(rb'"blob": ?"([0-9a-f]{64})"')


class ForkError(TrajstoreError):
    """Two copies of a stream hold different events."""


class Copied(Struct):
    # Trials that were new, that had grown, and that the target already held in full.
    added: int = 0
    extended: int = 0
    unchanged: int = 0
    # Review streams that were new or had grown.
    reviews: int = 0
    events: int = 0


def blobs_of(bodies: Iterable[bytes], database: Database, read_blob: Blobs) -> Iterator[str]:
    for body in bodies:
        if b'"blob"' in body or b'"digest"' in body:
            needed = dict.fromkeys(blobs_needed(decode(body), read_blob))
            yield from needed
            # Kinds and fields of a later release name their blobs in the same way.
            named = (digest.decode() for digest in _BLOB_REFERENCE.findall(body))
            yield from (digest for digest in named if digest not in needed and database.has_blob(digest))


class Copier:
    """The source must have been verified. Call it inside a transaction of the target."""

    def __init__(self, source: Database, target: Database, copied: Copied | None = None) -> None:
        self.copied = copied or Copied()
        self._source = source
        self._target = target
        self._blobs = Blobs(source)

    def copy(self, stream: str) -> None:
        """Adds what the target lacks of a stream."""
        theirs, ours = self._source.head(stream), self._target.head(stream)
        if theirs is None:
            return
        if ours and ours != theirs:
            longer, shorter = (self._target, theirs) if ours[0] >= theirs[0] else (self._source, ours)
            if not holds(longer, stream, Head(*shorter)):
                raise ForkError(
                    f"{self._source.name}: its {'trial' if is_trial(stream) else 'stream'} {stream} conflicts with"
                    " another copy. Nothing was changed. `trajstore export --where` can leave it out."
                )
        start = ours[0] if ours else 0
        bodies = [body for seq, body, _ in self._source.rows(stream, start) if seq < theirs[0]]
        self.append(stream, bodies)
        if is_trial(stream):
            self.copied.added += not ours
            self.copied.extended += bool(ours and bodies)
            self.copied.unchanged += not bodies

    def append(self, stream: str, bodies: Sequence[bytes]) -> None:
        """Adds events of the source to any stream of the target."""
        if not bodies:
            return
        for digest in blobs_of(bodies, self._source, self._blobs):
            if not self._target.has_blob(digest) and (data := self._source.compressed_blob(digest)):
                self._target.put_blobs({digest: data})
        self._target.append_packed(stream, Packed(list(bodies), {}))
        self.copied.events += len(bodies)
        self.copied.reviews += stream.startswith(REVIEW)
