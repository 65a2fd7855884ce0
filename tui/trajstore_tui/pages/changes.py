"""Diffs as pages. An imported trial's come from its replay, if it has one, and say so."""

from collections.abc import Iterable, Iterator

from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.diffs import FileDiff, diff_files, diff_steps
from trajstore_replay.present.summary import summary
from trajstore_tui.layout import GAP, Block

DIFF_KEPT = (80, 0)
_STEPS_NAMED = 8
_NO_CHANGE = Block("No file changed.", "muted")


def diff_blocks(diffs: Iterable[FileDiff], keep: tuple[int, int] | None = DIFF_KEPT) -> Iterator[Block]:
    for diff in diffs:
        yield from (GAP, Block(f"✎ {diff.path} {diff.change}" + f" (step {diff.step})" * bool(diff.step), "heading"))
        if body := hunks(diff):
            yield Block(body, "diff", keep=keep)


def hunks(diff: FileDiff) -> str:
    """Without the two lines that name the file."""
    return diff.diff.split("\n", 2)[-1] if diff.diff.startswith("--- ") else diff.diff


def from_replay(trial: TrialView, replay: TrialView) -> str:
    fidelity = next(each.fidelity for each in trial.attached.replays if each.replay == replay.id)
    return f"from replay {replay.id[:8]}, {fidelity}"


def editing_steps(trial: TrialView, paths: Iterable[str]) -> list[int]:
    wanted = set(paths)
    return sorted({change.step for change in trial.timeline.changes if not wanted.isdisjoint(change.paths)})


def steps_in_words(steps: list[int]) -> str:
    named = steps if len(steps) <= _STEPS_NAMED else [*steps[: _STEPS_NAMED - 2], "…", steps[-1]]
    return f"step{'s' * (len(steps) > 1)} {', '.join(map(str, named))}"


def final_diff(trial: TrialView, replay: TrialView | None) -> tuple[str, list[FileDiff]]:
    """With a line that sums it up. What was submitted is what was graded, so it comes before a replay's files."""
    if replay is None or (trial.state.ended and trial.state.ended.submission):
        found = summary(trial, 0)
        return found.lines[-1].text, found.diffs
    found = summary(replay, 0)
    return f"{from_replay(trial, replay)}: {found.lines[-1].text}", found.diffs


def final_diff_page(trial: TrialView, replay: TrialView | None) -> list[Block]:
    words, diffs = final_diff(trial, replay)
    return [Block(words, "muted"), *diff_blocks(diffs, None)]


def changes_since_evidence(trial: TrialView, replay: TrialView | None) -> list[Block]:
    state, found = (replay or trial).state, trial.judgement
    if trial.state.hashed and found.evidence_revision:
        diffs = diff_files(state, state.files_of(found.evidence_revision), state.files_at())
    else:
        # An edit can follow the check within one step.
        start = min(found.evidence_step or 0, (found.changed_step or len(state.steps) + 1) - 1)
        diffs = diff_steps(state, start, len(state.steps))
    return list(diff_blocks(diffs, None))[1:] or [_NO_CHANGE]
