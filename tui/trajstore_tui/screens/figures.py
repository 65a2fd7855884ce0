"""A report, a comparison or the agreement: sentences and tables, from which a row opens its trials."""

from typing import ClassVar, NamedTuple

from rich.cells import cell_len, set_cell_size
from textual.binding import Binding, BindingType

from trajstore_replay.present.page import Page, Row, Table, text_bar
from trajstore_tui.layout import Block, lay_out
from trajstore_tui.screens.pager import Overlay
from trajstore_tui.styled_text import Span, fit, title
from trajstore_tui.widgets.row_list import RowList, neighbour

_BAR_WIDTH = 20
_SHORTEST_NAME = 16


class Chosen(NamedTuple):
    table: Table
    row: Row
    # Where to put the cursor on coming back.
    line: int


class _TableLine(NamedTuple):
    table: Table
    widths: list[int]
    # None: the heading.
    row: Row | None


class TablesScreen(Overlay[Chosen]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open its trials"),
        Binding("tab,n", "table(1)", "next table"),
        Binding("shift+tab,N", "table(-1)", show=False),
        Binding("right,l", "shift(1)", "more columns"),
        Binding("left,h", "shift(-1)", show=False),
    ]

    def __init__(self, page: Page, line: int | None = None) -> None:
        self._page, self._first_line = page, line
        self._lines: list[Span | _TableLine] = []
        # How many columns of figures have been scrolled away in the tables that are too wide.
        self._shift = 0
        self.lines = RowList(self._draw)
        self.lines.border_title = title(page.title)
        super().__init__(self.lines)

    def on_mount(self) -> None:
        self._arrange()
        # The figures at the top stay in view.
        first = next((number for number in self._openable() if number < self.app.size.height - 5), 0)
        self.lines.reset(len(self._lines), first if self._first_line is None else self._first_line)

    def on_resize(self) -> None:
        self._arrange()
        self.lines.reset(len(self._lines), self.lines.cursor)

    def action_open(self) -> None:
        line = self._lines[self.lines.cursor] if self._lines else None
        if isinstance(line, _TableLine) and line.row and line.row.trials:
            self.dismiss(Chosen(line.table, line.row, self.lines.cursor))
        elif (following := neighbour(self._openable(), self.lines.cursor, 1)) is not None:
            self.lines.move_to(following)

    def action_table(self, direction: int) -> None:
        firsts = [n + 1 for n, line in enumerate(self._lines) if isinstance(line, _TableLine) and line.row is None]
        self.lines.move_to(neighbour(firsts, self.lines.cursor, direction) or 0)

    def action_shift(self, columns: int) -> None:
        most = max((len(table.columns) - table.names - 1 for table in self._page.tables), default=0)
        self._shift = max(min(self._shift + columns, most), 0)
        self.lines.refresh()

    def _openable(self) -> list[int]:
        return [
            n for n, line in enumerate(self._lines) if isinstance(line, _TableLine) and line.row and line.row.trials
        ]

    def _arrange(self) -> None:
        # Less the border, the cursor's mark and the scrollbar.
        width = self.app.size.width - 5

        def prose(text: str, tone: str) -> list[Span]:
            return [(row.line[row.start : row.end], tone) for row in lay_out([Block(text)], width)]

        self._lines = [line for n, text in enumerate(self._page.lead) for line in prose(text, "" if n else "strong")]
        self._lines += [line for warning in self._page.warnings for line in prose(f"Warning: {warning}", "warn")]
        for table in self._page.tables:
            widths = _widths(table, width)
            self._lines += [("", "")] * bool(self._lines) + prose(table.title, "heading")
            self._lines += [_TableLine(table, widths, row) for row in (None, *table.rows)]
            self._lines += prose(table.note, "muted") if table.note else []

    def _draw(self, index: int, width: int) -> list[Span]:
        line = self._lines[index]
        if not isinstance(line, _TableLine):
            return [line]
        table, widths, row = line
        cells = [
            fit(cell, room, right=column >= table.names, keep_end=column == 0 and " " not in cell)
            for column, (cell, room) in enumerate(zip(row.cells if row else table.columns, widths, strict=True))
        ]
        for _ in range(self._shift):
            if cell_len("  ".join(cells)) > width and len(cells) > table.names + 1:
                del cells[table.names]
        text = "  ".join(cells)
        spare = width - cell_len(text) - 2
        if spare < -2:
            return [(set_cell_size(text, width - 1), "" if row else "muted"), ("→", "key")]
        bar = text_bar(row.bar, min(_BAR_WIDTH, spare) // 2 * 2, signed=table.signed) if row and spare >= 8 else ""
        return [(text + "  ", "" if row else "muted"), (bar, "heading")]


def _widths(table: Table, room: int) -> list[int]:
    widths = [max(map(cell_len, column)) for column in zip(table.columns, *(r.cells for r in table.rows), strict=True)]
    while sum(widths) + 2 * len(widths) - 2 > room and max(widths[: table.names], default=0) > _SHORTEST_NAME:
        widths[widths.index(max(widths[: table.names]))] -= 1
    return widths
