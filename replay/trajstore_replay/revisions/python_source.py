"""Compares two whole Python files by their syntax trees."""

import ast
import re
import warnings
from functools import lru_cache

from trajstore_replay.revisions.languages import DIRECTIVE, DOCTEST
from trajstore_replay.text.patterns import deferred

_READS_DOCSTRING = deferred(r"(?:\b(\w+)\)?\.)?\b__doc__\b")


def same_python(old: str, new: str) -> bool | None:
    """Python's own parser knows exactly which layout and which strings have no effect. None: `old` does not parse."""
    before, after = _statements(old), _statements(new)
    if before is None or after is None:
        return None if before is None else False
    try:
        same = len(before) == len(after) and all(
            one == other or _syntax(one) == _syntax(other) for one, other in zip(before, after, strict=True)
        )
    except (SyntaxError, RecursionError):
        return False
    return same and _directives(old) == _directives(new) and _docstrings_read(old) == _docstrings_read(new)


def _docstrings_read(source: str) -> list[str | None]:
    """Those that the file's code reads, as for docopt: the module's by `__doc__`, a definition's by `f.__doc__`."""
    if not (owners := set(_READS_DOCSTRING.findall(source)) if "doc" in source else None):
        return []
    documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
    nodes = [node for node in ast.walk(_parse(source)) if isinstance(node, documented)]
    named = {getattr(node, "name", ""): node for node in nodes}
    # An owner such as `cls` may be any of them.
    return [ast.get_docstring(node) for node in ([named[n] for n in sorted(owners)] if owners <= {*named} else nodes)]


@lru_cache(maxsize=16)
def _statements(source: str) -> list[str] | None:
    """The text of each statement at the top level, so that only those that differ need a closer look."""
    try:
        body = _parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    lines = re.split(r"\r\n|\r|\n", source)
    spans = (
        (min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1, node.end_lineno)
        for node in body
        if _less_docstring(node)
    )
    return ["\n".join(lines[first:end]) for first, end in spans]


def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source.removeprefix("\ufeff"))


def _syntax(source: str) -> str:
    tree = _parse(source)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [kept for statement in body for kept in _less_docstring(statement)]
    return ast.dump(tree)


def _directives(source: str) -> list[tuple[str, str]]:
    """Each with the words before it on its line."""
    comments = (found for line in source.split("\n") if "#" in line for found in re.finditer("#[^#]*", line))
    return [(re.sub(r"\W", "", c.string[: c.start()]), c[0].rstrip()) for c in comments if DIRECTIVE.search(c[0])]


def _less_docstring(statement: ast.stmt) -> list[ast.stmt]:
    match statement:
        case ast.Expr(ast.Constant(str(text))):
            return [ast.Expr(ast.Constant(example.rstrip())) for example in DOCTEST.findall(text)]
    return [statement]
