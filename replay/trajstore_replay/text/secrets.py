"""Masking secrets in text, events and file contents."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from trajstore_schemas.codec import KnownEvent, encode

MASK = "[masked]"

# Not inside a word, though it may follow an escaped line end or tab in JSON text.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_KEY_BEGINS = r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
# A marker that every match holds -> the shape. Only shapes whose marker occurs are compiled and searched.
_SHAPES = {
    "sk-": _START + r"sk-(?=[\w-]*[A-Z0-9])(?:(?:ant|proj|or|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{20,})",
    "k_live_": _START + r"[sr]k_live_[A-Za-z0-9]{16,}",
    **{f"gh{kind}_": _START + rf"gh{kind}_[A-Za-z0-9]{{30,}}" for kind in "pousr"},
    "github_pat_": r"github_pat_\w{30,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "AKIA": _START + r"AKIA[A-Z0-9]{16}\b",
    "ASIA": _START + r"ASIA[A-Z0-9]{16}\b",
    "AIza": _START + r"AIza[\w-]{35}",
    "xox": _START + r"xox[abeprs]-[A-Za-z0-9-]{10,}",
    "hf_": _START + r"hf_[A-Za-z0-9]{30,}",
    "npm_": _START + r"npm_[A-Za-z0-9]{36}",
    "pypi-AgE": r"pypi-AgE[\w-]{40,}",
    "eyJ": _START + r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
    "Bearer ": r"(?<=Bearer )(?=[\w.~+/-]*\d)[\w.~+/-]{24,}=*",
    "SECRET_ACCESS_KEY": r"(?<=SECRET_ACCESS_KEY=)[A-Za-z0-9/+]{40}",
    "secret_access_key": r"(?:(?<=secret_access_key = )|(?<=secret_access_key=))[A-Za-z0-9/+]{40}",
    # A key whose lines are numbered or quoted, as a tool shows a file or as source code holds it.
    "PRIVATE KEY-": _KEY_BEGINS + r"(?s:(?=.{0,200}?[A-Za-z0-9+/]{60})(?:(?!-----).){60,15000}+)-----END [A-Z ]*-----",
    # The heading alone, as in code that parses keys, is no secret.
    "PRIVATE KEY": _KEY_BEGINS + r"(?:[\w\s+/=:,\\]|-(?!-)){20,}(?:-----END [A-Z ]*-----)?",
}
# The fields that hold an event together: hashes, fixed words and ids.
_STRUCTURE = frozenset(
    {
        "kind",
        "blob",
        "changes",
        "revision",
        "before",
        "after",
        "role",
        "status",
        "id",
        "call",
        "parent",
        "within",
        "trial",
    }
)

_OPEN = ("config", "tags")

_E = TypeVar("_E", bound=KnownEvent)


class Masker:
    """Masks well-known token shapes and the given regular expressions. Each method also returns how many it masked."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        try:
            self._given = [re.compile(pattern) for pattern in patterns]
        except re.error as error:
            raise ValueError(f"the pattern {error.pattern!r} is not a regular expression: {error.msg}") from None
        except (OverflowError, RecursionError) as error:
            raise ValueError(f"a pattern cannot be used: {error}. Give a simpler one") from None

    def text(self, text: str) -> tuple[str, int]:
        count = 0

        def mask(match: re.Match[str]) -> str:
            nonlocal count
            count += bool(match[0])
            return MASK if match[0] else ""

        for shape in [shape for marker, shape in _SHAPES.items() if marker in text]:
            text = re.sub(shape, mask, text, flags=re.ASCII)
        for pattern in self._given:
            text = pattern.sub(mask, text)
        return text, count

    def content(self, content: bytes) -> tuple[bytes, int]:
        text, count = self.text(content.decode(errors="surrogateescape"))
        return (text.encode(errors="surrogateescape") if count else content), count

    def event(self, event: _E) -> tuple[_E, int]:
        """Text that is already in a blob is left as it is."""
        body = encode(event).decode()
        if not self._given and not any(map(body.__contains__, _SHAPES)):
            return event, 0
        counts: list[int] = []
        masked = self._value(msgspec.json.decode(body), counts, _STRUCTURE)
        return (msgspec.convert(masked, type(event)) if any(counts) else event), sum(counts)

    def _value(self, value: Any, counts: list[int], kept: frozenset[str]) -> Any:
        if isinstance(value, str):
            value, count = self.text(value)
            counts.append(count)
        elif isinstance(value, list):
            value = [self._value(item, counts, kept) for item in value]
        elif isinstance(value, dict):
            value = {
                # The keys of a trial's configuration and tags are the user's, and hold nothing together.
                key: item if key in kept else self._value(item, counts, frozenset() if key in _OPEN else kept)
                for key, item in value.items()
            }
        return value
