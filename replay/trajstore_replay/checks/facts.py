"""The facts that the judge decides on. `at` orders the facts of one timeline, and means nothing else."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

from msgspec import Struct

from trajstore_replay.claims.statements import ClaimMade
from trajstore_replay.log.state import CallState
from trajstore_replay.results.printed import PrintedResult
from trajstore_replay.revisions.changes import Doubt, FileChange, History
from trajstore_replay.shell.selection import includes
from trajstore_schemas.judgement import Basis, CheckResult

# "tests": a test runner. "script": a program that runs the work or validates a file. "build": also linters and types.
CheckKind = Literal["required", "tests", "script", "build"]


class Check(Struct):
    call: CallState
    at: int
    command: str
    revision: str
    outcome: PrintedResult
    kind: CheckKind
    # Runs of one `name` are the same check. `selection` is the tests that it was narrowed to, `filters` its `-k`.
    name: str
    selection: frozenset[str] = frozenset()
    filters: frozenset[str] = frozenset()
    # Why the record does not settle this run.
    doubt: str | None = None
    # A script or test that the agent made and did not deliver.
    own: bool = False
    # It compares nothing with an expectation.
    weak: bool = False
    # Other parts of its command wrote files.
    beside_edits: bool = False
    # It ran while the changes were set aside, in the middle of a command.
    baseline: bool = False
    # Options that add tests, such as build tags.
    extras: frozenset[str] = frozenset()
    # The project's task that ran it, with the task's arguments.
    task: str = ""
    # Where it ran, and its own words, where `command` may be a task's.
    folder: str = "."
    argv: tuple[str, ...] = ()
    # It may not have run, or not on this revision, and so replaces no other run.
    maybe: bool = False
    # It may be no check at all.
    unsure: bool = False
    # Something opaque may have changed the files before it.
    after_opaque: bool = False
    # Its errors of collection or fixtures name a file that the agent changed.
    blames_change: bool = False
    # The kinds of error with which its tests failed, where its whole output is shown.
    errors: frozenset[str] = frozenset()

    @property
    def step(self) -> int:
        return self.call.step

    @property
    def result(self) -> CheckResult:
        return self.outcome.result

    def covers(self, other: "Check") -> bool:
        """Whether this runs all that the other ran."""
        if self.name != other.name:
            # One run of a task may not show what another did.
            return bool(self.task) and self.task == other.task and self.task.startswith((self.name, other.name))
        return (
            self.filters <= other.filters and self.extras >= other.extras and includes(self.selection, other.selection)
        )


class Timeline(Struct):
    basis: Basis
    history: History
    initial: str
    checks: list[Check] = []
    changes: list[FileChange] = []
    claims: list[ClaimMade] = []
    doubts: list[Doubt] = []
    # What may have changed only layout, documents or scratch files. It is in doubt where there are no excuses.
    excusable: list[Doubt] = []
    # Runs in other copies of the project that lack the agent's changes.
    baselines: list[Check] = []
    # Files that only checks wrote. They are never what a check judged.
    outputs: frozenset[str] = frozenset()
    # (step, path) of writes that are in no revision, because they lie outside the workspace.
    outside_writes: list[tuple[int, str]] = []
    # No workspace, no file or shell activity and no required checks.
    conversation: bool = False
    # By step: what else was read there, beside the facts above.
    readings: dict[int, list[str]] = {}
    # Calls before this position were read only where they may bear on the last claim.
    read_from: int = 0
    _first_steps: list[int] = []

    @property
    def final(self) -> str:
        return self.changes[-1].revision if self.changes else self.initial

    @property
    def own_paths(self) -> set[str]:
        """What was written at any time, other than by checks or by another conversation."""
        return {path for change in self.changes if not change.by_others for path in change.paths} - self.outputs

    def revision_at(self, step: int) -> str:
        """The revision after a step (0: at the start)."""
        if len(self._first_steps) != len(self.changes):
            self._first_steps = first_steps(self.changes)
        count = bisect_right(self._first_steps, step)
        return self.changes[count - 1].revision if count else self.initial


def first_steps(facts: Sequence[Check | FileChange | Doubt]) -> list[int]:
    """For each fact, the earliest step of those from it on. These are sorted even where calls overlap."""
    return list(accumulate([fact.step for fact in reversed(facts)], min))[::-1]
