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
    if producer.tolerates == "quotes":
        return [((start, end), _quoted_like(text[start:end], new)) for start, end in _spans(plain, wanted)]
    if (spans := _spans(plain, wanted)) or not old.strip():
        return [(span, new) for span in spans]
    # For Gemini CLI, an empty line follows the last line end.
    wanted = wanted if producer.tolerates == "indentation" else wanted.removesuffix("\n")
    lines = r"[ \t]*\n[ \t]*".join(re.escape(line.strip()) for line in wanted.split("\n"))
    matches = list(re.finditer(rf"^([ \t]*){lines}[ \t]*$", plain, re.MULTILINE))
    if producer.tolerates == "indentation":
        return _indented_matches(text, old, new, matches)
    new = new.removesuffix("\n") if old.endswith("\n") and producer.tolerates == "blanks" else new
    return [(match.span(), new) for match in matches]


def _quoted_like(passage: str, new: str) -> str:
    """Where the file has typographic quotes, Claude Code writes them too."""
    for plain, opening, closing in ('"\u201c\u201d', "'\u2018\u2019"):
        if opening in passage or closing in passage:
            new = re.sub(rf"(?<![^\s(\[{{\u2013\u2014]){plain}", opening, new).replace(plain, closing)
    return new


def _indented_matches(
    text: str, old: str, new: str, whole_lines: list[re.Match[str]]
) -> list[tuple[tuple[int, int], str]]:
    """Gemini CLI replaces whole lines if it can. Else it lets the blanks between words and brackets differ."""
    if whole_lines:
        ending = "\n" * bool(new and not new.endswith("\n"))
        return [((each.start(), each.end() + 1), _indented(new, each[1]) + ending) for each in whole_lines]
    words = r"\s*".join(map(re.escape, re.findall(r"[][(){}<>:=]|[^][(){}<>:=\s]+", old)))
    return [(each.span(), _indented(new, each[1])) for each in re.finditer(rf"^([ \t]*){words}", text, re.MULTILINE)]


def _indented(new: str, indentation: str) -> str:
    """Moved so that its first line has that indentation."""
    own = new[: len(new) - len(new.lstrip(" \t"))]
    lines = (line.removeprefix(own) if line.startswith(own) else line.lstrip() for line in new.split("\n"))
    return "\n".join(indentation + line if line.strip() else "" for line in lines)
