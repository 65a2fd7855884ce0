"""Compares a replay's files with the diff that the log's agent submitted."""

import hashlib
import posixpath
from collections.abc import Callable, Sequence

from msgspec import Struct

from trajstore.execution.replaying.unified_diff import DiffedFile, read_unified_diff, with_hunks

# Is given a path in the workspace, and returns its content now, or None if it is absent.
Contents = Callable[[str], bytes | None]

_GIT_HASHES = ("sha1", "sha256")


class _Final(Struct, frozen=True):
    """A path's final state. With neither a blob id nor a text, no content can match."""

    absent: bool = False
    blob: str = ""
    text: str | None = None


class SubmittedDiff:
    """Make it before the first call runs: it reads the base."""

    def __init__(self, diff: str, root: str, contents: Contents) -> None:
        self._root, self._contents = root, contents
        # Some harnesses read a diff in text mode, and git's attributes can have it convert line ends.
        self._lost_line_ends = "\r" not in diff
        self._converts = b"text" in (contents(".gitattributes") or b"")
        self._finals: dict[str, _Final] = {}
        # The paths whose state in the base is not the diff's old side.
        self.misfits: list[str] = []
        # Every path that it mentions.
        self.paths: set[str] = set()
        for file in read_unified_diff(diff):
            self._add(file)

    @property
    def shows_files(self) -> bool:
        return bool(self._finals)

    def differing(self) -> Sequence[str]:
        return sorted(path for path, final in self._finals.items() if not self._matches(self._contents(path), final))

    def _add(self, file: DiffedFile) -> None:
        old_path, new_path = self._inside(file.old_path), self._inside(file.new_path)
        path = new_path if file.new_path else old_path
        self.paths |= set(filter(None, (old_path, new_path)))
        only_its_mode = old_path == new_path and not (file.hunks or file.new_blob)
        if path is None or only_its_mode:
            return
        before = self._contents(old_path) if old_path else None
        if file.old_path and before is None and new_path and not file.old_blob:
            # As in `diff -u a.py.orig a.py`.
            old_path, before = new_path, self._contents(new_path)
        text = with_hunks(self._text(before or b""), file.hunks)
        if file.old_path is None:
            fits = self._contents(path) is None
        else:
            fits = before is not None and (self._has_id(before, file.old_blob) if file.old_blob else text is not None)
        if not fits and path not in self._finals:
            self.misfits.append(old_path or path)
        if file.renamed and old_path:
            self._finals.setdefault(old_path, _Final(absent=True))
        self._finals[path] = _Final(file.new_path is None, file.new_blob, text)

    def _inside(self, path: str | None) -> str | None:
        inside = posixpath.normpath(path or ".").removeprefix(self._root + "/")
        return None if inside == "." or inside.startswith(("/", "../")) else inside

    def _matches(self, content: bytes | None, final: _Final) -> bool:
        if content is None or final.absent:
            return content is None and final.absent
        return self._has_id(content, final.blob) if final.blob else self._text(content) == final.text

    def _text(self, content: bytes) -> str:
        text = content.decode(errors="replace")
        return text.replace("\r\n", "\n") if self._lost_line_ends else text

    def _has_id(self, content: bytes, blob: str) -> bool:
        forms = [content, content.replace(b"\r\n", b"\n")] if self._converts else [content]
        objects = (b"blob %d\0%b" % (len(form), form) for form in forms)
        return any(hashlib.new(kind, each).hexdigest().startswith(blob) for each in objects for kind in _GIT_HASHES)
