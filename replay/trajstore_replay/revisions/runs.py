"""What the walk notes about the programs that ran and the files that were shown."""

from msgspec import Struct

from trajstore_replay.log.state import CallState
from trajstore_replay.revisions.exits import Exit
from trajstore_replay.shell.effects import Run
from trajstore_replay.shell.parsing import Command
from trajstore_replay.shell.scripts import Script


class Ran(Struct):
    """One run of a program. Whether it was a check is told later, once the delivered files are known."""

    run: Run
    call: CallState
    at: int
    revision: str
    command: Command
    exit: Exit
    # The call that shows its output: a later one, if it went to a file.
    shown_by: CallState
    cwd: str
    # The files that it was given, and its own.
    paths: tuple[str, ...]
    file: str | None = None
    source: str | None = None
    script: Script | None = None
    wrote: tuple[str, ...] = ()
    # The revision with its own output files, if it wrote any.
    left: str | None = None
    # The required or declared check that it is.
    declared: str | None = None
    # The shell script of the agent's that it is a line of.
    within: str | None = None
    # It ran in a temporary folder, and was given nothing in the workspace.
    away: bool = False


class Seen(Struct):
    """A call that printed a version of a file, or (with `diff`) its difference from the original."""

    call: CallState
    first: int | None
    diff: bool = False
