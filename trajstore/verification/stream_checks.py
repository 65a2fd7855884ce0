"""Verifies one trial with its side streams. Memory is bounded by the largest trial."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from msgspec import Struct

from trajstore.base.errors import DamagedStoreError
from trajstore.store.database import Database
from trajstore.store.reading import Blobs, StreamDamage, blobs_needed, checked_events, fold_events
from trajstore.store.streams import trial_of
from trajstore_replay.log.attachments import attachments
from trajstore_replay.verdict.afterwards import with_attachments
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.codec import Event
from trajstore_schemas.events import Snapshot
from trajstore_schemas.integrity import Problem
from trajstore_schemas.judgement import Judgement

_REMEMBERED_BLOBS = 200_000
_BLOB = re.compile(r'\{"blob":"([^"]*)')


class Checked(Struct):
    """The result for a trial and its side streams, or for one stream of another kind."""

    judgement: Judgement | None = None
    problems: list[Problem] = []
    events: int = 0
    supersedes: list[str] = []


def stream_groups(streams: Sequence[str]) -> Iterator[list[str]]:
    """Sorted streams, with each trial's together."""
    return (list(group) for _, group in groupby(streams, key=lambda stream: trial_of(stream) or stream))


class StreamChecker:
    def __init__(self, database: Database, *, strict: bool = False) -> None:
        self._database = database
        self._strict = strict
        self._blobs = Blobs(database)
        # Trials of one task share most of their files, and each is checked once.
        self._sound_blobs: set[str] = set()

    def check(self, group: Sequence[str]) -> Checked:
        checked = Checked()
        trial_id = trial_of(group[0])
        side_events: list[Event] = []
        for stream in group:
            try:
                events = self.read(stream, checked)
                if stream == trial_id:
                    trial = fold_events(stream, events, self._blobs)
                    checked.judgement = judge(trial, strict=self._strict)
                else:
                    side_events += events
            except DamagedStoreError as error:
                seq, reason = (error.seq, error.reason) if isinstance(error, StreamDamage) else (None, str(error))
                checked.problems.append(Problem(self._database.name, trial_id, stream, seq, reason))
                if stream == trial_id:
                    checked.judgement = Judgement(
                        stream, None, "unknown", "inferred", f"the record is damaged: {reason}"
                    )
        if trial_id is not None and checked.judgement is None:
            checked.problems.append(Problem(self._database.name, trial_id, trial_id, 0, "the whole trial is missing"))
        if side_events and checked.judgement is not None:
            attached = attachments(side_events)
            checked.supersedes = attached.supersedes
            checked.judgement = with_attachments(checked.judgement, attached)
        return checked

    def read(self, stream: str, checked: Checked) -> list[Event]:
        """The stream's events, with its chain and every blob that it stands on checked."""
        rows = self._database.rows(stream)
        if not rows:
            raise StreamDamage(stream, None, "the stream's name is damaged")
        checked.events += len(rows)
        events = checked_events(stream, rows)
        if len(self._sound_blobs) > _REMEMBERED_BLOBS:
            self._sound_blobs.clear()
        # Texts are found and read in one go. Damage is left for the pass below, which finds the event that it touches.
        naming = events
        with suppress(DamagedStoreError):
            named = _BLOB.findall(b"".join([row[1] for row in rows]).decode(errors="replace"))
            texts = list(set(named) - self._sound_blobs)
            self._blobs.read_many(texts)
            self._sound_blobs.update(texts)
            naming = [event for event in events if type(event) is Snapshot]
        for event in naming:
            try:
                for digest in blobs_needed(event, self._blobs):
                    if digest not in self._sound_blobs:
                        self._blobs(digest)
                        self._sound_blobs.add(digest)
            except (DamagedStoreError, ValueError) as error:
                raise StreamDamage(stream, events.index(event), str(error)) from None
        return events
