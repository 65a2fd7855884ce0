"""The timeline: one row a step. The row's number is the step's, and row 0 is the summary."""

from typing import ClassVar

from textual.binding import BindingType

from trajstore_replay.model.steps import StepView
from trajstore_replay.model.trial import TrialView
from trajstore_replay.text.display import counted
from trajstore_tui.keys import footer
from trajstore_tui.pages.step import check_span, revision_name
from trajstore_tui.styled_text import Span, fit
from trajstore_tui.widgets.row_list import RowList

MARKS = {
    "✎": "changed files",
    "✓ ✗ ?": "a check passed, failed, gave no result",
    "!": "a call failed, timed out or was refused",
    "⚑": "a claim",
    "c e x": "the claim, its evidence, the edit that outdated it",
    "*": "has a hint",
    "▶": "shown by running: a bisection found this step",
    "◆ ◇ ○": "the decisive step: yours, another reviewer's, a model's",
    "~": "a revision inferred from the log, not hashed",
}
_ROOMY = 48
_DEEPEST_INDENT = 4


class StepList(RowList):
    BINDINGS: ClassVar[list[BindingType]] = footer(
        "? help, Space next trial, J scroll, T task, E edit, ) failed, H hint, o summary, d diff, u undo, m note,"
        " / search, Esc list"
    )

    def __init__(self) -> None:
        super().__init__(self._row, "steps")
        self.trial: TrialView | None = None
        # By step number.
        self.flags: dict[int | None, str] = {}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While the summary is shown, the page keys are left to scroll that."""
        return action != "page" or not any(node.has_class("-summary") for node in self.ancestors)

    def _row(self, number: int, width: int) -> list[Span]:
        digits = len(str(self.count - 1))
        if self.trial is None or not number:
            return [(" " * (digits + 4) + "summary", "heading"), (f" · j: {counted(self.count - 1, 'step')}", "muted")]
        trial, found = self.trial, self.trial.judgement
        step = trial.steps[number - 1]
        roles = {found.evidence_step: "e", found.changed_step: "x", found.claim_step: "c"}
        left = [(f"{number:>{digits}}", "muted"), (self.flags.get(number, " "), "key"), *step_marks(trial, step)]
        right = [(f" {roles[number]}", "key")] if number in roles else []
        # A revision matters where the evidence is about another one than the claim.
        if right and found.verdict == "stale" and width >= _ROOMY:
            revision = found.evidence_revision if roles[number] == "e" else None
            right.append((f" {revision_name(trial, revision or step.revision)}", "muted"))
        indent = " " + ("  " * min(step.depth - 1, _DEEPEST_INDENT) + "↳ " if step.depth else "")
        room = width - sum(len(text) for text, _ in left + right) - len(indent)
        speaker = f"{fit(step.agent, 12).rstrip()}: " if step.agent else ""
        tone = "" if step.changed_paths or step.checks or step.claims or not trial.timeline.changes else "muted"
        return [*left, (indent, "muted"), (fit(speaker + trial.step_words[number - 1], room), tone), *right]


def step_marks(trial: TrialView, step: StepView) -> list[Span]:
    """Two cells: what the step did, and how that went."""
    did = ("⚑", "claim") if step.claims else ("✎", "warn") if step.changed_paths else (" ", "")
    words, tone = step_result(trial, step)
    return [did, (words[:1] or " ", tone)]


def step_result(trial: TrialView, step: StepView) -> Span:
    """The most telling result of its checks, else of its calls."""
    if results := sorted((check.result for check in step.checks), key=["failed", "passed", "none"].index):
        return check_span(results[0], trial)
    return ("! a call went wrong", "bad") if step.went_wrong else ("", "")
