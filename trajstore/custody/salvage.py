"""Copies whatever still matches its hashes out of a damaged store."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.custody.copying import Copier
from trajstore.custody.sqlite_pages import table_rows
from trajstore.store.database import Database, TrialEndedError
from trajstore.store.drafts import filling, new_store
from trajstore.store.packing import Packed, decompress
from trajstore.store.positions import in_stored_order, last_position
from trajstore.store.reading import has_ended
from trajstore.store.streams import REVIEW, is_trial, review_stream, trial_of
from trajstore.verification.stream_checks import StreamChecker, stream_groups
from trajstore_replay.log.hashing import blob_hash, event_hash, genesis
from trajstore_schemas.codec import decode

# seq -> each (body, hash) that was found there
_Found = dict[int, list[tuple[bytes, str]]]


class Salvaged(Struct):
    trials: int = 0
    events: int = 0
    # stream -> why it was left out, or how much of it was
    lost: dict[str, str] = {}
    # Copied trials with no end event: they were still running, or lost their tail.
    unfinished: list[str] = []


def salvage(db: Path, out: Path) -> Salvaged:
    """The damaged file is read as plain bytes, so SQLite neither refuses it nor changes it."""
    if not db.is_file():
        raise TrajstoreError(f"{db}: no such store. Check the path.")
    account = Salvaged()
    with new_store(out, [db]) as target, filling(Path(target.path).with_name("found.db")) as scratch:
        _gather(os.path.realpath(db), scratch)
        streams = scratch.query("SELECT stream FROM temp.found GROUP BY stream ORDER BY min(position)")
        for (stream,) in streams:
            _rebuild(scratch, stream, account)
        if not last_position(scratch):
            raise TrajstoreError(f"{db}: no intact stream was found in it. Is it a trajstore store?")
        _copy_sound(scratch, target, account)
    return account


def _gather(path: str, scratch: Database) -> None:
    scratch.query("CREATE TEMP TABLE found (position, stream, seq, body, hash)")
    for position, values in table_rows(path):
        with suppress(ValueError):
            match values:
                case [bytes(stream), int(seq), bytes(body), bytes(stored)]:
                    row = (position, stream.decode(), seq, body, stored.decode(errors="replace"))
                    scratch.query("INSERT INTO temp.found VALUES (?, ?, ?, ?, ?)", row)
                case [bytes(), bytes(data)]:
                    # Filed under its true hash, so a damaged blob cannot stand in for a sound one.
                    scratch.put_blobs({blob_hash(decompress(data)): data})
    scratch.query("CREATE INDEX temp.found_stream ON found (stream)")


def _rebuild(scratch: Database, stream: str, account: Salvaged) -> None:
    found: _Found = defaultdict(list)
    for seq, body, stored in scratch.query("SELECT seq, body, hash FROM temp.found WHERE stream = ?", [stream]):
        found[seq].append((body, stored))
    bodies: list[bytes] = []
    previous = genesis(stream)
    while link := next((row for row in found.get(len(bodies), ()) if event_hash(previous, row[0]) == row[1]), None):
        bodies.append(link[0])
        previous = link[1]
    whole = len(bodies) == len(found)
    if whole or (stream.startswith(REVIEW) and bodies):
        try:
            scratch.append_packed(stream, Packed(bodies, {}))
        except TrialEndedError:
            account.lost[stream] = "an event follows the trial's end"
    if whole:
        return
    account.lost[stream] = f"event {len(bodies)} is missing or does not match its hash"
    if stream.startswith(REVIEW):
        # Labels do not depend on their order, so those beyond the break live on in a stream of their own.
        later = _sound_after(found, len(bodies))
        scratch.append_packed(review_stream(), Packed(later, {}))
        account.lost[stream] += f"; the review session's {len(bodies) + len(later):,} intact events were kept"


def _sound_after(found: _Found, broken: int) -> list[bytes]:
    """The events that match their hash, given the hash that is stored before them."""
    sound = []
    for seq in sorted(seq for seq in found if seq > broken):
        for body, stored in dict.fromkeys(found[seq]):
            if any(event_hash(previous, body) == stored for _, previous in found.get(seq - 1, ())):
                with suppress(ValueError):
                    decode(body)
                    sound.append(body)
    return sound


def _copy_sound(scratch: Database, target: Database, account: Salvaged) -> None:
    checker, copier = StreamChecker(scratch), Copier(scratch, target)
    unsound = set()
    for group in stream_groups(scratch.streams()):
        for problem in checker.check(group).problems:
            unsound.add(problem.stream)
            account.lost.setdefault(problem.stream or group[0], problem.problem)
    for stream in in_stored_order(scratch):
        if stream not in unsound and (trial_of(stream) or stream) not in unsound:
            copier.copy(stream)
            if is_trial(stream) and not has_ended(scratch, stream):
                account.unfinished.append(stream)
    account.trials, account.events = copier.copied.added, copier.copied.events
