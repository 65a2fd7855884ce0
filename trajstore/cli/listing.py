"""`trajstore ls` and `trajstore search`."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from trajstore.base.errors import DamagedStoreError
from trajstore.cli.common import emit_json, json_option, print_table, progress, say, store_argument, warn
from trajstore.query.catalog import Catalog
from trajstore.query.reader import Reader
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore_replay.present.search import Hit, search_trial
from trajstore_replay.text.display import counted, money, one_line
from trajstore_replay.text.filters import as_query
from trajstore_schemas.summary import TrialRow

# What a narrow terminal gives up, in order: a column and its new width, or 0 to leave it out.
_NARROWING = (
    ("run", 16),
    ("task", 26),
    ("try", 0),
    ("steps", 0),
    ("cost", 0),
    ("status", 0),
    ("run", 10),
    ("task", 16),
)
_LS_EPILOG = """\b
Filters (all must hold):
  verdict:stale,unknown   run:B   task:django*   outcome:none   -status:error
  steps>20   cost<0.5   note:tests_edited   violation:incomplete
  unlabelled   cause:retrieval   reviewer:NAME   WORD (in a task or run name)

\b
Examples:
  trajstore ls run.db outcome:fail unlabelled
  trajstore ls run.db --sort -cost --limit 10
"""


@contextmanager
def open_reader(db: Path) -> Iterator[Reader]:
    """Shows progress while indexing. Damage is named after the command's work, which then exits with status 3."""
    with Reader(Database(db)) as reader:
        with progress("Indexing") as update:
            reader.index(update)
        yield reader
        if damage := reader.catalog.damage():
            raise DamagedStoreError(f"{db}: {damage[0]}")


@contextmanager
def open_catalog(db: Path) -> Iterator[Catalog]:
    with open_reader(db) as reader:
        yield reader.catalog


@click.command(
    "ls", epilog=_LS_EPILOG, context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@store_argument
@click.argument("filters", metavar="[FILTER]...", nargs=-1)
@click.option("--sort", default="", metavar="FIELDS", help="Such as task,attempt, or -cost for the dearest first.")
@click.option("--limit", type=click.IntRange(min=0), metavar="N", help="List at most N trials.")
@json_option
def ls_command(db: Path, filters: tuple[str, ...], sort: str, limit: int | None, as_json: bool) -> None:
    """List trials. The outcome is a grader's word; the verdict is about the agent's evidence."""
    # A negated filter looks like an option, so unknown ones are let through and sorted out here.
    if "-h" in (str(db), *filters):
        print(click.get_current_context().get_help())
        return
    for word in (str(db), *filters):
        if word.startswith("--"):
            raise click.NoSuchOption(word, possibilities=["--sort", "--limit", "--json"])
    with open_catalog(db) as catalog:
        rows = catalog.rows(as_query(filters), sort, limit=limit)
        if as_json:
            emit_json(rows)
        elif not rows:
            total = catalog.count()
            warn(f"No trial matches, out of {total:,}." if total else "The store holds no trial.")
        else:
            _print_rows(rows)


def _print_rows(rows: list[TrialRow]) -> None:
    columns: dict[str, list[str | None]] = {
        "trial": [row.trial[:8] for row in rows],
        "run": [row.run and _shortened(row.run, 32) for row in rows],
        "task": [row.task and _shortened(row.task, 48) for row in rows],
        "try": [None if row.attempt is None else str(row.attempt) for row in rows],
        "status": [row.status and one_line(row.status, 20) for row in rows],
        "outcome": [row.outcome for row in rows],
        "verdict": [row.verdict for row in rows],
        "basis": [row.basis for row in rows],
        "steps": [str(row.steps) for row in rows],
        "cost": [money(row.cost_usd) + "+" * row.cost_partial for row in rows],
    }
    left_out = _fit(columns, shutil.get_terminal_size().columns) if sys.stdout.isatty() else []
    print_table(list(columns), zip(*columns.values(), strict=True), right=("try", "steps", "cost"))
    if left_out:
        warn(f"No room for {', '.join(left_out)}. Piped output has every column.")


def _fit(columns: dict[str, list[str | None]], room: int) -> list[str]:
    """Narrows the table until no row wraps. Returns the columns with values that it gave up."""
    from rich.cells import cell_len

    empty = [(name, 0) for name, cells in columns.items() if not any(cells)]
    left_out = []
    for name, width in [*empty, *_NARROWING]:
        if sum(max(cell_len(cell or "") for cell in {key, *cells}) + 2 for key, cells in columns.items()) - 2 <= room:
            break
        if width and name in columns:
            columns[name] = [cell and _shortened(cell, width) for cell in columns[name]]
        elif any(columns.pop(name, ())):
            left_out.append(name)
    return left_out


def _shortened(name: str, width: int) -> str:
    """Keeps both ends, since names of one family differ at the last."""
    name = one_line(name, 1000)
    return name if len(name) <= width else f"{name[: (width - 1) // 2]}…{name[-(width // 2) :]}"


@click.command("search", epilog="\b\nExample:\n  trajstore search run.db 'No module named' --where outcome:fail")
@store_argument
@click.argument("text")
@click.option("--where", default="", metavar="FILTER", help="Search only the trials that this filter of `ls` keeps.")
@json_option
def search_command(db: Path, text: str, where: str, as_json: bool) -> None:
    """Find plain text, in any letter case, in tasks, messages, reasoning, arguments and output."""
    if not text:
        raise click.UsageError("The text to find is empty.")
    with open_catalog(db) as catalog:
        rows = [row for row in catalog.rows(where) if row.status != "damaged"]
        hits: list[Hit] = []
        damage = None
        with progress("Searching") as update:
            for done, row in enumerate(rows, 1):
                try:
                    hits += search_trial(load_trial(catalog.database, row.trial), text)
                except DamagedStoreError as error:
                    damage = damage or DamagedStoreError(f"{db}: trial {row.trial[:8]} was not searched: {error}")
                update(done, len(rows))
        if as_json:
            emit_json(hits)
        else:
            for hit in hits:
                say(f"{hit.trial[:8]}  step {hit.step:<4} {hit.excerpt}")
            found_in = len({hit.trial for hit in hits})
            warn(f"{counted(len(hits), 'step')} in {found_in:,} of {counted(len(rows), 'trial')}.")
        if damage:
            raise damage
