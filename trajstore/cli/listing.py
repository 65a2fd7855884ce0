"""`trajstore ls` and `trajstore search`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from trajstore.base.errors import DamagedStoreError
from trajstore.cli.common import emit_json, json_option, progress, say, store_argument, warn
from trajstore.cli.filters import LETS_FILTERS_THROUGH, filters_argument, where_option
from trajstore.query.catalog import Catalog
from trajstore.query.reader import Reader
from trajstore.store.database import Database
from trajstore_replay.present.search import Hit, search_trial
from trajstore_replay.present.trial_list import trial_table
from trajstore_replay.text.display import counted
from trajstore_replay.text.filters import as_query

_LS_EPILOG = """\b
Filters (all must hold; a comma means "or", and a leading - means "not"):
  outcome:fail   verdict:stale,unknown   run:B   task:django*   -status:error
  failure:cut_off   test:test_fee   hint:loop   error:KeyError*   note:partial_run
  violation:incomplete   steps>20   cost<0.5   outcome:none
  unlabelled   cause:retrieval   reviewer:NAME   WORD (in a task or run name)
  Also: trial, source, origin, basis, agent, model, difficulty, type, fault,
  attempt, tool_calls, tokens_in, tokens_out, seconds.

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


@click.command("ls", epilog=_LS_EPILOG, context_settings=LETS_FILTERS_THROUGH)
@store_argument
@filters_argument
@click.option(
    "--sort",
    default="",
    metavar="FIELDS",
    help="Sort by these, such as task,attempt, or -cost for the most expensive first.",
)
@click.option("--limit", type=click.IntRange(min=0), metavar="N", help="List at most N trials.")
@json_option
def ls_command(db: Path, filters: tuple[str, ...], sort: str, limit: int | None, as_json: bool) -> None:
    """List trials. The outcome comes from a grader. The verdict says whether the agent's checks back its claim."""
    with open_catalog(db) as catalog:
        rows = catalog.rows(as_query(filters), sort, limit=limit)
        if as_json:
            emit_json(rows)
        elif not rows:
            total = catalog.count()
            warn(f"No trial matches, out of {total:,}." if total else "The store holds no trial.")
        else:
            from trajstore.cli.page_printing import print_fitted

            table = trial_table(rows)
            print_fitted(table, optional=("try", "steps", "cost", "status", "run", "hints", "failure"))
            if table.note:
                warn(table.note)


@click.command("search", epilog="\b\nExample:\n  trajstore search run.db 'No module named' --where outcome:fail")
@store_argument
@click.argument("text")
@where_option
@json_option
def search_command(db: Path, text: str, where: str, as_json: bool) -> None:
    """Find text in tasks, messages, reasoning, arguments and output, ignoring case."""
    if not text:
        raise click.UsageError("The text to find is empty.")
    with open_reader(db) as reader:
        trials = reader.catalog.ids(f"{where} -status:damaged")
        hits: list[Hit] = []
        damage = None
        with progress("Searching") as update:
            for done, trial in enumerate(trials, 1):
                try:
                    hits += search_trial(reader.trial(trial).state, text)
                except DamagedStoreError as error:
                    damage = damage or DamagedStoreError(f"{db}: trial {trial[:8]} was not searched: {error}")
                update(done, len(trials))
        if as_json:
            emit_json(hits)
        else:
            for hit in hits:
                say(f"{hit.trial[:8]}  step {hit.step:<4} {hit.excerpt}")
            found_in = len({hit.trial for hit in hits})
            warn(f"{counted(len(hits), 'step')} in {found_in:,} of {counted(len(trials), 'trial')}.")
        if damage:
            raise damage
