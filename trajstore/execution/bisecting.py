"""Finds the last step at which a check's result changed."""

import time
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.execution.control import agents_tests, with_paths_of
from trajstore.execution.rerun import RecordedCheck
from trajstore.execution.sandbox import Sandbox
from trajstore.execution.true_content import check_out_to_run
from trajstore.workspace.checkout import differing_paths
from trajstore.workspace.folders import lay_over, scratch_folder
from trajstore_replay.log.file_names import path_text
from trajstore_replay.log.state import TrialState
from trajstore_replay.log.tree import Tree
from trajstore_replay.results.printed import read_result
from trajstore_replay.text.display import printable
from trajstore_schemas.afterwards import Bisected, Pattern
from trajstore_schemas.events import Change
from trajstore_schemas.judgement import CheckResult


class RevisionCheck(Struct, frozen=True):
    name: str
    # Writes a trial's last files into a new folder, and returns the paths that lack their true content.
    lay_out: Callable[[TrialState, Path], Sequence[str]]
    # Runs on such a folder, and returns the result with the output.
    run: Callable[[Path], tuple[CheckResult, str]]
    # The paths that it lays out alike for every revision.
    pinned: frozenset[str] = frozenset()
    # A revision on which the record shows it passing, and the likely cause if it does not pass there now.
    passed_on: str | None = None
    lacks: str = ""


class _Stage(Struct, frozen=True):
    """A snapshot, by its position, with its revision as the check sees it."""

    position: int
    revision: str


def command_check(command: str, trial: TrialState, sandbox: Sandbox, own: RecordedCheck | None = None) -> RevisionCheck:
    """The agent's `own` check keeps its tests. Else the step that wrote or removed them would get the blame."""
    tests, tested = (agents_tests(trial, own), trial.files_of(own.revision)) if own else (set(), {})

    def lay_out(so_far: TrialState, checkout: Path) -> list[str]:
        written = check_out_to_run(trial, with_paths_of(so_far.files_at(), tested, tests), checkout, command)
        return [*written.withheld, *written.masked]

    def run(checkout: Path) -> tuple[CheckResult, str]:
        with sandbox.around(checkout, trial.started.workspace) as enclosure:
            done = enclosure.run(command, own.folder if own else "")
        result = read_result(done.output, done.exit_code, done.status)
        stopped = f"\n[stopped after {sandbox.timeout:g} s]" * (done.status == "timed_out")
        return "failed" if result == "passed" and done.exit_code else result, done.output + stopped

    passed_on = own.revision if own and own.result == "passed" else None
    lacks = "It may need ignored files, or a package or variable: see --env and --setenv."
    return RevisionCheck(command, lay_out, run, frozenset(tests), passed_on, lacks)


class Bisection:
    """Histories are not monotonic, so it goes back from the final revision until the result differs."""

    def __init__(self, trial: TrialState, check: RevisionCheck, overlay: Path | None = None) -> None:
        self._trial, self._check, self._overlay = trial, check, overlay
        laid = (path.relative_to(overlay) for path in overlay.rglob("*") if not path.is_dir()) if overlay else ()
        self._covered = {path_text(bytes(path)) for path in laid}
        self._snapshots = _as_seen(trial, self._covered | check.pinned)
        self._runs: list[tuple[int, CheckResult]] = []
        self._first_runs: dict[str, tuple[CheckResult, str]] = {}
        self._flaky = False
        # The paths that lacked their true content in some run.
        self.inexact: set[str] = set()

    def find(self, repeats: int = 1, on_run: Callable[[int, int], None] = lambda *_: None) -> Bisected:
        """Each side of the boundary is run `repeats` more times."""
        stages = _stages(self._trial, self._snapshots)
        most = len({stage.revision for stage in stages}) + 2 * repeats

        def passes(stage: _Stage, *, again: bool = False) -> bool:
            if again or stage.revision not in self._first_runs:
                on_run(min(len(self._runs), most), most)
                return self._run(stage) == "passed"
            return self._first_runs[stage.revision][0] == "passed"

        if (known := self._known_to_pass()) and not passes(known) and not passes(known, again=True):
            raise self._no_answer(
                "the check passed in the trial, but not on its stored files", known, self._check.lacks
            )
        in_the_end = passes(stages[-1])
        last_other = next((at for at in reversed(range(len(stages))) if passes(stages[at]) != in_the_end), None)
        sides = stages[-1:] if last_other is None else stages[last_other : last_other + 2]
        shown = sides[0 if in_the_end else -1]
        if all(result == "none" for _, result in self._runs):
            raise self._no_answer("the check gave no result on any revision", shown)
        for side in sides * repeats:
            if not self._flaky:
                passes(side, again=True)
        pattern: Pattern = "flaky" if self._flaky else "always_passed" if in_the_end else "never_passed"
        ran = (tuple(self._runs), not self.inexact, self._first_runs[shown.revision][1], time.time())
        found = Bisected(self._trial.id, self._check.name, pattern, len(self._runs), None, (), None, *ran)
        if self._flaky or last_other is None:
            return found
        position = sides[1].position
        change = self._trial.snapshots[position]
        before = max(at for at in _ends_of_steps(self._trial) if at < position)
        paths = differing_paths(self._up_to(before).files_at(), self._up_to(position).files_at())
        pattern = "fixed" if in_the_end else "broke"
        restores = _first_step_with(self._up_to(before), self._up_to(position).files_at(), paths)
        return replace(found, pattern=pattern, step=change.step, paths=paths, outside=change.outside, restores=restores)

    def _known_to_pass(self) -> _Stage | None:
        """An overlay makes it another check."""
        revisions = [] if self._overlay else [snapshot.revision for snapshot in self._trial.snapshots]
        return next((self._snapshots[at] for at, each in enumerate(revisions) if each == self._check.passed_on), None)

    def _no_answer(self, why: str, stage: _Stage, advice: str = "") -> TrajstoreError:
        lines = printable(self._first_runs[stage.revision][1]).strip().split("\n")[-10:]
        sentences = " ".join(filter(None, (f"{why}, so nothing was stored.", advice, "It printed:")))
        return TrajstoreError("\n  | ".join([sentences, *lines]))

    def _up_to(self, position: int) -> TrialState:
        return replace(self._trial, snapshots=self._trial.snapshots[: position + 1])

    def _run(self, stage: _Stage) -> CheckResult:
        with scratch_folder() as scratch:
            checkout = scratch / "workspace"
            self.inexact |= set(self._check.lay_out(self._up_to(stage.position), checkout)) - self._covered
            if self._overlay:
                lay_over(self._overlay, checkout)
            result, output = self._check.run(checkout)
        first, _ = self._first_runs.setdefault(stage.revision, (result, output))
        self._flaky |= (first == "passed") != (result == "passed")
        self._runs.append((self._trial.snapshots[stage.position].step, result))
        return result


def _first_step_with(trial: TrialState, files: Mapping[str, Change], paths: Sequence[str]) -> int | None:
    """The first step after which `paths` were as in `files`. None if they never were, or were so at the start."""
    wanted = {path: files[path] for path in paths if path in files}
    held, ends, watched = dict[str, Change](), set(_ends_of_steps(trial)), set(paths)
    for position, snapshot in enumerate(trial.snapshots):
        held |= {change.path: change for change in snapshot.changes if change.path in watched}
        if position in ends and {path: file for path, file in held.items() if file.digest} == wanted:
            return snapshot.step or None
    return None


def _as_seen(trial: TrialState, covered: set[str]) -> list[_Stage]:
    """Revisions that differ only in files that the check replaces are one."""
    tree = Tree()
    return [
        _Stage(position, tree.apply(change for change in snapshot.changes if change.path not in covered))
        for position, snapshot in enumerate(trial.snapshots)
    ]


def _ends_of_steps(trial: TrialState) -> list[int]:
    """In the order of the changes, since calls can end out of turn. Someone else's change stands alone."""
    authors = [(snapshot.step, snapshot.step and snapshot.outside) for snapshot in trial.snapshots]
    return [at for at, author in enumerate(authors) if authors[at + 1 : at + 2] != [author]]


def _stages(trial: TrialState, snapshots: list[_Stage]) -> list[_Stage]:
    ends = (snapshots[at] for at in _ends_of_steps(trial))
    return [next(alike) for _, alike in groupby(ends, lambda stage: stage.revision)]
