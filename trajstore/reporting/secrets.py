"""Masks what a report is made from, so that no later shortening can cut a secret past recognition."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from trajstore.project.settings import find_settings
from trajstore_replay.text.secrets import Masker

_Value = TypeVar("_Value")
# Ids and the format's own words, which a broad pattern of the user's could otherwise break.
_FIXED = frozenset({"kind", "id", "trial", "outcome", "verdict", "basis", "failure"})


class ReportMasker:
    """With the built-in patterns and those of the project in the working folder."""

    def __init__(self) -> None:
        self._masker = Masker(find_settings(Path.cwd()).mask_patterns)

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
            return {self._walk(key): self._walk(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._walk, value))
        return self._masker.text(value)[0] if isinstance(value, str) else value
