"""A command's text as lists of commands. Plain ones are split by a pattern, and the rest by tree-sitter."""

import re
import shlex
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from trajstore_replay.text.patterns import deferred

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# The grammar takes quadratic time over `<<` that opens no here-document, and over markup that lost its quotes.
_MAX_SHIFTS, _MAX_ANGLES = 200, 2_000
# A here-document becomes a redirection from this made-up folder: the grammar misreads what follows `<<EOF` on its line.
HEREDOCS = "/dev/heredoc/"

Joint = Literal[";", "&&", "||", "|"]
REDIRECTS = ("file_redirect", "herestring_redirect", "heredoc_redirect")
_JOINTS: dict[str | None, Joint] = {"&&": "&&", "||": "||", "|": "|", "|&": "|"}


class Unreadable(Exception):
    """The command is malformed, or past a limit."""


class Item(Struct):
    """One member of a list of commands: its words, or the node of anything else."""

    joint: Joint
    unit: "list[str] | Node"
    # Each is a node, or an operator such as "2>" with its target.
    redirects: "list[tuple[str, str] | Node]"
    negated: bool = False


_QUOTED = r"""'[^']*+'|"(?:[^"$`\\]++|\\[^\n"$`\\])*+\""""
_WORD = rf"(?:[\w./:,=+@%*^~-]++|{_QUOTED})++"
_WORDS, _QUOTES = deferred(_WORD), deferred(_QUOTED)
_KEYWORDS = "if|for|while|until|case|select|function|then|else|elif|fi|do|done|esac"
_END = r"(?: +|(?=[;|\n]|&&)|\Z)"
# A simple command whose words need no expansion.
_PLAIN = deferred(
    rf"(?:(&&|\|\|?)\s*+|[;\n]\s*+|\A)(?!(?:{_KEYWORDS})\b)"
    rf"((?:{_WORD}{_END})++)((?:(?:2>&1|(?:2?>>?|<) *[\w./-]++){_END})*+)"
)
_PLAIN_REDIRECTS = deferred(r"(2?>[>&]?|<) *([\w./-]+)")
_HEREDOC = deferred(
    r"""(?P<word_of>"\$\(cat +)?<<-?[ \t]*(?P<quote>['"\\]?)(?P<end>[\w.-]+)['"]?"""
    r"""|'[^']*+'|"(?:[^"\\]++|\\.)*+"|\\.|#(?<!\S#)[^\n]*+|<<<|\(\([^\n]{0,200}?\)\)|\n""",
    re.S,
)
_WORD_CLOSED = deferred(r'\s*\)"')


def plain_items(text: str) -> list[Item] | None:
    """None if the text takes a syntax tree."""
    items, position = [], 0
    while position < len(text):
        if not (part := _PLAIN.match(text, position)):
            return None
        joint, words, redirects = part.groups()
        argv = [_bare(word) for word in _WORDS.findall(words)] if "'" in words or '"' in words else words.split()
        items.append(Item(_JOINTS.get(joint, ";"), argv, _PLAIN_REDIRECTS.findall(redirects) if redirects else []))
        position = part.end()
    return items


def _bare(word: str) -> str:
    if word[0] in "'\"" and word.find(word[0], 1) == len(word) - 1:
        return word[1:-1]
    return _QUOTES.sub(lambda quoted: quoted[0][1:-1], word) if "'" in word or '"' in word else word


@cache
def _language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def syntax_tree(text: str) -> "Node":
    from tree_sitter import Parser

    unquoted = re.sub(r"""'[^']*+'|"(?:[^"\\]++|\\.)*+\"""", "", text) if len(text) > _MAX_ANGLES else ""
    if unquoted.count("<<") > _MAX_SHIFTS or unquoted.count("<") + unquoted.count(">") > _MAX_ANGLES:
        raise Unreadable("it is too long")
    source = text.encode(errors="replace") + b"\n"
    root = Parser(_language()).parse(source).root_node
    if misread := _misread_comparisons(root, source):
        pieces = (source[start:end] for start, end in pairwise((0, *misread, len(source))))
        root = Parser(_language()).parse(source := b"\\".join(pieces)).root_node
    if root.type == "ERROR" or any(child.is_error for child in root.children) or _misread_comparisons(root, source):
        raise Unreadable("it does not parse")
    return root


def _misread_comparisons(root: "Node", source: bytes) -> list[int]:
    """After a word `==`, as in `echo == a ==; rm b`, the grammar takes the commands that follow for a pattern."""
    starts = [found.start() for found in re.finditer(rb"(?<=\s)=[=~](?![^\s;&|)])", source)][:_MAX_SHIFTS]
    nodes = (root.descendant_for_byte_range(start, start + 2) for start in starts)
    parents = (node.parent if node and node.type in ("==", "=~", "regex") else None for node in nodes)
    return [start for start, parent in zip(starts, parents, strict=True) if parent and parent.type == "command"]


def items_of(statement: "Node") -> list[Item]:
    """The grammar hangs a redirection on the whole list before it, so the members are read off in a row."""
    items: list[Item] = []
    joint: Joint | None = ";"
    stack, negated = [statement], False
    while stack:
        node = stack.pop()
        kind = node.type
        if kind in ("list", "pipeline", "negated_command", "redirected_statement"):
            stack += reversed(node.children)
        elif kind in _JOINTS:
            joint = _JOINTS[kind]
        elif kind == "!":
            negated = True
        elif kind in REDIRECTS:
            if joint is not None:
                items.append(Item(joint, [":"], []))
            items[-1].redirects.append(node)
            joint = None
        elif node.is_named and kind != "comment":
            items.append(Item(joint or ";", node, [], negated))
            joint, negated = None, False
    return items


def without_heredocs(text: str, bodies: list[str], expand: Callable[[str], str]) -> str:
    """Moves each to `bodies`. One that only makes a word, as in `-m "$(cat <<EOF`, becomes that word."""
    kept: list[str] = []
    waiting: list[re.Match[str]] = []
    copied = position = 0
    while token := _HEREDOC.search(text, position):
        position = token.end()
        if token["word_of"]:
            end, after = _end_of_heredoc(text, token["end"], position)
            if closed := _WORD_CLOSED.match(text, after):
                kept += text[copied : token.start()], shlex.quote(text[position:end].strip("\n"))
                copied = after = closed.end()
            position = after
        elif token["end"]:
            kept += text[copied : token.start()], f"<{HEREDOCS}{len(bodies) + len(waiting)} "
            waiting.append(token)
            copied = position
        elif token[0] == "\n" and waiting:
            kept.append(text[copied:position])
            for opening in waiting:
                end, after = _end_of_heredoc(text, opening["end"], position)
                bodies.append(text[position:end] if opening["quote"] else expand(text[position:end]))
                position = after
            waiting, copied = [], position
    bodies += [""] * len(waiting)
    return "".join(kept) + text[copied:]


def _end_of_heredoc(text: str, word: str, start: int) -> tuple[int, int]:
    position = start
    while (found := text.find(word, position)) >= 0:
        line_start = max(text.rfind("\n", start, found) + 1, start)
        position = text.find("\n", found) + 1 or len(text)
        if text[line_start:position].lstrip("\t").rstrip() == word:
            return line_start, position
    return len(text), len(text)


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
