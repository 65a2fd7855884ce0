"""A page in the terminal."""

import shutil
import sys
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

from trajstore.cli.common import print_table, say, warn
from trajstore_replay.present.page import UNKNOWN, Page, Table, text_bar

_ASCII_BARS = str.maketrans("·░█▓", ".-#=")
_WIDEST_BAR = 20
_NARROWEST_BAR = 10
_SHORTEST_NAME = 12
# A column is left out before names get shorter than this.
_READABLE_NAME = 22


def print_page(page: Page) -> None:
    """Only a terminal gets shortened names and wrapped sentences."""
    width = _room()
    for number, sentence in enumerate(page.lead):
        say(textwrap.fill(sentence, width), bold=not number)
    for warning in page.warnings:
        say(textwrap.fill(f"Warning: {warning}", width), "yellow")
    for table in page.tables:
        say(f"\n{table.title}", "cyan", bold=True)
        print_fitted(table)
        if table.note:
            say(textwrap.fill(table.note, width), dim=True)


def print_fitted(table: Table, optional: Sequence[str] = ()) -> None:
    """In a narrow terminal, it gives up the `optional` columns in that order, and shortens names."""
    cells = {name: {name, *(row.cells[number] for row in table.rows)} for number, name in enumerate(table.columns)}
    widths = {name: max(map(cell_len, texts)) for name, texts in cells.items()}
    has_bars = any(row.bar for row in table.rows)

    def spare(longest: int = sys.maxsize) -> int:
        return _room() - sum(min(width, longest) + 2 for width in widths.values()) + 2 * (not has_bars)

    # A column that says the same in every row is missed least.
    in_order = sorted(optional, key=lambda name: len(cells[name]) > 2)
    left_out = [name for name in in_order if spare(_READABLE_NAME) < 0 and widths.pop(name)]
    limits = range(max(*widths.values(), _SHORTEST_NAME), _SHORTEST_NAME, -1)
    fitting = (limit for limit in limits if spare(limit) >= _NARROWEST_BAR * has_bars)
    longest = next(fitting, _SHORTEST_NAME)
    for name in widths.keys() & table.columns[: table.names]:
        widths[name] = _telling_width(sorted(cells[name])[:500], longest, widths[name])
    # An even width keeps zero in the middle of a signed bar.
    bar_width = min(_WIDEST_BAR, spare()) // 2 * 2 if spare() >= _NARROWEST_BAR else 0
    symbols = {} if "utf" in (sys.stdout.encoding or "").lower() else _ASCII_BARS
    rows = [
        [_shortened(cell, widths[name]) for name, cell in zip(table.columns, row.cells, strict=True) if name in widths]
        + [text_bar(row.bar, bar_width, signed=table.signed).translate(symbols)]
        for row in table.rows
    ]
    print_table((*widths, ""), rows, right=table.columns[table.names :])
    if left_out := [name for name in left_out if cells[name] != {name, UNKNOWN}]:
        warn(f"Too narrow for {', '.join(left_out)}. Piped output has every column.")


def _room() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def _telling_width(names: Sequence[str], wanted: int, full: int) -> int:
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
