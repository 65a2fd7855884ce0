"""A search of all trials. Matches appear as they are found."""

import asyncio
from typing import ClassVar

from textual.binding import Binding, BindingType

from trajstore_replay.present.search import Hit, search_trial
from trajstore_replay.text.display import counted, printable
from trajstore_tui.names import trial_name
from trajstore_tui.screens.pager import Overlay
from trajstore_tui.source import Source, SourceError
from trajstore_tui.styled_text import Span, fit, title
from trajstore_tui.widgets.row_list import RowList

_BATCH = 10
_BEFORE_MATCH = 16


class Search:
    """It outlives its screen, so that one can come back for the next match."""

    def __init__(self, source: Source, needle: str) -> None:
        self.source, self.needle, self.trials = source, needle, [row.trial for row in source.rows()]
        # With each trial's name.
        self.hits: list[tuple[Hit, str]] = []
        self.searched = self.unreadable = self.cursor = 0

    async def advance(self) -> None:
        batch = self.trials[self.searched : self.searched + _BATCH]
        for hits in await asyncio.to_thread(lambda: [self._hits(trial) for trial in batch]):
            self.hits += hits or []
            self.unreadable += hits is None
        self.searched += len(batch)

    def _hits(self, trial: str) -> list[tuple[Hit, str]] | None:
        try:
            view = self.source.trial(trial)
            return [(hit, trial_name(view.row)) for hit in search_trial(view.state, self.needle)]
        except SourceError:
            return None


class SearchScreen(Overlay[Hit]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "open", "open the step")]

    def __init__(self, search: Search) -> None:
        self._search = search
        self.hits = RowList(self._row)
        super().__init__(self.hits)

    def on_mount(self) -> None:
        self._show(self._search.cursor)
        self.run_worker(self._scan)  # type: ignore[arg-type]

    def action_open(self) -> None:
        if self._search.hits:
            self._search.cursor = self.hits.cursor
            self.dismiss(self._search.hits[self.hits.cursor][0])

    async def _scan(self) -> None:
        while self._search.searched < len(self._search.trials):
            await self._search.advance()
            self._show(self.hits.cursor)

    def _show(self, cursor: int) -> None:
        search, total = self._search, len(self._search.trials)
        done = search.searched == total
        extent = counted(total, "trial") if done else f"{search.searched:,} of {total:,} trials so far"
        unreadable = f", {search.unreadable:,} unreadable" * bool(search.unreadable)
        self.hits.border_title = title(f"{search.needle} · {counted(len(search.hits), 'step')} in {extent}{unreadable}")
        self.hits.placeholder = "No trial holds this text." if done else "Searching…"
        self.hits.reset(len(search.hits), cursor)

    def _row(self, index: int, width: int) -> list[Span]:
        hit, name = self._search.hits[index]
        left = f"{fit(name, min(width // 4, 32), keep_end=True)} {f'step {hit.step}' if hit.step else 'task':<9} "
        needle = " ".join(self._search.needle.lower().split())
        at = max(hit.excerpt.lower().find(needle), 0)
        before = hit.excerpt[:at] if width > 120 else hit.excerpt[:at][-_BEFORE_MATCH:]
        parts = (before, ""), (hit.excerpt[at : at + len(needle)], "match"), (hit.excerpt[at + len(needle) :], "")
        return [(left, "muted"), *((printable(text), tone) for text, tone in parts)]
