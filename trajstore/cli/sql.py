"""`trajstore sql`."""

import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import click

from trajstore.base.spreadsheet import write_csv
from trajstore.cli.common import emit_json, json_option, print_table, say, store_argument, warn
from trajstore.cli.listing import open_reader
from trajstore.query.reader import Reader
from trajstore.query.sql import Queries, needs_catalog
from trajstore.store.database import Database
from trajstore_replay.text.display import one_line

_EPILOG = """\b
Examples:
  trajstore sql run.db
  trajstore sql run.db "select verdict, count(*) from trials group by 1"
  trajstore sql run.db "select trial, full_text(output) from results" --json
"""
_LONGEST_CELL = 200


@click.command("sql", epilog=_EPILOG)
@store_argument
@click.argument("query", required=False)
@click.option("--csv", "as_csv", is_flag=True, help="Print the result as CSV.")
@json_option
def sql_command(db: Path, query: str | None, as_csv: bool, as_json: bool) -> None:
    """Run one read-only query. Without a query, list the tables and views.

    Views show a long text as {"blob":...}. Use full_text(column) to read it.
    """
    if as_csv and as_json:
        raise click.UsageError("Give either --csv or --json.")
    computed = needs_catalog(query or "")
    with open_reader(db) if computed else Reader(Database(db)) as reader, closing(Queries(reader.database)) as queries:
        if query is None:
            tables = queries.describe()
            emit_json(tables) if as_json else say("\n".join(f"{name}: {', '.join(tables[name])}" for name in tables))
            return
        queries.compute(reader, computed)
        columns, rows = queries.run(query)
        if as_json:
            names = _apart(columns)
            emit_json([dict(zip(names, row, strict=True)) for row in rows])
        elif as_csv:
            write_csv(sys.stdout, columns, rows)
        elif cells := [[one_line(c, _LONGEST_CELL) if isinstance(c, str) else c for c in row] for row in rows]:
            print_table([one_line(column) for column in columns], cells)
        else:
            warn("No rows.")


def _apart(columns: list[str]) -> list[str]:
    """A join can give two columns one name, and a JSON object would keep only the last."""
    names: list[str] = []
    for column in columns:
        numbered = (f"{column}_{number}" for number in count(2))
        free = (name for name in numbered if name not in names and name not in columns)
        names.append(next(free) if column in names else column)
    return names
