"""Styled text that never passes through markup. A tone says what text means; the theme says how that looks."""

from collections.abc import Iterable

from rich.cells import cell_len, set_cell_size
from textual.content import Content

from trajstore_replay.text.display import one_line, printable

# (text, tone)
Span = tuple[str, str]

TONES = {
    "": "",
    "strong": "bold",
    "muted": "$foreground 65%",
    "thought": "italic $foreground 75%",
    "heading": "bold $text-primary",
    "key": "bold $text-accent",
    "good": "$text-success",
    "bad": "$text-error",
    "warn": "$text-warning",
    "claim": "$text-accent",
    "added": "$text-success on $success 12%",
    "removed": "$text-error on $error 12%",
    "match": "bold reverse",
}
_WORD_TONES = {
    **dict.fromkeys(("supported", "pass", "passed"), "good"),
    **dict.fromkeys(("stale", "contradicted", "unsupported", "fail", "failed", "damaged"), "bad"),
    **dict.fromkeys(("unknown", "none"), "warn"),
}


def tone_of(word: str | None) -> str:
    """The tone of a verdict, an outcome or a check's result."""
    return _WORD_TONES.get(word or "", "muted")


def content(spans: Iterable[Span]) -> Content:
    return Content.assemble(*((printable(text), TONES[tone]) for text, tone in spans))


def title(*parts: str | None) -> Content:
    """For a border. Empty parts are left out."""
    return Content(one_line(" · ".join(filter(None, parts))))


def fit(text: str, width: int, *, right: bool = False, keep_end: bool = False) -> str:
    """One line of exactly `width` cells. `keep_end` cuts the middle, for names that differ only at their ends."""
    if width <= 0:
        return ""
    text = one_line(text, 1000)
    spare = width - cell_len(text)
    if spare >= 0:
        return " " * spare + text if right else text + " " * spare
    if keep_end:
        start = width // 3
        return set_cell_size(text, start) + "…" + set_cell_size(text[::-1], width - start - 1)[::-1]
    return set_cell_size(text, width - 1) + "…"
