"""Flattens a shell command into the simple commands that it runs, in order. Nothing is executed."""

import posixpath
import re
from functools import cache
from typing import Literal

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

from trajstore_replay.shell.wrappers import unwrapped
from trajstore_replay.text.patterns import deferred

MAX_LENGTH = 200_000
MAX_COMMANDS = 2_000
MAX_DEPTH = 100
_MAX_TURNS = 16
# The grammar takes quadratic time over `<<` that opens no here-document.
_MAX_SHIFTS = 200
_MAX_WORD = 100_000

Joint = Literal[";", "&&", "||", "|"]


class Unreadable(Exception):
    """The command is malformed, or past a limit."""


class Command(Struct, gc=False):
    argv: tuple[str, ...]
    # Relative to where the whole command began, or absolute.
    cwd: str
    # What ties it to the command before.
    joint: Joint = ";"
    # A here-document or here-string.
    stdin: str | None = None
    stdin_file: str | None = None
    # (path, whether it appends)
    outputs: tuple[tuple[str, bool], ...] = ()
    background: bool = False
    # Its exit status steers the shell (`if`, `!`, `$(...)`) and is not reported.
    tested: bool = False
    # It runs under `timeout`.
    timed: bool = False


def parse(command: str) -> tuple[list[Command], str]:
    """The simple commands, and the folder that the shell is left in."""
    flattener = _Flattener()
    flattener.source(command, 0)
    return flattener.commands, flattener.cwd


def joined(folder: str, path: str) -> str:
    return posixpath.normpath(path if path.startswith(("/", "~", "$")) else f"{folder}/{path}")


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


_PLAIN_WORD = r"""(?:[\w./:,=+@%*^~-]++|'[^']*+'|"(?:[^"$`\\]++|\\[^\n"$`\\])*+")"""
_PLAIN_WORDS = deferred(_PLAIN_WORD)
# A simple command whose words need no expansion. Most commands are a list of these, and need no syntax tree.
_PLAIN = deferred(
    r"(?:(&&|\|) +|\n\s*+|^)(?!(?:if|for|while|until|case|time|function)\b|\w+=)"
    rf"((?:{_PLAIN_WORD}(?: +|$))++)((?:(?:2>&1|(?:>>?|<) *[\w./-]++)(?: +|$))*+)",
    re.M,
)
_PLAIN_REDIRECTS = deferred(r"(>>?|<) *([\w./-]+)")
_HEREDOC = deferred(
    r"""'[^']*+'|"(?:[^"\\]++|\\.)*+"|\\.|(?<!\S)#[^\n]*+|<<<|\(\([^\n]{0,200}?\)\)|\n"""
    r"""|<<-?[ \t]*(?P<quote>['"\\]?)(?P<word>[\w.-]+)['"]?""",
    re.S,
)
_HEREDOC_FILE = "/dev/heredoc/"
_EXPANSION = deferred(r"""\\([\n"$`\\])|\$\(pwd\)|\$\{(\w+)\}|\$(\w+)""")
_BRACES = deferred(r"([\w./-]*)\{([\w./-]*,[\w./,-]*)\}([\w./-]*)")
_ASSIGNMENTS = ("variable_assignment", "variable_assignments", "declaration_command")
_REDIRECTS = ("file_redirect", "herestring_redirect", "heredoc_redirect")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_JOINTS: dict[str, Joint] = {"&&": "&&", "||": "||", "|": "|", "|&": "|"}


class _Flattener:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.cwd = "."
        self.previous_cwd = "."
        self.joint: Joint = ";"
        self.variables: dict[str, str] = {}
        self.functions: dict[str, Node] = {}
        self.heredocs: list[str] = []
        self.visits = 0

    def source(self, text: str, depth: int) -> None:
        text = self._without_heredocs(text) if "<<" in text else text
        if len(text) > MAX_LENGTH or depth > MAX_DEPTH or text.count("<<") > _MAX_SHIFTS:
            raise Unreadable("it is too long")
        if not self._plain(text.strip(), depth):
            root = Parser(_language()).parse(text.encode(errors="replace") + b"\n").root_node
            if root.type == "ERROR" or any(child.is_error for child in root.children):
                raise Unreadable("it does not parse")
            self._visit(root, depth)

    def _plain(self, text: str, depth: int) -> bool:
        parts, position = [], 0
        while position < len(text):
            if not (part := _PLAIN.match(text, position)):
                return False
            parts.append(part)
            position = part.end()
        for part in parts:
            joint, words, redirects = part.groups()
            self.joint, first = _JOINTS.get(joint, self.joint), len(self.commands)
            quoted = "'" in words or '"' in words
            self._emit([_bare(word) for word in _PLAIN_WORDS.findall(words)] if quoted else words.split(), depth)
            for operator, target in _PLAIN_REDIRECTS.findall(redirects) if redirects else ():
                self._connect(operator, target, first)
        return True

    def _without_heredocs(self, text: str) -> str:
        """Turns each into a redirection from a made-up file: the grammar misreads what follows `<<EOF` on its line."""
        kept: list[str] = []
        waiting: list[re.Match[str]] = []
        copied = position = 0
        while token := _HEREDOC.search(text, position):
            position = token.end()
            if token["word"]:
                kept += text[copied : token.start()], f"<{_HEREDOC_FILE}{len(self.heredocs) + len(waiting)} "
                waiting.append(token)
                copied = position
            elif token[0] == "\n" and waiting:
                kept.append(text[copied:position])
                for opening in waiting:
                    end, after = _end_of_heredoc(text, opening["word"], position)
                    self.heredocs.append(text[position:end] if opening["quote"] else self._expanded(text[position:end]))
                    position = after
                waiting, copied = [], position
        self.heredocs += [""] * len(waiting)
        return "".join(kept) + text[copied:]

    def _visit(self, node: Node, depth: int) -> None:
        self.visits += 1
        if depth > MAX_DEPTH or len(self.commands) > MAX_COMMANDS or self.visits > 20 * MAX_COMMANDS:
            raise Unreadable("it is too intricate")
        kind, first = node.type, len(self.commands)
        if kind == "command":
            self._command(node, depth)
        elif kind == "redirected_statement":
            self._redirected(node, depth)
        elif kind == "variable_assignment":
            value = node.child_by_field_name("value")
            self.variables[_text(node.children[0])] = self._word(value, depth) if value else ""
        elif kind == "function_definition":
            self.functions[_text(node.named_children[0])] = node.named_children[-1]
        elif kind == "for_statement":
            values = [word for value in node.children_by_field_name("value") for word in self._words(value, depth)]
            for word in values[:_MAX_TURNS] or ["$1"]:
                self.variables[_text(node.named_children[0])] = word
                self._visit(node.named_children[-1], depth + 1)
        elif kind == "test_command":
            self._sequence(node, depth)
            self._emit(["test"], depth)
        elif kind == "subshell" or kind in _SUBSTITUTIONS:
            cwd = self.cwd
            self._sequence(node, depth)
            self.cwd = cwd
        else:
            self._sequence(node, depth)
        if kind == "negated_command" or kind in _SUBSTITUTIONS:
            self._mark_tested(first)

    def _sequence(self, node: Node, depth: int) -> None:
        first = start = len(self.commands)
        for child in node.children:
            kind = child.type
            if kind in _JOINTS:
                self.joint = _JOINTS[kind]
            elif kind == "&":
                for command in self.commands[start:]:
                    command.background = True
            elif kind == "then" or (kind == "do_group" and node.type == "while_statement"):
                self._mark_tested(first)
            if child.is_named and child.child_count:
                start = len(self.commands)
                self._visit(child, depth + 1)

    def _mark_tested(self, first: int) -> None:
        for command in self.commands[first:]:
            command.tested = True

    def _command(self, node: Node, depth: int) -> None:
        words: list[str] = []
        joint, redirects, end = self.joint, [], -1
        for child in node.children:
            if child.type in _REDIRECTS:
                redirects.append(child)
            elif child.type not in _ASSIGNMENTS:
                more = self._words(child, depth)
                if child.start_byte == end and words and more:
                    words[-1] += more.pop(0)
                words += more
                end = child.end_byte
        first, self.joint = len(self.commands), joint
        self._emit(words, depth)
        for redirect in redirects:
            self._redirect(redirect, first, depth)

    def _redirected(self, node: Node, depth: int) -> None:
        body, first = node.child_by_field_name("body"), len(self.commands)
        if body is None:
            self._emit([":"], depth)
        else:
            self._visit(body, depth + 1)
            # The grammar hangs the last command's redirection on its whole list.
            if body.type in ("list", "pipeline"):
                first = len(self.commands) - 1
        for child in node.children:
            if child.type in _REDIRECTS:
                self._redirect(child, first, depth)

    def _redirect(self, node: Node, first: int, depth: int) -> None:
        targets = [child for child in node.named_children if child.type != "file_descriptor"]
        if len(self.commands) <= max(first, 0) or not targets or node.type == "heredoc_redirect":
            return
        last = self.commands[-1]
        operator = next((child.type for child in node.children if not child.is_named), "")
        end = len(self.commands)
        target, *rest = [self._word(target, depth) for target in targets]
        last.argv += tuple(rest)
        self._connect(operator, target, max(first, 0), end)

    def _connect(self, operator: str, target: str, first: int, end: int | None = None) -> None:
        """Applies a redirection to that stretch of the commands."""
        if not (commands := self.commands[first:end]):
            return
        last = commands[-1]
        if operator == "<<<":
            last.stdin = target + "\n"
        elif target.startswith(_HEREDOC_FILE) and target[len(_HEREDOC_FILE) :].isdecimal():
            last.stdin = dict(enumerate(self.heredocs)).get(int(target[len(_HEREDOC_FILE) :][:9]))
        elif operator == "<":
            last.stdin_file = target
        elif operator in (">", ">>", "&>", "&>>", ">|") and not target.startswith("/dev/"):
            for position, command in enumerate(commands):
                command.outputs += ((target, position > 0 or operator.endswith(">>")),)

    def _emit(self, words: list[str], depth: int) -> None:
        argv = unwrapped(words)
        program = argv[0] if argv else ""
        if program in self.functions:
            self.variables.update({str(number): word for number, word in enumerate(argv)})
            self._visit(self.functions[program], depth + 10)
        elif program.endswith(("sh", "eval")) and (script := _inline_shell(argv)):
            cwd = self.cwd
            self.source(script, depth + 10)
            self.cwd = cwd
        elif argv:
            self.commands.append(Command(argv, self.cwd, self.joint, timed=words[0] == "timeout"))
            if program in ("cd", "pushd", "popd"):
                target = argv[-1] if len(argv) > 1 else "-" if program == "popd" else "~"
                self.previous_cwd, self.cwd = self.cwd, self.previous_cwd if target == "-" else joined(self.cwd, target)
        self.joint = ";"

    def _words(self, node: Node, depth: int) -> list[str]:
        word = self._word(node, depth)
        bare = node.children[0] if node.type == "command_name" else node
        if bare.type == "concatenation" and (braces := _BRACES.fullmatch(_text(bare))):
            return [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
        return word.split() if bare.type in ("simple_expansion", "expansion") else [word]

    def _word(self, node: Node, depth: int) -> str:
        kind, text = node.type, _text(node)
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return unescaped(text[2:-1])
        if kind in ("command_name", "concatenation"):
            return "".join([self._word(child, depth) for child in node.children])
        if kind == "word":
            return re.sub(r"\\(.)", r"\1", text) if "\\" in text else text
        if kind in _SUBSTITUTIONS or (kind == "string" and "$(" in text):
            self._visit(node, depth + 1)
        return self._expanded(text[1:-1] if kind == "string" else text)

    def _expanded(self, text: str) -> str:
        """A variable that is not known stays as it was written."""
        room = _MAX_WORD

        def value(found: re.Match[str]) -> str:
            nonlocal room
            if found[1]:
                return found[1].strip("\n")
            name = found[2] or found[3] or "PWD"
            known = "." if name == "PWD" else self.variables.get(name, found[0])
            room -= len(known)
            return known if room > 0 else found[0]

        return _EXPANSION.sub(value, text) if "$" in text or "\\" in text else text


def unescaped(text: str) -> str:
    """Reads backslashes as `printf` and `sed` do."""
    return re.sub(r"\\(.)", lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text, flags=re.S)


def _bare(word: str) -> str:
    return word[1:-1] if word[0] in "'\"" else word


def _inline_shell(argv: tuple[str, ...]) -> str | None:
    if len(argv) > 1 and argv[0] == "eval":
        return " ".join(argv[1:])
    if len(argv) > 2 and argv[0].rpartition("/")[2] in ("bash", "sh", "zsh", "dash"):
        flags = [at for at, word in enumerate(argv[1:-1], 1) if re.fullmatch(r"-[a-z]*c", word)]
        return argv[flags[0] + 1] if flags else None
    return None


def _end_of_heredoc(text: str, word: str, start: int) -> tuple[int, int]:
    position = start
    while (found := text.find(word, position)) >= 0:
        line_start = max(text.rfind("\n", start, found) + 1, start)
        position = text.find("\n", found) + 1 or len(text)
        if text[line_start:position].lstrip("\t").rstrip() == word:
            return line_start, position
    return len(text), len(text)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
