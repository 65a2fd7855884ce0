"""A trial with all that the timeline shows of it, worked out once and off the UI thread."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from msgspec import Struct

from trajstore_replay.checks.facts import Check
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.detectors.hint import Hint
from trajstore_replay.detectors.registry import hints
from trajstore_replay.log.describe import step_title, went_wrong
from trajstore_replay.log.state import TrialState
from trajstore_replay.text.display import one_line
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.judgement import CheckResult, Judgement
from trajstore_schemas.summary import TrialRow
from trajstore_tui.source import Source

# Many agents begin every command so, which would fill the timeline's width.
_CHANGE_OF_FOLDER = re.compile(r"^(\(\+\d+\) )?cd \S+ && ")
CHECK_WORDS = {"passed": "✓ check passed", "failed": "✗ check failed", "none": "? check gave no result"}
_TOOL_EDITS = ("edit ", "write ", "delete ", "undo ")


class StepFacts(Struct):
    title: str
    revision: str = ""
    agent: str | None = None
    # How many subagents deep it is.
    depth: int = 0
    changed: list[str] = []
    checks: list[Check] = []
    error: bool = False
    claim: bool = False
    hints: list[Hint] = []

    @property
    def check(self) -> CheckResult | None:
        """The most telling result of its checks."""
        results = [check.result for check in self.checks]
        return "failed" if "failed" in results else "passed" if "passed" in results else "none" if results else None

    @property
    def result(self) -> str:
        return CHECK_WORDS[self.check] if self.check else "! a call went wrong" if self.error else ""


class Opened(Struct):
    trial: TrialState
    row: TrialRow
    judgement: Judgement
    # By step number. Step 0 is the task.
    steps: list[StepFacts]
    hints: list[Hint]
    # Step numbers, in order.
    errors: list[int]
    changes: list[int]

    @property
    def id(self) -> str:
        return self.trial.id

    @property
    def name(self) -> str:
        return trial_name(self.row)

    @property
    def problem_step(self) -> int | None:
        found = self.judgement
        if found.verdict in ("supported", "no_claim"):
            return None
        if found.verdict == "contradicted":
            return found.evidence_step or found.claim_step
        return (found.changed_step if found.verdict == "stale" else None) or found.claim_step


def trial_name(row: TrialRow) -> str:
    return row.task or row.trial[:8]


def attempt_name(row: TrialRow) -> str:
    """Tells the trials of one task apart."""
    return (row.run or row.trial[:8]) + ("" if row.attempt is None else f" #{row.attempt}")


def open_trial(source: Source, trial_id: str) -> Opened:
    trial = source.trial(trial_id)
    line = timeline(trial)
    found = hints(trial, line)
    steps = [StepFacts("task and verdict"), *_outline(trial)]
    revisions = {}
    for change in line.changes:
        steps[change.step].changed += [path for path in change.paths if path not in steps[change.step].changed]
        revisions[change.step] = change.revision
    revision = line.initial
    for number, step in enumerate(steps):
        step.revision = revision = revisions.get(number, revision)
    for step in steps[1:]:
        names = [path.rpartition("/")[2] for path in step.changed]
        # A shell command often names the file that it edits only at its far end.
        if names and names[0] not in step.title[:40] and not step.title.startswith(_TOOL_EDITS):
            step.title = f"{one_line(names[0])}{f' +{len(names) - 1}' * (len(names) > 1)}: {step.title}"
    for check in line.checks:
        steps[check.step].checks.append(check)
        steps[check.step].error |= check.result == "failed"
    for claim in line.claims:
        steps[claim.step].claim = True
    for hint in found:
        steps[hint.step].hints.append(hint)
    errors = [number for number, step in enumerate(steps) if step.error]
    changes = [number for number, step in enumerate(steps) if step.changed]
    return Opened(trial, source.rows([trial_id])[0], judge(trial, line=line), steps, found, errors, changes)


def neighbour(steps: Sequence[int], here: int, direction: int) -> int | None:
    """The nearest of the sorted steps after or before this one. It wraps around."""
    if not steps:
        return None
    return steps[bisect_right(steps, here) % len(steps)] if direction > 0 else steps[bisect_left(steps, here) - 1]


def _outline(trial: TrialState) -> list[StepFacts]:
    steps = []
    depth_of_call: dict[str, int] = {}
    for step in trial.steps:
        parent = step.decision.parent
        depth = 0 if parent is None else depth_of_call.get(parent, 0) + 1
        depth_of_call.update((call.call.id, depth) for call in step.calls)
        title = _CHANGE_OF_FOLDER.sub(r"\1", one_line(step_title(trial, step), 300))
        steps.append(StepFacts(title, agent=step.decision.agent, depth=depth, error=any(map(went_wrong, step.calls))))
    return steps
