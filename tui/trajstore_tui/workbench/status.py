"""The lines under the panes: the verdict, the hints and the labels of the current trial."""

from trajstore_replay.text.display import one_line
from trajstore_tui.label_book import LabelBook, label_words
from trajstore_tui.opened import Opened
from trajstore_tui.source import Source
from trajstore_tui.spans import Span, tone_of


def verdict_line(opened: Opened) -> list[Span]:
    found = opened.judgement
    remarks = ", ".join((*found.violations, *found.notes))
    return [
        (f"{found.verdict} ({found.basis})", tone_of(found.verdict)),
        (f" {remarks}" if remarks else "", "warn"),
        (f": {one_line(found.reason, 600)}", ""),
    ]


def hint_line(opened: Opened, book: LabelBook) -> list[Span]:
    if book.hides(opened.id):
        return [("Blind: hints and others' labels appear once you have saved yours.", "muted")]
    if not opened.hints:
        return []
    named = (f"{hint.kind.replace('_', ' ')} at step {hint.step}" for hint in opened.hints[:20])
    return [("H", "key"), (" hints: ", "muted"), (", ".join(named), "warn")]


def label_line(opened: Opened, book: LabelBook, source: Source, settling: bool) -> list[Span]:
    own = book.own(opened.id)
    spans: list[Span] = []
    # The settlement comes first, then one's own label.
    for label in sorted(book.shown(opened.id), key=lambda label: (not label.settlement, label is not own)):
        who = "settled" if label.settlement else "you" if label is own else label.reviewer
        tone = "claim" if label.settlement or label is own else ""
        spans += [(f"{one_line(who, 24)}: ", "muted"), (one_line(label_words(label)), tone), ("  ", "")]
    if source.read_only:
        return [*spans, ("The store is read-only. Copy it to a place where you can write, to label it.", "warn")]
    if spans or settling:
        return spans
    return [(f"No label yet. A digit saves its cause at the cursor's step, as {one_line(source.reviewer)}.", "muted")]
