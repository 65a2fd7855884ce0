"""The steps of a trial that are worth going to."""

from collections.abc import Callable

from trajstore_replay.log.roles import looks_like_scratch
from trajstore_replay.model.trial import TrialView
from trajstore_tui.label_book import LabelBook
from trajstore_tui.pages.changes import editing_steps, final_diff


def first_step(trial: TrialView, book: LabelBook) -> int:
    """Where the cursor begins: at a step that a reviewer, a bisection or the verdict points to. Else 0."""
    label, found = book.standing(trial.id), trial.judgement
    if book.settling and label is None:
        return min((each.step for each in book.shown(trial.id) if each.step), default=0)
    broke = next((each.step for each in reversed(trial.attached.bisections) if each.pattern == "broke"), None)
    problem = {"contradicted": found.evidence_step, "stale": found.changed_step}.get(found.verdict)
    problem = None if found.verdict in ("supported", "no_claim") else problem or found.claim_step
    return (label.step if label else None) or broke or problem or 0


def steps_with(trial: TrialView, kind: str, replay_of: Callable[[TrialView], TrialView | None]) -> list[int]:
    """In order. `kind` is as the reviewer is told it."""
    replay = replay_of(trial)
    if kind == "edit of the final diff":
        paths = [diff.path for diff in final_diff(trial, replay)[1]]
        return editing_steps(replay or trial, [path for path in paths if not looks_like_scratch(path)] or paths)
    steps = {
        "error": [step.number for step in trial.steps if step.went_wrong],
        "failed check": [check.step for check in trial.timeline.checks if check.result == "failed"],
        "file change": [change.step for change in (replay or trial).timeline.changes],
        "hint": [hint.step for hint in trial.hint_details],
        "bisection": [each.step for each in trial.attached.bisections if each.step],
    }
    return sorted(set(steps[kind]))


def step_flags(trial: TrialView, book: LabelBook) -> dict[int | None, str]:
    """One mark a step. Where two apply, the later one here wins."""
    flags: dict[int | None, str] = {}
    if not book.hides(trial.id):
        flags |= {hint.step: "*" for hint in trial.hint_details}
        flags |= {each.step: "○" for each in trial.attached.suggestions.values()}
    flags |= {label.step: "◇" for label in book.shown(trial.id)}
    flags |= {each.step: "▶" for each in trial.attached.bisections}
    own = book.standing(trial.id)
    return flags | ({own.step: "◆"} if own else {})
