"""The new trial of a replay. It reaches the store whole or not at all, so an interruption leaves no half of one."""

import time

from msgspec.structs import replace

from trajstore.store.database import Database
from trajstore.store.packing import Packed, compress, pack
from trajstore.store.streams import random_id, side_stream
from trajstore.workspace.inotify import FolderWatch
from trajstore.workspace.scanning import Known, Workspace
from trajstore_replay.log.hashing import blob_hash
from trajstore_replay.log.tree import Tree
from trajstore_replay.text.secrets import Masker
from trajstore_schemas.afterwards import Replayed
from trajstore_schemas.codec import KnownEvent
from trajstore_schemas.events import Change, Snapshot

_PENDING_BYTES = 64 * 2**20


class ReplayRecord:
    def __init__(
        self, database: Database, workspace: Workspace, masker: Masker | None, watch: FolderWatch | None
    ) -> None:
        self.id = random_id()
        self.revision: str | None = None
        self.files: dict[str, Change] = {}
        self._database, self._workspace, self._masker = database, workspace, masker
        self._known = Known(Tree())
        self._watch = watch
        self._packed = Packed([], {})
        self._pending_bytes = 0

    def add(self, event: KnownEvent, *, mask: bool = True) -> None:
        packed = pack([self._masker.event(event)[0] if self._masker and mask else event])
        self._packed.bodies += packed.bodies
        for digest, data in packed.blobs.items():
            self._hold(digest, data)

    def observe(self, call: str | None) -> list[Change]:
        """Adds a snapshot if the workspace has changed. Without a `call`, every file is looked at."""
        only = self._watch.written_to() if self._watch else None
        # A folder that cannot be entered counts as a file of its parent, but only in a whole scan.
        if call is None or (only and any(file.withheld == "unreadable" for file in self.files.values())):
            only = None
        scan = self._workspace.scan(self._known, self._keep, only=only)
        self._known.signatures = scan.signatures
        if self._watch and only is None:
            self._watch.watch(scan.signatures)
        if scan.changes or self.revision is None:
            self.revision = self._known.tree.apply(scan.changes)
            self.add(Snapshot(self.revision, tuple(scan.changes), call, time.time()), mask=False)
        for change in scan.changes:
            self.files[change.path] = change
            if change.digest is None:
                del self.files[change.path]
        return scan.changes

    def store(self, replayed: Replayed) -> Replayed:
        replayed = self._masker.event(replayed)[0] if self._masker else replayed

        def append() -> None:
            self._database.append_packed(self.id, self._packed)
            self._database.append(side_stream(replayed.trial, "replay"), [replayed])

        self._database.atomically(append)
        return replayed

    def _keep(self, change: Change, content: bytes) -> Change:
        content, count = self._masker.content(content) if self._masker else (content, 0)
        change = replace(change, masked=blob_hash(content)) if count else change
        digest = change.masked or change.digest or ""
        if digest not in self._packed.blobs and not self._database.has_blob(digest):
            self._hold(digest, compress(content))
        return change

    def _hold(self, digest: str, data: bytes) -> None:
        self._packed.blobs[digest] = data
        self._pending_bytes += len(data)
        if self._pending_bytes > _PENDING_BYTES:
            self._database.put_blobs(self._packed.blobs)
            self._packed.blobs, self._pending_bytes = {}, 0
