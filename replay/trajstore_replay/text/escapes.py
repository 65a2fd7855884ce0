"""Sees through what can hide a secret from its pattern: colour codes, URL encoding and backslash escapes."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

Span = tuple[int, int]

# Spelt out twice below: `re` skips ahead quickly only if every branch begins with a literal.
_SEQUENCE = rb"(?:\[[0-9;:?]*[A-Za-z]|\(B)"
# These can lie inside a secret or its name. The same in RE2's syntax as in Python's.
DISGUISES = rb"\x1b%s|\\(?:u001[bB]|x1[bB]|033|e)%s|%%[2-7][0-9A-Fa-f]" % (_SEQUENCE, _SEQUENCE)
_ESCAPE = rb"""%s|\\u[0-9A-Fa-f]{4}|\\x[2-7][0-9A-Fa-f]|\\[nrt"'/\\]""" % DISGUISES
_CONTROLS = {b"\\n": b"\n", b"\\r": b"\r", b"\\t": b"\t"}


def unescaped(content: bytes) -> bytes:
    """With one layer taken off. Each string in a line of JSON gets lines of its own, as the text that it stands for."""
    return re.sub(_ESCAPE, _meaning, re.sub(rb'(?m)^\[?\{".*[}\]]\r?$', _strings_apart, content))


def in_original(spans: Iterable[Span], content: bytes) -> Iterator[Span]:
    """Where spans of `unescaped(content)` lie in `content`."""
    ends, shifts = [0], [0]
    for escape in re.finditer(_ESCAPE, content):
        shifts.append(shifts[-1] + len(escape[0]) - len(_meaning(escape)))
        ends.append(escape.end() - shifts[-1])
    return (
        (start + shifts[bisect_right(ends, start) - 1], end + shifts[bisect_right(ends, end) - 1])
        for start, end in spans
    )


def _strings_apart(line: re.Match[bytes]) -> bytes:
    return re.sub(rb'\\.|"', lambda found: b"\n" if found[0] == b'"' else found[0], line[0])


def _meaning(escape: re.Match[bytes]) -> bytes:
    text = escape[0]
    if b"[" in text or b"(" in text:
        return b""
    if len(text) == 2:
        return _CONTROLS.get(text, text[1:])
    return chr(int(text.lstrip(b"%\\ux"), 16)).encode(errors="surrogatepass")
