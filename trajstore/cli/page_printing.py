"""A page in the terminal."""

import shutil
import sys
import textwrap

from rich.cells import cell_len

from trajstore.cli.common import print_table, say
from trajstore_replay.present.page import Page, Table, text_bar

_ASCII_BARS = str.maketrans("·░█▓", ".-#=")
_WIDEST_BAR = 20
_NARROWEST_BAR = 10
_SHORTEST_NAME = 12


def print_page(page: Page) -> None:
    """Only a terminal gets shortened names and wrapped sentences."""
    screen = shutil.get_terminal_size() if sys.stdout.isatty() else None
    width = screen.columns if screen else sys.maxsize
    for number, sentence in enumerate(page.lead):
        say(textwrap.fill(sentence, width), bold=not number)
    for warning in page.warnings:
        say(textwrap.fill(f"Warning: {warning}", width), "yellow")
    for table in page.tables:
        say(f"\n{table.title}", "cyan", bold=True)
        _print_table(table, width)
        if table.note:
            say(textwrap.fill(table.note, width), dim=True)


def _print_table(table: Table, width: int) -> None:
    lines = [table.columns, *(row.cells for row in table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    has_bars = any(row.bar for row in table.rows)

    def spare() -> int:
        return width - sum(widths) - 2 * (len(widths) - 1 + has_bars)

    for column in sorted(range(table.names), key=lambda column: -widths[column]):
        wanted = max(_SHORTEST_NAME, widths[column] + spare() - _NARROWEST_BAR * has_bars)
        widths[column] = _telling_width({line[column] for line in lines}, wanted, widths[column])
    # An even width keeps zero in the middle of a signed bar.
    bar_width = min(_WIDEST_BAR, spare()) // 2 * 2 if spare() >= _NARROWEST_BAR else 0
    symbols = {} if "utf" in (sys.stdout.encoding or "").lower() else _ASCII_BARS
    rows = [
        (*map(_shortened, row.cells, widths), text_bar(row.bar, bar_width, signed=table.signed).translate(symbols))
        for row in table.rows
    ]
    print_table((*table.columns, ""), rows, right=table.columns[table.names :])


def _telling_width(names: set[str], wanted: int, full: int) -> int:
    """The least width from `wanted` up at which no two names look alike."""
    distinct = (
        width for width in range(wanted, full) if len({_shortened(name, width) for name in names}) == len(names)
    )
    return next(distinct, full)


def _shortened(text: str, width: int) -> str:
    """Cuts the middle, since names that differ often differ at one end."""
    kept, shown = min(width, len(text)), text
    while cell_len(shown) > width:
        kept -= 1
        shown = text[: kept // 2] + "…" + text[len(text) - (kept + 1) // 2 :]
    return shown
