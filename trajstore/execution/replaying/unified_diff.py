"""Reads a unified diff exactly enough to apply it: positions, blob ids, renames and missing last line ends."""

import codecs
import re

from msgspec import Struct

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_INDEX = re.compile(r"index ([0-9a-f]{4,64})\.\.([0-9a-f]{4,64})( 160000)?")
_GIT_HEADER = re.compile(r'diff --git (?:"?\w/(?P<same>.+?)"? "?\w/(?P=same)"?|"?\w/(.+?)"? "?\w/(.+?)"?)')


class Hunk(Struct):
    # The number of lines above it, and the lines of each side with their ends.
    start: int
    old: list[str] = []
    new: list[str] = []


class DiffedFile(Struct):
    # None on the side where the file does not exist.
    old_path: str | None
    new_path: str | None
    old_blob: str = ""
    new_blob: str = ""
    hunks: list[Hunk] = []
    renamed: bool = False


def read_unified_diff(text: str) -> list[DiffedFile]:
    """Text around the diff is passed over."""
    if re.search(r"^(?:diff --git|@@ -\d).*\r$", text, re.MULTILINE):
        # It went through a terminal.
        text = text.replace("\r\n", "\n")
    lines = text.removesuffix("\n").split("\n")
    files: list[DiffedFile] = []
    position, in_header = 0, False
    while position < len(lines):
        line = lines[position]
        position += 1
        if header := _GIT_HEADER.fullmatch(line):
            names = (header["same"] or header[2], header["same"] or header[3])
            old_path, new_path = (_unescaped(name) if line.endswith('"') else name for name in names)
            files.append(DiffedFile(old_path, new_path))
            in_header = True
        elif line.startswith("--- ") and lines[position : position + 1] and lines[position].startswith("+++ "):
            files += [DiffedFile(None, None)] * (not in_header)
            files[-1].old_path, files[-1].new_path = _path(line), _path(lines[position])
            position, in_header = position + 1, False
        elif files and (counts := _HUNK.match(line)):
            position, in_header = _read_hunk(lines, position, counts, files[-1].hunks), False
        elif in_header:
            _read_header(line, files[-1])
    return files


def with_hunks(text: str, hunks: list[Hunk]) -> str | None:
    """Each hunk goes where its old lines are, nearest to its stated place. None if they are not there."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    result: list[str] = []
    done = 0
    for hunk in hunks:
        size = len(hunk.old)
        places = (at for at in range(done, len(lines) - size + 1) if lines[at : at + size] == hunk.old)
        in_place = hunk.start >= done and lines[hunk.start : hunk.start + size] == hunk.old
        at = hunk.start if in_place else min(places, key=lambda at: abs(at - hunk.start), default=None)
        if at is None:
            return None
        result += lines[done:at] + hunk.new
        done = at + size
    return "".join(result + lines[done:])


def _read_header(line: str, file: DiffedFile) -> None:
    if line.startswith("new file mode"):
        file.old_path = None
    elif line.startswith("deleted file mode"):
        file.new_path = None
    elif line.startswith("rename from"):
        file.renamed = True
    elif (blobs := _INDEX.match(line)) and not blobs[3]:
        file.old_blob, file.new_blob = (blob if blob.strip("0") else "" for blob in blobs.group(1, 2))


def _read_hunk(lines: list[str], position: int, counts: re.Match[str], hunks: list[Hunk]) -> int:
    """Returns the position after it."""
    old_size, new_size = int(counts[2] or 1), int(counts[3] or 1)
    hunk = Hunk(int(counts[1]) - bool(old_size))
    hunks.append(hunk)
    sides: list[list[str]] = []
    while position < len(lines):
        line = lines[position]
        if line.startswith("\\"):
            for side in sides:
                side[-1] = side[-1].removesuffix("\n")
        elif (len(hunk.old) < old_size or len(hunk.new) < new_size) and line[:1] in " +-":
            sides = {"-": [hunk.old], "+": [hunk.new]}.get(line[:1], [hunk.old, hunk.new])
            for side in sides:
                side.append(line[1:] + "\n")
        else:
            break
        position += 1
    return position


def _path(line: str) -> str | None:
    name = line[4:].partition("\t")[0].strip()
    name = _unescaped(name[1:-1]) if name.startswith('"') else name
    return None if name == "/dev/null" else re.sub(r"^[ab]/", "", name)


def _unescaped(name: str) -> str:
    """Git writes odd bytes of a name as C does."""
    spelt = codecs.decode(name.encode(errors="replace"), "unicode_escape", "replace")
    return spelt.encode("latin-1", "replace").decode(errors="surrogateescape")
