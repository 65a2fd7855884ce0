"""Stores a prepared trial with its side streams, unless the store has it already."""

import time
from collections import Counter
from sys import intern
from typing import Any

from msgspec.structs import asdict

from trajstore.base.home import without_home
from trajstore.importing.account import Account
from trajstore.importing.grading import add_grade
from trajstore.importing.identity import Identifier
from trajstore.importing.inventory import Entry, Inventory
from trajstore.importing.label_moving import LabelMover
from trajstore.importing.lineage import START
from trajstore.importing.preparing import PreparedTrial
from trajstore.importing.repeated_usage import RepeatedUsage
from trajstore.store import streams
from trajstore.store.database import Database
from trajstore.store.packing import blobs_named, decompress, pack
from trajstore.store.reading import read_stream
from trajstore_replay.text.display import counted
from trajstore_replay.text.secrets import Masker
from trajstore_schemas.codec import UnknownEvent
from trajstore_schemas.labels import Label
from trajstore_schemas.provenance import Imported


class Writer:
    def __init__(self, database: Database, ledger: Inventory, account: Account, run: str | None) -> None:
        self._database = database
        self._ledger = ledger
        self._account = account
        self._run = run
        self._moved: Counter[str | None] = Counter()
        self._outdated = self._exposed = 0
        self._identifier = Identifier(database, ledger)
        self._repeated = RepeatedUsage(database, ledger)
        self._labels = LabelMover(database)

    def store(self, trial: PreparedTrial) -> str:
        """Returns the id of the trial that stands for it. Call it inside a transaction."""
        known = self._identifier.same_trial(trial)
        earlier = [] if known else self._identifier.earlier_imports(trial)
        known = known or self._identifier.fuller_import(trial, earlier)
        if known is None:
            entry = self._add(trial, earlier)
        else:
            entry = self._ledger.current(known)
            self._account.unchanged += 1
            self._outdated += entry is not known and entry.sha256 == trial.sha256
            if entry.id == trial.id and entry.task != trial.task:
                self._account.warnings.append(f"{trial.path}: the same log is already there as task {entry.task!r}")
            if self._run and entry.run != self._run:
                self._move(entry, trial)
            if entry.id == trial.id:
                self._absorb_parts(entry, trial)
        entry.seen_at = intern(trial.path)
        if trial.outcome and (known is None or entry.id == trial.id):
            add_grade(self._database, entry.id, trial.outcome, "", is_new=known is None)
        if trial.labels and not any(self._database.head(_label_stream(one)) for one in (entry.id, *entry.supersedes)):
            labels = [
                Label(f"{entry.id}-{number}", entry.id, **asdict(label)) for number, label in enumerate(trial.labels)
            ]
            self._database.append(_label_stream(entry.id), labels)
        return entry.id

    def finish(self) -> None:
        if self._outdated:
            self._account.warnings.append(
                f"for {counted(self._outdated, 'trial')}, a later import with other settings or more files is kept;"
                " to go back, import into a new store"
            )
        if self._exposed:
            self._account.warnings.append(
                f"the earlier imports of {counted(self._exposed, 'trial')} were not masked, and stay in the store;"
                " `trajstore redact` writes a copy without their secrets"
            )
        for run, count in self._moved.items():
            self._account.warnings.append(
                f"{counted(count, 'trial')} already in the store moved from run {run!r} to {self._run!r}:"
                " a trial belongs to one run"
            )

    def _add(self, trial: PreparedTrial, earlier: list[Entry]) -> Entry:
        started, ledger, account = trial.started, self._ledger, self._account
        parts = {entry.id for entry in self._identifier.parts_imported_alone(trial)}
        # A log that has grown keeps the place that it was given.
        before = next((entry for entry in earlier if entry.task == trial.task and entry.id not in parts), None)
        kept = before.run if before else None
        if before and kept and started.source != before.source == kept.partition("/")[0]:
            # An earlier release took it for another agent's log, and named the run after that agent.
            kept = None
        # A log that was first seen before any reply was named without its model.
        run = self._run or (kept if kept and kept != started.agent else trial.run)
        attempt = started.attempt
        if attempt is None:
            attempt = before.attempt if before and before.run == run else ledger.next_attempt(run, trial.task)
        superseded = tuple(sorted({one for entry in earlier for one in (entry.id, *entry.supersedes)}))
        imported = Imported(
            trial.id,
            without_home(trial.path),
            trial.sha256,
            time.time(),
            run=None if run == started.run else run,
            task=None if started.task else trial.task,
            attempt=None if attempt == started.attempt else attempt,
            supersedes=superseded,
            counted_elsewhere=self._repeated.counted_elsewhere(trial, superseded),
            position=trial.position,
            parts=trial.parts,
            lineage=(trial.fingerprints[START], trial.fingerprints[-1]),
            files=trial.files,
        )
        self._database.append_packed(trial.id, trial.packed)
        self._database.append_packed(streams.side_stream(trial.id, "import"), pack([imported]))
        entry = ledger.add(trial.id, started)
        for one in earlier:
            self._labels.move(one, trial.id)
        self._exposed += bool(trial.masked) and any(map(self._holds_secret, earlier))
        ledger.note(imported)
        account.imported += 1
        account.superseded += len(earlier)
        account.masked += trial.masked
        account.formats[trial.format] = account.formats.get(trial.format, 0) + 1
        account.runs[run] = account.runs.get(run, 0) + 1
        return entry

    def _move(self, entry: Entry, trial: PreparedTrial) -> None:
        assert self._run is not None
        self._moved[entry.run] += 1
        attempt = self._ledger.next_attempt(self._run, entry.task) if trial.started.attempt is None else None
        self._amend(entry, trial, run=self._run, attempt=attempt)

    def _absorb_parts(self, entry: Entry, trial: PreparedTrial) -> None:
        """An earlier release took some files of a run for trials of their own."""
        parts = [
            one for one in self._identifier.parts_imported_alone(trial) if one is not entry and not one.superseded_by
        ]
        for part in parts:
            self._labels.move(part, entry.id)
        if parts:
            self._amend(entry, trial, supersedes=tuple(one for part in parts for one in (part.id, *part.supersedes)))
            self._account.superseded += len(parts)

    def _amend(self, entry: Entry, trial: PreparedTrial, **facts: Any) -> None:
        amended = Imported(
            entry.id, without_home(trial.path), trial.sha256, time.time(), position=trial.position, **facts
        )
        self._database.append(streams.side_stream(entry.id, "import"), [amended])
        self._ledger.note(amended)

    def _holds_secret(self, entry: Entry) -> bool:
        masker, events = Masker(), read_stream(self._database, entry.id)
        blobs = self._database.compressed_blobs([blob for event in events for blob in blobs_named(event)])
        return any(masker.event(event)[1] for event in events if not isinstance(event, UnknownEvent)) or any(
            masker.content(decompress(data))[1] for _, data in blobs if data
        )


def _label_stream(trial: str) -> str:
    """The same in every store, so that merging does not repeat the labels."""
    return f"{streams.REVIEW}published-{trial}"
