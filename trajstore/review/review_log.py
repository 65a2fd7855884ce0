"""Every review event of a store, read once and then kept up to date."""

from contextlib import suppress

from trajstore.base.errors import DamagedStoreError
from trajstore.store.database import Database
from trajstore.store.positions import last_position, streams_after
from trajstore.store.reading import load_attachments, read_stream
from trajstore.store.streams import REVIEW
from trajstore_replay.labels.current import folded
from trajstore_schemas.codec import Event
from trajstore_schemas.labels import CauseAdded, Label, TaxonomyUsed, Withdrawn


class ReviewLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._position = 0
        self._lengths: dict[str, int] = {}
        self._by_trial: dict[str, list[Label | Withdrawn]] = {}
        self._reviewers: dict[str, str] = {}
        self.definitions: list[TaxonomyUsed | CauseAdded] = []
        self.refresh()

    def refresh(self) -> None:
        last = last_position(self._database)
        grown = streams_after(self._database, self._position) if self._position else self._database.streams(REVIEW)
        for stream in (stream for stream in grown if stream.startswith(REVIEW)):
            # The catalog reports the damage. One broken sitting must not stop all others.
            with suppress(DamagedStoreError):
                self._take(stream, read_stream(self._database, stream))
        self._position = last

    def events(self) -> list[Event]:
        return [*self.definitions, *(event for events in self._by_trial.values() for event in events)]

    def of_trial(self, trial: str) -> list[Label | Withdrawn]:
        """With those of the earlier imports that it took the place of."""
        trials = [trial]
        for one in trials:
            trials += [old for old in load_attachments(self._database, one).supersedes if old not in trials]
        return [event for one in trials for event in self._by_trial.get(one, ())]

    def reviewer(self, name: str) -> str:
        """The name as `current_labels` spells it, so that another letter case makes no second reviewer."""
        return self._reviewers.setdefault(folded(name), " ".join(name.split()))

    def _take(self, stream: str, events: list[Event]) -> None:
        for event in events[self._lengths.get(stream, 0) :]:
            if isinstance(event, Label | Withdrawn):
                self._by_trial.setdefault(event.trial, []).append(event)
                self._reviewers[folded(event.reviewer)] = min(event.reviewer, self.reviewer(event.reviewer))
            elif isinstance(event, TaxonomyUsed | CauseAdded):
                self.definitions.append(event)
        self._lengths[stream] = len(events)
