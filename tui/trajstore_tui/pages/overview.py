"""The page that a trial opens on: what happened, then the final diff, the task and the trial's figures."""

import re
from collections.abc import Iterator

from trajstore_replay.labels.suggestions import as_label
from trajstore_replay.labels.wording import label_words
from trajstore_replay.log.roles import looks_like_scratch
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.summary import SummaryLine, summary
from trajstore_replay.present.trial_list import cost_text
from trajstore_replay.text.display import one_line
from trajstore_tui.label_book import LabelBook
from trajstore_tui.layout import GAP, TIGHT_ROOM, Block, section
from trajstore_tui.pages.changes import DIFF_KEPT, editing_steps, final_diff, hunks, steps_in_words

_TONES = {"good": "good", "bad": "bad", "doubt": "warn", "plain": ""}
_TOPIC_WIDTH = 8
_WIDEST_NAME = 25
_SCRATCH_KEPT = (4, 0)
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
        blocks.append(Block(text, _TONES[line.tone], f"{topic:<{_TOPIC_WIDTH - 1}} ", rows=rows))
    for diff in diffs:
        steps = [diff.step] if diff.step else editing_steps(replay or trial, [diff.path])
        when = f" at {steps_in_words(steps)}" if steps else ", by no step that the log shows"
        blocks.append(Block(f"✎ {diff.path} {diff.change}{when}", "heading"))
        if body := _condensed(hunks(diff)) if is_tight else hunks(diff):
            blocks.append(Block(body, "diff", keep=_SCRATCH_KEPT if looks_like_scratch(diff.path) else DIFF_KEPT))
    return [*blocks, *section("Task", task_text(trial)), *_record(trial)]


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
        elif line.topic != "diff" and not (hidden and line.topic == "hint"):
            yield line


def _rows(line: SummaryLine, is_tight: bool) -> int:
    is_routine = line.topic in ("task", "note", "diff") or (line.topic == "test" and ": " not in line.text)
    return (1 if is_routine else 2) if is_tight else 3


def _condensed(diff: str) -> str:
    """One line of context, and no indentation that all of a hunk's lines share."""
    kept: list[str] = []
    for hunk in re.split(r"(?m)^(?=@@ )", diff):
        if not hunk.startswith("@@ "):
            kept += hunk.splitlines()
            continue
        heading, *lines = hunk.rstrip("\n").split("\n")
        near = {at + step for at, line in enumerate(lines) if line.startswith(("+", "-")) for step in (-1, 0, 1)}
        shown = [at for at in sorted(near) if 0 <= at < len(lines) and lines[at].strip()]
        indent = min((len(text) - len(text.lstrip()) for at in shown if (text := lines[at][1:]).strip()), default=0)
        kept.append(one_line(re.sub(r"^@@ -\S+ \+(\d+)\S* @@", r"@@ line \1", heading), 72))
        for at in shown:
            kept += ["@@"] * (at > shown[0] and at - 1 not in near) + [lines[at][0] + lines[at][1 + indent :]]
    return "\n".join(kept)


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
