"""The words of a command, with what is known of its variables filled in. What is not known keeps its `$`."""

import posixpath
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from trajstore_replay.shell.syntax import text_of
from trajstore_replay.text.patterns import deferred

if TYPE_CHECKING:
    from tree_sitter import Node

# The variable that stands for the workspace's root. No shell can name it.
ROOT = "<root>"

_MAX_GROWTH = 100_000
_EXPANSION = deferred(
    r"""\\(?P<escaped>[\n"$`\\])|\$\{(?P<braced>\w+)(?:\[0\])?\}|\$(?P<name>\w+|@)|(?P<pwd>\$\(pwd\)|`pwd`)"""
    r"|(?P<root>\$\(git rev-parse --show-toplevel\))|(?P<temporary>\$\(mktemp(?: -[dtq]+)*\))"
    r'|\$\(dirname "?\$\{?(?P<script>0|BASH_SOURCE)(?:\[0\])?\}?"?\)'
)
_ABSOLUTE = deferred(r'\$\(cd "?([\w./-]+)"? *&& *pwd\)')
_BRACES = deferred(r"([\w./-]*+)\{([\w./-]*+,[\w./,-]*+)\}([\w./-]*+)")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


class Expansion:
    def __init__(self, variables: dict[str, str], substitute: Callable[["Node"], None]) -> None:
        """`substitute` is told of each command that runs inside a word."""
        self.variables, self._substitute = variables, substitute
        self._temporaries = 0

    def words(self, node: "Node") -> list[str]:
        word = self.word(node)
        bare = node.children[0] if node.type == "command_name" else node
        if bare.type == "concatenation" and (braces := _BRACES.fullmatch(text_of(bare))):
            return [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
        splits = bare.type in ("simple_expansion", "expansion") or (bare.type == "string" and bare.text == b'"$@"')
        return word.split() if splits else [word]

    def word(self, node: "Node") -> str:
        kind = node.type
        if kind in ("command_name", "concatenation"):
            return "".join([self.word(child) for child in node.children])
        text = text_of(node)
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return unescaped(text[2:-1])
        if kind == "word":
            return re.sub(r"\\(.)", r"\1", text) if "\\" in text else text
        if "$(" in text or "`" in text or kind in _SUBSTITUTIONS:
            self.run_inner(node)
        return self.expanded(text[1:-1] if kind == "string" else text)

    def run_inner(self, node: "Node") -> None:
        stack = [node]
        while stack:
            if (node := stack.pop()).type in _SUBSTITUTIONS:
                self._substitute(node)
            else:
                stack += reversed(node.named_children)

    def expanded(self, text: str) -> str:
        if "$" not in text and "\\" not in text and "`" not in text:
            return text
        room = _MAX_GROWTH

        def value(found: re.Match[str]) -> str:
            nonlocal room
            known = self._value(found.lastgroup or "", found[found.lastgroup or 0])
            room -= len(known or "")
            return known if known is not None and room > 0 else found[0]

        return _ABSOLUTE.sub(r"\1", _EXPANSION.sub(value, text))

    def _value(self, form: str, text: str) -> str | None:
        if form == "escaped":
            return text.strip("\n")
        if form == "temporary":
            self._temporaries += 1
            return f"/tmp/mktemp.{self._temporaries}"
        if form == "script":
            return posixpath.dirname(self.variables["0"]) or "." if "0" in self.variables else None
        return self.variables.get({"pwd": "PWD", "root": ROOT}.get(form, text))


def is_unknown(word: str) -> bool:
    """Whether only the shell knew what the word stood for."""
    return "$" in word or "`" in word


def unescaped(text: str) -> str:
    """Reads backslashes as `printf` and `sed` do."""
    return re.sub(r"\\(.)", lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text, flags=re.S)
