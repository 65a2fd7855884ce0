"""Syntax highlighting of a file, in the theme's colours."""

from rich.syntax import Syntax
from textual.highlight import highlight

# Larger or minified files stay plain, since a lexer can take seconds on them.
_MOST_CHARACTERS = 200_000
_LONGEST_LINE = 1000


def character_styles(text: str, path: str) -> list[list[str]]:
    """For each line of a printable text, a style for each character. Empty if the file is left plain."""
    lines = text.split("\n")
    language = Syntax.guess_lexer(path)
    if language == "default" or len(text) > _MOST_CHARACTERS or max(map(len, lines)) > _LONGEST_LINE:
        return []
    styles = [""] * len(text)
    for start, end, style in highlight(text, language=language).spans:
        styles[start:end] = [str(style)] * (end - start)
    by_line, start = [], 0
    for line in lines:
        by_line.append(styles[start : start + len(line)])
        start += len(line) + 1
    return by_line
