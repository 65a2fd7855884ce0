"""An open store: the one write path, and raw reads. Checked reads are in `reading`."""

import sqlite3
from collections.abc import Iterable, Mapping
from itertools import count, repeat

import msgspec

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.store import opening
from trajstore.store.packing import Packed, pack
from trajstore.store.store_file import StoreFile
from trajstore_replay.log.hashing import chain, genesis
from trajstore_schemas.codec import KnownEvent

# (seq, body, hash)
Row = tuple[int, bytes, str]

_INSERT_BLOB = "INSERT OR IGNORE INTO blobs VALUES (?, ?)"
_INSERT_EVENT = "INSERT OR ROLLBACK INTO events VALUES (?, ?, CAST(? AS TEXT), ?)"
_SELECT_ROWS = "SELECT seq, CAST(body AS BLOB), hash FROM events WHERE stream = ?"
_ENDED = b'{"kind":"ended"'


class TrialEndedError(TrajstoreError):
    """An ended trial never grows."""


class Database(StoreFile):
    # (stream, length, head hash), once it is committed
    _last_append: tuple[str, int, str] | None = None

    def append(self, stream: str, events: Iterable[KnownEvent]) -> int:
        """Returns the stream's new length."""
        try:
            packed = pack(events)
        except ValueError as error:
            raise TrajstoreError(f"{self.name}: nothing was stored: {error}") from None
        return self.append_packed(stream, packed)

    def append_packed(self, stream: str, packed: Packed) -> int:
        with self._threads:
            head = self._insert_alone(stream, packed) or self.atomically(lambda: self._insert(stream, packed))
            settled = packed.bodies and not self.connection.in_transaction and not packed.bodies[-1].startswith(_ENDED)
            self._last_append = (stream, *head) if settled else None
        return head[0]

    def put_blobs(self, compressed: Mapping[str, bytes]) -> None:
        """One that is already there is passed over."""
        self.atomically(lambda: self.connection.executemany(_INSERT_BLOB, compressed.items()))

    def streams(self, prefix: str = "") -> list[str]:
        """Sorted, so that a trial's side streams follow it."""
        within = "WHERE stream >= ?1 AND stream < ?1 || char(1114111)" if prefix else ""
        sql = f"SELECT CAST(stream AS BLOB) FROM events {within} GROUP BY stream ORDER BY stream"
        # Damage can leave a name that is not text. No rows are found under it, which `verify` reports.
        return [(name or b"").decode(errors="replace") for (name,) in self.query(sql, [prefix] * bool(prefix))]

    def rows(self, stream: str, start: int | None = None) -> list[Row]:
        """As stored, unchecked."""
        if start is None:
            return self.query(f"{_SELECT_ROWS} ORDER BY seq", (stream,))
        return self.query(f"{_SELECT_ROWS} AND seq >= ? ORDER BY seq", (stream, start))

    def row(self, stream: str, seq: int) -> Row | None:
        rows = self.query(f"{_SELECT_ROWS} AND seq = ?", (stream, seq))
        return rows[0] if rows else None

    def head(self, stream: str) -> tuple[int, str] | None:
        """The stream's length and last hash, or None if there is no such stream."""
        rows = self.query("SELECT seq + 1, hash FROM events WHERE stream = ? ORDER BY seq DESC LIMIT 1", (stream,))
        return rows[0] if rows else None

    def latest(self, stream: str, kind: str) -> Row | None:
        """The stream's last event of a kind, unchecked."""
        opening_bytes = f'{{"kind":"{kind}"'
        rows = self.query(
            f"{_SELECT_ROWS} AND substr(body, 1, ?) = ? ORDER BY seq DESC LIMIT 1",
            (stream, len(opening_bytes), opening_bytes),
        )
        return rows[0] if rows else None

    def compressed_blob(self, digest: str) -> bytes | None:
        rows = self.query("SELECT CAST(data AS BLOB) FROM blobs WHERE hash = ?", (digest,))
        return rows[0][0] if rows else None

    def compressed_blobs(self, digests: list[str]) -> list[tuple[str, bytes | None]]:
        """Each digest with its data, in one query."""
        sql = "SELECT value, CAST(data AS BLOB) FROM json_each(?) LEFT JOIN blobs ON hash = value"
        return self.query(sql, (msgspec.json.encode(digests).decode(),))

    def has_blob(self, digest: str) -> bool:
        return bool(self.query("SELECT 1 FROM blobs WHERE hash = ?", (digest,)))

    def _insert(self, stream: str, packed: Packed) -> tuple[int, str]:
        """Returns the stream's new length and head hash."""
        connection = self.connection
        last = connection.execute(
            "SELECT seq + 1, hash, CAST(substr(body, 1, 15) AS BLOB) FROM events WHERE stream = ?"
            " ORDER BY seq DESC LIMIT 1",
            (stream,),
        ).fetchone()
        length, previous, beginning = last or (0, genesis(stream), b"")
        bodies = packed.bodies
        if bodies and any(map(bytes.startswith, (beginning, *bodies[:-1]), repeat(_ENDED))):
            raise TrialEndedError(f"{self.name}: trial {stream} has ended, so nothing can be added to it.")
        hashes = chain(previous, bodies)
        if packed.blobs:
            connection.executemany(_INSERT_BLOB, packed.blobs.items())
        # sqlite3 looks for an adapter for each `bytes`, and for no `bytearray`.
        connection.executemany(_INSERT_EVENT, zip(repeat(stream), count(length), map(bytearray, bodies), hashes))
        return length + len(bodies), hashes[-1] if hashes else previous

    def _insert_alone(self, stream: str, packed: Packed) -> tuple[int, str] | None:
        """One event straight after our own last one takes a single statement. None if it cannot be done so."""
        last, connection = self._last_append, self._connection
        if not (last and connection) or last[0] != stream or connection.in_transaction:
            return None
        if packed.blobs or len(packed.bodies) != 1:
            return None
        hashes = chain(last[2], packed.bodies)
        try:
            with self._write_lock():
                self._require_in_place()
                before = connection.total_changes
                stored = connection.execute(_INSERT_EVENT, (stream, last[1], packed.bodies[0], hashes[0])).rowcount
                if (stored, connection.total_changes - before) != (1, 1):
                    # Only a trigger that was added since the last transaction can do that.
                    self._require_own_schema(connection)
                    raise DamagedStoreError(f"{self.name}: another program prevented the event from being stored.")
        except sqlite3.IntegrityError:
            # Another writer has taken that position.
            return None
        except (sqlite3.DatabaseError, TimeoutError) as error:
            raise opening.explain(error, self.name) from None
        return last[1] + 1, hashes[0]
