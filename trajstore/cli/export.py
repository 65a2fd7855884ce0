"""`trajstore export`."""

import shutil
import sys
import tempfile
from pathlib import Path

import click
from msgspec.structs import replace

from trajstore.cli.common import PATH, emit_json, json_option, progress, say
from trajstore.export.exporting import ExportOrder, export, format_of
from trajstore.query.tables import TABLES
from trajstore_replay.text.display import counted

_EPILOG = """\b
Formats:
  store    a store with the same hashes; labels only with --labels
  jsonl    lossless JSON Lines, which `trajstore import` reads back
  atif     a folder with an ATIF file for each trial (or OUT.json, OUT.jsonl)
  csv      one table: trials, steps or labels
  parquet  a folder with all three tables

\b
Examples:
  trajstore export run.db failures.db --format store --where outcome:fail
  trajstore export workers/*.db tables --format parquet
  trajstore export run.db - --format csv --table steps
"""


@click.command("export", epilog=_EPILOG)
@click.argument("dbs", metavar="DB...", nargs=-1, required=True, type=PATH)
@click.argument("out", type=click.Path(path_type=Path, readable=False, allow_dash=True))
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["store", "jsonl", "atif", "csv", "parquet"], case_sensitive=False),
    help="By default, what OUT's ending says.",
)
@click.option("--where", default="", metavar="FILTER", help="Only the trials that this filter of `ls` keeps.")
@click.option("--labels/--no-labels", default=None, help="Include labels. By default a store and ATIF have none.")
@click.option("--table", type=click.Choice(list(TABLES)), help="The table to write as CSV. By default, trials.")
@click.option("--force", is_flag=True, help="Replace OUT if it is a file, but never a store.")
@json_option
def export_command(
    dbs: tuple[Path, ...],
    out: Path,
    format_name: str | None,
    where: str,
    labels: bool | None,
    table: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Write trials in another form. Several stores are one set. OUT may be - for standard output.

    Nothing is masked: run `trajstore redact` first if the store may hold secrets.
    """
    format_name = format_name or format_of(out)
    if table and format_name != "csv":
        raise click.UsageError("--table goes with --format csv.")
    labels = format_name not in ("store", "atif") if labels is None else labels
    request = ExportOrder(out, format_name, where.strip(), labels, table or "trials", force)
    if str(out) == "-":
        if as_json or format_name in ("store", "parquet"):
            raise click.UsageError("Only jsonl, atif and csv go to standard output, and not with --json.")
        _to_standard_output(dbs, request)
        return
    with progress("Exporting") as update:
        trials = export(dbs, request, update)
    if as_json:
        emit_json({"out": str(out), "format": format_name, "trials": trials, "labels": labels})
    else:
        say(f"Wrote {counted(trials, 'trial')} to {out} ({format_name}, {'with' if labels else 'without'} labels).")


def _to_standard_output(dbs: tuple[Path, ...], request: ExportOrder) -> None:
    with tempfile.TemporaryDirectory(prefix="trajstore-") as folder:
        path = Path(folder, "export.jsonl")
        export(dbs, replace(request, out=path))
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
