"""The timeline: one row a step. The row's number is the step's, and row 0 is the task."""

from typing import ClassVar

from textual.binding import BindingType

from trajstore_replay.log.hashing import short
from trajstore_replay.model.steps import StepView
from trajstore_replay.model.trial import TrialView
from trajstore_tui.keys import footer
from trajstore_tui.pages import CHECK_WORDS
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


class StepList(RowList):
    BINDINGS: ClassVar[list[BindingType]] = footer(
        "? help, Space next, u undo, Esc list, J scroll, / search, c claim, e evidence, x edit, D diff, ] error, m note"
    )

    def __init__(self) -> None:
        super().__init__(self._row, "steps")
        self.trial: TrialView | None = None
        # By step number.
        self.flags: dict[int | None, str] = {}

    def _row(self, number: int, width: int) -> list[Span]:
        digits = len(str(self.count - 1))
        if self.trial is None or not number:
            return [(" " * (digits + 4) + "task and verdict", "heading")]
        step, found = self.trial.steps[number - 1], self.trial.judgement
        roles = {found.evidence_step: "e", found.changed_step: "x", found.claim_step: "c"}
        left = [(f"{number:>{digits}}", "muted"), (self.flags.get(number, " "), "key"), *step_marks(step), (" ", "")]
        right = [(f" {roles[number]}", "key")] if number in roles else []
        # Where room is short, a revision is shown only where it is new or is being judged.
        if self.trial.timeline.changes and (width >= _ROOMY or right or step.changed_paths):
            revision = "~" * (found.basis == "inferred") + short(step.revision)
            right.append((f" {revision}", "warn" if step.changed_paths else "muted"))
        indent = "  " * min(step.depth - 1, _DEEPEST_INDENT) + "↳ " if step.depth else ""
        room = width - sum(len(text) for text, _ in left + right) - len(indent)
        speaker = f"{fit(step.agent, 12).rstrip()}: " if step.agent else ""
        return [*left, (indent, "muted"), (fit(speaker + self.trial.step_words[number - 1], room), ""), *right]


def step_marks(step: StepView) -> list[Span]:
    """Two cells: what the step did, and how that went."""
    did = ("⚑", "claim") if step.claims else ("✎", "warn") if step.changed_paths else (" ", "")
    words, tone = step_result(step)
    return [did, (words[:1] or " ", tone)]


def step_result(step: StepView) -> Span:
    """The most telling result of its checks, else of its calls."""
    results = {check.result for check in step.checks}
    if result := next((result for result in ("failed", "passed", "none") if result in results), None):
        return CHECK_WORDS[result], tone_of(result)
    return ("! a call went wrong", "bad") if step.went_wrong else ("", "")
