"""Compares inferred revisions, using whatever the log shows of the files."""

from collections.abc import Sequence
from functools import cached_property

from trajstore_replay.log.roles import holds_tests
from trajstore_replay.revisions.changes import Weight
from trajstore_replay.revisions.documents import is_code, is_document, lines_naming_documents, lines_running_documents
from trajstore_replay.revisions.excerpts import Excerpts
from trajstore_replay.revisions.harmless import only_adds_tests
from trajstore_replay.revisions.trail import INITIAL, Trail
from trajstore_replay.revisions.versions import Version, is_produced
from trajstore_replay.revisions.weighing import Weighing, lost_lines, replaced


class InferredHistory:
    def __init__(self, trail: Trail) -> None:
        self.trail = trail
        self.scratch: set[str] = set()
        self._excerpts = Excerpts(trail)
        self._weights: dict[tuple[str, str, str], Weight] = {}

    def version(self, path: str, revision: str) -> Version | None:
        return self.trail.ledger.state(path, revision, self.trail.files.initial(path))

    def differing(self, old: str, new: str) -> Sequence[str]:
        return [path for path in self.trail.ledger.touched(old, new) if self.differs(path, old, new)]

    def differs(self, path: str, old: str, new: str) -> bool:
        return _key(self.version(path, old)) != _key(self.version(path, new))

    def weight(self, path: str, old: str, new: str) -> Weight:
        if path in self.scratch:
            return "scratch"
        if self.is_document(path):
            return "harmless"
        before, after = self.version(path, old), self.version(path, new)
        if before is None or after is None:
            return "material"
        # Tests that were added for a while and taken out again.
        is_back = after == self.version(path, INITIAL) and not self.rewritten(path, old)
        if is_back and only_adds_tests(path, self.added(path, old)):
            return "scratch"
        key = path, before.key, after.key
        if key not in self._weights:
            self._weights[key] = Weighing(self.trail, self._excerpts, path, before, after).weight()
        if self._weights[key] == "material" and before.base != after.base and self._may_be_back(path, old, new):
            return "unsure"
        return self._weights[key]

    def _may_be_back(self, path: str, old: str, new: str) -> bool:
        """One write is taken for a change. After several, a text that the log does not show may be the old one."""
        before, after = self.version(path, old), self.version(path, new)
        if not before or not after or (before.text is not None and after.text is not None):
            return False
        is_restored = after in self.trail.files.previous.get(path, ()) and is_produced(before)
        if self.trail.ledger.writes(path, old, new) == 1 and not is_restored:
            return False
        text, other = (after.text, before) if before.text is None else (before.text, after)
        fits = text is not None and all(edit.new and edit.new in text for edit in other.edits)
        return is_produced(before) or is_produced(after) or (fits and bool(other.edits))

    def is_scratch(self, path: str) -> bool:
        return path in self.scratch

    def is_document(self, path: str) -> bool:
        return is_document(path, lambda: self._code)

    @cached_property
    def _code(self) -> str:
        paths = {*self.trail.files.now, *self.trail.sights.existing()} - self.scratch
        texts = (text for path in paths if is_code(path) for text in self._excerpts.of(path))
        return lines_naming_documents(texts) + lines_running_documents(self.trail.trial)

    def stretches(self, path: str, revision: str) -> Sequence[tuple[str, str | None]]:
        version, initial = self.version(path, revision), self.version(path, INITIAL)
        if version == initial:
            return []
        if version == self.trail.files.now.get(path) and path in self.trail.submission:
            return self.trail.submission[path].hunks
        if version is None:
            # Under a name that no runner collects, its tests are as good as gone.
            kept = (each for name, each in self.trail.files.now.items() if holds_tests(name) or not holds_tests(path))
            moved = initial and any(each and each.base == initial.base for each in kept)
            return [] if moved else [(self._excerpts.original(path), None)]
        if initial is None or version.base != initial.base:
            return [(self._excerpts.original(path), version.written)] if version.text is not None else []
        edits = ((replaced(self.trail, path, edit, version), edit.new) for edit in version.edits if edit.key != "mode")
        return [(old, new) for old, new in edits if old is not None and new is not None]

    def paths(self, revision: str) -> None:
        """A log shows only the files that the agent touched."""

    def rewritten(self, path: str, revision: str) -> bool:
        version, initial = self.version(path, revision), self.version(path, INITIAL)
        if initial is None or version == initial:
            return False
        if version == self.trail.files.now.get(path) and path in self.trail.submission:
            return any(lost_lines(old, new) for old, new in self.trail.submission[path].hunks)
        if version is None or version.base != initial.base:
            return True
        edits = [edit for edit in version.edits if not edit.script and edit.key != "mode"]
        return any(edit.old is None or lost_lines(edit.old, edit.new or "") for edit in edits)

    def added(self, path: str, revision: str) -> str:
        version = self.version(path, revision)
        if version is None:
            return ""
        gained = ["\n".join(lost_lines(edit.new or edit.script, edit.old or "")) for edit in version.edits]
        return "\n".join([version.text or "", *gained])


def _key(version: Version | None) -> str | None:
    return version.key if version else None
