"""A file name is bytes, and JSON holds only text. This is the exact mapping between them."""

import re

_ESCAPE = re.compile(rb"\\(\\|x[0-9a-f]{2})")


def path_text(name: bytes) -> str:
    return name.replace(b"\\", b"\\\\").decode(errors="backslashreplace")


def path_bytes(text: str) -> bytes:
    return _ESCAPE.sub(lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1][1:], 16)]), text.encode())
