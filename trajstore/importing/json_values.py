"""From bytes to one JSON value, within the limit on its size."""

import codecs
import json
from typing import Any

import msgspec

from trajstore.formats.builder.contract import LogError

MB = 1 << 20
# One JSON document, line or zip entry.
MAX_VALUE_BYTES = 512 * MB


def parse(data: bytes) -> Any:
    """Raises ValueError for what is not JSON. NaN, lone surrogates and raw control characters are let through."""
    try:
        try:
            return msgspec.json.decode(data)
        except ValueError:
            return json.loads(text_from(data), strict=False)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def text_from(data: bytes) -> str:
    """UTF-8, where stray bytes read as Windows-1252."""
    return data.decode("utf-8-sig", "trajstore.legacy")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


def too_large() -> LogError:
    return LogError(f"holds a JSON value of over {MAX_VALUE_BYTES // MB} MB; save it as JSON Lines, one trial a line")


codecs.register_error("trajstore.legacy", _as_windows_1252)
