"""Masking secrets in text, events and file contents."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from trajstore_replay.text.secret_shapes import find_secrets, may_hold_secret
from trajstore_schemas.codec import KnownEvent, encode

MASK = "[masked]"

# The fields that hold an event together: hashes, fixed words and ids.
_STRUCTURE = frozenset("kind blob changes revision before after role status id call parent within trial".split())  # noqa: SIM905
_OPEN = ("config", "tags")

_E = TypeVar("_E", bound=KnownEvent)


class Masker:
    """Masks tokens, passwords and the given regular expressions. Each method also returns how many it masked."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        try:
            self._given = [re.compile(pattern) for pattern in patterns]
        except re.error as error:
            raise ValueError(f"the pattern {error.pattern!r} is not a regular expression: {error.msg}") from None
        except (OverflowError, RecursionError) as error:
            raise ValueError(f"a pattern cannot be used: {error}. Give a simpler one") from None

    def text(self, text: str) -> tuple[str, int]:
        masked, count = _without_secrets(text.encode(errors="surrogatepass"))
        text, more = self._without_given(masked.decode(errors="surrogatepass") if count else text)
        return text, count + more

    def content(self, content: bytes) -> tuple[bytes, int]:
        if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            with suppress(UnicodeDecodeError):
                text, count = self.text(content.decode("utf-16"))
                if count:
                    return text.encode("utf-16"), count
        content, count = _without_secrets(content)
        if not self._given:
            return content, count
        text, more = self._without_given(content.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape"), count + more

    def may_change(self, encoded: bytes) -> bool:
        """A quick look at encoded events. False is certain."""
        return bool(self._given) or may_hold_secret(encoded)

    def event(self, event: _E) -> tuple[_E, int]:
        """Text that is already in a blob is left as it is."""
        body = encode(event)
        if not self.may_change(body):
            return event, 0
        counts: list[int] = []
        masked = self._value(msgspec.json.decode(body), counts, _STRUCTURE)
        return (msgspec.convert(masked, type(event)) if any(counts) else event), sum(counts)

    def _without_given(self, text: str) -> tuple[str, int]:
        count = 0

        def mask(match: re.Match[str]) -> str:
            nonlocal count
            count += bool(match[0])
            return MASK if match[0] else ""

        for pattern in self._given:
            text = pattern.sub(mask, text)
        return text, count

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


def _without_secrets(content: bytes) -> tuple[bytes, int]:
    spans = find_secrets(content)
    if not spans:
        return content, 0
    starts, ends = zip(*spans, strict=True)
    kept = (content[end:start] for end, start in zip((0, *ends), (*starts, None), strict=True))
    return MASK.encode().join(kept), len(spans)
