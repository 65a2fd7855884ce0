"""Turns blocks of text into the rows of a view: folded, made printable and wrapped."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from trajstore_replay.text.display import counted, printable
from trajstore_tui.highlighting import character_styles

# What one line may count for when a fold is measured, so that a huge single line folds too.
_LINE_CHARACTERS = 160


class Block(NamedTuple):
    text: str
    # A tone, or "diff" or "file", which style each line for itself.
    tone: str = ""
    # Shown before every line.
    gutter: str = ""
    # How many first and last lines stay when it is folded. None: it never folds.
    keep: tuple[int, int] | None = None
    # The name of a "file", which tells its language.
    path: str = ""
    # At most so many rows show while it is folded.
    rows: int | None = None


class LinePart(NamedTuple):
    """The part of a line from `start` to `end`."""

    line: str
    start: int
    end: int
    tone: str
    gutter: str
    # One for each character of a line whose syntax is highlighted.
    styles: Sequence[str] = ()


# A view with fewer rows than this folds more.
TIGHT_ROOM = 30
GAP = Block("")
PROSE_KEPT = (40, 8)
FOLD_GUTTER = "  ⋮ "
OUTPUT_GUTTER = "│ "


def section(heading: str, text: str, tone: str = "", keep: tuple[int, int] | None = PROSE_KEPT) -> list[Block]:
    if not text or text.isspace():
        return []
    return [GAP, Block(heading, "heading"), Block(text.lstrip("\n"), tone, keep=keep)]


def lay_out(blocks: Iterable[Block], width: int, *, unfolded: bool = False, needle: str = "") -> list[LinePart]:
    """A block that holds the needle, which is in lower case, is never folded."""
    rows: list[LinePart] = []
    for block in blocks:
        whole = unfolded or (needle and needle in block.text.lower())
        for part in [block] if whole else _folded(block):
            rows += _rows(part, width) if whole or not part.rows else _first_rows(part, width, part.rows)
    return rows


def rows_matching(rows: Iterable[LinePart], needle: str) -> list[int]:
    """The rows in which a match begins."""
    reach = len(needle) - 1
    return [number for number, row in enumerate(rows) if needle in row.line[row.start : row.end + reach].lower()]


def _folded(block: Block) -> list[Block]:
    if block.keep is None:
        return [block]
    text, (first, last) = block.text, block.keep
    head = "\n".join(text[: first * _LINE_CHARACTERS].split("\n")[:first])
    tail = "\n".join(text[-last * _LINE_CHARACTERS :].rstrip("\n").split("\n")[-last:]) if last else ""
    start, end = len(head), len(text) - len(tail)
    if end - start > 100_000:
        hidden = f"{(end - start) / 1e6:.1f} million more characters"
    elif (lines := text.count("\n", start, end)) > 4:
        hidden = counted(lines - bool(tail), "more line")
    elif end - start > 4 * _LINE_CHARACTERS:
        hidden = counted(end - start, "more character")
    else:
        return [block]
    parts = [block._replace(text=head), Block(f"{hidden} (z unfolds)", "warn", FOLD_GUTTER)]
    return [*parts, block._replace(text=tail)] if tail else parts


def _rows(block: Block, width: int) -> Iterator[LinePart]:
    text = printable(block.text).rstrip("\n").expandtabs(4)
    lines = text.split("\n")
    styles = character_styles(text, block.path) if block.path else []
    tone, gutter = block.tone, block.gutter
    digits = len(str(len(lines)))
    for number, line in enumerate(lines, 1):
        if block.tone == "diff":
            tone = {"+": "added", "-": "removed", "@": "muted", "\\": "muted"}.get(line[:1], "")
        elif block.tone == "file":
            tone, gutter = "", f"{number:>{digits}} "
        room = max(width - len(gutter), 2)
        start, own = 0, styles[number - 1] if styles else ()
        while True:
            end = _row_end(line, start, room)
            margin = gutter if not start or gutter == OUTPUT_GUTTER else " " * len(gutter)
            yield LinePart(line, start, end, tone, margin, own)
            if end == len(line):
                break
            start = end


def _first_rows(block: Block, width: int, most: int) -> list[LinePart]:
    rows = list(islice(_rows(block, width), most + 1))
    if len(rows) <= most:
        return rows
    last = rows[most - 1]
    text = set_cell_size(last.line[last.start :], max(width - len(last.gutter), 2) - 1).rstrip() + "…"
    return [*rows[: most - 1], last._replace(line=text, start=0, end=len(text))]


def _row_end(line: str, start: int, room: int) -> int:
    piece = line[start : start + room]
    if not piece.isascii() and cell_len(piece) > room:
        piece = chop_cells(piece, room)[0] or piece[0]
    end = start + len(piece)
    if end < len(line) and (space := piece.rfind(" ")) > len(piece) // 2:
        return start + space + 1
    return end
