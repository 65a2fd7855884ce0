"""What the walk notes about the programs that ran and the files that were shown."""

from typing import Literal

from msgspec import Struct

from trajstore_replay.log.state import CallState
from trajstore_replay.revisions.exits import Ending
from trajstore_replay.shell.declared import Declared
from trajstore_replay.shell.effects import Run
from trajstore_replay.shell.scripts import Script
from trajstore_replay.shell.simple import Command

# Which code a run used. "original": that of another copy, which lacks the agent's changes. "copy": any other copy's.
# "outside": that of a folder which is not known to be a copy.
Site = Literal["here", "original", "copy", "outside", "unknown"]


class Ran(Struct):
    """One run of a program. Whether it was a check is told later, once the delivered files are known."""

    run: Run
    call: CallState
    at: int
    revision: str
    command: Command
    ending: Ending
    cwd: str
    # The files that it was given, and its own.
    paths: tuple[str, ...]
    file: str | None = None
    source: str | None = None
    script: Script | None = None
    wrote: tuple[str, ...] = ()
    # The revision with its own output files, if it wrote any.
    left: str | None = None
    # The checks of the policy's that it meets.
    declared: tuple[Declared, ...] = ()
    # The shell script that it is a line of, and the task.
    within: str | None = None
    task: "Ran | None" = None
    # A task whose commands are shown to be a build or a linter.
    understood: bool = False
    # How many programs a shell script ran.
    inner: int = 0
    background: bool = False
    # Why a silent success of this test runner would show nothing.
    silence: str = ""
    overlapped: bool = False
    site: Site = "here"
    # Something opaque may have changed the files before it.
    after_opaque: bool = False
