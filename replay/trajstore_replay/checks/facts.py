"""The facts that the judge decides on. `at` orders the facts of one timeline, and means nothing else."""

from typing import Literal

from msgspec import Struct

from trajstore_replay.claims.statements import ClaimMade
from trajstore_replay.log.state import CallState
from trajstore_replay.results.printed import PrintedResult
from trajstore_replay.revisions.changes import Doubt, FileChange, History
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

    @property
    def step(self) -> int:
        return self.call.step

    @property
    def result(self) -> CheckResult:
        return self.outcome.result

    def covers(self, other: "Check") -> bool:
        """Whether this runs all that the other ran."""
        if self.name != other.name or not self.filters <= other.filters:
            return False
        if not self.selection:
            return True
        return bool(other.selection) and all(_selects(self.selection, test) for test in other.selection)


def _selects(selection: frozenset[str], test: str) -> bool:
    return any(test == part or (test.startswith(part) and test[len(part)] in "/.:") for part in selection)


class Timeline(Struct):
    basis: Basis
    history: History
    initial: str
    checks: list[Check] = []
    changes: list[FileChange] = []
    claims: list[ClaimMade] = []
    doubts: list[Doubt] = []
    # Files that only checks wrote. They are never what a check judged.
    outputs: frozenset[str] = frozenset()
    # (step, path) of writes that are in no revision, because they lie outside the workspace.
    outside_writes: list[tuple[int, str]] = []
    # No workspace, no file or shell activity and no required checks.
    conversation: bool = False
    # By step: what else was read there, beside the facts above.
    readings: dict[int, list[str]] = {}

    @property
    def final(self) -> str:
        return self.changes[-1].revision if self.changes else self.initial

    @property
    def own_paths(self) -> set[str]:
        """What was written at any time, other than by checks or by another conversation."""
        return {path for change in self.changes if not change.by_others for path in change.paths} - self.outputs

    def revision_at(self, step: int) -> str:
        """The revision after a step (0: at the start)."""
        return next((change.revision for change in reversed(self.changes) if change.step <= step), self.initial)
