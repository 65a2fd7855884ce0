"""Reads a shell command as the simple commands that it may run, and which leads to which. Nothing is executed."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from trajstore_replay.shell.expansion import Expansion, is_unknown
from trajstore_replay.shell.flow import Ends
from trajstore_replay.shell.simple import Command, pipe, redirect
from trajstore_replay.shell.state import BUILTINS, JUMPS, ShellState
from trajstore_replay.shell.syntax import (
    REDIRECTS,
    Item,
    Unreadable,
    items_of,
    plain_items,
    syntax_tree,
    text_of,
    without_heredocs,
)
from trajstore_replay.shell.wrappers import inline_shell, unwrap

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_LENGTH = 200_000
MAX_COMMANDS = 2_000
MAX_DEPTH = 60
_MAX_TURNS = 16
_MAX_FILTERS = 20


def parse(command: str, variables: Sequence[tuple[str, str]] = ()) -> tuple[list[Command], int | None]:
    """The simple commands, and the position of the last `cd` that outlasts them."""
    shell = _Shell({"HOME": "~", "TMPDIR": "/tmp", "PWD": ".", **dict(variables)})
    shell.source(command)
    shell.flow.give(*shell.exits["shell"])
    if any(command.argv[0] == "trap" and "exit 0" in " ".join(command.argv) for command in shell.commands):
        # The status may be the trap's.
        shell._add(("test",))
    for simple, leads in zip(shell.commands, shell.flow.finish(), strict=True):
        simple.leads = leads
    return shell.commands, shell.last_cd


class _Shell(ShellState):
    def __init__(self, variables: dict[str, str]) -> None:
        super().__init__(Expansion(variables, self._substitution))
        self.functions: dict[str, Node] = {}
        self.heredocs: list[str] = []
        self.depth = self.visits = 0

    def source(self, text: str) -> None:
        text = without_heredocs(text, self.heredocs, self.expansion.expanded) if "<<" in text else text
        items = plain_items(text.strip())
        if (
            len(text) if items is None else sum(len(item.unit) for item in items if isinstance(item.unit, list))
        ) > MAX_LENGTH:
            raise Unreadable("it is too long")
        if items is None:
            self._statements(syntax_tree(text).children)
        elif len(items) == 1 and not self.options and self.depth == 0:
            self.depth += 1
            self._item(items[0])
            self.depth -= 1
        else:
            self._list(items)

    def _statements(self, nodes: Sequence["Node"]) -> None:
        for at, node in enumerate(nodes, 1):
            if node.is_named and at < len(nodes) and nodes[at].type == "&":
                self._in_background(partial(self._list, items_of(node)))
            elif node.is_named:
                self._list(items_of(node))

    def _list(self, items: list[Item]) -> None:
        self.depth += 1
        self.visits += len(items)
        if self.depth > MAX_DEPTH or self.visits > MAX_COMMANDS:
            raise Unreadable("it is too intricate")
        start = 0
        for end in range(1, len(items) + 1):
            following = items[end].joint if end < len(items) else ";"
            if following == "|":
                continue
            first, tested = items[start], following != ";" or items[start].negated
            skipping = first.joint != ";" and self.flow.take(good=first.joint == "||", bad=first.joint == "&&")
            known = dict(self.expansion.variables) if first.joint == "||" else None
            self.guards, self.conditions = self.guards + tested, self.conditions + first.negated
            self._item(first) if end == start + 1 else self._pipeline(items[start:end])
            self.guards, self.conditions = self.guards - tested, self.conditions - first.negated
            if first.negated:
                self.flow.negate()
            elif "errexit" in self.options and not (self.guards or self.conditions or tested):
                self.exits["shell"].append(self.flow.take(good=False))
            if skipping:
                self.flow.give(skipping)
            if known is not None:
                self._forget_changes(known)
            start = end
        self.depth -= 1

    def _pipeline(self, items: list[Item]) -> None:
        bounds, failures = [len(self.commands)], []
        for item in items:
            if "pipefail" in self.options and item is not items[0]:
                failures.append(self.flow.take(good=False))
            if isinstance(item.unit, list) and item.unit[0] not in BUILTINS and not self.functions:
                self._item(item)
            else:
                with self._subshell():
                    self._item(item)
            bounds.append(len(self.commands))
        self.flow.give(*failures)
        for start, end in pairwise(bounds[:-1]):
            pipe(self.commands[start:end], self.commands[end:][-_MAX_FILTERS:])

    def _item(self, item: Item) -> None:
        unit, redirects, first = item.unit, item.redirects, len(self.commands)
        self.joint = item.joint
        if not isinstance(unit, list) and unit.type == "command":
            redirects = [*(child for child in unit.children if child.type in REDIRECTS), *redirects]
            unit = self._words(unit)
        targets = [each if isinstance(each, tuple) else self._target(each, unit) for each in redirects]
        if isinstance(unit, list):
            first, self.joint = len(self.commands), item.joint
            self._simple(unit)
        else:
            _COMPOUNDS.get(unit.type, _Shell._group)(self, unit)
        for operator, target in targets if len(self.commands) > first else ():
            redirect(self.commands[first:], operator, target, self.heredocs)

    def _words(self, node: "Node") -> list[str]:
        words: list[str] = []
        end = -1
        for child in node.children:
            if child.type == "variable_assignment":
                value = child.child_by_field_name("value")
                words.append(f"{text_of(child.children[0])}={self.expansion.word(value) if value else ''}")
            elif child.type not in REDIRECTS:
                more = self.expansion.words(child)
                if child.start_byte == end and words and more:
                    words[-1] += more.pop(0)
                words += more
                end = child.end_byte
        return words

    def _target(self, node: "Node", unit: "list[str] | Node") -> tuple[str, str]:
        if node.type == "heredoc_redirect":
            if any(child.type in ("pipeline", "command", "list", *REDIRECTS) for child in node.children):
                raise Unreadable("it does not parse")
            return "<<<", "$(here-document)"
        signs = [child for child in node.children if not child.is_named or child.type == "file_descriptor"]
        target, *rest = [self.expansion.word(child) for child in node.children if child not in signs] or ["-"]
        # The grammar takes the words after a redirection for more targets.
        if isinstance(unit, list):
            unit += rest
        # The grammar lacks `<>`, which opens a file for writing without emptying it.
        if re.match(r"\d?<>", text_of(node)):
            return ">>", target
        return "".join(map(text_of, signs)), target

    def _simple(self, words: list[str]) -> None:
        argv, environment, folder = unwrap(words)
        program = argv[0] if argv else ":"
        if program in self.functions:
            self._call(argv)
        elif program in JUMPS:
            self._jump(program, argv[1] if len(argv) > 1 else "$?")
        elif program == "eval":
            self.source(" ".join(argv[1:]))
        elif program.endswith("sh") and (inline := inline_shell(argv)):
            with self._subshell():
                self.options, self.exported = frozenset(), self.exported + environment
                self._set_options(" ".join(argv[1:inline]))
                self.expansion.variables.update((str(at), word) for at, word in enumerate(argv[inline + 1 :]))
                self.source(argv[inline])
        elif argv or not is_unknown("".join(environment).replace("$?", "")):
            command = self._add(argv or (":",))
            command.environment, command.timed = self.exported + environment, words[:1] == ["timeout"]
            command.background = words[:2] in (["setsid", "-f"], ["setsid", "--fork"])
            if folder:
                command.enter(folder)
        if program == "trap" and len(argv) > 2 and argv[1] != "-":
            # It runs at some later time, as a job does.
            self._in_background(partial(self.source, f"test && {{ {argv[1] or ':'}\n}}"))
        elif not argv or program in BUILTINS:
            self._builtin(program, argv[1:] if argv else environment)
        elif words[0] == "exec":
            self._jump("exit", "$?")

    def _substitution(self, node: "Node") -> None:
        first = len(self.commands)
        with self._subshell():
            self._group(node)
        for command in self.commands[first:]:
            command.shown, command.captured, command.tested = "none", command.shown != "none", True

    def _call(self, argv: tuple[str, ...]) -> None:
        variables = self.expansion.variables
        outer = {name: variables.pop(name) for name in "123456789@" if name in variables}
        variables.update({str(at): word for at, word in enumerate(argv) if at}, **{"@": " ".join(argv[1:])})
        with self._scope("function"):
            self._list(items_of(self.functions[argv[0]]))
        self._builtin("shift", ())
        self.expansion.variables.update(outer)

    def _branch(self, condition: Sequence["Node"], body: Sequence["Node"]) -> Ends:
        """Returns the ends of the body, and leaves those on which it was not taken. No condition: it is not known."""
        self.conditions += 1
        self._statements(condition) if condition else self._add(("test",))
        self.conditions -= 1
        known, passed_over = dict(self.expansion.variables), self.flow.take(good=False)
        self._statements(body)
        self._forget_changes(known)
        ends = self.flow.take()
        self.flow.give(passed_over)
        self.flow.settle(succeeded=True)
        return ends

    def _if(self, node: "Node") -> None:
        taken, known = [], dict(self.expansion.variables)
        for clause in (node, *(child for child in node.children if child.type in ("elif_clause", "else_clause"))):
            nodes = [child for child in clause.children if child.type not in ("elif_clause", "else_clause")]
            if then := next((at for at, child in enumerate(nodes) if child.type == "then"), 0):
                taken.append(self._branch(nodes[:then], nodes[then:]))
            else:
                self._statements(nodes)
                self._forget_changes(known)
        self.flow.give(*taken)

    def _case(self, node: "Node") -> None:
        for value in node.children_by_field_name("value"):
            self.expansion.run_inner(value)
        taken = []
        for item in (child for child in node.children if child.type == "case_item"):
            patterns = item.children_by_field_name("value")
            taken.append(self._branch((), [child for child in item.children if child not in patterns]))
        self.flow.give(*taken)

    def _loop(self, node: "Node") -> None:
        """A `for` over a few known words is unrolled. Any other loop runs its body any number of times."""
        body, variable = node.children_by_field_name("body"), node.child_by_field_name("variable")
        values = [word for value in node.children_by_field_name("value") for word in self.expansion.words(value)]
        listed = 0 < len(values) <= _MAX_TURNS and not re.search(r"[$`*?{]", "".join(values))
        name = text_of(variable) if variable else "_"
        with self._scope("loop"):
            for value in values if listed else [values[0] if len(values) == 1 else f"${name}"]:
                self.expansion.variables[name] = value
                with self._scope("turn"):
                    if listed:
                        self._statements(body)
                    else:
                        if node.type == "while_statement":
                            self.conditions += 1
                            self._statements(node.children_by_field_name("condition"))
                            self.conditions -= 1
                        self.flow.give(self._branch((), body))
            if not listed:
                # The status is that of a last turn, which speaks for no other.
                self._add(("test",))

    def _group(self, node: "Node") -> None:
        self._statements(node.children)

    def _parenthesised(self, node: "Node") -> None:
        with self._subshell():
            self._group(node)

    def _test(self, node: "Node") -> None:
        self.expansion.run_inner(node)
        self._add(("test",))

    def _declaration(self, node: "Node") -> None:
        if node.type == "variable_assignment":
            value = node.child_by_field_name("value")
            self._simple([f"{text_of(node.children[0])}={self.expansion.word(value) if value else ''}"])
        else:
            self._simple(self._words(node))

    def _definition(self, node: "Node") -> None:
        self.functions[text_of(node.named_children[0])] = node.child_by_field_name("body") or node.named_children[-1]
        self._add(("true",))

    def _error(self, node: "Node") -> None:
        raise Unreadable("it does not parse")


_COMPOUNDS: dict[str, Callable[[_Shell, "Node"], None]] = {
    "if_statement": _Shell._if,
    "case_statement": _Shell._case,
    **dict.fromkeys(("for_statement", "c_style_for_statement", "while_statement"), _Shell._loop),
    "subshell": _Shell._parenthesised,
    **dict.fromkeys(("test_command", "arithmetic_expansion", "binary_expression", "postfix_expression"), _Shell._test),
    **dict.fromkeys(
        ("variable_assignment", "variable_assignments", "declaration_command", "unset_command"), _Shell._declaration
    ),
    "function_definition": _Shell._definition,
    "ERROR": _Shell._error,
}
