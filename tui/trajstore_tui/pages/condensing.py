"""Shorter forms of a diff, for a page that has little room."""

import re
from collections.abc import Callable
from functools import partial

from trajstore_replay.text.display import one_line

_COMMENT = re.compile(r"[+-]\s*(?:$|(?:#|//)(?: |$))")


def _condensed(diff: str, *, context: int, comments: bool) -> str:
    """With no indentation that all of a hunk's lines share."""
    kept: list[str] = []
    for hunk in re.split(r"(?m)^(?=@@ )", diff):
        if not hunk.startswith("@@ "):
            kept += hunk.splitlines()
            continue
        heading, *lines = hunk.rstrip("\n").split("\n")
        if not comments and any(_is_change(line) and not _COMMENT.match(line) for line in lines):
            lines = [line for line in lines if not _COMMENT.match(line)]
        changed = [at for at, line in enumerate(lines) if _is_change(line)]
        near = {at + step for at in changed for step in range(-context, context + 1)}
        shown = [at for at in sorted(near) if 0 <= at < len(lines) and lines[at].strip()]
        indent = min((len(text) - len(text.lstrip()) for at in shown if (text := lines[at][1:]).strip()), default=0)
        kept.append(one_line(re.sub(r"^@@ -\S+ \+(\d+)\S* @@", r"@@ line \1", heading), 72))
        for at in shown:
            kept += ["@@"] * (at > shown[0] and at - 1 not in near) + [lines[at][0] + lines[at][1 + indent :]]
    return "\n".join(kept)


def _is_change(line: str) -> bool:
    return line.startswith(("+", "-"))


def without_comments(diff: str) -> str:
    """Only the lines of code that changed."""
    return _condensed(diff, context=0, comments=False)


def fitting_form(diffs: list[str], rows: int, *, is_tight: bool) -> Callable[[str], str]:
    """The fullest form in which the diffs fit into the rows, or else the shortest."""
    forms: list[Callable[[str], str]] = [partial(_condensed, context=1, comments=True)]
    forms[:0] = [] if is_tight else [str]
    fitting = (form for form in forms if sum(form(diff).count("\n") + 2 for diff in diffs) <= rows)
    return next(fitting, without_comments)
