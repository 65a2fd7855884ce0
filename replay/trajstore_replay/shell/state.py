"""What a shell keeps as it goes: its folder, variables and options, and the scopes that a jump leaves."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from trajstore_replay.shell.expansion import Expansion
from trajstore_replay.shell.flow import Ends, Flow
from trajstore_replay.shell.simple import Command, joined
from trajstore_replay.shell.syntax import Joint

# The scope that each of these leaves.
JUMPS = {"exit": "shell", "return": "function", "break": "loop", "continue": "turn"}
_MOVES = ("cd", "pushd", "popd")
_DECLARATIONS = ("export", "local", "declare", "readonly")
BUILTINS = frozenset({*JUMPS, *_MOVES, *_DECLARATIONS, "set", "trap", "eval", "read", "unset", "shift"})
_OPTIONS = {"errexit": r"(?:^| )([-+])(?:[a-z]*e|o errexit)", "pipefail": r"(?:^| )([-+])[a-z]*o pipefail"}


class ShellState:
    def __init__(self, expansion: Expansion) -> None:
        self.commands: list[Command] = []
        self.flow = Flow()
        self.expansion = expansion
        # By scope: the ends that jumped out of it.
        self.exits: dict[str, list[Ends]] = {"shell": []}
        self.options: frozenset[str] = frozenset()
        self.cwd = "."
        self.joint: Joint = ";"
        self.last_cd: int | None = None
        self.pushed: tuple[str, ...] = ()
        # NAME=value
        self.exported: tuple[str, ...] = ()
        # Within `guards` or `conditions`, a failure steers the shell and does not end it.
        self.guards = self.conditions = 0

    def _add(self, argv: tuple[str, ...]) -> Command:
        command = Command(argv, self.cwd, self.joint, tested=self.conditions > 0, last_cd=self.last_cd)
        self.commands.append(command)
        self.flow.add(succeeds=argv[0] != "false", fails=argv[0] != "true")
        self.joint = ";"
        return command

    def _builtin(self, name: str, arguments: tuple[str, ...]) -> None:
        variables = self.expansion.variables
        if name in ("export", "unset"):
            given = {word.partition("=")[0]: word for word in arguments if "=" in word or name == "unset"}
            kept = [each for each in self.exported if each.partition("=")[0] not in given]
            self.exported = (*kept, *(given.values() if name == "export" else ()))
        if name == ":" or name in _DECLARATIONS:
            assigned = (word.replace("$?", "$status").partition("=") for word in arguments if "=" in word)
            variables.update((variable, value) for variable, _, value in assigned)
        elif name in ("read", "unset", "shift"):
            for variable in "123456789@" if name == "shift" else arguments:
                variables.pop(variable, None)
        elif name == "set":
            self._set_options(" ".join(arguments))
        elif name in _MOVES:
            target = arguments[-1] if arguments else "~"
            if name == "popd" or target == "-":
                earlier = self.pushed[-1] if self.pushed and name == "popd" else variables.get("OLDPWD", "$OLDPWD")
                target = earlier if earlier[0] in "/~$" else f"$OLDPWD/{earlier}"
            self.pushed = (
                (*self.pushed, variables["PWD"]) if name == "pushd" else self.pushed[: -(name == "popd") or None]
            )
            variables["OLDPWD"], variables["PWD"] = variables["PWD"], joined(variables["PWD"], target)
            self.commands[-1].enter(target)
            self.cwd, self.last_cd = self.commands[-1].cwd, len(self.commands) - 1

    def _set_options(self, arguments: str) -> None:
        for option, pattern in _OPTIONS.items():
            if found := re.search(pattern, arguments):
                self.options = self.options | {option} if found[1] == "-" else self.options - {option}

    def _jump(self, name: str, status: str) -> None:
        if not self.commands:
            # The graph begins at its first command, so something must come before the jump.
            self._add(("true",))
        if name in ("break", "continue") or status.isdecimal():
            self.flow.settle(succeeded=name in ("break", "continue") or status == "0")
        elif status != "$?":
            self._add(("test",))
        self.exits.get(JUMPS[name], self.exits["shell"]).append(self.flow.take())

    @contextmanager
    def _scope(self, name: str) -> Iterator[None]:
        outer = self.exits
        self.exits = {name: []} if name == "shell" else {**outer, name: []}
        yield
        self.flow.give(*self.exits[name])
        self.exits = outer

    @contextmanager
    def _subshell(self) -> Iterator[None]:
        saved = self.cwd, self.last_cd, self.pushed, self.options, self.exported, dict(self.expansion.variables)
        with self._scope("shell"):
            yield
        self.cwd, self.last_cd, self.pushed, self.options, self.exported, self.expansion.variables = saved

    def _in_background(self, read: Callable[[], None]) -> None:
        first = len(self.commands)
        with self._subshell():
            read()
        self.flow.settle(succeeded=True)
        for command in self.commands[first:]:
            command.background = True

    def _forget_changes(self, known: dict[str, str]) -> None:
        """After something that may not have run, the variables that it set are not known."""
        now = self.expansion.variables
        self.expansion.variables = {name: now[name] if known.get(name) == now[name] else f"${name}" for name in now}
