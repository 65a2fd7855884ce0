"""One neutral form, from which the terminal, Markdown, HTML and the UI all draw. Its text is printable, not escaped."""

from collections.abc import Iterable

from msgspec import Struct

from trajstore_replay.metrics.attempts import Attempt
from trajstore_replay.text.display import money, one_line
from trajstore_schemas.report import Interval, Share

UNKNOWN = "-"
_CELL_LIMIT = 200


class Bar(Struct, frozen=True):
    """From 0 to 1; in a table that is `signed`, from -1 to 1."""

    value: float
    interval: Interval | None = None


class Row(Struct, frozen=True):
    cells: tuple[str, ...]
    bar: Bar | None = None
    # The ids of the trials that the row stands for.
    trials: tuple[str, ...] = ()


class Curve(Struct, frozen=True):
    name: str
    # (k, pass@k, pass^k)
    points: tuple[tuple[int, float, float], ...]


class Table(Struct, frozen=True):
    title: str
    columns: tuple[str, ...]
    rows: list[Row]
    # So many leading columns hold names. The others hold figures, and align right.
    names: int = 1
    note: str = ""
    signed: bool = False
    # The same figures as a plot, for a medium that can draw one.
    curves: tuple[Curve, ...] = ()


class Page(Struct, frozen=True):
    title: str
    # Sentences that come first.
    lead: list[str]
    warnings: list[str]
    tables: list[Table]


def page(title: str, lead: Iterable[str], warnings: Iterable[str], tables: Iterable[Table]) -> Page:
    """Empty tables are left out."""
    lead, warnings = ([one_line(text, 1000) for text in texts] for texts in (lead, warnings))
    return Page(title, lead, warnings, [table for table in tables if table.rows])


def row(*cells: str | int | None, bar: Bar | None = None, of: Iterable[Attempt] = ()) -> Row:
    return Row(tuple(map(_cell, cells)), bar, tuple(attempt.row.trial for attempt in of))


def bar(value: float | None, interval: Interval | None = None) -> Bar | None:
    return None if value is None else Bar(value, interval)


def text_bar(bar: Bar | None, width: int = 20, *, signed: bool = False) -> str:
    """Solid up to the value, and shaded from there to the ends of the interval."""
    if bar is None:
        return ""

    def place(value: float) -> int:
        return round(((value + 1) / 2 if signed else value) * width)

    start, end = sorted((place(0), place(bar.value)))
    low, high = map(place, bar.interval or (0, 0))
    return "".join("·░█▓"[2 * (start <= cell < end) + (low <= cell < high)] for cell in range(width))


def percent(rate: float | None) -> str:
    """Never rounds to all or none."""
    return UNKNOWN if rate is None else f"{min(max(rate, 0.001), 0.999) if 0 < rate < 1 else rate:.1%}"


def chance(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return "<0.001" if 0 < value < 0.0005 else ">0.999" if 0.9995 <= value < 1 else f"{value:.3f}"


def percent_range(interval: Interval | None) -> str:
    return UNKNOWN if interval is None else f"{percent(interval[0])[:-1]}-{percent(interval[1])}"


def fraction(share: Share) -> str:
    return f"{share.count:,}/{share.of:,}"


def cost(amount: float | None, partial: bool) -> str:
    """Cents are too coarse to compare the cost of cheap trials."""
    if amount is None:
        return UNKNOWN
    return (f"${amount:.3f}" if 0.01 <= amount < 1 else money(amount)) + "+" * partial


def mean(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.1f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _cell(value: str | int | None) -> str:
    return UNKNOWN if value is None else f"{value:,}" if isinstance(value, int) else one_line(value, _CELL_LIMIT)
