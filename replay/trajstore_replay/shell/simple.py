"""A simple command, and where its input and output go."""

import posixpath
import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from trajstore_replay.shell.flow import FAILED, SUCCEEDED
from trajstore_replay.shell.syntax import HEREDOCS, Joint

# How much of what a command prints reaches the call's output.
Shown = Literal["all", "some", "none"]

_PASSING_ON = ("tee", "cat")


class Command(Struct, gc=False):
    argv: tuple[str, ...]
    # Relative to where the whole command began, or absolute, if every `cd` before it worked.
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
    # NAME=value, as set for this command or exported before it.
    environment: tuple[str, ...] = ()
    # Where the shell goes on after its success, and after its failure.
    leads: tuple[int, int] = (SUCCEEDED, FAILED)
    # The position of the `cd` that it follows, and the folder that it then enters by an option such as `-C`.
    last_cd: int | None = None
    enters: str = "."
    shown: Shown = "all"
    # None: its errors go where its output goes.
    errors_shown: Shown | None = "all"
    # The commands that cut its output, and the number of lines that they keep if they drop no others.
    cut_by: str = ""
    kept_lines: int = 0
    # Its output became a word of another command.
    captured: bool = False

    @property
    def errors(self) -> Shown:
        return self.errors_shown or self.shown

    @property
    def is_mute(self) -> bool:
        return self.shown == self.errors == "none"

    def enter(self, folder: str) -> None:
        self.cwd, self.enters = joined(self.cwd, folder), joined(self.enters, folder)


def joined(folder: str, path: str) -> str:
    return posixpath.normpath(path if path.startswith(("/", "~", "$", "`")) else f"{folder}/{path}")


def redirect(commands: Sequence[Command], operator: str, target: str, heredocs: Sequence[str]) -> None:
    """Applies a redirection to a command, or to the commands of a group."""
    last = commands[-1]
    if operator == "<<<":
        last.stdin = target + "\n"
    elif operator == "<":
        number = target[len(HEREDOCS) :][:9] if target.startswith(HEREDOCS) else ""
        if number.isdecimal() and int(number) < len(heredocs):
            last.stdin = heredocs[int(number)]
        else:
            last.stdin_file = target
    elif operator == "2>&" and target == "1":
        for command in commands:
            command.errors_shown = "none" if command.shown == "none" else None
    elif ">" in operator and not (operator.endswith("&") and len(target) == 1) and not target.startswith("/dev/std"):
        for position, command in enumerate(commands):
            both = "&" in operator
            command.errors_shown = "none" if both or operator[0] == "2" else command.errors
            command.shown = "none" if both or operator[0] in "1>" else command.shown
            if not target.startswith("/dev/"):
                command.outputs += ((target, position > 0 or operator.endswith(">>")),)


def pipe(commands: Sequence[Command], filters: Sequence[Command]) -> None:
    """Sends the commands' output through the rest of their pipeline."""
    cutting = [command.argv for command in filters if command.argv[0] not in _PASSING_ON]
    shown: Shown = "none" if not filters or filters[-1].shown == "none" else "some" if cutting else "all"
    ends = len(cutting) == 1 and re.fullmatch(r"(?:head|tail)(?: -n? ?(\d{1,6}))?", " ".join(cutting[0]))
    for command in commands:
        if command.shown != "none" and shown != "all":
            command.kept_lines = int(ends[1] or 10) if ends and command.shown == "all" else 0
            command.shown, command.cut_by = shown, " | ".join(" ".join(argv)[:200] for argv in cutting)
