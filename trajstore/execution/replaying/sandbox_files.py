"""Files as the sandbox sees them, for our own code, which runs outside it."""

import os
import posixpath
import stat
from collections.abc import Mapping
from pathlib import Path

from trajstore.base.system import open_without_following

_MOST_LINKS = 40
_LARGEST_FILE = 2**27


class EditError(Exception):
    """A call cannot be carried out as the log has it."""


class EnclosedFiles:
    """A link is resolved as it would be in the sandbox, so that none leads to another file of this machine."""

    def __init__(self, folders: Mapping[str, Path]) -> None:
        """`folders` gives, for each path that commands can write below, its place on this machine."""
        self._folders = sorted(folders.items(), key=lambda item: -len(item[0]))

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.locate(path))

    def read(self, path: str) -> bytes:
        place = self.locate(path)
        if not place.is_file():
            raise EditError(f"{path} does not exist" if not place.exists() else f"{path} is not a file")
        with open(open_without_following(os.fsencode(place)), "rb") as file:
            if os.fstat(file.fileno()).st_size > _LARGEST_FILE:
                raise EditError(f"{path} is too large")
            return file.read()

    def entry(self, path: str) -> bytes | None:
        """What git would store: a file's content or a link's target. None if there is neither."""
        try:
            place = self.locate(path, follow_last=False)
            return os.readlink(os.fsencode(place)) if place.is_symlink() else self.read(path)
        except (EditError, OSError):
            return None

    def write(self, path: str, content: bytes) -> None:
        place = self.locate(path)
        if place.exists() and not stat.S_ISREG(place.lstat().st_mode):
            raise EditError(f"{path} is not a file")
        place.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(place, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o666), "wb") as file:
            file.write(content)

    def remove(self, path: str) -> None:
        self.locate(path, follow_last=False).unlink()

    def locate(self, path: str, *, follow_last: bool = True) -> Path:
        """The place on this machine of an absolute path. No folder on the way to it is a link."""
        if "\0" in path:
            raise EditError("the path holds a NUL byte")
        reached, waiting, links = "/", path.split("/")[::-1], 0
        while waiting:
            candidate = posixpath.normpath(posixpath.join(reached, waiting.pop()))
            place = self._on_disk(candidate)
            if place is None or not os.path.islink(place) or not (waiting or follow_last):
                reached = candidate
            elif (links := links + 1) > _MOST_LINKS:
                raise EditError(f"{path}: too many links")
            else:
                target = os.readlink(place)
                reached = "/" if target.startswith("/") else reached
                waiting += target.split("/")[::-1]
        place = self._on_disk(reached)
        if place is None:
            raise EditError(f"{path} is outside the workspace and /tmp")
        return place

    def _on_disk(self, path: str) -> Path | None:
        for folder, place in self._folders:
            if path == folder or path.startswith(folder + "/"):
                return place / path[len(folder) + 1 :]
        return None
