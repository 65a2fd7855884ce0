"""Cuts a message into sentences and clauses, and looks in them for the phrases of `phrases.py`."""

import re
from functools import cache, lru_cache

from trajstore_replay.claims.phrases import LANGUAGES, OTHER_SCRIPTS
from trajstore_replay.text.patterns import multiline

_MAX_TEXT = 20_000
_CLAUSE_BREAK = r"[;—]|: (?!\d)|,? \b(?:but|so|and now|however|(?:al)?though)\b|, (?=now\b|[\u4e00-\u9fff])|但"
# Typographic and full-width marks, as the patterns spell them.
_MARKS = {0x2019: "'", 0x3002: ". ", 0xFF01: "! ", 0xFF0C: ", ", 0xFF1A: ": ", 0xFF1B: "; ", 0xFF1F: "? "}


@lru_cache(maxsize=8)
def prose(text: str) -> str:
    """In lower case, without code blocks and markup."""
    if len(text) > _MAX_TEXT:
        text = text[: _MAX_TEXT // 2] + "\n" + text[-_MAX_TEXT // 2 :]
    text = multiline(r"(?s)```.*?(?:```|\Z)|<think>.*?</think>").sub("\n", text)
    # Long rules and runs of blank lines say nothing, and would make the searches slow.
    text = multiline(r"(\W{10})\W{20,}(\W{10})").sub(r"\1\2", text)
    return (text if text.isascii() else text.translate(_MARKS)).replace("**", "").lower()


def sentences(text: str) -> list[str]:
    found = multiline(r"(?:[^.!?\n]|[.!?](?=[^\s*]))+[.!?]?").findall(prose(text))
    return [sentence.strip() for sentence in found if any(map(str.isalpha, sentence))]


def stated(sentence: str) -> list[str]:
    """Its clauses, without the one that asks something."""
    clauses = [clause.strip() for clause in multiline(_CLAUSE_BREAK).split(sentence)]
    return clauses[:-1] if says("question", sentence) else clauses


def affirms(kind: str, clause: str) -> bool:
    """Whether it has a phrase of that kind that no hedge takes back."""
    found = phrases(kind, clause.isascii()).search(clause)
    return found is not None and not says("hedge", clause[max(found.start() - 60, 0) : found.end()])


def says(kind: str, text: str) -> bool:
    return phrases(kind, text.isascii()).search(text) is not None


@cache
def phrases(kind: str, ascii_only: bool) -> re.Pattern[str]:
    languages = (known for name, known in LANGUAGES.items() if not (ascii_only and name in OTHER_SCRIPTS))
    return multiline("|".join(known[kind] for known in languages if kind in known))
