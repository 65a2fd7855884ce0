"""Compares inferred revisions, using whatever the log shows of the files."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile

from trajstore_replay.log import roles
from trajstore_replay.results.printed import plain
from trajstore_replay.revisions.changes import Weight
from trajstore_replay.revisions.documents import is_code, is_document, lines_naming_documents
from trajstore_replay.revisions.excerpts import Excerpts, shown_lines
from trajstore_replay.revisions.harmless import same_code
from trajstore_replay.revisions.trail import INITIAL, Trail
from trajstore_replay.revisions.versions import Version, with_edits
from trajstore_replay.shell.effects import PartialChange
from trajstore_replay.shell.patches import FilePatch, read_diff

# More edits of code than this are not expected to cancel out.
_MAX_OFFSETTING = 8
_MAX_EDITS = 100
_MAX_ABOVE = 150


class InferredHistory:
    def __init__(self, trail: Trail) -> None:
        self.trail = trail
        self.scratch: set[str] = set()
        self._excerpts = Excerpts(trail)
        self._sides: dict[str, tuple[Counter[str], Counter[str]]] = {}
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
        if roles.is_test(path) and after == self.version(path, INITIAL) and not self.rewritten(path, old):
            return "scratch"
        key = path, before.key, after.key
        if key not in self._weights:
            self._weights[key] = self._compare(path, before, after)
        return self._weights[key]

    def is_document(self, path: str) -> bool:
        return is_document(path, lambda: self._code)

    @cached_property
    def _code(self) -> str:
        paths = {*self.trail.files.now, *self.trail.files.existing} - self.scratch
        return lines_naming_documents(text for path in paths if is_code(path) for text in self._excerpts.of(path))

    def stretches(self, path: str, revision: str) -> Sequence[tuple[str, str | None]]:
        version, initial = self.version(path, revision), self.version(path, INITIAL)
        if version == initial:
            return []
        if version == self.trail.files.now.get(path) and path in self.trail.submission:
            return self.trail.submission[path].hunks
        if version is None:
            moved = initial and any(each and each.base == initial.base for each in self.trail.files.now.values())
            return [] if moved else [(self._excerpts.original(path), None)]
        if initial is None or version.base != initial.base:
            return [(self._excerpts.original(path), version.written)] if version.text is not None else []
        edits = ((self._replaced(edit, version), edit.new) for edit in version.edits if edit.key != "mode")
        return [(old, new) for old, new in edits if old is not None and new is not None]

    def paths(self, revision: str) -> None:
        """A log shows only the files that the agent touched."""

    def rewritten(self, path: str, revision: str) -> bool:
        version, initial = self.version(path, revision), self.version(path, INITIAL)
        if initial is None or version == initial:
            return False
        if version == self.trail.files.now.get(path) and path in self.trail.submission:
            return any(_lost_lines(old, new) for old, new in self.trail.submission[path].hunks)
        if version is None or version.base != initial.base:
            return True
        edits = [edit for edit in version.edits if not edit.script and edit.key != "mode"]
        return any(edit.old is None or _lost_lines(edit.old, edit.new or "") for edit in edits)

    def added(self, path: str, revision: str) -> str:
        version = self.version(path, revision)
        if version is None:
            return ""
        gained = ["\n".join(_lost_lines(edit.new or edit.script, edit.old or "")) for edit in version.edits]
        return "\n".join([version.text or "", *gained])

    def _compare(self, path: str, before: Version, after: Version) -> Weight:
        if before.text is not None and after.text is not None and before.edits == after.edits:
            return "harmless" if same_code(path, before.text, after.text, whole=True) else "material"
        by_edits = self._by_edits(path, before, after)
        if by_edits == "harmless" or not (old := self._diff(path, before)) or not (new := self._diff(path, after)):
            return by_edits
        if old.blob and new.blob and (old.blob.startswith(new.blob) or new.blob.startswith(old.blob)):
            return "scratch"
        # What one diff adds and the other removes is what differs between the two versions.
        gone = _side(old, 1) + _side(new, 0) - _side(old, 0) - _side(new, 1)
        come = _side(new, 1) + _side(old, 0) - _side(new, 0) - _side(old, 1)
        if not gone and not come:
            return by_edits
        return self._excerpts.weight(path, "\n".join(gone), "\n".join(come))

    def _by_edits(self, path: str, before: Version, after: Version) -> Weight:
        if before.base != after.base or abs(len(before.edits) - len(after.edits)) > _MAX_EDITS:
            return "material"
        undone, made = _only_in(before, after), _only_in(after, before)
        if len(undone) == len(made) and all(map(_same_edit, undone, made)):
            return "scratch"
        gone, come, unsure = [], [], False
        for edit, forward in [*((edit, False) for edit in undone), *((edit, True) for edit in made)]:
            old = self._replaced(edit, after if forward else before)
            weight = self._weight_unseen(path, edit, old, before, after) if forward else "material"
            if weight != "material":
                unsure |= weight == "unsure"
                continue
            if old is None or edit.new is None:
                # Taken back and made again in another way, it may well be the same. Lines deleted unseen may be blank.
                unseen = all(edit.new is not None and not edit.new.strip() for edit in made) and not undone
                return "unsure" if (undone and made) or unseen else "material"
            above = self._above(edit, after if forward else before)
            weight = self._excerpts.weight(path, old, edit.new, everywhere=edit.everywhere, above=above)
            unsure |= weight == "unsure"
            if weight == "material":
                gone.append(old if forward else edit.new)
                come.append(edit.new if forward else old)
            if len(gone) > _MAX_OFFSETTING:
                return "material"
        if not gone:
            return "unsure" if unsure else "harmless"
        old, new = "\n".join(gone), "\n".join(come)
        net_gone, net_come = "\n".join(_lost_lines(old, new)), "\n".join(_lost_lines(new, old))
        if len(gone) > 1 and same_code(path, net_gone, net_come, whole=False):
            return "harmless" if undone and made and not unsure else "unsure"
        return "material"

    def _weight_unseen(
        self, path: str, edit: PartialChange, old: str | None, before: Version, after: Version
    ) -> Weight:
        """An edit that its own text does not settle may be seen to add only prose, or to have matched nothing."""
        if old is None and edit.new:
            # Prose cannot stand in the place of code. A comment can.
            return self._weight_added(path, edit.new) if path.endswith(".py") and "#" not in edit.new else "material"
        if path not in self.trail.submission or after != self.trail.files.now.get(path):
            return "material"
        gone, come = self._submitted(path)
        earlier = "".join([before.written, *(earlier.script for earlier in before.edits)])
        if edit.script:
            lines = [line for line in come if line.strip() in edit.script and line.strip() not in earlier]
            return self._weight_added(path, "\n".join(lines))
        if not old or not edit.new or "\n" in old + edit.new or before.text is not None or edit.key == "mode":
            return "material"
        return "material" if any(old in text or edit.new in text for text in (earlier, *gone, *come)) else "harmless"

    def _weight_added(self, path: str, text: str) -> Weight:
        return self._excerpts.weight(path, "", text) if text.strip() else "material"

    def _submitted(self, path: str) -> tuple[Counter[str], Counter[str]]:
        """The lines that the submitted diff removes, and those that it adds."""
        if path not in self._sides:
            self._sides[path] = _side(self.trail.submission[path], 0), _side(self.trail.submission[path], 1)
        return self._sides[path]

    def _replaced(self, edit: PartialChange, version: Version) -> str | None:
        """The text that an edit replaced: its own word, or the lines as the log last showed them."""
        if edit.old is not None or edit.lines is None:
            return edit.old
        shown, numbers = self._shown_before(edit, version), range(edit.lines[0], edit.lines[1] + 1)
        return "\n".join(shown[number] for number in numbers) if all(number in shown for number in numbers) else None

    def _above(self, edit: PartialChange, version: Version) -> str:
        """The lines that the log showed just above an edit that goes by line numbers."""
        if edit.lines is None:
            return ""
        shown = self._shown_before(edit, version)
        numbers = list(takewhile(shown.__contains__, range(edit.lines[0] - 1, max(edit.lines[0] - _MAX_ABOVE, 0), -1)))
        return "".join(shown[number] + "\n" for number in reversed(numbers))

    def _shown_before(self, edit: PartialChange, version: Version) -> dict[int, str]:
        earlier = with_edits(version, version.edits[: max(at for at, e in enumerate(version.edits) if e == edit)])
        views = self.trail.seen.get(earlier.key, ())
        return {number: line for seen in views for number, line in shown_lines(self.trail, seen).items()}

    def _diff(self, path: str, version: Version) -> FilePatch | None:
        """How this version differs from the original, if the log shows that."""
        if version == self.trail.files.now.get(path) and path in self.trail.submission:
            return self.trail.submission[path]
        shown = (read_diff(plain(self.trail.output(s.call))) for s in self.trail.seen.get(version.key, ()) if s.diff)
        return next((diffs[path] for diffs in shown if path in diffs), None)


def _same_edit(one: PartialChange, other: PartialChange) -> bool:
    """Whether they are one replacement, quoted with more or less of the text around it."""
    short, long = sorted((one, other), key=lambda edit: len(edit.old or ""))
    if not short.old or not long.old or short.new is None or short.old not in long.old:
        return False
    return long.old.replace(short.old, short.new, 1) == long.new


def _only_in(version: Version, other: Version) -> list[PartialChange]:
    by_key = {edit.key: edit for edit in version.edits}
    return [by_key[key] for key in _less([edit.key for edit in version.edits], (edit.key for edit in other.edits))]


def _key(version: Version | None) -> str | None:
    return version.key if version else None


def _side(diff: FilePatch, side: int) -> Counter[str]:
    return Counter(line for hunk in diff.hunks for line in _lost_lines(hunk[side], hunk[1 - side]))


def _lost_lines(old: str, new: str) -> list[str]:
    """The lines of `old`, other than blank ones, that `new` lacks."""
    return _less([line for line in map(str.rstrip, old.splitlines()) if line], map(str.rstrip, new.splitlines()))


def _less(items: list[str], taken: Iterable[str]) -> list[str]:
    """Each of `taken` cancels one equal item."""
    left: dict[str, int] = {}
    for item in items:
        left[item] = left.get(item, 0) + 1
    for item in taken:
        if item in left:
            left[item] -= 1
    return [item for item, count in left.items() for _ in range(count)]
