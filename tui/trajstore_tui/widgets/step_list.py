"""The timeline: one row a step. The row's number is the step's, and row 0 is the task."""

from collections.abc import Callable

from trajstore_replay.log.hashing import short
from trajstore_tui.opened import Opened, StepFacts
from trajstore_tui.spans import Span, fit, tone_of
from trajstore_tui.widgets.row_list import RowList

MARKS = {
    "✎": "changed files",
    "✓ ✗ ?": "a check passed, failed, gave no result",
    "!": "a call failed, timed out or was refused",
    "⚑": "a claim",
    "c e x": "the judged claim, its evidence, the edit that outdated it",
    "*": "has a hint",
    "◆ ◇": "your decisive step, and another reviewer's",
    "~": "inferred from a log, not hashed",
}
_ROOMY = 40
_DEEPEST_INDENT = 4


class StepList(RowList, inherit_bindings=True):
    def __init__(self, moved: Callable[[], None]) -> None:
        super().__init__(self._row, moved=moved, id="steps")
        self.opened: Opened | None = None
        self.decisive: int | None = None
        self.named_by_others: set[int | None] = set()
        self.hints_shown = True

    def show(self, opened: Opened | None, step: int = 0) -> None:
        self.opened = opened
        self.reset(len(opened.steps) if opened else 0, step)

    def _row(self, number: int, width: int) -> list[Span]:
        if self.opened is None:
            return []
        step, found = self.opened.steps[number], self.opened.judgement
        roles = {found.evidence_step: "e", found.changed_step: "x", found.claim_step: "c"}
        left = [(f"{number or '':>{len(str(self.count - 1))}}", "muted"), (self._flag(number, step), "key")]
        left += [*step_marks(step), (" ", "")]
        right = [(f" {roles[number]}", "key")] if number in roles else []
        # Where room is short, a revision is shown only where it is new or is being judged.
        if self.opened.changes and (width >= _ROOMY or right or step.changed):
            revision = "~" * (found.basis == "inferred") + short(step.revision)
            right.append((f" {revision}", "warn" if step.changed else "muted"))
        indent = "  " * min(step.depth - 1, _DEEPEST_INDENT) + "↳ " if step.depth else ""
        room = width - sum(len(text) for text, _ in left + right) - len(indent)
        title = f"{fit(step.agent, 12).rstrip()}: {step.title}" if step.agent else step.title
        return [*left, (indent, "muted"), (fit(title, room), "" if number else "heading"), *right]

    def _flag(self, number: int, step: StepFacts) -> str:
        if number == self.decisive:
            return "◆"
        return "◇" if number in self.named_by_others else "*" if step.hints and self.hints_shown else " "


def step_marks(step: StepFacts) -> list[Span]:
    """Two cells: what the step did, and how that went."""
    did = ("⚑", "claim") if step.claim else ("✎", "warn") if step.changed else (" ", "")
    if step.check:
        return [did, (step.result[0], tone_of(step.check))]
    return [did, ("!", "bad") if step.error else (" ", "")]
