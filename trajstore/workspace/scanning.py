"""Finding out what changed in a folder."""

import errno
import os
import re
import stat
import time
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Literal

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import open_without_following
from trajstore.project.worktrees import is_linked_worktree
from trajstore.store.store_file import open_store_files
from trajstore.workspace.ignore import IgnoreRules
from trajstore_replay.log.file_names import path_bytes, path_text
from trajstore_replay.log.hashing import BLOB_PREFIX, blob_hash
from trajstore_replay.log.tree import Tree
from trajstore_schemas.events import Change

MAX_STORED_BYTES = 16 * 2**20

_SECRET_NAME = (
    r"(?i)\.env(\.(?!example$|sample$|template$).+)?|.+\.(env|pem|key|p12|pfx|jks|keystore|ppk|tfstate|tfvars(\.json)?)"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_\w+)?|\.(envrc|netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)"
    r"|\.?credentials(\.json)?|secrets?\.(json|ya?ml|toml)"
)
# A file written this shortly before a scan could be written again with no change to its times.
_RACY_NS = 20_000_000
_RACY_COARSE_NS = 2_000_000_000
# These say nothing about the path that was being read.
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)

# Is given each new content with its change, stores it, and returns the change as it is to be recorded.
Keep = Callable[[Change, bytes], Change]


class Known(Struct):
    """What earlier scans learnt."""

    tree: Tree
    # folder -> name -> a hash of the file's size, times and inode, for every file in `tree`.
    # 0 where that cannot be trusted. Empty before the first scan.
    signatures: dict[bytes, dict[bytes, int]] = {}
    # Spares a short-lived process the compiling of the rules. A folder's path ends in a slash.
    ignored: dict[bytes, bool] = {}


class Scan(Struct):
    changes: list[Change]
    signatures: dict[bytes, dict[bytes, int]]


class Workspace:
    def __init__(self, root: str, ignore_rules: str) -> None:
        self._root = os.path.join(os.path.realpath(os.fsencode(root)), b"")
        self._rules = IgnoreRules(ignore_rules.split("\n"))

    def scan(self, known: Known, keep: Keep, *, rehash: bool = False, only: set[bytes] | None = None) -> Scan:
        """With `rehash` every file is read; else only those whose size, times or inode changed.

        `only` names folders of the last scan. Nothing but their own files is then looked at.
        """
        began = time.time_ns()
        store_files = set(map(os.fsencode, open_store_files()))
        stores = _identities(store_files)
        passed_over = () if only is None else known.signatures.keys() - only
        scan = Scan([], {folder: known.signatures[folder] for folder in passed_over})
        for folder, entries in self._walk(known, only):
            earlier = known.signatures.get(folder, {})
            signatures = scan.signatures.setdefault(folder, {})
            for entry in entries:
                name = entry.name
                signature = earlier.get(name)
                if signature is None and self._ignores(folder + name, known):
                    continue
                try:
                    status = entry.stat(follow_symlinks=False)
                except OSError:
                    continue
                changed = status.st_ctime_ns
                now = hash((changed, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode))
                if rehash or now != signature:
                    location = self._root + folder + name
                    # By name too, since side files come and go.
                    if (status.st_dev, status.st_ino) in stores or location in store_files:
                        continue
                    change, content = _read(location, path_text(folder + name), status)
                    if change is None:
                        continue
                    if not known.tree.holds(change):
                        scan.changes.append(change if content is None else keep(change, content))
                    if changed > began - (_RACY_NS if changed % 10**9 else _RACY_COARSE_NS):
                        now = 0
                signatures[name] = now
        scan.changes += _removed(known, scan.signatures)
        scan.changes.sort(key=lambda change: change.path)
        return scan

    def _walk(self, known: Known, only: set[bytes] | None) -> Iterator[tuple[bytes, list[os.DirEntry[bytes]]]]:
        """Each folder that is not ignored, with its other entries. Links and nested worktrees are not entered.

        A folder that cannot be entered comes as one more entry of its parent.
        """
        starts = [b""] if only is None else only
        waiting: list[tuple[bytes, os.DirEntry[bytes] | None]] = [(each, None) for each in starts]
        while waiting:
            folder, itself = waiting.pop()
            try:
                # With the dot it also fails where names can be listed but not looked at.
                entries = os.scandir(self._root + folder + b".")
            except OSError as error:
                _require_resources(error)
                if itself is not None:
                    yield folder[: -len(itself.name) - 1], [itself]
                continue
            files, folders, is_other_worktree = [], [], False
            with entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        files.append(entry)
                        if entry.name == b".git" and folder:
                            is_other_worktree = is_linked_worktree(os.fsdecode(self._root + folder))
                    elif not self._ignores(path := folder + entry.name + b"/", known):
                        folders.append((path, entry))
            if not is_other_worktree:
                waiting += folders if only is None else []
                yield folder, files

    def _ignores(self, path: bytes, known: Known) -> bool:
        ignored = known.ignored.get(path)
        if ignored is None:
            ignored = self._rules.ignores(path.decode(errors="replace"))
            if ignored or path.endswith(b"/"):
                known.ignored[path] = ignored
        return ignored


def revision_on_disk(
    root: str, ignore_rules: str, files: dict[str, Change], passed_over: Container[str] = ()
) -> tuple[str, list[str]]:
    """A folder's revision, and the paths in which it differs from `files`. Nothing is stored."""
    tree = Tree()
    tree.apply(files.values())
    changes = Workspace(root, ignore_rules).scan(Known(tree), lambda change, content: change).changes
    changes = [change for change in changes if change.path not in passed_over]
    return tree.apply(changes), [change.path for change in changes]


def name_on_disk(path: str) -> str:
    """A recorded path, as the system's functions take it."""
    return os.fsdecode(path_bytes(path))


def recorded_name(name: str) -> str:
    return path_text(os.fsencode(name))


def _removed(known: Known, present: dict[bytes, dict[bytes, int]]) -> list[Change]:
    if known.signatures:
        gone = {
            path_text(folder + name)
            for folder, names in known.signatures.items()
            if present.get(folder) is not names
            for name in names.keys() - present.get(folder, {}).keys()
        }
    else:
        gone = set(known.tree.paths())
        if gone:
            gone -= {path_text(folder + name) for folder, names in present.items() for name in names}
    return [Change(path) for path in gone]


def _identities(paths: set[bytes]) -> set[tuple[int, int]]:
    found = set()
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            found.add((status.st_dev, status.st_ino))
    return found


def _read(location: bytes, path: str, status: os.stat_result) -> tuple[Change | None, bytes | None]:
    """The path's state (None if it is no file or link), and its content where that is to be stored."""
    mode: Literal["file", "executable"] = "executable" if status.st_mode & stat.S_IXUSR else "file"
    try:
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(location)
            return Change(path, blob_hash(target), "link"), target
        if stat.S_ISDIR(status.st_mode):
            return _unreadable(path, "file", status), None
        if not stat.S_ISREG(status.st_mode):
            return None, None
        with open(open_without_following(location), "rb", buffering=0) as file:
            if status.st_size > MAX_STORED_BYTES:
                digest = sha256(BLOB_PREFIX)
                while chunk := file.read(2**20):
                    digest.update(chunk)
                return Change(path, digest.hexdigest(), mode, "large"), None
            content = file.readall() or b""
    except FileNotFoundError:
        return None, None
    except OSError as error:
        _require_resources(error)
        return _unreadable(path, mode, status), None
    if re.fullmatch(_SECRET_NAME, path.rpartition("/")[2]) or (
        b"PRIVATE KEY" in content[:60] and content[:5] == b"-----"
    ):
        return Change(path, blob_hash(content), mode, "secret"), None
    return Change(path, blob_hash(content), mode), content


def _unreadable(path: str, mode: Literal["file", "executable"], status: os.stat_result) -> Change:
    """Its size and time stand in for the content, so that a write still changes the revision."""
    return Change(path, blob_hash(b"unreadable %d %d" % (status.st_size, status.st_mtime_ns)), mode, "unreadable")


def _require_resources(error: OSError) -> None:
    if error.errno in _OUT_OF_RESOURCES:
        raise TrajstoreError(f"the workspace could not be read: {error.strerror}. Nothing was stored.") from None
