"""How much two inferred versions of a file differ, by the first source that the log has for it."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from trajstore_replay.results.printed import plain
from trajstore_replay.revisions.changes import Weight
from trajstore_replay.revisions.excerpts import Excerpts, shown_lines
from trajstore_replay.revisions.harmless import changes_a_statement, same_code
from trajstore_replay.revisions.trail import Trail
from trajstore_replay.revisions.versions import Version, with_edits
from trajstore_replay.shell.effects import PartialChange
from trajstore_replay.shell.patches import FilePatch, read_diff

# More edits than this are not expected to cancel out.
_MAX_EDITS = 100
_MAX_OFFSETTING = 8
_MAX_ABOVE = 150


class _Step(NamedTuple):
    """An edit that one version has and the other lacks. `old` is the text that it replaced, if the log shows that."""

    edit: PartialChange
    old: str | None
    # The later version has it. Otherwise it was taken back.
    made: bool


class Weighing:
    def __init__(self, trail: Trail, excerpts: Excerpts, path: str, before: Version, after: Version) -> None:
        self._trail, self._excerpts, self._path, self._before, self._after = trail, excerpts, path, before, after

    def weight(self) -> Weight:
        by_edits: Weight = self._by_texts() or self._by_blobs() or self._by_edits() or "material"
        if by_edits in ("harmless", "scratch") or self._both_texts:
            return by_edits
        # The edits' own text is not all there is to know, where the log also shows both versions as diffs.
        return self._by_diffs() or by_edits

    @property
    def _both_texts(self) -> bool:
        return None not in (self._before.text, self._after.text) and self._before.edits == self._after.edits

    def _by_texts(self) -> Weight | None:
        if not self._both_texts:
            return None
        same = same_code(self._path, self._before.text or "", self._after.text or "", whole=True)
        return "harmless" if same else "material"

    def _by_blobs(self) -> Weight | None:
        blobs = sorted((diff.blob for diff in self._diffs if diff.blob), key=len)
        return "scratch" if len(blobs) == 2 and blobs[1].startswith(blobs[0]) else None

    def _by_diffs(self) -> Weight | None:
        """What one diff adds and the other removes is what differs between the two versions."""
        if not self._diffs:
            return None
        (old_gone, old_come), (new_gone, new_come) = map(_sides, self._diffs)
        gone, come = old_come + new_gone - old_gone - new_come, new_come + old_gone - new_gone - old_come
        return self._excerpts.weight(self._path, "\n".join(gone), "\n".join(come)) if gone or come else None

    def _by_edits(self) -> Weight | None:
        before, after = self._before, self._after
        if before.base != after.base or abs(len(before.edits) - len(after.edits)) > _MAX_EDITS:
            return None
        undone, made = _only_in(before, after), _only_in(after, before)
        if len(undone) == len(made) and all(map(_same_edit, undone, made)):
            return "scratch"
        if not undone and self._plainly_changes_code(made):
            return "material"
        steps = [_Step(edit, replaced(self._trail, self._path, edit, before), False) for edit in undone]
        steps += [_Step(edit, replaced(self._trail, self._path, edit, after), True) for edit in made]
        weighty, unsure = [], False
        for step in steps:
            weight = self._of_step(step)
            unsure |= weight == "unsure"
            weighty += [step] * (weight == "material")
            if weight == "material" and (step.old is None or step.edit.new is None or len(weighty) > _MAX_OFFSETTING):
                # Taken back and made again in another way, it may well be the same. Lines deleted unseen may be blank.
                only_deletes = not undone and all(edit.new is not None and not edit.new.strip() for edit in made)
                return "unsure" if len(weighty) <= _MAX_OFFSETTING and ((undone and made) or only_deletes) else weight
        if len(weighty) == 1 or (weighty and not same_code(self._path, *_net(weighty), whole=False)):
            return "material"
        return "unsure" if unsure or (weighty and not (undone and made)) else "harmless"

    def _plainly_changes_code(self, made: list[PartialChange]) -> bool:
        """A quick look that spares most comparisons the lexer."""
        steps = [_Step(edit, edit.old, True) for edit in made if not self._matched_nothing(edit, edit.old)]
        return any(step.old is not None for step in steps) and changes_a_statement(*_net(steps))

    def _of_step(self, step: _Step) -> Weight:
        edit, old, path = step.edit, step.old, self._path
        if step.made and self._matched_nothing(edit, old):
            return "harmless"
        if step.made and (added := self._added_unseen(edit, old)).strip():
            return self._excerpts.weight(path, "", added)
        if old is None or edit.new is None:
            return "material"
        above = _above(self._trail, path, edit, self._after if step.made else self._before)
        return self._excerpts.weight(path, old, edit.new, everywhere=edit.everywhere, above=above)

    def _added_unseen(self, edit: PartialChange, old: str | None) -> str:
        """The text by which to weigh an edit that does not show what it replaced."""
        if old is None and edit.new:
            # Prose cannot stand in the place of code. A comment can.
            return edit.new if self._path.endswith(".py") and "#" not in edit.new else ""
        if not edit.script or not self._submitted:
            return ""
        new_lines = (line for line in self._submitted[1] if line.strip() not in self._written_earlier)
        return "\n".join(line for line in new_lines if line.strip() in edit.script)

    def _matched_nothing(self, edit: PartialChange, old: str | None) -> bool:
        """Whether the submitted diff has no trace of a substitution within a line."""
        if not old or not edit.new or "\n" in old + edit.new or edit.key == "mode" or self._before.text is not None:
            return False
        texts = (self._written_earlier, *self._submitted[0], *self._submitted[1]) if self._submitted else (old,)
        return not any(old in text or edit.new in text for text in texts)

    @cached_property
    def _written_earlier(self) -> str:
        return "".join([self._before.written, *(edit.script for edit in self._before.edits)])

    @cached_property
    def _submitted(self) -> tuple[Counter[str], Counter[str]] | None:
        """The lines that the submitted diff removes and adds, if it is a diff of the later version."""
        is_final = self._path in self._trail.submission and self._after == self._trail.files.now.get(self._path)
        return _sides(self._trail.submission[self._path]) if is_final else None

    @cached_property
    def _diffs(self) -> tuple[FilePatch, ...]:
        """How each version differs from the original, if the log shows that of both."""
        before = self._diff(self._before)
        after = before and self._diff(self._after)
        return (before, after) if before and after else ()

    def _diff(self, version: Version) -> FilePatch | None:
        trail, path = self._trail, self._path
        if version == trail.files.now.get(path) and path in trail.submission:
            return trail.submission[path]
        shown = (read_diff(plain(trail.output(call))) for call in trail.sights.diffs.get(version.key, ()))
        return next((diffs[path] for diffs in shown if path in diffs), None)


def replaced(trail: Trail, path: str, edit: PartialChange, version: Version) -> str | None:
    """The text that an edit replaced: its own word, or the lines as the log last showed them."""
    if edit.old is not None or edit.lines is None:
        return edit.old
    shown, numbers = _shown_before(trail, path, edit, version), range(edit.lines[0], edit.lines[1] + 1)
    return "\n".join(shown[number] for number in numbers) if all(number in shown for number in numbers) else None


def _above(trail: Trail, path: str, edit: PartialChange, version: Version) -> str:
    """The lines that the log showed just above an edit that goes by line numbers."""
    if edit.lines is None:
        return ""
    shown = _shown_before(trail, path, edit, version)
    numbers = list(takewhile(shown.__contains__, range(edit.lines[0] - 1, max(edit.lines[0] - _MAX_ABOVE, 0), -1)))
    return "".join(shown[number] + "\n" for number in reversed(numbers))


def _shown_before(trail: Trail, path: str, edit: PartialChange, version: Version) -> dict[int, str]:
    earlier = with_edits(version, version.edits[: max(at for at, each in enumerate(version.edits) if each == edit)])
    return {
        number: line for seen in trail.sights.of(path, earlier) for number, line in shown_lines(trail, seen).items()
    }


def _net(steps: list[_Step]) -> tuple[str, str]:
    """The lines that are gone after all the steps, and those that have come."""
    sides = [(step.old or "", step.edit.new or "")[:: 1 if step.made else -1] for step in steps]
    old, new = "\n".join(side[0] for side in sides), "\n".join(side[1] for side in sides)
    return "\n".join(lost_lines(old, new)), "\n".join(lost_lines(new, old))


def _same_edit(one: PartialChange, other: PartialChange) -> bool:
    """Whether they are one replacement, quoted with more or less of the text around it."""
    short, long = sorted((one, other), key=lambda edit: len(edit.old or ""))
    if not short.old or not long.old or short.new is None or short.old not in long.old:
        return False
    return long.old.replace(short.old, short.new, 1) == long.new


def _only_in(version: Version, other: Version) -> list[PartialChange]:
    shared = min(len(version.edits), len(other.edits))
    if version.edits[:shared] == other.edits[:shared]:
        return list(version.edits[shared:])
    by_key = {edit.key: edit for edit in version.edits}
    return [by_key[key] for key in _less([edit.key for edit in version.edits], (edit.key for edit in other.edits))]


def _sides(diff: FilePatch) -> tuple[Counter[str], Counter[str]]:
    gone = Counter(line for old, new in diff.hunks for line in lost_lines(old, new))
    return gone, Counter(line for old, new in diff.hunks for line in lost_lines(new, old))


def lost_lines(old: str, new: str) -> list[str]:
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
