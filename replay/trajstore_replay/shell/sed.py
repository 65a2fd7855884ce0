"""Reads a sed script as edits. Its patterns are never run: one that is not plain text stays unknown."""

import re

from trajstore_replay.shell.effects import PartialChange, replacement
from trajstore_replay.shell.expansion import unescaped
from trajstore_replay.text.patterns import deferred

_ADDRESS = r"(?:\d{1,9}|\$|/(?:[^/\\\n]|\\.)*+/)"
_HEAD = deferred(rf"[\s;]*+(?P<first>{_ADDRESS})?(?:,(?P<last>{_ADDRESS}|\+\d{{1,9}}))?\s*+(?P<verb>[a-z{{}}])")
_SUBSTITUTION = deferred(r"([^\\\n])((?:\\.|(?!\1)[^\\])*+)\1((?:\\.|(?!\1)[^\\])*+)\1(\w*)", re.S)
_TEXT = deferred(r"[ \t]*(?:\\\n|\\)?((?:\\.|[^\\\n])*+)\\?", re.S)


def edits_of(script: str, extended: bool) -> tuple[PartialChange, ...]:
    edits: list[PartialChange] = []
    position = 0
    while script[position:].strip(" ;\n"):
        head = _HEAD.match(script, position)
        read = _edit(script, head, extended) if head else None
        if read is None or len(edits) > 100:
            return (PartialChange(script),)
        edit, position = read
        edits += [edit] if edit else []
    return tuple(edits)


def _edit(script: str, head: re.Match[str], extended: bool) -> tuple[PartialChange | None, int] | None:
    verb, first, end = head["verb"], head["first"] or "", head.end()
    lines = _lines(first, head["last"])
    if verb in "{}":
        return None, end
    if verb == "s" and (found := _SUBSTITUTION.match(script, end)):
        old = _literal(found[2], extended)
        key = script[head.start() : found.end()]
        if re.search(r"\\[1-9]", found[3]):
            return PartialChange(key), found.end()
        if old is None:
            whole_line = found[2].strip("^$") == ".*" and lines and "&" not in found[3]
            blank = re.fullmatch(r"(?:\\[st]|\[\[:\w+:\]\]|[][ \t^$*+\\])+", found[2]) and not found[3]
            if blank and found[2].endswith("$"):
                return PartialChange(key, " ", ""), found.end()
            return PartialChange(key, None, unescaped(found[3]), lines if whole_line else None), found.end()
        new = old.join(unescaped(part) for part in re.split(r"(?<!\\)&", found[3]))
        return replacement(old, new, everywhere=not first), found.end()
    if verb == "d":
        pattern = first[1:-1] if first.startswith("/") and not head["last"] else None
        if pattern and re.fullmatch(r"\^(?:\\s\*|\[\[:space:\]\]\*| \*)?\$", pattern):
            return PartialChange(head[0], "\n", ""), end
        if first.startswith("/") and head["last"]:
            return PartialChange(head[0], None, "", drops_block=_literal(first[1:-1], extended)), end
        old = _literal(pattern, extended) if pattern else None
        return PartialChange(head[0], old, "", lines, drops_lines=bool(old)), end
    if verb in "aic" and (found := _TEXT.match(script, end)):
        new, key = unescaped(found[1]) + "\n", script[head.start() : found.end()]
        if verb == "c":
            old = _literal(first[1:-1], extended) if first.startswith("/") and not head["last"] else None
            return PartialChange(key, old and old + "\n", new, lines), found.end()
        after = lines[0] - (verb == "i") if lines else None
        return PartialChange(key, "", new, None if after is None else (after + 1, after)), found.end()
    return None


def _lines(first: str, last: str | None) -> tuple[int, int] | None:
    last = last or first
    if not first.isdecimal() or not last.lstrip("+").isdecimal():
        return None
    return int(first), int(last) + (int(first) if last.startswith("+") else 0)


def _literal(pattern: str, extended: bool) -> str | None:
    """The text that a pattern stands for. A dot is taken to mean itself, as it nearly always does."""
    pattern = re.sub(r"^\^?(?:(?:\\s|\[\[:space:\]\]| |\.)\*)?|(?<!\\)\$$", "", pattern)
    special = r"\\[wsdbWS<>]|[*[]" + (r"|[(+?{|]" if extended else r"|\\[(+?{|]")
    operators = (found[0] for found in re.finditer(rf"{special}|\\.", pattern))
    if not pattern or any(re.fullmatch(special, operator) for operator in operators):
        return None
    return unescaped(pattern)
