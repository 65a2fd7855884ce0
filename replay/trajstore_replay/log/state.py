"""A trial's state, as the fold leaves it. `seq` is an event's position in the stream, from 0."""

from collections.abc import Callable

from msgspec import Struct

from trajstore_schemas.base import Text
from trajstore_schemas.events import (
    Call,
    Change,
    Claim,
    Decision,
    Ended,
    Evidence,
    Gap,
    Message,
    Notice,
    Result,
    Started,
)

BlobReader = Callable[[str], bytes]


class CallState(Struct, gc=False):
    call: Call
    seq: int
    step: int
    # The hashed revisions when it began and when it ended.
    before: str | None
    after: str | None = None
    # The latest word on it. The call is still open while `end_seq` is None.
    result: Result | None = None
    end_seq: int | None = None
    evidence: Evidence | None = None


class Step(Struct, gc=False):
    """One decision with the calls that it made, or a claim."""

    number: int
    seq: int
    decision: Decision
    # What the agent was told since the step before.
    messages: list[Message]
    calls: list[CallState] = []
    claim: Claim | None = None


class SnapshotState(Struct, gc=False):
    seq: int
    # 0 for the initial state. A change found after a step's calls ended counts towards the next step.
    step: int
    revision: str
    changes: tuple[Change, ...]
    # The call at whose end it was found. None: it was found between calls.
    call: CallState | None
    # Known to be someone else's work, such as another conversation's in the same folder.
    outside: bool = False


class TrialState(Struct):
    id: str
    started: Started
    read_blob: BlobReader
    steps: list[Step] = []
    # In the order in which they began.
    calls: list[CallState] = []
    snapshots: list[SnapshotState] = []
    # Messages that no step followed.
    last_messages: list[Message] = []
    gaps: list[Gap] = []
    notices: list[Notice] = []
    unknown_kinds: list[str] = []
    ended: Ended | None = None

    @property
    def hashed(self) -> bool:
        return bool(self.snapshots)

    @property
    def secrets_masked(self) -> int:
        return sum(notice.count for notice in self.notices if notice.topic == "masked")

    def text(self, text: Text | None) -> str:
        if isinstance(text, str):
            return text
        return "" if text is None else self.read_blob(text.blob).decode(errors="replace")

    def content(self, file: Change) -> bytes | None:
        """A file's stored bytes, masked if it was. None when they were withheld."""
        if file.digest is None or file.withheld:
            return None
        return self.read_blob(file.masked or file.digest)

    def revision_at(self, step: int | None = None) -> str | None:
        """The hashed revision after a step (0: at the start; None: at the end)."""
        snapshots = self._snapshots_through(step)
        return snapshots[-1].revision if snapshots else None

    def files_at(self, step: int | None = None) -> dict[str, Change]:
        """The files after a step (0: at the start; None: at the end)."""
        return _files(self._snapshots_through(step))

    def files_of(self, revision: str) -> dict[str, Change]:
        position = [snapshot.revision for snapshot in self.snapshots].index(revision)
        return _files(self.snapshots[: position + 1])

    def _snapshots_through(self, step: int | None) -> list[SnapshotState]:
        """Always a prefix: where calls overlap, a step can end after a later one, whose changes are on disk by then."""
        within = (end for end, snapshot in enumerate(self.snapshots, 1) if step is None or snapshot.step <= step)
        return self.snapshots[: max(within, default=0)]


def _files(snapshots: list[SnapshotState]) -> dict[str, Change]:
    latest = {change.path: change for snapshot in snapshots for change in snapshot.changes}
    return {path: change for path, change in latest.items() if change.digest is not None}
