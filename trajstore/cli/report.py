"""`trajstore report`, `compare` and `plan`."""

import math
import sys
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import click

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.cli.common import PATH, emit_json, json_option, progress, store_argument, stores_argument, warn
from trajstore.cli.filters import LETS_FILTERS_THROUGH, where_option
from trajstore.cli.listing import open_reader
from trajstore.cli.page_printing import print_page
from trajstore.query.catalog import Catalog
from trajstore.query.gathering import gather
from trajstore.query.reader import Reader
from trajstore.reporting.html import as_html
from trajstore.reporting.markdown import as_markdown
from trajstore.reporting.secrets import ReportMasker
from trajstore.store.drafts import require_free
from trajstore_replay.metrics.compare import build_comparison
from trajstore_replay.metrics.plan import build_plan
from trajstore_replay.metrics.report import GROUPINGS, build_report
from trajstore_replay.present.compare_page import comparison_page
from trajstore_replay.present.page import Page
from trajstore_replay.present.plan_page import plan_page
from trajstore_replay.present.report_page import report_page
from trajstore_replay.text.display import first_few
from trajstore_schemas.report import Comparison
from trajstore_schemas.trial_row import TrialRow

_Command = TypeVar("_Command", bound=Callable[..., Any])

_ATTEMPTS = click.IntRange(1, 1_000_000)
_STANDARD_OUTPUT = Path("-")

_REPORT_EPILOG = """\b
Examples:
  trajstore report run.db
  trajstore report run.db --by task --where run:baseline
  trajstore report worker-*.db --html report.html --markdown report.md
"""
_COMPARE_EPILOG = """\b
Examples:
  trajstore compare run.db baseline variant
  trajstore compare run.db attempt:0,2 attempt:1,3 --html compare.html
  trajstore compare run.db baseline variant --where difficulty:hard
"""


def _output_options(command: _Command) -> _Command:
    html = click.option("--html", type=PATH, metavar="FILE", help="Write one self-contained page with plots.")
    markdown = click.option("--markdown", type=PATH, metavar="FILE", help="Write Markdown; - prints it.")
    return json_option(markdown(html(command)))


@click.command("report", epilog=_REPORT_EPILOG)
@stores_argument
@click.option(
    "--by",
    type=click.Choice(GROUPINGS, case_sensitive=False),
    multiple=True,
    help="Group each run's trials. Repeatable.  [default: difficulty and type]",
)
@click.option("-k", "ks", type=_ATTEMPTS, multiple=True, metavar="K", help="The k of pass@k and pass^k. Repeatable.")
@where_option
@_output_options
def report_command(dbs: tuple[Path, ...], by: tuple[str, ...], ks: tuple[int, ...], where: str, **output: Any) -> None:
    """Report pass rates, pass@k, pass^k, cost and failure causes, by run. Several stores are combined.

    A run with several agents or task versions gets an entry for each.
    """
    _check_outputs(**output)
    with progress("Reading") as update:
        found = gather(dbs, where, update)
    if not found.rows:
        warn("No trial matches." if where else "There is no trial to report on.")
    masked = ReportMasker()
    rows, labels = masked.each(found.rows), masked.each(found.labels)
    report = build_report(rows, labels, by or None, ks)
    _show(report, lambda: report_page(report, rows, labels), **output)
    if found.damage:
        raise DamagedStoreError(found.damage[0])


@click.command("compare", epilog=_COMPARE_EPILOG, context_settings=LETS_FILTERS_THROUGH)
@store_argument
@click.argument("run_a")
@click.argument("run_b")
@click.option("--seed", type=int, default=0, show_default=True, metavar="N", help="The seed of the resampling.")
@where_option
@_output_options
def compare_command(db: Path, run_a: str, run_b: str, seed: int, where: str, **output: Any) -> None:
    """Compare two runs, paired by task: B minus A. Each side is a run's name, or a filter of `ls`."""
    _check_outputs(**output)
    with open_reader(db) as reader:
        comparison, page = _compare(reader, run_a, run_b, seed, where)
        _show(comparison, lambda: page, **output)


@click.command("plan", epilog="\b\nExample:\n  trajstore plan -p 0.5 -k 3")
@click.option("-p", "--p", type=click.FloatRange(0, 1), required=True, help="One attempt's chance of success.")
@click.option("-k", "--k", type=_ATTEMPTS, required=True, metavar="K", help="The number of attempts.")
@json_option
def plan_command(p: float, k: int, as_json: bool) -> None:
    """Calculate pass@k and pass^k for k independent attempts."""
    if math.isnan(p):
        raise click.BadParameter("give a number from 0 to 1.", param_hint="-p")
    plan = build_plan(p, k)
    _show(plan, lambda: plan_page(plan), as_json)


def compare_runs(db: Path, a: str, b: str) -> tuple[Comparison, Page]:
    with open_reader(db) as reader:
        return _compare(reader, a, b, seed=0)


def _compare(reader: Reader, a: str, b: str, seed: int, where: str = "") -> tuple[Comparison, Page]:
    rows, kept = reader.catalog.rows(), set(reader.catalog.ids(where))
    masked = ReportMasker()
    rows_a, rows_b = (
        [masked(row) for row in _side(reader.catalog, rows, name) if row.trial in kept] for name in (a, b)
    )
    if not (rows_a and rows_b):
        raise TrajstoreError(f"{reader.database.name}: --where matches no trial of {b if rows_a else a!r}. Widen it.")
    comparison = build_comparison(
        masked(a), rows_a, masked(b), rows_b, lambda trial: masked(reader.trial(trial).state.started), seed
    )
    return comparison, comparison_page(comparison, rows_a, rows_b)


def _side(catalog: Catalog, rows: list[TrialRow], name: str) -> list[TrialRow]:
    """A run's exact name comes first. A bare word is no filter here, or `v1` would quietly take in `v10`."""
    if named := [row for row in rows if row.run == name]:
        return named
    problem = f"no run is named {name!r}."
    if any(sign in name for sign in ":<>="):
        try:
            if matching := catalog.rows(name):
                return matching
            problem = f"no trial matches {name!r}."
        except TrajstoreError as error:
            problem += f" Nor is it a filter: {error}"
    runs = sorted({row.run for row in rows if row.run})
    listed = first_few(get_close_matches(name, runs, n=11, cutoff=0), 10)
    hint = f"The runs are: {listed}." if runs else "It has no named run; try a filter such as attempt:1."
    raise TrajstoreError(f"{catalog.database.name}: {problem} {hint}")


def _check_outputs(as_json: bool, markdown: Path | None, html: Path | None) -> None:
    if as_json + [markdown, html].count(_STANDARD_OUTPUT) > 1 or (html and html == markdown):
        raise click.UsageError("Give each output format its own file.")
    for path in (markdown, html):
        if path and path != _STANDARD_OUTPUT and path.is_file():
            require_free(path, [], replace=True)


def _show(
    result: object, make_page: Callable[[], Page], as_json: bool, markdown: Path | None = None, html: Path | None = None
) -> None:
    if as_json:
        emit_json(result)
        if not (markdown or html):
            return
    page = make_page()
    if not as_json and _STANDARD_OUTPUT not in (markdown, html):
        print_page(page)
    for path, draw in ((markdown, as_markdown), (html, as_html)):
        if path == _STANDARD_OUTPUT:
            sys.stdout.buffer.write(draw(page).encode())
        elif path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(draw(page), encoding="utf-8")
            warn(f"Wrote {path}.")
