"""Appends to one live trial, and keeps its snapshots true when threads and processes record at once."""

import os
import re
import threading
import time
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import cache_folder, write_private
from trajstore.store.database import Database
from trajstore.store.packing import compress
from trajstore.store.reading import Blobs, checked_events, load_trial, no_such_trial
from trajstore.workspace.ignore import freeze_rules
from trajstore.workspace.scanning import Known, Workspace
from trajstore_replay.log.hashing import blob_hash
from trajstore_replay.log.tree import Tree
from trajstore_replay.text.secrets import MASK, Masker
from trajstore_schemas.codec import KnownEvent
from trajstore_schemas.events import Change, Ended, Notice, Snapshot, Started

_PENDING_BYTES = 32 * 2**20
_OPTIMISTIC_SCANS = 3

# Makes the events that belong with an observation, given the revision found (None if nothing is hashed).
EventsAt = Callable[[str | None], Iterable[KnownEvent]]


class _State(msgspec.Struct):
    """The workspace as of the snapshot with that hash."""

    snapshot_hash: str | None
    revision: str | None
    known: Known


class Recorder:
    """`remember` keeps what scans learn in the user's cache, for recorders that live for one call only."""

    def __init__(
        self, database: Database, trial_id: str, started: Started, masker: Masker | None, *, remember: bool = False
    ) -> None:
        self.database = database
        self.trial_id = trial_id
        self.started = started
        # Tells which of the changed paths are someone else's work.
        self.outside: Callable[[Sequence[Change]], Container[str]] = lambda changes: ()
        self._masker = masker
        self._remembers, self._memory = remember, os.path.join(cache_folder(), "workspaces", trial_id)
        self._scanning = threading.RLock()
        self._state: _State | None = None
        self._pending: dict[str, bytes] = {}
        self._pending_bytes = 0
        self._masked_in_files = 0
        rules = started.ignore_rules
        rules = rules if isinstance(rules, str) else Blobs(database)(rules.blob).decode()
        # Frozen rules are never empty, so they also tell that the trial is hashed.
        self._workspace = Workspace(started.workspace, rules) if started.workspace and rules else None

    @classmethod
    def start(
        cls,
        database: Database,
        trial_id: str,
        started: Started,
        masker: Masker | None,
        *,
        remember: bool = False,
        earlier_copy: str | None = None,
    ) -> "Recorder":
        """Freezes the ignore rules of `started.workspace` and stores the start with the first snapshot.

        If another process starts the same trial first, that one is joined. An `earlier_copy` is a folder that holds
        the files as they were when the work began; the first snapshot is then of that.
        """
        if started.workspace is not None:
            if not os.path.isdir(started.workspace):
                raise TrajstoreError(f"{started.workspace}: the workspace is not a folder.")
            root = os.path.realpath(started.workspace)
            started = replace(started, workspace=root, ignore_rules=freeze_rules(root, started.policy.ignore))
        recorder = cls(database, trial_id, started, masker, remember=remember)
        state = recorder._state = _State(None, None, Known(Tree()))
        workspace = recorder._workspace
        if earlier_copy and workspace and isinstance(started.ignore_rules, str):
            recorder._workspace = Workspace(earlier_copy, started.ignore_rules)
        snapshots = recorder._scan(state, call=None, rehash=True)
        if earlier_copy:
            recorder._workspace, state.known = workspace, Known(state.known.tree)
        with database.transaction():
            if database.head(trial_id) is not None:
                return cls.join(database, trial_id, masker, remember=remember)
            recorder._commit(state, snapshots, [started], snapshot_first=False)
        recorder._remember()
        return recorder

    @classmethod
    def join(cls, database: Database, trial_id: str, masker: Masker | None, *, remember: bool = False) -> "Recorder":
        return cls(database, trial_id, start_of(database, trial_id), masker, remember=remember)

    def append(self, *events: KnownEvent) -> None:
        """Masks and stores events, without a look at the workspace."""
        self.database.append(self.trial_id, self._with_notice(events, 0))

    def record(self, *events: KnownEvent, call: str | None = None, rehash: bool = False) -> None:
        """`observe`, for events that do not name the revision."""
        self.observe(lambda revision: events, call=call, rehash=rehash)

    def stop_looking(self) -> None:
        """For a workspace that was put away: the trial keeps the files that it last saw."""
        self._workspace = None

    def masked(self, event: KnownEvent) -> KnownEvent:
        """For an event that goes into a side stream."""
        return event if self._masker is None else self._masker.event(event)[0]

    def observe(
        self, events_at: EventsAt | None = None, *, call: str | None = None, rehash: bool = False
    ) -> str | None:
        """Stores a snapshot if the workspace changed, and with it, atomically, the events. Returns the revision.

        `call` is the call that is just ending. `rehash` reads every file, as evidence and claims require.
        """
        if self._workspace is None:
            if events_at is not None:
                self.append(*events_at(None))
            return None
        with self._scanning:
            # Scanning without the store's lock lets other trials write meanwhile.
            for _ in range(_OPTIMISTIC_SCANS):
                if (state := self._try_observing(events_at, call, rehash)) is not None:
                    return state.revision
            state = self.database.atomically(lambda: self._try_observing(events_at, call, rehash))
            assert state is not None
            return state.revision

    def _try_observing(self, events_at: EventsAt | None, call: str | None, rehash: bool) -> _State | None:
        """None if another recorder stored a snapshot during the scan."""
        state = self._current_state()
        # The scan runs the state ahead of the store, so it is kept only if the commit succeeds.
        self._state = None
        snapshots = self._scan(state, call, rehash)
        events = list(events_at(state.revision)) if events_at else []

        def commit() -> bool:
            if self._latest_snapshot_hash() != state.snapshot_hash:
                return False
            self._commit(state, snapshots, events, snapshot_first=True)
            return True

        if not self.database.atomically(commit):
            return None
        self._state = state
        if events and isinstance(events[-1], Ended):
            self.forget()
        else:
            self._remember()
        return state

    def _scan(self, state: _State, call: str | None, rehash: bool) -> list[Snapshot]:
        if self._workspace is None:
            return []
        self._pending, self._pending_bytes, self._masked_in_files = {}, 0, 0
        scan = self._workspace.scan(state.known, self._keep, rehash=rehash)
        state.known.signatures = scan.signatures
        if not scan.changes and state.revision is not None:
            return []
        outside = self.outside(scan.changes)
        theirs = tuple(change for change in scan.changes if change.path in outside)
        own = tuple(change for change in scan.changes if change.path not in outside)
        parts: list[tuple[str | None, tuple[Change, ...]]] = [("", theirs)] if theirs else []
        parts += [(call, own)] if own or not theirs else []
        snapshots = [Snapshot(state.known.tree.apply(changes), changes, by, time.time()) for by, changes in parts]
        state.revision = snapshots[-1].revision
        return snapshots

    def _keep(self, change: Change, content: bytes) -> Change:
        if self._masker is not None:
            content, count = self._masker.content(content)
            if count:
                change = replace(change, masked=blob_hash(content))
                self._masked_in_files += count
        digest = change.masked or change.digest or ""
        if digest not in self._pending and not self.database.has_blob(digest):
            self._pending[digest] = compress(content)
            self._pending_bytes += len(self._pending[digest])
            if self._pending_bytes > _PENDING_BYTES:
                self.database.put_blobs(self._pending)
                self._pending, self._pending_bytes = {}, 0
        return change

    def _commit(
        self, state: _State, snapshots: list[Snapshot], events: Sequence[KnownEvent], *, snapshot_first: bool
    ) -> None:
        if not snapshots:
            self.append(*events)
            return
        masked = self._with_notice(events, self._masked_in_files)
        self.database.put_blobs(self._pending)
        self._pending = {}
        self.database.append(self.trial_id, [*snapshots, *masked] if snapshot_first else [*masked, *snapshots])
        state.snapshot_hash = self._latest_snapshot_hash()

    def _with_notice(self, events: Sequence[KnownEvent], count: int) -> Sequence[KnownEvent]:
        if self._masker is None:
            return events
        masked: list[KnownEvent] = []
        for event in events:
            try:
                hidden, found = self._masker.event(event)
            except ValueError as error:
                raise TrajstoreError(f"{self.database.name}: nothing was stored: {error}") from None
            if isinstance(event, Started):
                # They are file names, and every recorder of the trial must read the same rules.
                hidden = replace(hidden, ignore_rules=event.ignore_rules)
            masked.append(hidden)
            count += found
        if count:
            ends = bool(masked) and isinstance(masked[-1], Ended)
            masked.insert(len(masked) - ends, Notice("masked", count=count))
        return masked

    def _latest_snapshot_hash(self) -> str | None:
        row = self.database.latest(self.trial_id, "snapshot")
        return row[2] if row else None

    def _current_state(self) -> _State:
        latest = self._latest_snapshot_hash()
        state = self._state if self._state and self._state.snapshot_hash == latest else self._recall()
        if state is not None and state.snapshot_hash == latest:
            return state
        tree = Tree()
        revision = tree.apply(load_trial(self.database, self.trial_id).files_at().values())
        # If a snapshot has come since `latest` was read, the commit sees that and the scan is repeated.
        return _State(latest, revision, Known(tree))

    def _recall(self) -> _State | None:
        if self._remembers:
            with suppress(OSError, ValueError), open(self._memory, "rb") as file:
                return msgspec.msgpack.decode(file.read(), type=_State)
        return None

    def _remember(self) -> None:
        if self._remembers and self._workspace is not None:
            with suppress(OSError):
                write_private(self._memory, msgspec.msgpack.encode(self._state))

    def forget(self) -> None:
        """Drops what was remembered of the workspace, once the trial has ended."""
        with suppress(OSError):
            os.unlink(self._memory)


def start_of(database: Database, trial_id: str) -> Started:
    """With the real name of its workspace."""
    first = database.row(trial_id, 0)
    started = checked_events(trial_id, [first])[0] if first else None
    if not isinstance(started, Started):
        raise no_such_trial(database, trial_id)
    if started.workspace and started.ignore_rules:
        started = replace(started, workspace=_located(started.workspace))
    return started


def _located(recorded: str) -> str:
    """The workspace's real name. The recorded one has stray bytes spelt out, and a pattern may have masked a part."""
    unspelt = re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda match: chr(int(match[1], 16)), recorded)
    if os.path.isdir(recorded) or MASK not in recorded:
        return recorded if os.path.isdir(recorded) else unspelt
    shape, place = ".+".join(map(re.escape, unspelt.split(MASK))), os.getcwd()
    # From the top, since a mask at the end of the name would match every folder below the workspace too.
    for end in re.finditer("/|$", place):
        if re.fullmatch(shape, place[: end.start()]):
            return place[: end.start()]
    raise TrajstoreError(
        f"{recorded}: the workspace's name was masked, so the trial can be joined only from inside it."
    )
