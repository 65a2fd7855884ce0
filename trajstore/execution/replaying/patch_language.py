"""Applies the patches of Codex's `apply_patch`, which other agents have adopted. Hunks there have no line numbers."""

import re
from collections.abc import Callable

from msgspec import Struct

from trajstore.execution.replaying.replacing import plain_punctuation
from trajstore.execution.replaying.sandbox_files import EditError

BEGIN = "*** Begin Patch"

_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?", re.MULTILINE)
_MOVE = re.compile(r"\*\*\* Move to: (.+)\n?")
# From the strictest comparison of lines to the loosest.
_FORMS: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip, lambda line: plain_punctuation(line.strip()))


class _Hunk(Struct):
    # Lines somewhere above it, such as that of its function.
    landmarks: list[str] = []
    old: list[str] = []
    new: list[str] = []
    at_end: bool = False


def patched(patch: str, read: Callable[[str], str]) -> dict[str, str | None]:
    """Each path's new text, or None where it is deleted. A patch applies as a whole or not at all."""
    sections = _SECTION.split(patch.replace("\r\n", "\n").rpartition("*** End Patch")[0])
    if len(sections) == 1:
        raise EditError("the patch names no file")
    texts: dict[str, str | None] = {}
    for verb, name, body in zip(sections[1::3], sections[2::3], sections[3::3], strict=True):
        path = name.strip()
        if verb == "Add":
            texts[path] = "".join(line[1:] + "\n" for line in body.split("\n") if line.startswith("+"))
            continue
        text = texts.get(path) or read(path)
        texts[path] = None
        if verb == "Update":
            moved = _MOVE.match(body)
            hunks = _hunks(body[moved.end() :] if moved else body)
            texts[moved[1].strip() if moved else path] = _updated(path, text, hunks)
    return texts


def _hunks(body: str) -> list[_Hunk]:
    hunks = [_Hunk()]
    for line in body.removesuffix("\n").split("\n") if body else ():
        hunk = hunks[-1]
        if line.startswith("@@"):
            hunks += [_Hunk()] * bool(hunk.old or hunk.new)
            hunks[-1].landmarks += [line[3:]] * bool(line[3:].strip())
        elif line.strip() == "*** End of File":
            hunk.at_end = True
        elif line or hunk.old or hunk.new:
            hunk.old += [line[1:]] * (line[:1] != "+")
            hunk.new += [line[1:]] * (line[:1] != "-")
    return [hunk for hunk in hunks if hunk.old or hunk.new]


def _updated(path: str, text: str, hunks: list[_Hunk]) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    replacements, position = [], 0
    for hunk in hunks:
        for landmark in hunk.landmarks:
            if (found := _find(lines, [landmark], position, at_end=False)) is None:
                raise EditError(f"{path} has no line {landmark.strip()!r}")
            position = found + 1
        old, new = hunk.old, hunk.new
        if not old:
            replacements.append((len(lines) - (lines[-1:] == [""]), 0, new))
            continue
        found = _find(lines, old, position, hunk.at_end)
        if found is None and not old[-1]:
            # That empty line stood for the file's last line end.
            old, new = old[:-1], new[:-1] if new[-1:] == [""] else new
            found = _find(lines, old, position, hunk.at_end)
        if found is None:
            raise EditError(f"the lines to replace are not in {path}")
        replacements.append((found, len(old), new))
        position = found + len(old)
    replacements.sort(key=lambda replacement: replacement[0])
    for start, size, new in reversed(replacements):
        lines[start : start + size] = new
    return "\n".join(lines if lines[-1:] == [""] else [*lines, ""])


def _find(lines: list[str], wanted: list[str], start: int, at_end: bool) -> int | None:
    last = len(lines) - len(wanted)
    for form in _FORMS:
        have, want = list(map(form, lines)), list(map(form, wanted))
        for at in range(max(last, 0) if at_end else start, last + 1):
            if have[at : at + len(want)] == want:
                return at
    return None
