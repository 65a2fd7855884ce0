"""Replaces a passage of a text, as an agent's editor would."""

import re

from trajstore.execution.replaying.producers import Producer
from trajstore.execution.replaying.sandbox_files import EditError

_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\xa0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000", " ")
)


def plain_punctuation(text: str) -> str:
    """Typographic quotes, dashes and spaces become ASCII. Every character keeps its position."""
    return text.translate(_PLAIN)


def replaced(
    text: str, old: str, new: str, producer: Producer, *, everywhere: bool, first_from: int | None
) -> tuple[str, int]:
    """The new text, and the position after the replacement.

    `first_from` is for an editor that takes the first match from that position on. Others refuse several matches.
    """
    matches = [(span, new) for span in _spans(text, old)] or _near_matches(text, old, new, producer)
    if not matches:
        raise EditError("the text to replace is not there")
    if not everywhere and len(matches) > 1:
        if first_from is None:
            raise EditError(f"the text to replace is there {len(matches)} times")
        matches = [next((match for match in matches if match[0][0] >= first_from), matches[0])]
    parts, done = [], 0
    for (start, end), replacement in matches:
        parts += [text[done:start], replacement]
        done = end
    edited = "".join(parts)
    return edited + text[done:], len(edited)


def _spans(text: str, wanted: str) -> list[tuple[int, int]]:
    return [match.span() for match in re.finditer(re.escape(wanted), text)] if wanted else []


def _near_matches(text: str, old: str, new: str, producer: Producer) -> list[tuple[tuple[int, int], str]]:
    if producer.tolerates == "nothing":
        return []
    if producer.tolerates == "outer_blanks":
        return [(span, new.strip()) for span in _spans(text, old.strip())]
    plain, wanted = plain_punctuation(text), plain_punctuation(old)
    if (spans := _spans(plain, wanted)) or producer.tolerates == "quotes" or not old.strip():
        return [(span, new) for span in spans]
    lines = r"[ \t]*\n[ \t]*".join(re.escape(line.strip()) for line in wanted.removesuffix("\n").split("\n"))
    new = new.removesuffix("\n") if old.endswith("\n") else new
    return [
        (match.span(), _indented(new, old, match[1]) if producer.tolerates == "indentation" else new)
        for match in re.finditer(rf"^([ \t]*){lines}[ \t]*$", plain, re.MULTILINE)
    ]


def _indented(new: str, old: str, indentation: str) -> str:
    """Moved by as much as the file's lines are indented otherwise than `old`."""
    assumed = old[: len(old) - len(old.lstrip(" \t"))]
    return "\n".join(indentation + line.removeprefix(assumed) if line else line for line in new.split("\n"))
