"""The queue of trials. It holds their ids, and fetches rows only around what is drawn."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from textual.binding import BindingType
from textual.message import Message

from trajstore_replay.text.filters import SORT_FIELDS
from trajstore_schemas.trial_row import TrialRow
from trajstore_tui.background import LatestJob
from trajstore_tui.keys import footer
from trajstore_tui.label_book import LabelBook
from trajstore_tui.screens.dialogs import Picker, Prompt
from trajstore_tui.source import Place, Source
from trajstore_tui.styled_text import Span, title
from trajstore_tui.widget_messages import Said, Visit, ask, complain
from trajstore_tui.widgets.row_list import RowList
from trajstore_tui.workbench.columns import Columns

# Rows fetched on each side of one that is missing.
_REACH = 100
_CACHED_ROWS = 5000
_FILTER_ADVICE = (
    "outcome:fail  failure:not_fixed  hint:loop  test:NAME  verdict:stale,unknown  run:B  task:django*"
    "  -status:error  steps>20  cost<0.5  unlabelled  cause:retrieval  reviewer:NAME  WORD"
)


class ChosenTrials(NamedTuple):
    """Trials that another screen chose. They stand in for the queue until the reviewer goes back."""

    title: str
    trials: list[str]


class TrialList(RowList):
    BINDINGS: ClassVar[list[BindingType]] = footer(
        "? help, Enter open, Space next, w failures, f filter, s sort, S search, q quit, A agreement, R report"
    )

    class Listed(Message):
        """It holds other trials, or holds them in another order."""

    def __init__(self, source: Source, book: LabelBook) -> None:
        super().__init__(self._row, "trials", lambda width: self._columns.heading(width))
        self.source, self.book = source, book
        self.query_text, self.sort = source.place.query, source.place.sort
        self.selection: ChosenTrials | None = None
        self.ids: list[str] = []
        # Set once the first list is complete.
        self.whole = asyncio.Event()
        self.job = LatestJob(self, partial(complain, self))
        self.placeholder = "No trial matches. f changes the filter."
        self._rows: dict[str, TrialRow] = {}
        self._columns = Columns(book)

    @property
    def current(self) -> str | None:
        return self.ids[self.cursor] if self.ids else None

    @property
    def position(self) -> str:
        return f"{self.cursor + bool(self.ids):,}/{self.count:,}"

    async def begin(self, place: Place) -> None:
        """Lists enough for a first paint."""
        ids = await asyncio.to_thread(self.source.queue, place.query, place.sort, limit=_REACH)
        is_whole = len(ids) < _REACH
        if place.trial and place.trial not in ids:
            # A trial that was asked for by name has no step yet, and opens whatever the filter.
            is_named = place.opened and place.step is None
            kept = await asyncio.to_thread(self.source.queue, f"{place.query} trial:{place.trial}", limit=1)
            if is_named or kept:
                ids, is_whole = [place.trial], False
        await self._show(ids, place.trial)
        if is_whole:
            self.whole.set()

    async def complete(self) -> None:
        """Lists the rest of what `begin` began."""
        try:
            ids, current = await self._listed(self.query_text, self.sort), self.ids[self.cursor]
            await self._show(ids if current in ids else [current, *ids], current)
        finally:
            self.whole.set()

    async def show_queue(self, query: str, sort: str, at: str | None = None) -> None:
        ids = await self._listed(query, sort)
        self.query_text, self.sort = query, sort
        await self._show(ids, at)
        self.post_message(self.Listed())

    async def catch_up(self) -> None:
        """New trials join the end of the list. None leaves it or moves, so no key lands on another than was seen."""
        ids, listed = self.ids, await self._listed(self.query_text, self.sort)
        rows = await asyncio.to_thread(self.source.rows, _near(ids, self.scroll_offset.y))
        if ids is self.ids:
            ids[:] = dict.fromkeys([*ids, *listed])
            self._rows = {}
            self.reset(len(ids), self.cursor)
            self._take(rows)

    def point_at(self, trial: str) -> None:
        """One that the list lacks is put in after the cursor."""
        if trial not in self.ids:
            self.ids.insert(self.cursor + 1, trial)
        self.reset(len(self.ids), self.ids.index(trial))

    def show_labels(self, book: LabelBook) -> None:
        self.book = self._columns.book = book
        # In a blind review, a label uncovers its trial's hints.
        self._take(list(self._rows.values()) if self.source.blind else [])

    def show_title(self) -> None:
        name, source = self.selection.title if self.selection else "Trials", self.source
        common = ", ".join(self._columns.in_common() if len(self._rows) >= len(self.ids) else ())
        parts = self.query_text, self.sort and f"by {self.sort}", common and f"all {common}"
        self.border_title = title(f"{name} {self.position}", *parts)
        modes = ("blind" * source.blind, "read-only" * source.read_only, "settling" * self.book.settling)
        self.border_subtitle = title(source.name, source.reviewer, *modes)

    def action_visit(self, direction: int) -> None:
        if 0 <= self.cursor + direction < self.count:
            self.post_message(Visit(self.ids[self.cursor + direction]))
        else:
            self.post_message(Said(f"This is the {'last' if direction > 0 else 'first'} trial of the list."))

    def action_next_unlabelled(self) -> None:
        # From the list, the trial under the cursor has not been looked at yet.
        first = self.cursor + (self.screen.focused is not self)
        trial = next((each for each in self.ids[first:] + self.ids[:first] if self.book.standing(each) is None), None)
        if trial is None:
            self.post_message(Said(f"Every trial of this list is {'settled' if self.book.settling else 'labelled'}."))
        elif trial == self.current and self.screen.focused is not self:
            self.post_message(Said("This is the last one left."))
        else:
            self.post_message(Visit(trial))

    async def action_filter(self) -> None:
        typed = self.query_text + " " * bool(self.query_text)
        await self.app.push_screen(Prompt("Filter", partial(self.show_queue, sort=self.sort), typed, _FILTER_ADVICE))

    async def action_sort(self) -> None:
        fields = [field for field in SORT_FIELDS if field != "trial"]
        choices = [(field, "choose it again to reverse" * (field == self.sort.lstrip("-"))) for field in fields]
        orders = ["", *(f"-{field}" if field == self.sort else field for field in fields)]
        picker = Picker("Sort by", [("unsorted", "as stored, or as sampled"), *choices])
        await ask(self, picker, lambda chosen: self.show_queue(self.query_text, orders[chosen]))

    async def _listed(self, query: str, sort: str) -> list[str]:
        among = self.selection.trials if self.selection else None
        return await asyncio.to_thread(self.source.queue, query, sort, among=among)

    async def _show(self, ids: list[str], at: str | None) -> None:
        cursor = ids.index(at) if at in ids else 0
        rows = await asyncio.to_thread(self.source.rows, _near(ids, cursor))
        self.ids, self._rows, self._columns = ids, {}, Columns(self.book)
        self.reset(len(ids), cursor)
        self._take(rows)

    def _take(self, rows: Sequence[TrialRow]) -> None:
        if len(self._rows) > _CACHED_ROWS:
            self._rows, self._columns = {}, Columns(self.book)
        self._rows |= {row.trial: row for row in rows}
        self._columns.take(rows)
        self.show_title()
        self.refresh()

    def _row(self, index: int, width: int) -> list[Span]:
        if row := self._rows.get(self.ids[index]):
            return self._columns.row(row, width)
        if not self.job.busy:
            self.job.start(partial(self.source.rows, _near(self.ids, index)), self._take)
        return [("…", "muted")]


def _near(ids: list[str], index: int) -> list[str]:
    return ids[max(index - _REACH, 0) : index + _REACH]
