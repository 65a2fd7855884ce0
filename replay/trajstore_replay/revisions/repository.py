"""What git holds, as far as a log shows: the index, the last commit and the stashes."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from trajstore_replay.log.roles import is_leftover, looks_like_scratch
from trajstore_replay.revisions.changes import Doubt
from trajstore_replay.revisions.files import Files
from trajstore_replay.revisions.versions import Version, produced
from trajstore_replay.shell.effects import Git

State = dict[str, Version | None]
# Notes why some paths (with none: any) may have changed.
Doubter = Callable[[str, Sequence[str]], Doubt | None]


class Saved(Struct):
    """A stash, or a diff in a file: the versions that it leads from and to."""

    before: State
    after: State
    clock: int
    # That it also holds changes which the log does not show.
    doubt: Doubt | None = None
    unseen: bool = False
    staged: tuple[str, ...] = ()


class Repository:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.index: State = {}
        self.head: State = {}
        self.stashes: list[Saved] = []
        # By the key of a file that `git diff` wrote.
        self.diffs: dict[str, Saved] = {}
        # Files that a tool said it created, and so are surely not tracked.
        self.new: set[str] = set()
        # Whether the files, and what git holds, may have changes that the log does not show.
        self.unseen = self.unseen_in_git = False
        # By path ("." for all): the files' clock when it was last added, and when that was committed.
        self._added: dict[str, int] = {}
        self._committed: dict[str, int] = {}

    def tracked(self, path: str) -> bool:
        return path in self.files.existing or path in self.index

    def version(self, path: str, committed: bool) -> Version | None:
        return (self.head if committed else self.index).get(path, self.files.initial(path))

    def apply(self, git: Git, at: Callable[[str], str], output: str, doubt: Doubter) -> Doubt | None:
        """Returns the doubt of a stash that this has brought back."""
        files, named = self.files, [at(path) for path in git.paths] or ["."]
        paths = [path for pattern in named for path in files.matching(pattern, files.uncommitted)]
        match git.verb:
            case "add":
                self.index.update({path: files.now[path] for path in paths if git.thorough or self.tracked(path)})
                self._added.update(dict.fromkeys(named, files.clock))
                self.unseen_in_git |= self.unseen
            case "unstage":
                self._unstage(paths)
                self._added = dict(self._committed)
            case "rewind":
                files.expose(())
            case "commit":
                self.head.update({path: self.index[path] for path in files.uncommitted if path in self.index})
                self._committed.update(self._added)
                files.uncommitted = {p: None for p in files.uncommitted if files.now[p] != self.version(p, True)}
            case "restore":
                self._restore(git, named, paths, output, doubt)
            case "stash" if "No local changes to save" not in output:
                self._stash(git, named, paths, output, doubt)
            case "pop" | "apply":
                return self._pop(git, doubt)
            case "drop":
                self.stashes = [each for at, each in enumerate(self.stashes, 1) if at != len(self.stashes) - git.entry]
            case "clean":
                self._clean(paths, at, output, doubt)
            case "show" if git.into:
                files.existing.add(path := git.paths[0].removeprefix("./"))
                files.set(at(git.into), self.version(path, committed=True), self._as_of(path, True))
                files.origins[at(git.into)] = path, self._as_of(path, True)
            case "diff" if git.into:
                after = {path: files.now[path] for path in paths if self.tracked(path)}
                saved = produced("diff", *(version.key for version in after.values() if version))
                before = {path: self.version(path, git.thorough) for path in after}
                unseen = any(
                    not looks_like_scratch(path) and not is_leftover(path) for path in self._maybe_tracked(paths)
                )
                self.diffs[saved.key] = Saved(before, after, files.clock, unseen=unseen)
                files.set(at(git.into), saved, files.clock)
        return None

    def _as_of(self, path: str, committed: bool) -> int:
        clocks = self._committed if committed else self._added
        return max(clocks.get(path, 0), clocks.get(".", 0))

    def _unstage(self, paths: list[str]) -> None:
        for path in paths:
            if path in self.head:
                self.index[path] = self.head[path]
            else:
                self.index.pop(path, None)

    def _maybe_tracked(self, paths: list[str]) -> list[str]:
        """A file that was written whole, and never shown, may have replaced one that git tracks."""
        return [path for path in paths if self.files.now[path] and not self.tracked(path) and path not in self.new]

    def _restore(self, git: Git, named: list[str], paths: list[str], output: str, doubt: Doubter) -> None:
        files = self.files
        if "Updated 0 paths" in output:
            return
        # Git restores only what it tracks, so a file named here was there at the start.
        files.existing.update(path for path in named if path in files.now and path not in self.index)
        untouched = [path for path in named if path not in files.now and re.search(r"\w\.\w+$", path)]
        exposed = [path for path in named if files.exposed_since(path, self._as_of(path, git.thorough))]
        if unsure := [*untouched, *exposed, *self._maybe_tracked(paths)]:
            doubt("git may have taken back changes that the log does not show", () if "." in unsure else unsure)
        for path in filter(self.tracked, paths):
            files.set(path, self.version(path, git.thorough), files.clock)
        self._added.update(dict.fromkeys(named, files.clock))
        if git.thorough:
            self._unstage(paths)
            self._committed.update(dict.fromkeys(named, files.clock))
        self.unseen = self.unseen_in_git if "." in named else self.unseen

    def _stash(self, git: Git, named: list[str], paths: list[str], output: str, doubt: Doubter) -> None:
        files = self.files
        after = {path: files.now[path] for path in paths if git.thorough or self.tracked(path)}
        after = {path: version for path, version in after.items() if version != self.version(path, True)}
        saved = Saved({path: self.version(path, True) for path in after}, after, files.clock, unseen=self.unseen)
        saved.staged = tuple(path for path in after if path in self.index and not saved.before[path])
        hidden = any(files.exposed_since(path, self._as_of(path, True)) for path in named)
        hidden |= not after and "Saved working directory" in output
        if hidden or (unsure := [] if git.thorough else self._maybe_tracked(paths)):
            saved.doubt = doubt("git stash may have moved changes that the log does not show", () if hidden else unsure)
        saved.clock = files.clock
        if after or hidden or unsure:
            self.stashes.append(saved)
        for path, version in saved.before.items():
            files.set(path, version, files.clock)
        self._unstage(paths)
        self.unseen = self.unseen_in_git if "." in named else self.unseen

    def _pop(self, git: Git, doubt: Doubter) -> Doubt | None:
        if git.entry >= len(self.stashes):
            doubt("git stash brought back changes that the log does not show", ())
            self.files.expose(())
            self.unseen = True
            return None
        saved = self.stashes.pop(-1 - git.entry) if git.verb == "pop" else self.stashes[-1 - git.entry]
        if merged := [path for path in saved.after if self.files.current(path) != saved.before[path]]:
            doubt("git stash merged changes into files that had changed since", merged)
        for path, version in saved.after.items():
            self.files.set(path, version, saved.clock)
            # A new file that was in the index comes back there.
            self.index.update({path: version} if path in saved.staged else {})
        self.unseen |= saved.unseen
        brought_back, saved.doubt = saved.doubt, None
        if brought_back is None and saved.unseen and git.verb == "apply":
            doubt("git stash brought back changes that the log does not show", ())
        return brought_back

    def _clean(self, paths: list[str], at: Callable[[str], str], output: str, doubt: Doubter) -> None:
        listed = [at(path) for path in re.findall(r"^Removing (.+)", output, re.M)]
        gone = [path for each in listed for path in self.files.matching(each)] if listed else paths
        for path in gone:
            if listed or not self.tracked(path):
                self.files.set(path, None, self.files.clock)
        if unseen := [path for path in listed if not self.files.matching(path)]:
            doubt("git clean removed files that the log does not show", unseen)
        elif not listed and self.unseen:
            doubt("git clean may have removed files that the log does not show", ())
