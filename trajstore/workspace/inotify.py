"""Asks Linux which folders were written to, so that a scan can pass over the others."""

import ctypes
import os
import struct
from collections.abc import Iterable

# inotify's: modify, attrib, close_write, moved_from, moved_to, create, delete; only a folder, and no link to one.
_WATCHED = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x01000000 | 0x02000000
_ABOUT_A_FOLDER = 0x40000000
_HEADER = struct.Struct("iIII")


class FolderWatch:
    """For a workspace in which no process is running while it is asked. Whenever it cannot tell, it says so."""

    def __init__(self, root: str) -> None:
        self._root = os.path.join(os.fsencode(root), b"")
        self._library = ctypes.CDLL(None)
        self._descriptor: int = self._library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        # By watch. Empty while some folder is not watched.
        self._folders: dict[int, bytes] = {}

    def watch(self, folders: Iterable[bytes]) -> None:
        """Call it after each whole scan, with the folders that it entered."""
        add = self._library.inotify_add_watch
        watches = {add(self._descriptor, self._root + folder, _WATCHED): folder for folder in folders}
        self._folders = {} if -1 in watches else watches

    def written_to(self) -> set[bytes] | None:
        """The folders whose own files may have changed since the last call. None: scan everything."""
        events = self._events()
        folders: set[bytes] = set()
        position = 0
        while position < len(events):
            watch, kind, _, size = _HEADER.unpack_from(events, position)
            position += _HEADER.size + size
            name = events[position - size : position].rstrip(b"\0")
            # A full queue has no watch of its own. A .git file can make a folder another worktree.
            if watch not in self._folders or kind & _ABOUT_A_FOLDER or name in (b"", b".git"):
                return None
            folders.add(self._folders[watch])
        return folders if self._folders else None

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

    def _events(self) -> bytes:
        chunks = []
        try:
            while self._descriptor >= 0:
                chunks.append(os.read(self._descriptor, 2**16))
        except BlockingIOError:
            pass
        return b"".join(chunks)
