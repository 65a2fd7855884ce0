"""The columns of the list of trials: which are worth showing, and how wide."""

from collections.abc import Iterable

from rich.cells import cell_len

from trajstore_replay.detectors.hint import seriousness, taints
from trajstore_replay.present.trial_list import cost_text
from trajstore_replay.text.display import one_line
from trajstore_schemas.trial_row import TrialRow
from trajstore_tui.label_book import LabelBook
from trajstore_tui.names import outcome_span, shortened, trial_name, verdict_span
from trajstore_tui.styled_text import Span, fit

# Left to right.
_ORDER = ("id", "task", "run", "try", "status", "outcome", "verdict", "hint", "steps", "cost", "label", "failed test")
_NUMBERS = ("try", "steps", "cost")
_NAMES = ("task", "run")
# Room is given out in this order, each time up to that width. A column that cannot have its first share is left out.
_SHARES = (
    *(("task", 18), ("outcome", 22), ("verdict", 15), ("label", 10), ("run", 8), ("try", 4), ("id", 8)),
    *(("task", 26), ("hint", 12), ("steps", 6), ("run", 16), ("cost", 8), ("label", 22), ("hint", 24), ("task", 48)),
    *(("failed test", 20), ("status", 12), ("run", 48), ("failed test", 60)),
)
_LABEL_WIDTH = 22


class Columns:
    """It goes by the rows that it has been shown, which include all that are on the screen."""

    def __init__(self, book: LabelBook) -> None:
        self.book = book
        self._values: dict[str, set[str]] = {column: set() for column in _ORDER}
        self._attempts: set[tuple[object, ...]] = set()
        self._layouts: dict[int, tuple[dict[str, int], dict[str, dict[str, str]]]] = {}

    def take(self, rows: Iterable[TrialRow]) -> None:
        for row in rows:
            self._attempts.add((trial_name(row), row.run, row.attempt))
            for column, (text, _) in self._cells(row).items():
                self._values[column].add(text)
        self._layouts = {}

    def in_common(self) -> list[str]:
        """What the columns that were left out would say in every row."""
        said = (next(iter(self._values[column])) for column in ("outcome", "verdict") if self._is_needless(column))
        return [text for text in said if text != "-"]

    def heading(self, width: int) -> list[Span]:
        widths = self._layout(width)[0]
        return [(fit(column, room, right=column in _NUMBERS) + "  ", "heading") for column, room in widths.items()]

    def row(self, row: TrialRow, width: int) -> list[Span]:
        (widths, names), cells = self._layout(width), self._cells(row)
        for column, short in names.items():
            cells[column] = short.get(cells[column][0], cells[column][0]), cells[column][1]
        return [(fit(cells[c][0], room, right=c in _NUMBERS) + "  ", cells[c][1]) for c, room in widths.items()]

    def _is_needless(self, column: str) -> bool:
        if column == "id":
            # It is needed only to tell trials apart that nothing else does.
            return len(self._attempts) == len(self._values["id"])
        values, several = self._values[column], len(self._values["id"]) > 1
        return column not in ("task", "label") and len(values) == 1 and (several or values <= {"", "-"})

    def _layout(self, width: int) -> tuple[dict[str, int], dict[str, dict[str, str]]]:
        if width not in self._layouts:
            texts = {c: shortened(v, 1000).values() if c in _NAMES else v for c, v in self._values.items()}
            wanted = {c: max(map(cell_len, [c, *texts[c]])) for c in _ORDER if not self._is_needless(c)}
            wanted["label"], widths = _LABEL_WIDTH, dict[str, int]()
            for column, share in _SHARES:
                spare, share = width - sum(widths.values()) - 2 * len(widths), min(share, wanted.get(column, 0))
                if column in widths:
                    widths[column] = max(widths[column], min(share, widths[column] + spare + 2))
                elif share and (share <= spare or not widths):
                    widths[column] = min(share, width)
            names = {column: shortened(self._values[column], widths[column]) for column in _NAMES if column in widths}
            self._layouts[width] = {column: widths[column] for column in _ORDER if column in widths}, names
        return self._layouts[width]

    def _cells(self, row: TrialRow) -> dict[str, Span]:
        hints = [] if self.book.hides(row.trial) else sorted(row.hints, key=seriousness)
        tests = row.failed_tests or ()
        test = one_line(tests[0]).rpartition("::")[2].partition(" (")[0] if tests else ""
        return {
            "id": (row.trial[:8], "muted"),
            "task": (one_line(trial_name(row)), ""),
            "run": (one_line(row.run or "-"), "muted"),
            "try": ("-" if row.attempt is None else str(row.attempt), "muted"),
            "status": (one_line(row.status or "not ended"), "muted"),
            "outcome": outcome_span(row, hide_hints=self.book.hides(row.trial)),
            "verdict": verdict_span(row, hide_hints=self.book.hides(row.trial)),
            "hint": (_first_of(hints[0], len(hints)) if hints else "", "bad" if taints("pass", hints) else "warn"),
            "steps": (str(row.steps), "muted"),
            "cost": (cost_text(row), "muted"),
            "label": self._label(row.trial),
            "failed test": (_first_of(test, len(tests)), "muted"),
        }

    def _label(self, trial: str) -> Span:
        if settled := self.book.settlement(trial):
            return f"={settled.cause}", "claim"
        if own := self.book.own(trial):
            return own.cause, "claim"
        others = self.book.shown(trial)
        return (f"({others[-1].cause})", "muted") if others else ("", "")


def _first_of(name: str, count: int) -> str:
    return name + f" +{count - 1}" * (count > 1)
