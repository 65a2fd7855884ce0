"""What commands share: arguments, options and output. Text from logs is made printable here."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec

from trajstore_replay.text.display import printable

PATH = click.Path(path_type=Path, readable=False)

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

store_argument = click.argument("db", type=PATH)
stores_argument = click.argument("dbs", metavar="DB...", nargs=-1, required=True, type=PATH)
tasks_argument = click.argument("paths", metavar="TASK...", nargs=-1, required=True, type=PATH)
no_mask_option = click.option("--no-mask", is_flag=True, help="Do not mask secrets.")
reviewer_option = click.option(
    "--reviewer", metavar="NAME", help="Your name.  [default: git's user.name, or the login]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
jobs_option = click.option("--jobs", "-j", type=click.IntRange(min=1), default=1, metavar="N", help="Use N processes.")
cluster_option = click.option("--cluster", metavar="ADDRESS", help="Use this Dask cluster.")

VERDICT_COLOURS = {
    "supported": "green",
    "stale": "red",
    "contradicted": "red",
    "unsupported": "red",
    "unknown": "yellow",
}


def emit_json(value: object) -> None:
    """Takes structs as well as plain values."""
    import json

    try:
        text = msgspec.json.format(msgspec.json.encode(value, enc_hook=str)).decode()
    except UnicodeEncodeError:
        text = ""
    # Escaping all but ASCII keeps control characters and odd locales out of the way.
    if not text or not text.isascii():
        text = json.dumps(msgspec.to_builtins(value, enc_hook=str), indent=2)
    sys.stdout.write(text + "\n")


def styled(text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    """Printable text, coloured only for a terminal. Print it with `print`."""
    text = printable(text)
    if not (colour or bold or dim) or os.environ.get("NO_COLOR") or not sys.stdout.isatty():
        return text
    return click.style(text, fg=colour, bold=bold or None, dim=dim or None)


def say(text: str = "", colour: str | None = None, *, bold: bool = False, dim: bool = False) -> None:
    print(styled(text, colour, bold=bold, dim=dim))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def quoted(*words: object) -> str:
    """A command for a hint, safe to paste into a shell."""
    import shlex

    return shlex.join(map(str, words))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[str] = ()) -> None:
    """One line a row, so that grep and cut work. `right` names the right-aligned columns; None shows as "-"."""
    from rich.cells import cell_len

    def width(text: str) -> int:
        return len(text) if text.isascii() else cell_len(text)

    cells = [["-" if cell is None else printable(" ".join(str(cell).split())) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(header, *cells, strict=True)]
    right = set(right)
    for number, row in enumerate([header, *cells]):
        parts = []
        for name, cell, column_width in zip(header, row, widths, strict=True):
            padding = " " * (column_width - width(cell))
            colour = _cell_colour(name, cell, row)
            shown = styled(cell, colour, bold=not number) if colour or not number else cell
            parts.append(padding + shown if name in right else shown + padding)
        print("  ".join(parts).rstrip())


def _cell_colour(column: str, cell: str, row: Sequence[str]) -> str | None:
    """A pass with a star has a limit, and a row that failed has nothing green in it."""
    if column not in ("verdict", "outcome"):
        return None
    if cell.startswith(("supported*", "supported (", "pass*")):
        return "yellow"
    colour = "red" if cell == "fail" else VERDICT_COLOURS.get(cell)
    return None if colour == "green" and {"fail", "pass*"} & {*row} else colour


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `update(done, total)`. The bar is drawn on standard error, and only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
