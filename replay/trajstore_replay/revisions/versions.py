"""A symbolic version of each file. However a state is reached again, it has the same key."""

from fnmatch import fnmatchcase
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
    key = digest("output", *recipe)
    return Version(key, key)


def edited(version: Version, edit: PartialChange) -> Version:
    text, edits = version.text, version.edits
    exact = edit.key != "mode" and all(earlier.key == "mode" for earlier in edits)
    if text is not None and exact and (changed := _applied(text, edit)) is not None:
        return with_edits(known(changed), edits)
    return with_edits(version, _combined(edits, edit))


def with_edits(version: Version, edits: tuple[PartialChange, ...]) -> Version:
    # Sorted, since the same edits made in another order give the same file.
    key = digest(version.base, *sorted(edit.key for edit in edits)) if edits else version.base
    return Version(key, version.base, version.text, edits)


def _applied(text: str, edit: PartialChange) -> str | None:
    if edit.new is None:
        return None
    if edit.lines:
        lines = text.splitlines(keepends=True)
        new = edit.new if edit.new[-1:] in ("", "\n") else edit.new + "\n"
        return "".join([*lines[: max(edit.lines[0] - 1, 0)], new, *lines[edit.lines[1] :]])
    if edit.old and edit.drops_lines:
        return "".join(line for line in text.splitlines(keepends=True) if edit.old not in line)
    if edit.old and edit.old in text and len(text) + text.count(edit.old) * len(edit.new) < _MAX_TEXT:
        return text.replace(edit.old, edit.new, -1 if edit.everywhere else 1)
    return None


def _combined(edits: tuple[PartialChange, ...], edit: PartialChange) -> tuple[PartialChange, ...]:
    """The edits after one more, which may take back or extend an earlier one."""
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
            if merged := _merged(edits[at], edit.old, edit.new):
                undone = merged.old == merged.new or (not merged.old and not (merged.new or "").strip())
                return (*edits[:at], *(() if undone else (merged,)), *edits[at + 1 :])
    return (*edits, edit)


def _merged(earlier: PartialChange, old: str, new: str) -> PartialChange | None:
    if earlier.old is None or earlier.new is None or earlier.drops_lines or len(earlier.new) > _MAX_TEXT:
        return None
    if old == earlier.old and new == earlier.new and old not in new:
        return earlier
    if old in earlier.new:
        return replacement(earlier.old, earlier.new.replace(old, new, 1))
    if earlier.new.strip() and earlier.new in old:
        return replacement(old.replace(earlier.new, earlier.old, 1), new)
    if _core(earlier.old, earlier.new) == _core(new, old):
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


class Files:
    """The files that the log touches. None is a file that does not exist."""

    def __init__(self, existing: set[str]) -> None:
        # Paths that are known to have been there at the start. Any other is taken to be new when it is first written.
        self.existing = existing
        self.now: dict[str, Version | None] = {}
        self.previous: dict[str, list[Version | None]] = {}
        self.index: dict[str, Version | None] = {}
        self.head: dict[str, Version | None] = {}
        self.stashes: list[dict[str, Version | None]] = []
        # By the key of a file that `git diff` wrote: the versions that it describes.
        self.saved_diffs: dict[str, dict[str, Version | None]] = {}
        # Set since `take_changes` was last called.
        self.changed: dict[str, Version | None] = {}

    def initial(self, path: str) -> Version | None:
        return original(path) if path in self.existing else None

    def read(self, path: str) -> Version | None:
        """The file's version, for an action that needs the file to be there."""
        if path not in self.now:
            self.existing.add(path)
            return original(path)
        return self.now[path]

    def set(self, path: str, version: Version | None) -> None:
        current = self.now[path] if path in self.now else self.initial(path)
        if (current and current.key) != (version and version.key):
            self.previous.setdefault(path, []).append(current)
            self.now[path] = self.changed[path] = version

    def undo(self, path: str) -> None:
        if self.previous.get(path):
            self.now[path] = self.changed[path] = self.previous[path].pop()

    def matching(self, pattern: str) -> list[str]:
        """The touched paths that a path, a folder or a glob stands for."""
        if pattern in self.now:
            return [pattern]
        if "*" in pattern or "?" in pattern:
            depth = pattern.count("/") + 1
            return [path for path in self.now if fnmatchcase("/".join(path.split("/")[:depth]), pattern[:200])]
        if pattern == ".":
            return [path for path in self.now if not path.startswith(("/", "~", "$"))]
        return [path for path in self.now if path.startswith(pattern + "/")]

    def tracked(self, path: str) -> bool:
        return path in self.existing or path in self.index

    def in_git(self, path: str, committed: bool) -> Version | None:
        return (self.head if committed else self.index).get(path, self.initial(path))

    def take_changes(self) -> dict[str, Version | None]:
        changed, self.changed = self.changed, {}
        return changed
