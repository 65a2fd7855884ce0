"""What a store already holds, read once and then kept up to date, so that no trial costs a scan."""

import os
from collections.abc import Iterable
from functools import cached_property
from sys import intern

from msgspec import Struct
from msgspec.structs import replace

from trajstore.base.home import without_home
from trajstore.importing.lineage import reply_key
from trajstore.importing.preparing import PART_DIGITS
from trajstore.store.database import Database
from trajstore.store.reading import decisions_with_reply_ids, first_events
from trajstore_schemas.events import Started
from trajstore_schemas.provenance import Imported, Reported


class Entry(Struct, gc=False):
    id: str
    run: str | None
    task: str | None
    attempt: int | None
    # The latest file that it was imported from. Empty for a trial that was recorded live.
    path: str = ""
    sha256: str = ""
    position: int = 0
    files: int = 0
    source: str = ""
    session: str | None = None
    supersedes: tuple[str, ...] = ()
    superseded_by: str | None = None
    # Met in this import, whether new or unchanged.
    seen_at: str | None = None


class Inventory:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.trials: dict[str, Entry] = {}
        self.reports: list[Reported] = []
        # The latest trial by the fingerprint of its whole conversation, and by that of its start.
        self.by_tip: dict[str, Entry] = {}
        self.by_start: dict[str, Entry] = {}
        # A file's trials by position, and the trial that a file is a part of. Both by the hash's first digits.
        self.by_file: dict[str, dict[int, Entry]] = {}
        self.by_part: dict[str, Entry] = {}
        # The latest trial by its file's path and its position there, and the trials by session and start time.
        self.by_place: dict[tuple[str, int], Entry] = {}
        self.by_session: dict[tuple[str | None, float | None], list[Entry]] = {}
        self._attempts: dict[str | None, dict[str, int]] = {}
        self._load()

    def add(self, trial_id: str, started: Started) -> Entry:
        entry = Entry(trial_id, started.run, started.task, started.attempt, source=intern(started.source))
        entry.session, self.trials[trial_id] = started.session, entry
        if started.session and started.time:
            self.by_session.setdefault((started.session, started.time), []).append(entry)
        return entry

    def note(self, event: Imported) -> None:
        entry = self.trials[event.trial]
        entry.run = intern(event.run) if event.run else entry.run
        entry.task = event.task or entry.task
        entry.attempt = entry.attempt if event.attempt is None else event.attempt
        entry.path, entry.sha256 = intern(without_home(event.path)), intern(event.sha256)
        entry.position, entry.files = event.position, max(entry.files, event.files, len(event.parts))
        self.by_place[entry.path, event.position] = entry
        entry.supersedes += event.supersedes
        for earlier in filter(None, map(self.trials.get, event.supersedes)):
            earlier.superseded_by = entry.id
        self.by_file.setdefault(event.sha256[:PART_DIGITS], {})[event.position] = entry
        self.by_part.update(dict.fromkeys(event.parts, entry))
        if event.lineage:
            self.by_start[event.lineage[0]] = self.by_tip[event.lineage[1]] = entry
        self._count_attempt(entry)

    def current(self, entry: Entry) -> Entry:
        """The trial itself, or the one that took its place. Merged stores could hold a circle."""
        met = {entry.id}
        while entry.superseded_by and entry.superseded_by not in met:
            met.add(entry.superseded_by)
            entry = self.trials[entry.superseded_by]
        return entry

    def next_attempt(self, run: str, task: str | None) -> int | None:
        return None if task is None else self._attempts.get(run, {}).get(task, 0) + 1

    def live(self) -> Iterable[Entry]:
        return (entry for entry in self.trials.values() if entry.superseded_by is None)

    @cached_property
    def reply_owners(self) -> dict[str, str]:
        """The trial that counts each reply's usage: the first that held it. Read only when a log has reply ids."""
        owners: dict[str, str] = {}
        for stream, event in decisions_with_reply_ids(self._database):
            if event.reply and stream in self.trials and (key := reply_key(event.reply, event.time)):
                owners.setdefault(key, self.trials[stream].id)
        return owners

    def _load(self) -> None:
        imports = []
        for stream, event in first_events(self._database):
            if isinstance(event, Started):
                self._count_attempt(self.add(stream, event))
            elif isinstance(event, Imported):
                imports.append(event)
            elif isinstance(event, Reported):
                self.reports.append(replace(event, path=os.path.expanduser(event.path)))
        self.reports.sort(key=lambda report: report.time)
        for event in sorted(imports, key=lambda event: event.time):
            if event.trial in self.trials:
                self.note(event)

    def _count_attempt(self, entry: Entry) -> None:
        if entry.task is not None:
            highest = self._attempts.setdefault(entry.run, {})
            highest[entry.task] = max(highest.get(entry.task, 0), entry.attempt or 1)
