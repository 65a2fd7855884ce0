"""A revision: the Merkle digest of a workspace's paths."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

from msgspec import Struct

from trajstore_replay.log.hashing import TREE_PREFIX
from trajstore_schemas.events import Change


class Tree(Struct):
    """Only the folders on a changed path are hashed again."""

    # folder -> name -> "mode digest". The root is "", and empty folders do not exist.
    folders: dict[str, dict[str, str]] = {}

    def apply(self, changes: Iterable[Change]) -> str:
        """Returns the new revision."""
        folders = self.folders
        by_depth: dict[int, set[str]] = {}
        for change in changes:
            folder, _, name = change.path.rpartition("/")
            entries = folders.setdefault(folder, {})
            if change.digest is None:
                entries.pop(name, None)
            else:
                entries[name] = f"{change.mode} {change.digest}"
            if folder:
                by_depth.setdefault(folder.count("/"), set()).add(folder)
        for depth in range(max(by_depth, default=-1), -1, -1):
            for folder in by_depth.get(depth, ()):
                parent, _, name = folder.rpartition("/")
                siblings = folders.setdefault(parent, {})
                # The slash keeps a folder apart from a file of its name, when one replaces the other.
                if folders[folder]:
                    siblings[name + "/"] = f"folder {_digest(folders[folder])}"
                else:
                    del folders[folder]
                    siblings.pop(name + "/", None)
                if parent:
                    by_depth.setdefault(depth - 1, set()).add(parent)
        return _digest(folders.get("", {}))

    def paths(self) -> Iterator[str]:
        for folder, entries in self.folders.items():
            yield from (f"{folder}/{name}" if folder else name for name in entries if not name.endswith("/"))

    def holds(self, change: Change) -> bool:
        """Whether the path is already in that state."""
        folder, _, name = change.path.rpartition("/")
        return self.folders.get(folder, {}).get(name) == f"{change.mode} {change.digest}"


def _digest(entries: dict[str, str]) -> str:
    listing = "".join([f"{entries[name]} {name}\0" for name in sorted(entries)])
    return sha256(TREE_PREFIX + listing.encode()).hexdigest()
