"""What the screens call a trial, its outcome and its verdict."""

import re
from collections.abc import Callable, Collection

from rich.cells import cell_len, set_cell_size

from trajstore_replay.detectors.hint import outcome_text, taints
from trajstore_replay.log.descent import REPLAY_OF
from trajstore_replay.verdict.qualified import qualifiers, verdict_text
from trajstore_schemas.trial_row import TrialRow
from trajstore_tui.styled_text import Span, fit, tone_of

# SWE-bench names a task OWNER__REPOSITORY-NUMBER.
_OWNER = re.compile(r"^[\w.-]+?__(?=[\w.-]+-\d+$)")


def trial_name(row: TrialRow) -> str:
    return row.task or row.trial[:8]


def attempt_name(row: TrialRow) -> str:
    """Tells the trials of one task apart."""
    return (row.run or row.trial[:8]) + ("" if row.attempt is None else f" #{row.attempt}")


def outcome_span(row: TrialRow, *, hide_hints: bool = False) -> Span:
    if row.outcome != "pass":
        return " ".join(
            filter(None, (row.outcome or ("replay" if REPLAY_OF in row.tags else "-"), row.failure))
        ), tone_of(row.outcome)
    if hide_hints:
        return "pass", ""
    return outcome_text("pass", row.hints, short=True), "warn" if taints("pass", row.hints) else "good"


def verdict_span(row: TrialRow, *, hide_hints: bool = False) -> Span:
    """Green only for a plain pass of a trial that did not fail."""
    if row.status == "damaged":
        return "damaged", "bad"
    text = "~" * (row.basis == "inferred") + verdict_text(row.verdict, row.notes, short=True)
    if row.violations or qualifiers(row.verdict, row.notes):
        return text + "!" * bool(row.violations), "bad" if row.violations else "warn"
    # In a blind review, the colour would give a hint away.
    is_doubted = hide_hints or row.outcome == "fail" or REPLAY_OF in row.tags or taints(row.outcome, row.hints)
    return text, "muted" if row.verdict == "supported" and is_doubted else tone_of(row.verdict)


def shortened(names: Collection[str], width: int) -> dict[str, str]:
    """Each name in at most `width` cells, keeping the part that tells it from the others."""
    short = {name: _OWNER.sub("", name) for name in names}
    if len(set(short.values())) < len(names):
        short = {name: name for name in names}
    if all(cell_len(name) <= width for name in short.values()):
        return short
    if len(names) > 1:
        # What they all begin and end with goes first, up to a whole word.
        start = _shared_start(list(short.values()))
        end = _shared_start([name[start:][::-1] for name in short.values()])
        short = {
            name: "…" * bool(start) + text[start : len(text) - end] + "…" * bool(end) for name, text in short.items()
        }
    cuts: list[Callable[[str], str]] = [lambda text: fit(text, width), lambda text: fit(text, width, keep_end=True)]
    # Names in words read best from their beginning, and numbered ones from their end.
    is_numbered = any(text[-1:].isdigit() for text in short.values())
    cuts.insert(0 if is_numbered else 2, lambda text: "…" + set_cell_size(text[::-1], width - 1)[::-1])
    ways = [{name: text if cell_len(text) <= width else cut(text) for name, text in short.items()} for cut in cuts]
    return max(ways, key=lambda way: len(set(way.values())))


def _shared_start(texts: list[str]) -> int:
    first, last = min(texts), max(texts)
    return max((mark.end() for mark in re.finditer(r"[\W_]", first) if last.startswith(first[: mark.end()])), default=0)
