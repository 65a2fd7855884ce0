"""The page that a trial opens on: what happened, then the final diff, the task and the trial's figures."""

import re
from collections.abc import Iterator
from itertools import dropwhile

from trajstore_replay.labels.suggestions import as_label
from trajstore_replay.labels.wording import label_words
from trajstore_replay.log.roles import is_source, looks_like_scratch
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.diffs import FileDiff
from trajstore_replay.present.summary import SummaryLine, summary
from trajstore_replay.present.trial_list import cost_text
from trajstore_replay.text.display import one_line
from trajstore_tui.label_book import LabelBook
from trajstore_tui.layout import FOLD_GUTTER, GAP, TIGHT_ROOM, Block, section
from trajstore_tui.pages.changes import DIFF_KEPT, editing_steps, final_diff, hunks, steps_in_words
from trajstore_tui.pages.condensing import fitting_form, without_comments

_TONES = {"good": "good", "bad": "bad", "doubt": "warn", "plain": ""}
_TOPIC_WIDTH = 8
_WIDEST_NAME = 25
_SCRATCH_KEPT = (4, 0)
_TASK_ROWS = 8
_LAST_CALLS = 6
_INTRODUCTION = re.compile(r"\s*(?:<\w+>|Consider the following.*:)\s*")
_FORM_COMMENT = re.compile(r"(?ms)^<!--.{0,1000}?-->")
_LONGEST_TITLE = 120
_CLAIMED_REVISION = re.compile(r"; the claim at step \d+ is about \w+$")
_FOLDERS = re.compile(r"^[\w./-]+/(?=[\w.-]+::)")


def overview_page(trial: TrialView, replay: TrialView | None, book: LabelBook, room: int | None) -> list[Block]:
    """`room` is the view's height, of which the lines leave a part to the diff. With None, nothing is cut."""
    is_tight = room is not None and room < TIGHT_ROOM
    words, diffs = final_diff(trial, replay)
    lines = [SummaryLine("task", _headline(task_text(trial))), *_facts(trial, book, room), *_opinions(trial, book)]
    lines += [SummaryLine("diff", words)] * (not is_tight or len(diffs) != 1 or replay is not None)
    blocks = []
    for number, line in enumerate(lines):
        topic = "" if number and lines[number - 1].topic == line.topic else line.topic
        text, rows = line.text, None if room is None else _rows(line, is_tight)
        if line.topic in ("claim", "last words") and line.step:
            text = f"step {line.step}: {text}"
        elif line.topic == "test" and rows:
            text = _FOLDERS.sub("", text)
        elif line.topic == "verdict" and rows and trial.judgement.verdict != "stale":
            text = _CLAIMED_REVISION.sub("", text)
        blocks.append(Block(text, _TONES[line.tone], f"{topic:<{_TOPIC_WIDTH - 1}} ", rows=rows))
    # Two screens should hold the lines, the diff and the start of the task.
    left = None if room is None else 2 * room - len(lines) - _TASK_ROWS
    blocks += _diffs(diffs, replay or trial, left, is_tight) if diffs else _last_calls(trial)
    return [*blocks, *section("Task", _task_in_short(trial) if room else task_text(trial)), *_record(trial)]


def _diffs(diffs: list[FileDiff], trial: TrialView, rows: int | None, is_tight: bool) -> Iterator[Block]:
    made = [(diff, [diff.step] if diff.step else editing_steps(trial, [diff.path])) for diff in diffs]
    # A submitted diff often holds what the benchmark's image had changed before the agent began.
    own = [diff for diff, steps in made if steps and not looks_like_scratch(diff.path)]
    work = [hunks(diff) for diff in own or diffs]
    form = str if rows is None else fitting_form(work, rows, is_tight=is_tight)
    for diff, steps in made:
        when = f" at {steps_in_words(steps)}" if steps else ", by no step that the log shows"
        if own and not steps and rows is not None:
            yield Block(f"✎ {diff.path} {diff.change}{when} (z unfolds)", "muted")
            continue
        yield Block(f"✎ {diff.path} {diff.change}{when}", "heading", rows=1 if is_tight else None)
        # In prose, a line that begins with # is no comment.
        if body := (form if form is not without_comments or is_source(diff.path) else str)(hunks(diff)):
            yield Block(body, "diff", keep=_SCRATCH_KEPT if looks_like_scratch(diff.path) else DIFF_KEPT)
    if form is without_comments:
        yield Block("without context and comments (z unfolds)", "warn", FOLD_GUTTER)


def _last_calls(trial: TrialView) -> Iterator[Block]:
    """With no diff, the work is in its commands."""
    acting = [step.number for step in trial.steps if step.calls][-_LAST_CALLS:]
    for number in acting:
        yield Block(trial.step_words[number - 1], gutter=f"{f'step {number}':<{_TOPIC_WIDTH - 1}} ", rows=2)


def _task_in_short(trial: TrialView) -> str:
    """Without a title that the first line has shown, an issue form's comments, and empty lines."""
    task = task_text(trial)
    lines = (line for line in _FORM_COMMENT.sub("", task).splitlines() if line.strip())
    said = list(dropwhile(_INTRODUCTION.fullmatch, lines))
    is_title = len(said) > 1 and len(said[0]) < _LONGEST_TITLE and one_line(said[0]) == _headline(task)
    return "\n".join(said[is_title:])


def task_text(trial: TrialView) -> str:
    first_words = (text for step in trial.steps[:1] for role, text in step.messages if role == "user")
    return trial.goal or next(first_words, "") or "The log does not state it."


def _headline(task: str) -> str:
    """Its first line that is neither a tag nor an introduction."""
    lines = [line.strip() for line in task[:2000].splitlines() if line.strip()]
    return one_line(next((line for line in lines if not re.fullmatch(r"<[^>]*>|.*:", line)), task))


def _facts(trial: TrialView, book: LabelBook, room: int | None) -> Iterator[SummaryLine]:
    hidden = book.hides(trial.id)
    lines = summary(trial, None if room is None else max(room // 8, 2)).lines
    minor = [line for line in lines if (line.topic, line.tone) == ("note", "plain")]
    for line in lines:
        if room is not None and room < TIGHT_ROOM and len(minor) > 1 and line in minor:
            yield from [SummaryLine("note", ", ".join(each.text.partition(":")[0] for each in minor))] * (
                line is minor[0]
            )
        elif hidden and line.topic == "outcome" and trial.outcome == "pass":
            # Whether a pass is clean would give its hints away.
            yield SummaryLine("outcome", "pass")
        elif hidden and line.topic == "verdict" and line.tone == "good":
            yield SummaryLine("verdict", line.text, step=line.step)
        elif line.topic != "diff" and not (hidden and line.topic == "hint"):
            yield line


def _rows(line: SummaryLine, is_tight: bool) -> int:
    if line.topic == "hint" and line.tone == "bad":
        # Its quotation comes last.
        return 4
    is_plain_verdict = line.topic == "verdict" and line.tone == "plain"
    is_routine = line.topic in ("note", "diff") or is_plain_verdict or (line.topic == "test" and ": " not in line.text)
    return (1 if is_routine else 2) if is_tight else 3


def _opinions(trial: TrialView, book: LabelBook) -> Iterator[SummaryLine]:
    if book.hides(trial.id):
        yield SummaryLine("blind", "Hints, suggestions and others' labels appear once you have saved yours.")
        return
    for label in book.shown(trial.id):
        yield SummaryLine("label", f"{'settled by ' * label.settlement}{label.reviewer}: {label_words(label)}")
    for suggested in trial.attached.suggestions.values():
        if suggested.cause:
            yield SummaryLine("model", f"{suggested.model} suggests {one_line(label_words(as_label(suggested)), 600)}")
            where = f" step {suggested.quoted_step}" * bool(suggested.quoted_step)
            yield SummaryLine("model", f"It quotes{where}: {one_line(suggested.quotation, 600)}")
        else:
            yield SummaryLine("model", f"{suggested.model} abstained. {one_line(suggested.reason, 600)}")


def _record(trial: TrialView) -> Iterator[Block]:
    state, row = trial.state, trial.row
    earlier = (f"step {claim.step}, {claim.verdict}: {claim.reason}" for claim in trial.judgement.earlier_claims)
    yield from section("Earlier claims", "\n".join(earlier), "muted")
    facts = {
        **{name: getattr(row, name) for name in ("trial", "run", "attempt", "source", "agent", "model", "status")},
        **{name: "pass" if passed else "fail" for name, passed in row.criteria.items() if passed is not None},
        **row.tags,
        "cost": cost_text(row),
        "tokens in": row.tokens_in,
        "tokens out": row.tokens_out,
        "seconds": row.seconds,
    }
    known = {name: value for name, value in facts.items() if value is not None}
    width = min(max(map(len, known)), _WIDEST_NAME)
    yield from section("Trial", "\n".join(f"{name:<{width}}  {value}" for name, value in known.items()))
    yield from section("Gaps in the record", "\n".join(gap.reason for gap in state.gaps), "warn")
    yield from section("Notices", "\n".join(f"{notice.topic}: {notice.detail}" for notice in state.notices), "muted")
    if not state.steps:
        yield from (GAP, Block("The trial has no steps.", "muted"))
