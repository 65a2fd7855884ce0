"""Masks what a report is made from, so that no later shortening can cut a secret past recognition."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from trajstore.project.settings import find_settings
from trajstore_replay.log.descent import FORK_STEP, FORKED_FROM
from trajstore_replay.metrics.attempts import RETRY_OF
from trajstore_replay.text.masked_names import MaskedNames
from trajstore_replay.text.secrets import Masker

_Value = TypeVar("_Value")
# Ids and the format's own words, which a broad pattern of the user's could otherwise break.
_FIXED = frozenset({"kind", "id", "trial", "outcome", "verdict", "basis", "failure"})
_FIXED_TAGS = frozenset({RETRY_OF, FORKED_FROM, FORK_STEP})


class ReportMasker:
    """With the built-in patterns and those of the project in the working folder."""

    def __init__(self) -> None:
        self._masker = Masker(find_settings(Path.cwd()).mask_patterns)
        # Two tasks or runs that were masked alike would be counted as one.
        self._names = MaskedNames()

    def __call__(self, value: _Value) -> _Value:
        """Takes a text or a struct."""
        plain = msgspec.to_builtins(value)
        if not isinstance(plain, str) and not self._masker.may_change(msgspec.json.encode(plain)):
            return value
        return msgspec.convert(self._walk(plain, top=True), type(value))

    def each(self, structs: list[_Value]) -> list[_Value]:
        return list(map(self, structs)) if self._masker.may_change(msgspec.json.encode(structs)) else structs

    def _walk(self, value: Any, *, top: bool = False) -> Any:
        if isinstance(value, dict) and top:
            return {key: item if key in _FIXED else self._walk(item) for key, item in value.items()}
        if isinstance(value, dict):
            return {self._walk(key): item if key in _FIXED_TAGS else self._walk(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._walk, value))
        return self._names.apart(value, self._masker.text(value)[0]) if isinstance(value, str) else value
