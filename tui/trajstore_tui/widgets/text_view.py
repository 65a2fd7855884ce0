"""A scrolling text. It is built and wrapped off the UI thread, and only its visible rows are drawn."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby

from textual import events
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip

from trajstore_replay.text.display import printable
from trajstore_tui.background import LatestJob
from trajstore_tui.layout import FOLD_GUTTER, Block, LinePart, lay_out, rows_matching
from trajstore_tui.source import SourceError
from trajstore_tui.styled_text import Span
from trajstore_tui.widgets.line_view import LineView

_ROWS_ABOVE_MATCH = 3


class TextView(LineView):
    def __init__(self, id: str | None = None) -> None:
        super().__init__(id)
        self.rows: list[LinePart] = []
        self.unfolded = False
        self.job = LatestJob(self, self._failed)
        self._build: Callable[[], list[Block]] = list
        self._needle = ""
        self._matches: list[int] = []
        self._match = 0
        self._width = 0
        self._is_new = False
        # It becomes the title when the text arrives, so that the view is drawn once and the two always match.
        self.next_title: Content | None = None

    def show(self, build: Callable[[], list[Block]], needle: str = "", *, keep_place: bool = False) -> None:
        """`build` runs in a thread. The view opens at the needle's first match."""
        self._build, self._needle = build, needle.lower()
        self._is_new = self._is_new or not keep_place
        self._lay_out()

    def toggle_folds(self) -> None:
        self.unfolded = not self.unfolded
        self._lay_out()

    async def next_match(self, direction: int) -> bool:
        """Returns whether this text had one."""
        await self.job.wait()
        if not 0 <= self._match + direction < len(self._matches):
            return False
        self._match += direction
        self._reveal_match()
        return True

    async def action_move(self, lines: int) -> None:
        await self.job.wait()
        self._scroll_to_row(self.scroll_offset.y + lines)

    async def action_page(self, pages: float) -> None:
        await self.action_move(int(pages * max(self.size.height - 1, 2)))

    async def action_edge(self, end: int) -> None:
        await self.job.wait()
        self._scroll_to_row(end * len(self.rows))

    def on_resize(self) -> None:
        if self.row_width != self._width:
            self._lay_out()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        row = self._row_at(offset.y) if offset else None
        if row and row.gutter == FOLD_GUTTER:
            self.toggle_folds()

    def render_line(self, y: int) -> Strip:
        row = self._row_at(y)
        if row is None:
            return self.strip([])
        return self.strip([(row.gutter, "muted"), *self._spans(row)], fill=row.tone)

    def _row_at(self, y: int) -> LinePart | None:
        index = y + self.scroll_offset.y
        return self.rows[index] if index < len(self.rows) else None

    def _spans(self, row: LinePart) -> Iterator[Span]:
        at = row.start
        if needle := printable(self._needle):
            # A match may run over from the row above or into the one below.
            reach = len(needle) - 1
            pattern = re.compile(re.escape(needle), re.IGNORECASE)
            for match in pattern.finditer(row.line, max(at - reach, 0), row.end + reach):
                start, end = max(match.start(), at), min(match.end(), row.end)
                yield row.line[at:start], row.tone
                yield row.line[start:end], "match"
                at = end
        for style, characters in groupby(row.styles[at : row.end]):
            start, at = at, at + len(list(characters))
            yield row.line[start:at], style
        yield row.line[at : row.end], row.tone

    def _lay_out(self) -> None:
        build, needle, unfolded = self._build, self._needle, self.unfolded
        width = self._width = self.row_width

        def work() -> tuple[list[LinePart], list[int]]:
            # A hidden view has no width. It is laid out again when it appears.
            rows = lay_out(build(), width or 80, unfolded=unfolded, needle=needle)
            return rows, rows_matching(rows, printable(needle)) if needle else []

        self.job.start(work, lambda result: self._arrived(*result))

    def _arrived(self, rows: list[LinePart], matches: list[int]) -> None:
        if self.next_title is not None:
            self.border_title = self.next_title
        moved = matches != self._matches
        self.rows, self._matches = rows, matches
        self.virtual_size = Size(0, len(rows))
        if self._is_new:
            self._match = 0
            self._scroll_to_row(0)
        if matches and (self._is_new or moved):
            self._match = min(self._match, len(matches) - 1)
            self._reveal_match()
        self._is_new = False
        self.refresh()

    def _failed(self, error: SourceError) -> None:
        self._arrived(lay_out([Block(f"This cannot be shown: {error}", "bad")], self.row_width or 80), [])

    def _reveal_match(self) -> None:
        self._scroll_to_row(self._matches[self._match] - _ROWS_ABOVE_MATCH)

    def _scroll_to_row(self, row: int) -> None:
        self.scroll_to(y=row, animate=False, force=True)
