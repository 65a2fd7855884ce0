"""Whether a change to source touches only comments, docstrings and blank lines."""

import ast
import keyword
import re
import warnings
from collections import Counter
from functools import lru_cache

from trajstore_replay.log.roles import word_set
from trajstore_replay.text.patterns import deferred

_STRING = r"""(?P<string>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`[^`]*+`)"""
_HASH = r"(?<!\S)#(?!!).*"
_SLASHES = r"//(?!go:|\s*@ts-).*|/\*(?s:.*?)(?:\*/|\Z)|^[ \t]*\*(?:[ /].*)?$"
_COMMENTS = {
    **dict.fromkeys(
        word_set("py pyi pyx sh bash rb pl r yml yaml toml cfg ini conf cmake jl ex exs makefile dockerfile"), _HASH
    ),
    **dict.fromkeys(
        word_set("js jsx mjs cjs ts tsx go rs java kt scala c cc cpp h hpp cs php swift css scss proto"), _SLASHES
    ),
    **dict.fromkeys(word_set("sql lua hs"), r"--.*"),
    **dict.fromkeys(word_set("html xml vue"), r"<!--(?s:.*?)(?:-->|\Z)"),
}
_DOCSTRING = deferred(r'''(?:\A|(?<=:\n))\s*+[ru]?("""|\'\'\')(?s:.*?)\1[ \t]*$''', re.M)
_WORD_RUN = deferred(r"(?<![\w.])([A-Za-z]\w*+),? ([A-Za-z]\w*+) ([A-Za-z]\w*+)")
_DOC_MARKUP = deferred(
    r"\s*(?:>>> |\.\. \w+::|:\w+[^:]*: |\w+ : \w|-{3,}$|(?:Args|Returns|Raises|Examples?|Notes?):?$)"
)
_STATEMENT = deferred(
    r"\s*(?:[\w.\[\]]+ [-+*/|]?= |(?:def|class|import|return|raise|assert|del)\b|[\w.]+\(.*\)$"
    r"|(?:if|elif|else|for|while|with|try|except)\b.*:$)"
)


@lru_cache(maxsize=64)
def same_code(path: str, old: str, new: str, *, whole: bool) -> bool:
    """`old` and `new` are the `whole` file, or the same stretch of it."""
    language = path.rpartition("/")[2].rpartition(".")[2].lower()
    python = language in ("py", "pyi", "pyx")
    if python and whole and (before := _syntax(old)) is not None:
        return before == _syntax(new)
    old_lines, new_lines = _code_lines(language, old), _code_lines(language, new)
    if old_lines == new_lines:
        return True
    return python and not whole and _only_prose(old_lines, new_lines)


def _syntax(source: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        for node in ast.walk(tree):
            if isinstance(body := getattr(node, "body", None), list):
                body[:] = [statement for statement in body if not _is_text(statement)]
        return ast.dump(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _code_lines(language: str, text: str) -> list[str]:
    if language.startswith("py") and ('"""' in text or "'''" in text):
        text = _DOCSTRING.sub("", text)
    if (comment := _COMMENTS.get(language)) and (comment != _HASH or "#" in text):
        text = re.sub(f"{_STRING}|{comment}", lambda found: found["string"] or "", text, flags=re.M)
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def _only_prose(old: list[str], new: list[str]) -> bool:
    """A stretch from inside a docstring has no quotes to tell it by, but its words would not parse as code."""
    before, after = Counter(old), Counter(new)
    changed = [*(before - after), *(after - before)]
    return not any(_STATEMENT.match(line) and not _is_prose(line) for line in changed) and any(map(_is_prose, changed))


def _is_prose(line: str) -> bool:
    if _DOC_MARKUP.match(line):
        return True
    unquoted = re.sub(_STRING, "0", line[:500].replace('"""', ""))
    runs = _WORD_RUN.findall(re.split("[\"']", unquoted)[0])
    return any(not keyword.iskeyword(second) and not keyword.iskeyword(third) for _, second, third in runs)
