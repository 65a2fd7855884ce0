"""CSV as spreadsheets save it, and as they can safely open it."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TextIO

from trajstore.base.errors import TrajstoreError
from trajstore_replay.text.display import printable

# Apostrophes already in front count as part of it, so that taking one off again is exact.
_FORMULA = re.compile(r"'*[\s=+\-@＝＋－＠]")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 30


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that could run as a formula gets an apostrophe in front, and a terminal gets no control characters.

    Open the file with `newline=""`.
    """
    shown = printable if file.isatty() else str
    csv.writer(file).writerows([_guarded(cell, shown) for cell in row] for row in chain([header], rows))


def read_csv(text: str, name: str, required: Collection[str]) -> Iterator[tuple[int, dict[str, str] | str]]:
    """Each row's first line number, with its cells by `column_name` or with what is wrong with it.

    The header is the first row that has the required columns. Titles above it and empty rows are passed over.
    """
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    separator, header_line, header = _find_header(text, name, required)
    if twice := [column for column in header if column and header.count(column) > 1]:
        raise TrajstoreError(f"{name}: line {header_line}: the column {twice[0]!r} appears twice. Remove one.")
    for line, cells in _records(text, separator):
        if isinstance(cells, str):
            yield line, cells
        elif line <= header_line or not "".join(cells).strip() or list(map(column_name, cells)) == header:
            continue
        elif "".join(cells[len(header) :]).strip():
            yield line, f"it has more cells than the header. Put quotes around text that holds {separator!r}."
        else:
            cells += [""] * (len(header) - len(cells))
            yield line, {column: _unguarded(cell) for column, cell in zip(header, cells, strict=False) if column}


def column_name(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().lstrip("\ufeff").lower())


def _guarded(cell: object, shown: Callable[[str], str]) -> object:
    if cell is None or isinstance(cell, int | float):
        return cell
    text = shown(str(cell))
    return "'" + text if _FORMULA.match(text) else text


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _find_header(text: str, name: str, required: Collection[str]) -> tuple[str, int, list[str]]:
    for separator in _SEPARATORS:
        for line, cells in islice(_records(text, separator), _HEADER_WITHIN_ROWS):
            if not isinstance(cells, str) and set(required) <= set(header := list(map(column_name, cells))):
                return separator, line, header
    raise TrajstoreError(f"{name}: no header row with the columns {' and '.join(required)}. Add one above the rows.")


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str] | str]]:
    # Without `strict`, a quote that is never closed swallows all the rows after it.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield line, 'a cell has an unclosed quote. Inside quotes, write a quote as "".'
