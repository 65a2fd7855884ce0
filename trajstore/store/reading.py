"""Checked reads: nothing leaves the store unless its hash holds."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import msgspec

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.store.database import Database, Row
from trajstore.store.packing import blobs_named, decompress
from trajstore_replay.log.attachments import Attachments, attachments
from trajstore_replay.log.fold import FoldError, changes_of, fold
from trajstore_replay.log.hashing import blob_hash, chain, genesis
from trajstore_replay.log.state import BlobReader, TrialState
from trajstore_schemas.codec import Event, decode, decode_all
from trajstore_schemas.events import Decision, Snapshot

_CACHED_BLOB_BYTES = 32_000_000


class StreamDamage(DamagedStoreError):
    def __init__(self, stream: str, seq: int | None, reason: str) -> None:
        super().__init__(stream, seq, reason)
        self.stream, self.seq, self.reason = stream, seq, reason

    def __str__(self) -> str:
        place = self.stream if self.seq is None else f"{self.stream}, event {self.seq}"
        return f"the store is damaged at {place}: {self.reason}. `trajstore verify` lists all damage."


class Blobs:
    """A `BlobReader` that checks each blob's hash, and keeps the latest ones in memory."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._contents: dict[str, bytes] = {}
        self._size = 0

    def __call__(self, digest: str) -> bytes:
        content = self._contents.get(digest)
        return self._check(digest, self._database.compressed_blob(digest)) if content is None else content

    def read_many(self, digests: list[str]) -> None:
        """Faster than one by one."""
        for digest, data in self._database.compressed_blobs(digests):
            self._check(digest, data)

    def _check(self, digest: str, data: bytes | None) -> bytes:
        if data is None:
            raise DamagedStoreError(f"blob {digest[:12]} is missing")
        try:
            content = decompress(data)
        except ValueError:
            content = None
        if content is None or blob_hash(content) != digest:
            raise DamagedStoreError(f"blob {digest[:12]} was changed")
        if self._size > _CACHED_BLOB_BYTES:
            self._contents, self._size = {}, 0
        self._contents[digest] = content
        self._size += len(content) + 200
        return content


def checked_events(stream: str, rows: Sequence[Row]) -> list[Event]:
    """Raises StreamDamage at the first row that breaks the chain."""
    bodies = [row[1] or b"" for row in rows]
    hashes = chain(genesis(stream), bodies)
    if [row[2] for row in rows] == hashes and [row[0] for row in rows] == list(range(len(rows))):
        with suppress(ValueError, RecursionError):
            return decode_all(bodies)
    for position, (seq, _, stored) in enumerate(rows):
        if seq != position:
            raise StreamDamage(stream, position, "the event is missing or out of order")
        if stored != hashes[position]:
            raise StreamDamage(stream, position, "the event does not match its hash (edited or reordered)")
        try:
            decode(bodies[position])
        except (ValueError, RecursionError) as error:
            raise StreamDamage(stream, position, f"the event cannot be read ({error})") from None
    return decode_all(bodies)


def read_stream(database: Database, stream: str) -> list[Event]:
    return checked_events(stream, database.rows(stream))


def blobs_needed(event: Event, read_blob: BlobReader) -> Iterator[str]:
    """Every blob that an event stands on, a snapshot's file contents included."""
    yield from blobs_named(event)
    if isinstance(event, Snapshot):
        for change in changes_of(event, read_blob):
            if change.digest and not change.withheld:
                yield change.masked or change.digest


def fold_events(trial_id: str, events: Sequence[Event], read_blob: BlobReader) -> TrialState:
    try:
        return fold(trial_id, events, read_blob)
    except FoldError as error:
        raise StreamDamage(trial_id, error.seq, str(error)) from None


def load_trial(database: Database, trial_id: str) -> TrialState:
    """Its texts and files are read when they are asked for, so the database must stay open."""
    events = read_stream(database, trial_id)
    if not events:
        raise no_such_trial(database, trial_id)
    return fold_events(trial_id, events, Blobs(database))


def no_such_trial(database: Database, trial_id: str) -> TrajstoreError:
    return TrajstoreError(f"{database.name}: no trial {trial_id}. `trajstore ls` lists them.")


def has_ended(database: Database, trial_id: str) -> bool:
    head = database.head(trial_id)
    return head is not None and database.rows(trial_id, head[0] - 1)[0][1].startswith(b'{"kind":"ended"')


def load_attachments(database: Database, trial_id: str) -> Attachments:
    return attachments(read_streams(database, trial_id + "/"))


def latest_of_others(database: Database, stream: str, count: int) -> list[tuple[str, Event]]:
    """The calls, results and snapshots of other streams among the store's latest events, oldest first. Unchecked."""
    rows = database.query(
        "SELECT stream, CAST(body AS BLOB) FROM events WHERE rowid > (SELECT max(rowid) FROM events) - ?"
        " AND stream != ? AND substr(body, 10, 5) IN ('call\"', 'resul', 'snaps') ORDER BY rowid",
        (count, stream),
    )
    return [(other, decode(body)) for other, body in rows]


def first_events(database: Database) -> Iterator[tuple[str, Event]]:
    """Of every stream. Unchecked, and without those that cannot be read: naming damage is `verify`'s job."""
    for stream, body in database.query(
        "SELECT stream, CAST(body AS BLOB) FROM (SELECT DISTINCT stream FROM events) JOIN events USING (stream)"
        " WHERE seq = 0"
    ):
        with suppress(ValueError):
            yield stream, decode(body or b"")


def decisions_with_reply_ids(database: Database) -> Iterator[tuple[str, Decision]]:
    """With their streams, in the order in which they were stored. Unchecked."""
    for stream, body in database.connection.execute(
        "SELECT stream, CAST(body AS BLOB) FROM events"
        """ WHERE substr(body, 1, 18) = '{"kind":"decision"' AND instr(body, '"reply":')"""
    ):
        with suppress(ValueError):
            yield stream, msgspec.json.decode(body, type=Decision)


def read_streams(database: Database, prefix: str) -> list[Event]:
    """The events of all streams whose names begin so, such as `streams.REVIEW`."""
    return [event for stream in database.streams(prefix) for event in read_stream(database, stream)]


def intact_events(database: Database, streams: Iterable[str]) -> list[Event]:
    """Passes over damaged streams, for a caller that names damage in another way."""
    events = []
    for stream in streams:
        with suppress(DamagedStoreError):
            events += read_stream(database, stream)
    return events
