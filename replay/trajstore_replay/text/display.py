"""Text as people are shown it. The command line and the UI share this."""

import re
from collections.abc import Sequence

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_COMMAND = 80
_MAX_NAMES = 3


def printable(text: str) -> str:
    """Spells out whatever a terminal would obey. Tabs and line ends stay."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(text[: limit * 4].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]


def money(cost: float | None) -> str:
    if cost is None:
        return "?"
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def brief(command: str) -> str:
    text = " ".join(command[: 4 * _MAX_COMMAND].split())
    return text if len(text) <= _MAX_COMMAND else text[: _MAX_COMMAND - 1] + "…"


def listing(names: Sequence[str], most: int = _MAX_NAMES) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def natural(name: str | None) -> tuple[bool, str, str]:
    """A sort key that puts task-2 before task-10, and no name last."""
    return name is None, re.sub(r"\d+", lambda digits: digits[0].zfill(20), name or ""), name or ""


def first_few(names: Sequence[str], most: int) -> str:
    """For a sentence that gives their number elsewhere."""
    return ", ".join(names[:most]) + ", ..." * (len(names) > most)


def looks_binary(content: bytes) -> bool:
    """By git's rule."""
    return b"\0" in content[:8000]
