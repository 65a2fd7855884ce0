"""Compares a hashed trial's revisions by its snapshots."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

from trajstore_replay.log.state import TrialState
from trajstore_replay.revisions.changes import Weight
from trajstore_replay.revisions.path_states import PathStates
from trajstore_schemas.events import Change

# Marks a state that existed only in the middle of a command, and so was never hashed.
UNHASHED = "~"


class SnapshotHistory:
    def __init__(self, trial: TrialState) -> None:
        self.trial = trial
        self.scratch: set[str] = set()
        # By the path and digest that a pure formatter left: the digest that it began from.
        self._formatted: dict[tuple[str, str | None], str | None] = {}

    def note_formatted(self, path: str, old: str, new: str) -> None:
        if (before := self.file(path, old)) and (after := self.file(path, new)):
            self._formatted.setdefault((path, after.digest), self._unformatted(before))

    def _unformatted(self, file: Change) -> str | None:
        return self._formatted.get((file.path, file.digest), file.digest)

    @cached_property
    def at_start(self) -> dict[str, Change]:
        return {change.path: change for change in self.trial.snapshots[0].changes}

    @cached_property
    def _ledger(self) -> PathStates[Change | None]:
        ledger: PathStates[Change | None] = PathStates(self.trial.snapshots[0].revision)
        for snapshot in self.trial.snapshots[1:]:
            ledger.record(snapshot.revision, {file.path: file if file.digest else None for file in snapshot.changes})
        return ledger

    def file(self, path: str, revision: str) -> Change | None:
        return self._ledger.state(path, revision, self.at_start.get(path))

    def text(self, path: str, revision: str) -> str | None:
        file = self.file(path, revision)
        content = self.trial.content(file) if file else None
        return None if content is None or b"\0" in content else content.decode(errors="replace")

    def differing(self, old: str, new: str) -> Sequence[str]:
        if old.startswith(UNHASHED):
            return self.differing(self.trial.snapshots[0].revision, new) or [UNHASHED]
        return [path for path in self._ledger.touched(old, new) if self.file(path, old) != self.file(path, new)]

    def differs(self, path: str, old: str, new: str) -> bool:
        return old.startswith(UNHASHED) or self.file(path, old) != self.file(path, new)

    def weight(self, path: str, old: str, new: str) -> Weight:
        from trajstore_replay.revisions import harmless

        if old.startswith(UNHASHED):
            return "material"
        if self.is_scratch(path):
            return "scratch"
        if self.is_document(path):
            return "harmless"
        before, after = self.file(path, old), self.file(path, new)
        if (
            not before
            or not after
            or before.mode != after.mode
            or after.mode == "link"
            or before.masked
            or after.masked
        ):
            return "material"
        if self._unformatted(before) == self._unformatted(after):
            return "harmless"
        is_back = after == self.at_start.get(path) and not self.rewritten(path, old)
        if is_back and harmless.only_adds_tests(path, self.added(path, old)):
            return "scratch"
        old_text, new_text = self.text(path, old), self.text(path, new)
        # Bytes that are not text all decode to the replacement character.
        if old_text is None or new_text is None or "\ufffd" in old_text or "\ufffd" in new_text:
            return "material"
        return "harmless" if harmless.same_code(path, old_text, new_text, whole=True) else "material"

    def is_scratch(self, path: str) -> bool:
        return path in self.scratch

    def is_document(self, path: str) -> bool:
        from trajstore_replay.revisions.documents import is_document

        return is_document(path, lambda: self._code)

    @cached_property
    def _code(self) -> str:
        from trajstore_replay.revisions.documents import is_code, lines_naming_documents, lines_running_documents

        final = self.trial.snapshots[-1].revision
        texts = (
            self.text(path, final) or "" for path in self.paths(final) if is_code(path) and not self.is_scratch(path)
        )
        return lines_naming_documents(texts) + lines_running_documents(self.trial)

    def stretches(self, path: str, revision: str) -> Sequence[tuple[str, str | None]]:
        old = self.text(path, self.trial.snapshots[0].revision) if path in self.at_start else ""
        if not self.file(path, revision):
            return [(old or "", None)] if path in self.at_start else []
        new = self.text(path, revision)
        return [] if old is None or new is None else [(old, new)]

    def paths(self, revision: str) -> Collection[str]:
        return self.trial.files_of(revision).keys()

    def rewritten(self, path: str, revision: str) -> bool:
        return path in self.at_start and bool(self._lines(path, None) - self._lines(path, revision))

    def added(self, path: str, revision: str) -> str:
        return "\n".join(self._lines(path, revision) - self._lines(path, None))

    def _lines(self, path: str, revision: str | None) -> Counter[str]:
        text = self.text(path, revision or self.trial.snapshots[0].revision) or ""
        return Counter(line.strip() for line in text.splitlines() if line.strip())
