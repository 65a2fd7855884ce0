"""A list with a cursor. It asks for each row as it is drawn, so its length costs nothing."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from trajstore_tui.styled_text import Span
from trajstore_tui.widgets.line_view import LineView

_ROWS_AROUND_CURSOR = 2


class RowList(LineView):
    """`draw(index, width)` gives a row's printable spans."""

    @dataclass
    class Moved(Message):
        rows: "RowList"

    def __init__(
        self,
        draw: Callable[[int, int], list[Span]],
        id: str | None = None,
        header: Callable[[int], list[Span]] | None = None,
    ) -> None:
        super().__init__(id)
        self._draw, self._header, self._header_rows = draw, header, int(header is not None)
        self.count = 0
        self.cursor = 0
        # Shown when there are no rows.
        self.placeholder = ""

    def reset(self, count: int, cursor: int = 0) -> None:
        """New rows. It does not send `Moved`."""
        self.count, self.cursor = count, max(min(cursor, count - 1), 0)
        self.virtual_size = Size(0, count + self._header_rows)
        self._reveal_cursor()
        self.refresh()

    def move_to(self, index: int) -> None:
        index = max(min(index, self.count - 1), 0)
        if index != self.cursor:
            before, self.cursor = self.cursor, index
            self._reveal_cursor()
            for row in (before, index):
                self.refresh(Region(0, row + self._header_rows - self.scroll_offset.y, self.size.width, 1))
            self.post_message(self.Moved(self))

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - 2, 1))

    def action_edge(self, end: int) -> None:
        self.move_to(end * self.count)

    def on_resize(self) -> None:
        self._reveal_cursor()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or offset.y < self._header_rows:
            return
        index = offset.y + self.scroll_offset.y - self._header_rows
        if index < self.count:
            self.move_to(index)
            if event.chain == 2:
                self.app.simulate_key("enter")

    def render_line(self, y: int) -> Strip:
        width = self.row_width - 2
        if self._header and y == 0:
            return self.strip([("  ", ""), *self._header(width)])
        index = y + self.scroll_offset.y - self._header_rows
        if index >= self.count:
            return self.strip([("  " + self.placeholder, "muted")] if index == 0 else [])
        if index != self.cursor:
            return self.strip([("  ", ""), *self._draw(index, width)])
        backdrop = "bold on $primary 25%" if self.has_focus else "on $foreground 10%"
        return self.strip([("> ", "key"), *self._draw(index, width)], backdrop)

    def _reveal_cursor(self) -> None:
        height = self.size.height - self._header_rows
        if height > 0:
            margin = min(_ROWS_AROUND_CURSOR, (height - 1) // 2)
            top = self.scroll_offset.y
            if not top - margin <= self.cursor < top + height + margin:
                top = self.cursor - height // 2
            top = max(min(top, self.cursor - margin), self.cursor + margin + 1 - height)
            self.scroll_to(y=top, animate=False, force=True)


def neighbour(rows: Sequence[int], here: int, direction: int) -> int | None:
    """The nearest of the sorted rows after or before this one. It wraps around."""
    if not rows:
        return None
    return rows[bisect_right(rows, here) % len(rows)] if direction > 0 else rows[bisect_left(rows, here) - 1]
