"""What a history of revisions tells, whether it is hashed or inferred."""

from collections.abc import Collection, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from trajstore_replay.log.state import CallState

# How much a file's change matters to earlier evidence. "unsure": the log does not show whether it is a change.
Weight = Literal["material", "unsure", "harmless", "scratch"]
# "delegated": a subagent's work, which may include checks. "restore": it put back an earlier state, which may differ
# more from the one before than the log shows. "harmless" and "scratch": it can have made only such a change.
DoubtKind = Literal["opaque", "delegated", "restore", "harmless", "scratch"]


class FileChange(Struct):
    step: int
    at: int
    paths: tuple[str, ...]
    # The revision that it led to.
    revision: str
    # It was found between calls, so it need not be the agent's.
    between_calls: bool = False
    # Another conversation made it.
    by_others: bool = False


class Doubt(Struct):
    """Something that may have written. A later check settles it, unless it may still be `running`."""

    step: int
    at: int
    why: str
    running: bool = False
    # The files that it can have changed. None at all: any.
    paths: tuple[str, ...] = ()
    kind: DoubtKind = "opaque"
    # It concerns only the checks that came after this.
    since: int = 0
    # The write is known to have happened and to have lasted, though no revision shows it.
    certain: bool = False


class History(Protocol):
    """What the files were in each revision."""

    def differing(self, old: str, new: str) -> Sequence[str]: ...

    def differs(self, path: str, old: str, new: str) -> bool: ...

    def weight(self, path: str, old: str, new: str) -> Weight: ...

    def is_scratch(self, path: str) -> bool:
        """Whether the agent made it, and does not deliver it."""

    def is_document(self, path: str) -> bool:
        """Whether it is prose for people, which no code is seen to name."""

    def stretches(self, path: str, revision: str) -> Sequence[tuple[str, str | None]]:
        """Parts of the file as they were at the start and as they are, as far as known. None: the file is gone."""

    def paths(self, revision: str) -> Collection[str] | None:
        """All files, if that is known."""

    def rewritten(self, path: str, revision: str) -> bool:
        """Whether lines that the file had at the start are changed or gone."""

    def added(self, path: str, revision: str) -> str:
        """The text that the file has gained since the start, as far as it is known."""


def never_ended(call: CallState) -> str:
    if call.result is not None:
        return f"{call.call.tool} was asked to cancel, and its end was never confirmed"
    return f"{call.call.tool} never ended"
