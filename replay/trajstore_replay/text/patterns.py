"""Regular expressions that are compiled on first use. A hook is a new process each time, and needs few of them."""

import re
from functools import cache
from typing import cast


class _Deferred:
    def __init__(self, pattern: str, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> object:
        # Kept on the instance, so that later calls cost what they would on the compiled pattern.
        value = self.__dict__[name] = getattr(re.compile(*self._source), name)
        return value


def deferred(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """For a module's constants. Call its methods; the functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Deferred(pattern, flags))


@cache
def multiline(pattern: str) -> re.Pattern[str]:
    """For patterns that are kept as text, in tables."""
    return re.compile(pattern, re.MULTILINE)
