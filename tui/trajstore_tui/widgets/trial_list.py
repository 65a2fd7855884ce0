"""The queue of trials. It holds their ids, and fetches rows only around what is drawn."""

from collections.abc import Callable, Sequence
from functools import partial

from rich.cells import cell_len

from trajstore_replay.text.display import money
from trajstore_schemas.summary import TrialRow
from trajstore_tui.background import LatestJob
from trajstore_tui.label_book import LabelBook
from trajstore_tui.opened import trial_name
from trajstore_tui.source import Source
from trajstore_tui.spans import Span, fit, tone_of
from trajstore_tui.typeahead import complain
from trajstore_tui.widgets.row_list import RowList

# Rows fetched on each side of one that is missing.
REACH = 100
_CACHED_ROWS = 5000
_ORDER = ("id", "task", "run", "try", "status", "outcome", "verdict", "steps", "cost", "label")
_NUMBERS = ("try", "steps", "cost")
# Least widths, in the order in which the columns get room.
_WIDTHS = {"task": 12, "verdict": 14, "outcome": 7, "label": 9, "run": 6, "cost": 7, "steps": 5, "try": 3}
_WHEN_ROOMY = {"id": 8, "status": 10}


class TrialList(RowList, inherit_bindings=True):
    def __init__(self, source: Source, book: LabelBook, moved: Callable[[], None]) -> None:
        super().__init__(self._row, header=self._heading, moved=moved, id="trials")
        self.source, self.book = source, book
        self.ids: list[str] = []
        self.job = LatestJob(self, partial(complain, self))
        self._rows: dict[str, TrialRow] = {}
        self._wanted = {"task": len("task"), "run": len("run"), "label": 22}

    @property
    def current(self) -> str | None:
        return self.ids[self.cursor] if self.ids else None

    def show(self, ids: list[str], cursor: int, rows: Sequence[TrialRow] = ()) -> None:
        self.ids = ids
        if rows:
            self._wanted |= {"task": len("task"), "run": len("run")}
        self.take(rows)
        self.reset(len(ids), cursor)

    def near(self, index: int) -> list[str]:
        return self.ids[max(index - REACH, 0) : index + REACH]

    def take(self, rows: Sequence[TrialRow], *, afresh: bool = False) -> None:
        if afresh or len(self._rows) > _CACHED_ROWS:
            self._rows = {}
        for row in rows:
            self._rows[row.trial] = row
            for column, text in (("task", trial_name(row)), ("run", row.run or "")):
                self._wanted[column] = max(self._wanted[column], cell_len(text[:48]))
        self.refresh()

    def _columns(self, width: int) -> dict[str, int]:
        widths: dict[str, int] = {}

        def spare() -> int:
            return width - sum(widths.values()) - len(widths)

        def grow(column: str, limit: int) -> None:
            if column in widths:
                widths[column] += max(min(min(self._wanted[column], limit) - widths[column], spare()), 0)

        for column, least in (_WIDTHS | _WHEN_ROOMY).items():
            if column == "cost":
                grow("task", 21)
                grow("run", 10)
            elif column == "id":
                for flexible in self._wanted:
                    grow(flexible, 32)
            if spare() > least:
                widths[column] = min(least, self._wanted.get(column, least))
        for flexible in self._wanted:
            grow(flexible, 48)
        return {column: widths[column] for column in _ORDER if column in widths}

    def _heading(self, width: int) -> list[Span]:
        return _cells({column: (column, "heading") for column in _ORDER}, self._columns(width))

    def _row(self, index: int, width: int) -> list[Span]:
        row = self._rows.get(self.ids[index])
        if row is None:
            if not self.job.busy:
                near = self.near(index)
                self.job.start(lambda: self.source.rows(near), self.take)
            return [("…", "muted")]
        verdict = "~" * (row.basis == "inferred") + row.verdict + "!" * bool(row.violations)
        cells = {
            "id": (row.trial[:8], "muted"),
            "task": (trial_name(row), ""),
            "run": (row.run or "-", "muted"),
            "try": ("-" if row.attempt is None else str(row.attempt), "muted"),
            "status": (row.status or "not ended", "muted"),
            "outcome": (row.outcome or "-", tone_of(row.outcome)),
            "verdict": ("damaged", "bad") if row.status == "damaged" else (verdict, tone_of(row.verdict)),
            "steps": (str(row.steps), "muted"),
            "cost": (money(row.cost_usd) + "+" * row.cost_partial, "muted"),
            "label": self._label(row.trial),
        }
        return _cells(cells, self._columns(width))

    def _label(self, trial: str) -> Span:
        if settled := self.book.settlement(trial):
            return f"={settled.cause}", "claim"
        if own := self.book.own(trial):
            return own.cause, "claim"
        others = self.book.shown(trial)
        return (f"({others[-1].cause})", "muted") if others else ("", "")


def _cells(cells: dict[str, Span], widths: dict[str, int]) -> list[Span]:
    return [
        (
            fit(cells[column][0], width, right=column in _NUMBERS, keep_end=column in ("task", "run")) + " ",
            cells[column][1],
        )
        for column, width in widths.items()
    ]
