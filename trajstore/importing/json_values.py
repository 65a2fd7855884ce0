"""From text to one JSON value, within the limit on its size."""

import json
from typing import Any

import msgspec

from trajstore.formats.builder.contract import LogError

MB = 1 << 20
# One JSON document, line or zip entry.
MAX_VALUE_BYTES = 512 * MB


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
