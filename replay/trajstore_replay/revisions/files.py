"""The files that a log touches, as symbolic versions. None is a file that does not exist."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from trajstore_replay.revisions.versions import Version, applied, edited, known, original
from trajstore_replay.shell.effects import PartialChange

# A longer text is not followed through its edits.
MAX_CONTENT = 8_000


class Files:
    def __init__(self, existing: set[str]) -> None:
        # Paths that are known to have been there at the start. Any other is taken to be new when it is first written.
        self.existing = existing
        # Is told of a path before it is taken to be new.
        self.before_first_use: Callable[[str], None] = lambda path: None
        self.now: dict[str, Version | None] = {}
        self.previous: dict[str, list[Version | None]] = {}
        # Set since `take_changes` was last called, and since the last commit.
        self.changed: dict[str, Version | None] = {}
        self.uncommitted: dict[str, None] = {}
        # By the path of a copy: its source, and the `clock` when it was made.
        self.origins: dict[str, tuple[str, int]] = {}
        # Counts the times that something may have written unseen.
        self.clock = 0
        # Paths that were put back to a state from before such a write, and so may have changed more than is shown.
        self.overwritten: list[str] = []
        self._exposed: dict[str, int] = {}
        self._held: dict[tuple[str, str | None], int] = {}
        # The exact text of small files, by version, and the reverse.
        self._contents: dict[str, str] = {}
        self._versions: dict[tuple[str, str], Version] = {}

    def initial(self, path: str) -> Version | None:
        if path not in self.existing and path not in self.now:
            self.before_first_use(path)
        return original(path) if path in self.existing else None

    def current(self, path: str) -> Version | None:
        return self.now[path] if path in self.now else self.initial(path)

    def is_outdated_copy(self, path: str) -> bool:
        """Whether the file is as it was copied, and its source has been edited since."""
        source = self.origins[path][0] if path in self.origins else path
        now, version = self.now.get(source), self.now.get(path)
        return bool(now and version) and now != version and version in self.previous.get(source, ())

    def read(self, path: str) -> Version | None:
        """The file's version, for an action that needs the file to be there."""
        if path in self.now:
            return self.now[path]
        for folder in _folders(path) if self.origins else ():
            if folder in self.origins:
                return original((self.origins[folder][0] + path[len(folder) :]).removeprefix("./"))
        self.existing.add(path)
        return original(path)

    def set(self, path: str, version: Version | None, as_of: int | None = None) -> None:
        """`as_of` is the `clock` at which this content was the file's, if it comes from the file."""
        current, key = self.current(path), version.key if version else None
        if self.clock:
            since = self._held.get((path, key), -1) if as_of is None else as_of
            if since >= 0 and self.exposed_since(path, since):
                self.overwritten.append(path)
        self._held[path, key] = self.clock
        if (current.key if current else None) != key:
            self.previous.setdefault(path, []).append(current)
            self.now[path] = self.changed[path] = version
            self.uncommitted[path] = None

    def write(self, path: str, text: str) -> None:
        self.set(path, self._with_content(path, known(text), text))

    def edit(self, path: str, edit: PartialChange) -> None:
        before = self.read(path) or original(path)
        after, text = edited(before, edit), self._contents.get(before.key)
        if text is not None and edit.key != "mode" and all(earlier.key != "mode" for earlier in before.edits):
            changed = applied(text, edit)
            if changed is not None:
                after = self._with_content(path, after, changed)
            elif edit.old and edit.everywhere and not re.search(re.escape(edit.old).replace(r"\.", "."), text):
                after = before
        self.set(path, after, None if after.key == before.key else self.clock)

    def learn(self, path: str, text: str) -> None:
        """The file was shown whole."""
        if version := self.read(path):
            self._contents[version.key] = text = text.rstrip("\n") + "\n"
            self._versions[path, text] = version

    def content(self, path: str) -> str | None:
        version = self.current(path)
        return self._contents.get(version.key, None if version.edits else version.text) if version else None

    def _with_content(self, path: str, version: Version, text: str) -> Version:
        """The version that the file had when it last held this text, or else the given one."""
        if len(text) > MAX_CONTENT:
            return version
        if self._contents.get(version.key, text) != text:
            version = known(text)
        version = self._versions.setdefault((path, text), version)
        self._contents[version.key] = text
        return version

    def undo(self, path: str) -> None:
        if self.previous.get(path):
            self.now[path] = self.changed[path] = self.previous[path].pop()
            self.uncommitted[path] = None

    def expose(self, paths: Iterable[str]) -> None:
        """Something may have written to these files or folders, or (with none) anywhere."""
        self.clock += 1
        self._exposed.update(dict.fromkeys([re.sub(r"/?[^/]*[*?$`].*", "", path) or "." for path in paths], self.clock))
        self._exposed.update({} if paths else {".": self.clock})
        self.forget_contents()

    def forget_contents(self) -> None:
        self._contents, self._versions = {}, {}

    def exposed_since(self, path: str, clock: int) -> bool:
        if path == ".":
            return self.clock > clock
        return any(self._exposed.get(place, 0) > clock for place in (path, ".", *_folders(path)))

    def matching(self, pattern: str, among: Iterable[str] | None = None) -> list[str]:
        """The touched paths that a path, a folder or a glob stands for."""
        if pattern in self.now:
            return [pattern]
        paths = self.now if among is None else among
        if "*" in pattern or "?" in pattern:
            depth = pattern.count("/") + 1
            return [path for path in paths if fnmatchcase("/".join(path.split("/")[:depth]), pattern[:200])]
        if pattern == ".":
            return [path for path in paths if not path.startswith(("/", "~", "$"))]
        return [] if pattern in self.existing else [path for path in paths if path.startswith(pattern + "/")]

    def take_changes(self) -> dict[str, Version | None]:
        changed, self.changed = self.changed, {}
        return changed


def _folders(path: str) -> Iterable[str]:
    while path := path.rpartition("/")[0]:
        yield path
