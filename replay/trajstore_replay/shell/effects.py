"""What a command can do. Paths are as the command gave them."""

from typing import Literal

from msgspec import Struct


class PartialChange(Struct, frozen=True, gc=False):
    """A change to part of a file. Equal keys are the same edit. None: the log does not show that text."""

    key: str
    old: str | None = None
    new: str | None = None
    # The lines that it replaces, first and last. An insertion after line N is (N + 1, N).
    lines: tuple[int, int] | None = None
    everywhere: bool = False
    # It adds `new` at the end.
    appends: bool = False
    # It deletes every line that holds `old`.
    drops_lines: bool = False
    # It deletes some lines, from one that holds this text on.
    drops_block: str | None = None
    # The text of the script that made it, where the edit itself is not known.
    script: str = ""


def replacement(old: str, new: str, everywhere: bool = False) -> PartialChange:
    return PartialChange(f"{old}\0{new}", old, new, everywhere=everywhere)


class Put(Struct, frozen=True, gc=False):
    """Sets a whole file. With no `text`, `key` stands for it."""

    path: str
    text: str | None
    key: str = ""
    append: bool = False


class Alter(Struct, frozen=True, gc=False):
    path: str
    edits: tuple[PartialChange, ...]


class Remove(Struct, frozen=True, gc=False):
    path: str
    # It is known to have been one of the project's files.
    tracked: bool = False
    # The command says nothing if there is no such file.
    forced: bool = False


class Copy(Struct, frozen=True, gc=False):
    source: str
    target: str
    move: bool = False
    recursive: bool = False


class MakeFolder(Struct, frozen=True, gc=False):
    path: str


class Clone(Struct, frozen=True, gc=False):
    """Checks a commit of the repository in `source` out into another folder."""

    source: str
    target: str
    commit: str = "HEAD"


class View(Struct, frozen=True, gc=False):
    """Prints a file, from line `first` on, or with line numbers if that is 0. None: in some other way."""

    path: str
    first: int | None = None
    whole: bool = False


class Patch(Struct, frozen=True, gc=False):
    """Applies a diff, given as text or in a file."""

    text: str | None
    file: str | None
    reverse: bool = False
    target: str | None = None


class Git(Struct, frozen=True, gc=False):
    """No `paths` means all of them. A diff goes to the file `into`, or to the screen."""

    # "rewind" moves HEAD or the index to a state that the log does not show, and leaves the files.
    verb: Literal[
        "restore", "stash", "pop", "apply", "drop", "add", "unstage", "rewind", "commit", "clean", "diff", "show"
    ]
    paths: tuple[str, ...] = ()
    # restore: from the last commit, not the index. stash: untracked files too.
    thorough: bool = False
    into: str | None = None
    # Which stash, from the newest.
    entry: int = 0


class Run(Struct, frozen=True, gc=False):
    """Runs something that may be a check.

    "program" is a script file or inline code; "tool" is a known program that tries out what it is given;
    "launcher" builds and runs code that it is pointed at; "hook" is whatever git ran; "unknown" is any other program.
    """

    kind: Literal["tests", "build", "program", "tool", "launcher", "hook", "unknown"]
    name: str
    arguments: tuple[str, ...] = ()
    file: str | None = None
    source: str | None = None
    language: str = ""
    # The executable that a compiler makes.
    product: str | None = None
    # A task runner and the tasks that it was asked for. Then `kind` is only what their names suggest.
    task: tuple[str, ...] = ()
    # Its tests store what they get as what they expect.
    updates: bool = False


class Opaque(Struct, frozen=True, gc=False):
    """May write, to `paths` or (with none) anywhere."""

    why: str
    paths: tuple[str, ...] = ()
    # A pure formatter: all that it can change is layout.
    formats: bool = False
    # A pattern for the output by which it says that it changed nothing.
    unless: str = ""
    # The linter that it is the fixer of.
    fixes: str = ""


Write = Put | Alter | Remove | Copy | Patch | Git | Opaque
Effect = Write | MakeFolder | Clone | View | Run
