"""Ignore rules, frozen at a trial's start as one text in .gitignore syntax.

pathspec is not used here: it is too slow to load in a hook, and it matches a path through its parent folders,
which a walk that has already chosen to enter them must not do.
"""

import os
import re
from collections.abc import Iterable

_GIT = ".git"
DEFAULT_RULES = (
    *("__pycache__/", "*.pyc", "*.egg-info/", ".venv/", "node_modules/", ".DS_Store", ".coverage"),
    *(".cache/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".tox/", ".nox/"),
)

_TOKEN = re.compile(r"\*\*/|\*+|\\.|\[[!^]?\]?[^\]]*\]|.", re.DOTALL)


class IgnoreRules:
    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = [line for line in lines if line.strip() and not line.startswith("#")]
        self._matcher: re.Pattern[str] | None = None

    def add(self, lines: Iterable[str]) -> None:
        self.lines += IgnoreRules(lines).lines
        self._matcher = None

    def ignores(self, path: str, otherwise: bool = False) -> bool:
        """Looks at the path alone, not at its parents. A folder's path ends in a slash."""
        if self._matcher is None:
            # The last rule that matches decides, so it comes first among the alternatives.
            choices = [f"({_regex(line.removeprefix('!'))})" for line in reversed(self.lines)]
            self._matcher = re.compile("|".join(choices) or "(?!)", re.DOTALL)
        match = self._matcher.fullmatch(path)
        return not self.lines[-match.lastindex].startswith("!") if match and match.lastindex else otherwise

    def ignores_below(self, path: str) -> bool:
        """Whether the file, or a folder above it, is ignored."""
        return any(self.ignores(path[: end.end()]) for end in re.finditer("/|$", path))


def freeze_rules(root: str, own: Iterable[str] = ()) -> str:
    """Every .gitignore under `root`, the defaults, exceptions for what git tracks all the same, and `own`."""
    rules = IgnoreRules(_read(os.path.join(root, ".git", "info", "exclude")))
    own = IgnoreRules(own).lines
    outranking = IgnoreRules([*DEFAULT_RULES, *own, _GIT])
    for place, folders, files in os.walk(root):
        prefix = "" if place == root else os.fsencode(os.path.relpath(place, root)).decode(errors="replace") + "/"
        if ".gitignore" in files:
            rules.add(_rooted(line, prefix) for line in IgnoreRules(_read(os.path.join(place, ".gitignore"))).lines)
        folders[:] = sorted(
            name for name in folders if not outranking.ignores(path := f"{prefix}{name}/", rules.ignores(path))
        )
    # After the project's, so that a rule such as "!*/" brings back no cache.
    rules.add(DEFAULT_RULES)
    return "\n".join([*rules.lines, *_exceptions(rules, _tracked_but_ignored(root)), *own, _GIT])


def _read(path: str) -> list[str]:
    # As in git, a link is not followed: it could lead to a file that is not to be stored.
    if os.path.islink(path) or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return []
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read().split("\n")


def _rooted(line: str, prefix: str) -> str:
    """A rule of the .gitignore in the folder `prefix`, as the root's would state it."""
    if not prefix:
        return line
    negation, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
    anywhere = "" if "/" in pattern.rstrip().rstrip("/") else "**/"
    return f"{negation}/{literal_rule(prefix)}{anywhere}{pattern.removeprefix('/')}"


def _tracked_but_ignored(root: str) -> list[str]:
    place = os.path.realpath(root)
    while not os.path.exists(os.path.join(place, ".git")):
        if place == (place := os.path.dirname(place)):
            return []
    from trajstore.workspace.git import GitError, git_output

    defaults = (f"--exclude={rule}" for rule in DEFAULT_RULES)
    try:
        listing = git_output(root, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard", *defaults)
    except GitError:
        return []
    return [path for path in listing.decode(errors="replace").split("\0") if path and "\n" not in path]


def _exceptions(rules: IgnoreRules, paths: list[str]) -> list[str]:
    """Rules that bring these files back, and nothing else in their ignored folders."""
    folders: dict[str, None] = {}
    for path in paths:
        hidden = False
        for slash in re.finditer("/", path):
            hidden = hidden or rules.ignores(path[: slash.end()])
            if hidden:
                folders[literal_rule(path[: slash.end()])] = None
    reopened = [rule for folder in folders for rule in (f"!/{folder}", f"/{folder}*")]
    return reopened + [f"!/{literal_rule(path)}" for path in paths]


def literal_rule(path: str) -> str:
    return re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?")


def _regex(pattern: str) -> str:
    pattern = re.sub(r"(?<!\\)\s+$", "", pattern)
    folder_only = pattern.endswith("/")
    pattern = pattern.removesuffix("/")
    anywhere = "" if "/" in pattern else "(?:.*/)?"
    # Two stars cross folders only as a whole segment.
    pattern = re.sub(r"(?<=[^/*])\*{2,}|\*{2,}(?=[^/*])", "*", pattern.removeprefix("/"))
    tokens = "".join(map(_translate, _TOKEN.findall(pattern)))
    return f"{anywhere}{tokens}(?<!/){'/' if folder_only else '/?'}"


def _translate(token: str) -> str:
    if token[0] == "*":
        return {"**/": "(?:.*/)?", "**": ".*"}.get(token, "[^/]*")
    if token == "?":
        return "[^/]"
    if token[0] == "[" and len(token) > 2:
        negated = token[1] in "!^"
        ranges = re.findall(r"(.)(?:-(.))?", token[1 + negated : -1])
        members = "".join(
            re.escape(first) + (f"-{re.escape(last)}" if last and first <= last else "") for first, last in ranges
        )
        return f"(?!/)[{'^' * negated}{members}]" if members else "(?!)"
    return re.escape(token[-1])
