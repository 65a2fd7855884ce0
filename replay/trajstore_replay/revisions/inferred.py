"""Compares inferred revisions, using whatever the log shows of the files."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from trajstore_replay.log import roles
from trajstore_replay.results.printed import plain
from trajstore_replay.revisions.changes import Weight
from trajstore_replay.revisions.harmless import same_code
from trajstore_replay.revisions.versions import Version, with_edits
from trajstore_replay.revisions.walk import INITIAL, Walk
from trajstore_replay.shell.effects import PartialChange
from trajstore_replay.shell.patches import FilePatch, read_diff
from trajstore_replay.text.patterns import deferred

_NUMBERED = deferred(r"^ *(\d{1,9})(?:[\t:→|-](.*))?$", re.M)

# More edits of code than this are not expected to cancel out.
_MAX_OFFSETTING = 8
_MAX_EDITS = 100


class InferredHistory:
    def __init__(self, walk: Walk) -> None:
        self.walk = walk
        self.scratch: set[str] = set()
        self._sides: dict[str, tuple[Counter[str], Counter[str]]] = {}
        self._weights: dict[tuple[str, str, str], Weight] = {}

    def version(self, path: str, revision: str) -> Version | None:
        return self.walk.ledger.state(path, revision, self.walk.files.initial(path))

    def differing(self, old: str, new: str) -> Sequence[str]:
        touched = self.walk.ledger.touched(old, new)
        return [path for path in touched if _key(self.version(path, old)) != _key(self.version(path, new))]

    def weight(self, path: str, old: str, new: str) -> Weight:
        if path in self.scratch:
            return "scratch"
        if roles.is_document(path):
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

    def rewritten(self, path: str, revision: str) -> bool:
        version, initial = self.version(path, revision), self.version(path, INITIAL)
        if initial is None or version == initial:
            return False
        if version == self.walk.files.now.get(path) and path in self.walk.submission:
            return any(_lost_lines(old, new) for old, new in self.walk.submission[path].hunks)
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
        return "harmless" if same_code(path, "\n".join(gone), "\n".join(come), whole=False) else "material"

    def _by_edits(self, path: str, before: Version, after: Version) -> Weight:
        if before.base != after.base or abs(len(before.edits) - len(after.edits)) > _MAX_EDITS:
            return "material"
        undone, made = _only_in(before, after), _only_in(after, before)
        if len(undone) == len(made) and all(map(_same_edit, undone, made)):
            return "scratch"
        gone, come = [], []
        for edit, forward in [*((edit, False) for edit in undone), *((edit, True) for edit in made)]:
            old = self._replaced(edit, after if forward else before)
            if forward and self._leaves_code(path, edit, old, before, after):
                continue
            if old is None or edit.new is None:
                # Taken back and made again in another way, it may well be the same. Lines deleted unseen may be blank.
                unseen = all(edit.new is not None and not edit.new.strip() for edit in made) and not undone
                return "unsure" if (undone and made) or unseen else "material"
            if not same_code(path, *self._whole_lines(path, old, edit.new), whole=False):
                gone.append(old if forward else edit.new)
                come.append(edit.new if forward else old)
            if len(gone) > _MAX_OFFSETTING:
                return "material"
        if not gone:
            return "harmless"
        old, new = "\n".join(gone), "\n".join(come)
        net_gone, net_come = "\n".join(_lost_lines(old, new)), "\n".join(_lost_lines(new, old))
        if len(gone) > 1 and same_code(path, net_gone, net_come, whole=False):
            return "harmless" if undone and made else "unsure"
        return "material"

    def _leaves_code(self, path: str, edit: PartialChange, old: str | None, before: Version, after: Version) -> bool:
        """Whether an edit that its own text does not settle is seen to add only prose, or to have matched nothing."""
        if old is None and edit.new:
            # Prose cannot stand in the place of code. A comment can.
            return path.endswith(".py") and "#" not in edit.new and _only_text(path, edit.new)
        if path not in self.walk.submission or after != self.walk.files.now.get(path):
            return False
        gone, come = self._submitted(path)
        earlier = "".join([before.written, *(earlier.script for earlier in before.edits)])
        if edit.script:
            lines = [line for line in come if line.strip() in edit.script and line.strip() not in earlier]
            return _only_text(path, "\n".join(lines))
        if not old or not edit.new or "\n" in old + edit.new or before.text is not None or edit.key == "mode":
            return False
        return not any(old in text or edit.new in text for text in (earlier, *gone, *come))

    def _whole_lines(self, path: str, old: str, new: str) -> tuple[str, str]:
        """Words that replace others read as prose, unless the submitted diff shows them in a line of code."""
        if new.strip() and "\n" not in new and path in self.walk.submission:
            line = next((line for line in self._submitted(path)[1] if new in line), new)
            return line.replace(new, old, 1), line
        return old, new

    def _submitted(self, path: str) -> tuple[Counter[str], Counter[str]]:
        """The lines that the submitted diff removes, and those that it adds."""
        if path not in self._sides:
            self._sides[path] = _side(self.walk.submission[path], 0), _side(self.walk.submission[path], 1)
        return self._sides[path]

    def _replaced(self, edit: PartialChange, version: Version) -> str | None:
        """The text that an edit replaced: its own word, or the lines as the log last showed them."""
        if edit.old is not None or edit.lines is None:
            return edit.old
        earlier = with_edits(version, version.edits[: max(at for at, e in enumerate(version.edits) if e == edit)])
        shown: dict[int, str] = {}
        for seen in self.walk.seen.get(earlier.key, ()):
            output = plain(self.walk.output(seen.call))
            if seen.first == 0:
                shown.update((int(number), text) for number, text in _NUMBERED.findall(output))
            elif seen.first is not None:
                shown.update(enumerate(output.split("\n"), seen.first))
        numbers = range(edit.lines[0], edit.lines[1] + 1)
        return "\n".join(shown[number] for number in numbers) if all(number in shown for number in numbers) else None

    def _diff(self, path: str, version: Version) -> FilePatch | None:
        """How this version differs from the original, if the log shows that."""
        if version == self.walk.files.now.get(path) and path in self.walk.submission:
            return self.walk.submission[path]
        shown = (read_diff(plain(self.walk.output(s.call))) for s in self.walk.seen.get(version.key, ()) if s.diff)
        return next((diffs[path] for diffs in shown if path in diffs), None)


def _only_text(path: str, text: str) -> bool:
    return bool(text.strip()) and same_code(path, "", text, whole=False)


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
