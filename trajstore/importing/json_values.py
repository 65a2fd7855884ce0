"""From text to one JSON value, within the limit on its size."""

import json
import re
from typing import Any

import msgspec

from trajstore.base.userfiles import text_from
from trajstore.formats.builder.contract import LogError

MB = 1 << 20
# One JSON document, line or zip entry.
MAX_VALUE_BYTES = 512 * MB
# A line or a JSON string that holds a byte which is not UTF-8.
_NOT_UTF8 = r'(?<![^"\n])[^"\n\udc80-\udcff]*+[\udc80-\udcff][^"\n]*'


def legible(text: str) -> str:
    """Takes text read with `surrogateescape`. Each string is decoded alone, so a stray byte cannot garble a log."""
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError:
        return re.sub(_NOT_UTF8, lambda found: text_from(found[0].encode(errors="surrogateescape")) or found[0], text)
    return text


def parse(text: str | bytes) -> Any:
    """Raises ValueError for what is not JSON. NaN, lone surrogates and raw control characters are let through."""
    require_small(len(text))
    try:
        try:
            return msgspec.json.decode(text)
        except ValueError:
            return json.loads(text, strict=False)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def require_small(size: int) -> None:
    if size > MAX_VALUE_BYTES:
        raise LogError(
            f"holds a JSON value of over {MAX_VALUE_BYTES // MB} MB; save it as JSON Lines, one trial a line"
        )
