"""Finds the last step at which a check's result changed."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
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
from trajstore_schemas.judgement import CheckResult


class RevisionCheck(Struct, frozen=True):
    name: str
    # Writes a step's files into a new folder, and returns the paths that lack their true content.
    lay_out: Callable[[int, Path], Sequence[str]]
    # Runs on such a folder, and returns the result with the output.
    run: Callable[[Path], tuple[CheckResult, str]]


class _Stage(Struct, frozen=True):
    """A revision as the check sees it, with the step that led to it."""

    step: int
    revision: str


def command_check(command: str, folder: str, trial: TrialState, sandbox: Sandbox) -> RevisionCheck:
    def lay_out(step: int, checkout: Path) -> list[str]:
        written = check_out_to_run(trial, trial.files_at(step), checkout)
        return [*written.withheld, *written.masked]

    def run(checkout: Path) -> tuple[CheckResult, str]:
        with sandbox.around(checkout, trial.started.workspace) as enclosure:
            done = enclosure.run(command, folder)
        result = read_result(done.output, done.exit_code, done.status)
        stopped = f"\n[stopped after {sandbox.timeout:g} s]" * (done.status == "timed_out")
        return "failed" if result == "passed" and done.exit_code else result, done.output + stopped

    return RevisionCheck(command, lay_out, run)


class Bisection:
    """Histories are not monotonic, so it goes back from the final revision until the result differs."""

    def __init__(self, trial: TrialState, check: RevisionCheck, overlay: Path | None = None) -> None:
        self._trial, self._check, self._overlay = trial, check, overlay
        laid = (path.relative_to(overlay) for path in overlay.rglob("*") if not path.is_dir()) if overlay else ()
        self._covered = {path_text(bytes(path)) for path in laid}
        self._stages = _stages(trial, self._covered)
        self._runs: list[tuple[int, CheckResult]] = []
        self._first_runs: dict[str, tuple[CheckResult, str]] = {}
        # The paths that lacked their true content in some run.
        self.inexact: set[str] = set()

    def find(self, repeats: int = 1, on_run: Callable[[int, int], None] = lambda *_: None) -> Bisected:
        """Each side of the boundary is run `repeats` more times."""
        most = len({stage.revision for stage in self._stages}) + 2 * repeats

        def passes(stage: _Stage, *, again: bool = False) -> bool:
            if again or stage.revision not in self._first_runs:
                on_run(len(self._runs), most)
                return self._run(stage) == "passed"
            return self._first_runs[stage.revision][0] == "passed"

        stages = self._stages
        in_the_end = passes(stages[-1])
        last_other = next((at for at in reversed(range(len(stages))) if passes(stages[at]) != in_the_end), None)
        sides = stages[-1:] if last_other is None else stages[last_other : last_other + 2]
        output = self._first_runs[sides[0 if in_the_end else -1].revision][1]
        if all(result == "none" for _, result in self._runs):
            tail = "".join(f"\n  | {line}" for line in printable(output).strip().split("\n")[-10:])
            raise TrajstoreError(f"the check gave no result on any revision, so nothing was stored. It printed:{tail}")
        pattern: Pattern = "always_passed" if in_the_end else "never_passed"
        step = None
        if any(passes(side, again=True) != passes(side) for _ in range(repeats) for side in sides):
            pattern = "flaky"
        elif last_other is not None:
            pattern, step = "fixed" if in_the_end else "broke", sides[1].step
        paths = () if step is None else differing_paths(self._trial.files_at(step - 1), self._trial.files_at(step))
        ran = (tuple(self._runs), not self.inexact, output, time.time())
        return Bisected(self._trial.id, self._check.name, pattern, len(self._runs), step, paths, None, *ran)

    def _run(self, stage: _Stage) -> CheckResult:
        with scratch_folder() as scratch:
            checkout = scratch / "workspace"
            self.inexact |= set(self._check.lay_out(stage.step, checkout)) - self._covered
            if self._overlay:
                lay_over(self._overlay, checkout)
            result, output = self._check.run(checkout)
        self._first_runs.setdefault(stage.revision, (result, output))
        self._runs.append((stage.step, result))
        return result


def _stages(trial: TrialState, covered: set[str]) -> list[_Stage]:
    """Revisions that differ only in files that the overlay replaces are one."""
    tree, after = Tree(), {}
    for position, snapshot in enumerate(trial.snapshots):
        revision = tree.apply(change for change in snapshot.changes if change.path not in covered)
        after[snapshot.step] = position, revision
    stages: list[_Stage] = []
    reached = -1
    # Where calls overlap, a step can end after a later one, whose changes it then includes.
    for step, (position, revision) in sorted(after.items()):
        if position > reached and [revision] != [stage.revision for stage in stages[-1:]]:
            stages.append(_Stage(step, revision))
        reached = max(reached, position)
    return stages
