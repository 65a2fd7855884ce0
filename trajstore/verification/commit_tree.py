"""A commit's files, in the terms of a trial's snapshots."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from trajstore.base.errors import TrajstoreError
from trajstore.workspace.git import GitError, git_output
from trajstore.workspace.scanning import name_on_disk
from trajstore_replay.log.file_names import path_bytes, path_text
from trajstore_replay.log.hashing import blob_hash
from trajstore_replay.log.state import TrialState
from trajstore_schemas.events import Change

_MODES: dict[bytes, Literal["file", "executable", "link"]] = {b"100755": "executable", b"120000": "link"}
_BATCH_BYTES = 64 * 2**20
_FILTERS = (b"filter", b"ident", b"working-tree-encoding")


class Commit(NamedTuple):
    root: Path
    id: str
    tree: str


class _Entry(NamedTuple):
    repository: Path
    path: str
    mode: bytes
    object: str
    size: int


def find_commit(folder: Path, revision: str) -> Commit:
    root = Path(os.fsdecode(git_output(folder, "rev-parse", "--show-toplevel").rstrip(b"\n")))
    try:
        found = git_output(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
    except GitError:
        raise TrajstoreError(f"{root}: {revision!r} is not a commit of this repository.") from None
    return Commit(root, found, git_output(root, "rev-parse", f"{found}^{{tree}}").decode().strip())


class CommitTree:
    def __init__(self, commit: Commit) -> None:
        self.commit = commit
        self.files: dict[str, Change] = {}
        self._entries: dict[str, _Entry] = {}
        self._checked_out: dict[str, str | None] = {}
        for batch in _batches(_listing(commit.root, commit.id, "")):
            for entry, content in zip(batch, _contents(batch), strict=True):
                digest = blob_hash(content)
                self.files[entry.path] = Change(entry.path, digest, _MODES.get(entry.mode, "file"))
                self._entries[digest] = entry

    def content(self, digest: str) -> bytes | None:
        return next(_contents([self._entries[digest]])) if digest in self._entries else None

    def holds(self, trial: TrialState, file: Change) -> bool:
        """Whether git would have committed the trial's file as the commit has it."""
        own = self.files.get(file.path)
        if own is None or file.digest is None or not self._same_mode(own, file):
            return False
        if own.digest == file.digest:
            return True
        conversion = self._conversions.get(file.path)
        if conversion == "filter":
            return self._filtered(file.path) == file.digest
        if conversion != "line ends" or own.mode == "link":
            return False
        if file.masked or (content := trial.content(file)) is None:
            return blob_hash((self.content(own.digest or "") or b"").replace(b"\n", b"\r\n")) == file.digest
        return b"\0" not in content and blob_hash(content.replace(b"\r\n", b"\n")) == own.digest

    def ignored_by_the_user(self, paths: Sequence[str]) -> set[str]:
        """By their own excludes file, as an editor's folder is. A snapshot knows only the repository's rules."""
        with suppress(GitError):
            given = b"".join(path_bytes(path) + b"\0" for path in paths)
            fields = git_output(self.commit.root, "check-ignore", "-vz", "--stdin", "--no-index", given=given).split(
                b"\0"
            )
            matches = zip(fields[::4], fields[2::4], fields[3::4], strict=False)
            return {path_text(path) for file, rule, path in matches if os.path.isabs(file) and rule[:1] != b"!"}
        return set()

    def _same_mode(self, own: Change, file: Change) -> bool:
        if own.mode == file.mode:
            return True
        setting = "core.symlinks" if "link" in (own.mode, file.mode) else "core.filemode"
        return self._settings.get(setting) == "false"

    @cached_property
    def _settings(self) -> dict[str, str]:
        listing = git_output(self.commit.root, "config", "-lz").decode(errors="replace").lower()
        pairs = (line.partition("\n") for line in listing.split("\0"))
        return {name: "false" if value in ("no", "off", "0") else value for name, _, value in pairs}

    @cached_property
    def _conversions(self) -> dict[str, str]:
        """What git does to each path between the working folder and a commit, where it does anything."""
        given = b"".join(path_bytes(path) + b"\0" for path in self.files)
        fields = git_output(self.commit.root, "check-attr", "-az", "--stdin", given=given).split(b"\0")
        by_default = self._settings.get("core.autocrlf", "false") != "false"
        conversions = dict.fromkeys(self.files, "line ends") if by_default else {}
        for name, attribute, value in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
            path = path_text(name)
            if attribute in _FILTERS and value != b"unset":
                conversions[path] = "filter"
            elif attribute in (b"text", b"eol") and conversions.get(path) not in ("filter", "none"):
                conversions[path] = "none" if value == b"unset" else "line ends"
        return conversions

    def _filtered(self, path: str) -> str | None:
        """The digest of the file as a checkout writes it, such as the content behind a Git LFS pointer."""
        if path not in self._checked_out:
            self._checked_out[path] = None
            with suppress(GitError):
                name = f"{self.commit.id}:{name_on_disk(path)}"
                self._checked_out[path] = blob_hash(git_output(self.commit.root, "cat-file", "--filters", name))
        return self._checked_out[path]


def _listing(repository: Path, commit: str, prefix: str) -> Iterator[_Entry]:
    for line in git_output(repository, "ls-tree", "-rlz", "--full-tree", commit).split(b"\0")[:-1]:
        facts, _, name = line.partition(b"\t")
        mode, kind, found, size = facts.split()
        if kind == b"blob":
            yield _Entry(repository, prefix + path_text(name), mode, found.decode(), int(size))
        elif (submodule := repository / os.fsdecode(name)).joinpath(".git").exists():
            yield from _listing(submodule, found.decode(), f"{prefix}{path_text(name)}/")


def _batches(entries: Iterator[_Entry]) -> Iterator[list[_Entry]]:
    batch: list[_Entry] = []
    size = 0
    for entry in entries:
        if batch and (size > _BATCH_BYTES or entry.repository != batch[0].repository):
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += entry.size
    yield from [batch] * bool(batch)


def _contents(batch: list[_Entry]) -> Iterator[bytes]:
    given = "".join(f"{entry.object}\n" for entry in batch).encode()
    output, end = git_output(batch[0].repository, "cat-file", "--batch", given=given), 0
    for entry in batch:
        start = output.index(b"\n", end) + 1
        end = start + entry.size + 1
        yield output[start : end - 1]
