"""Source as a lexer sees it: without comments, and with only the white space that has a meaning."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, String, _TokenType, is_token_subtype

from trajstore_replay.revisions.languages import DIRECTIVE, DOCTEST, Language

# Holds the place of a comment in white space.
_COMMENT = "\0"
_OPERATOR = frozenset("+-*/%&|^<>=!?.:~#@")


@lru_cache(maxsize=16)
def code_of(language: Language, text: str) -> str:
    parts: list[str] = []
    last, gap = "", "\n"
    for is_space, value in _tokens(language, text):
        if is_space or not value:
            gap += value
            continue
        if last == "," and "\n" in gap and value[0] in ")]}" and language.layout == "lines":
            # The comma that ends a list which is spread over lines.
            parts[-1] = parts[-1][:-1]
        parts += _spacing(language, last, gap, value[0]), value
        last, gap = value[-1], ""
    ending = _spacing(language, last, gap, "")
    return "".join(parts) + (ending if language.layout == "exact" else ending.strip(" \t\n"))


def _spacing(language: Language, left: str, gap: str, right: str) -> str:
    if not gap:
        return ""
    broken = "\n" in gap
    if language.layout == "exact":
        # A comment takes with it the space before it, and its line if it has one to itself.
        kept = re.sub(rf"(?:\r?\n)?[ \t]*{_COMMENT}+", "", gap)
        return kept if left else kept.rpartition("\n")[2]
    if language.layout in ("spaces", "indentation"):
        if not broken:
            return " " if language.layout == "indentation" else gap
        ending = "\r\n" if "\r" in gap and language.lexer in ("bash", "make") else "\n"
        return ending * bool(left) + gap.rpartition("\n")[2] * (language.layout == "indentation")
    continues = left in ",([{;=:&|" or right in ("}" if language.lexer == "go" else ")]}")
    if broken and language.layout == "lines" and not continues:
        return "\n"
    words = all(side.isalnum() or side in "_$\"'" for side in (left, right))
    return " " if left and (words or (left in _OPERATOR and right in _OPERATOR)) else ""


def _lexed(language: Language, text: str) -> Iterator[tuple[int, _TokenType, str]]:
    """Some lexers give a block comment in pieces."""
    tokens = get_lexer_by_name(language.lexer).get_tokens_unprocessed(text)
    for is_block, run in groupby(tokens, lambda token: token[1] is Comment.Multiline):
        if is_block:
            pieces = list(run)
            yield pieces[0][0], Comment.Multiline, "".join(value for _, _, value in pieces)
        else:
            yield from run


def _tokens(language: Language, text: str) -> Iterator[tuple[bool, str]]:
    """Whether each token is white space, and its text. A comment is as much white space as it stands for."""
    text += "\n"
    python, last, depth = language.lexer in ("python", "cython"), ":", 0
    for at, kind, value in _lexed(language, text):
        is_doc, is_string = is_token_subtype(kind, String.Doc), is_token_subtype(kind, String)
        is_preprocessed = kind in (Comment.Preproc, Comment.PreprocFile)
        if is_doc and python and last == ":" and depth <= 0:
            yield from ((False, example) for example in DOCTEST.findall(value[3:-3]))
        elif (is_token_subtype(kind, Comment) and not is_preprocessed) or (is_doc and value.startswith("/")):
            # Lexers take `"a"#b` for a comment, and an address in JSX.
            glued = text[at - 1 : at].strip() if value[:1] == "#" else text[at - 1 : at] == ":"
            # In a Dockerfile, only a whole line is one.
            glued = glued or (language.lexer == "docker" and text[text.rfind("\n", 0, at) + 1 : at].strip())
            if glued or DIRECTIVE.search(value):
                yield from [(False, value.rstrip("\n")), (True, "\n" * value.endswith("\n"))]
            else:
                yield True, _COMMENT if language.layout == "exact" else "\n" if "\n" in value else " "
        elif value and (is_string or is_preprocessed):
            yield False, value
            last = value[-1]
        elif word := value.strip():
            before, _, after = value.partition(word)
            yield from [(True, before), (False, word), (True, after)]
            last, depth = word[-1], depth + (word in "([{") - (word in ")]}")
        else:
            yield True, value
