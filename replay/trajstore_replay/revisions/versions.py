"""A symbolic version of each file. However a state is reached again, it has the same key."""

from functools import lru_cache
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from trajstore_replay.shell.effects import PartialChange, replacement

_MAX_TEXT = 2_000_000
# How far back an edit is looked for that a new one takes back or extends.
_MAX_LOOKBACK = 50


def digest(*parts: str) -> str:
    return sha256("\0".join(parts).encode(errors="replace")).hexdigest()


class Version(Struct, frozen=True):
    key: str
    # What the edits apply to: an original file, some known `text`, or a program's output.
    base: str
    text: str | None = None
    edits: tuple[PartialChange, ...] = ()
    # A sum of one term for each edit, since the same edits made in another order give the same file.
    total: int = 0

    @property
    def written(self) -> str:
        """As much of the file as the agent is seen to have written."""
        return "\n".join([self.text or "", *(edit.new or "" for edit in self.edits if edit.key != "mode")])


def original(path: str) -> Version:
    return Version("original " + path, "original " + path)


def known(text: str) -> Version:
    key = digest("text", text)
    return Version(key, key, text)


def produced(*recipe: str) -> Version:
    key = "output " + digest(*recipe)
    return Version(key, key)


def is_produced(version: Version) -> bool:
    """Whether it comes from a program's output, which the log does not show."""
    return version.base.startswith("output ")


def edited(version: Version, edit: PartialChange) -> Version:
    text, edits = version.text, version.edits
    exact = text is not None and edit.key != "mode" and all(earlier.key == "mode" for earlier in edits)
    if exact and (changed := applied(text or "", edit)) is not None:
        return with_edits(known(changed), edits)
    combined = _combined(edits, edit)
    if combined is None:
        return _version(version, (*edits, edit), version.total + _term(edit.key))
    return with_edits(version, combined)


def with_edits(version: Version, edits: tuple[PartialChange, ...]) -> Version:
    return _version(version, edits, sum([_term(edit.key) for edit in edits]))


def _version(of: Version, edits: tuple[PartialChange, ...], total: int) -> Version:
    return Version(f"{of.base} {total:x}" if edits else of.base, of.base, of.text, edits, total)


@lru_cache(maxsize=8192)
def _term(key: str) -> int:
    return int(digest(key), 16)


def applied(text: str, edit: PartialChange) -> str | None:
    if edit.new is None:
        return None
    if edit.appends:
        return text + edit.new
    if edit.lines:
        lines = text.splitlines(keepends=True)
        new = edit.new if edit.new[-1:] in ("", "\n") else edit.new + "\n"
        return "".join([*lines[: max(edit.lines[0] - 1, 0)], new, *lines[edit.lines[1] :]])
    if edit.old and edit.drops_lines:
        return "".join(line for line in text.splitlines(keepends=True) if edit.old not in line)
    if edit.old and edit.old in text and len(text) + text.count(edit.old) * len(edit.new) < _MAX_TEXT:
        return text.replace(edit.old, edit.new, -1 if edit.everywhere else 1)
    return None


def _combined(edits: tuple[PartialChange, ...], edit: PartialChange) -> tuple[PartialChange, ...] | None:
    """The edits after one more that takes back or extends an earlier one. None: it stands by itself."""
    if edit.old is not None and edit.old == edit.new:
        return edits
    if edit.key == "mode":
        others = tuple(earlier for earlier in edits if earlier.key != "mode")
        return edits if edit in edits else others if others != edits else (*edits, edit)
    if edit.drops_block:
        inserted = [e for e in edits if e.old == "" and edit.drops_block in (e.new or "").strip().partition("\n")[0]]
        if inserted:
            return tuple(earlier for earlier in edits if earlier not in inserted)
    elif edit.drops_lines and edit.old:
        kept = [_without_lines(earlier, edit.old) for earlier in edits]
        if kept != list(edits):
            return tuple(earlier for earlier in kept if earlier.old != earlier.new)
    elif edit.lines:
        if edits and edit.lines == _lines_written(edits[-1]):
            last = edits[-1]
            undone = edit.new == last.old == ""
            return edits[:-1] if undone else (*edits[:-1], replace(last, key=edit.key, new=edit.new))
    elif edit.old and edit.new is not None:
        for at in range(len(edits) - 1, max(len(edits) - _MAX_LOOKBACK, 0) - 1, -1):
            if merged := _merged(edits[at], edit.old, edit.new, edit.everywhere):
                undone = merged.old == merged.new or (not merged.old and not (merged.new or "").strip())
                return (*edits[:at], *(() if undone else (merged,)), *edits[at + 1 :])
    return None


def _merged(earlier: PartialChange, old: str, new: str, everywhere: bool) -> PartialChange | None:
    if earlier.old is None or earlier.new is None or earlier.drops_lines or len(earlier.new) > _MAX_TEXT:
        return None
    if old == earlier.old and new == earlier.new and old not in new:
        # Made again, it changes nothing only if the first left no place for it.
        return earlier if everywhere and earlier.everywhere else None
    if old in earlier.new:
        return replacement(earlier.old, earlier.new.replace(old, new, 1))
    if earlier.new.strip() and earlier.new in old:
        return replacement(old.replace(earlier.new, earlier.old, 1), new)
    if "\n" in old + new and _core(earlier.old, earlier.new) == _core(new, old):
        return replacement("", "")
    return None


def _core(old: str, new: str) -> tuple[list[str], list[str]]:
    """The lines that a replacement removes and adds, without its context."""
    before, after = old.splitlines(), new.splitlines()
    for end in (0, -1):
        while before and after and before[end] == after[end]:
            del before[end], after[end]
    return before, after


def _without_lines(edit: PartialChange, needle: str) -> PartialChange:
    if edit.old is None or not edit.new or needle not in edit.new or needle in edit.old:
        return edit
    new = "".join(line for line in edit.new.splitlines(keepends=True) if needle not in line)
    return replace(edit, key=f"{edit.old}\0{new}", new=edit.old if new.strip() == edit.old.strip() else new)


def _lines_written(edit: PartialChange) -> tuple[int, int] | None:
    if edit.lines is None or edit.new is None:
        return None
    return edit.lines[0], edit.lines[0] + len(edit.new.splitlines()) - 1
