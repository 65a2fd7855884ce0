"""`trajstore export`."""

import sys
from pathlib import Path

import click
from msgspec.structs import replace

from trajstore.cli.common import emit_json, json_option, no_mask_option, progress, say, stores_argument
from trajstore.cli.filters import where_option
from trajstore.export.exporting import WRITERS, ExportOrder, export, format_of
from trajstore.project.settings import find_settings
from trajstore.query.tables import TABLES
from trajstore.workspace.folders import scratch_folder
from trajstore_replay.text.display import counted, printable

_EPILOG = """\b
Formats:
  html      one page to read offline, with an index and a link to each step
  markdown  the same, for a pull request or an issue
  tables    an SQLite file: trials, steps, calls, hints and labels
  parquet   a folder with those five tables
  csv       one of those tables
  atif      a folder with an ATIF file for each trial (or OUT.json, OUT.jsonl)
  store     a store with the same hashes
  jsonl     lossless JSON Lines, which `trajstore import` reads back

\b
Examples:
  trajstore export run.db failures.html --where outcome:fail
  trajstore export workers/*.db tables.db --format tables
  trajstore export run.db - --format csv --table steps
"""


@click.command("export", epilog=_EPILOG)
@stores_argument
@click.argument("out", type=click.Path(path_type=Path, readable=False, allow_dash=True))
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(WRITERS), case_sensitive=False),
    help="[default: from OUT's extension]",
)
@where_option
@click.option("--labels/--no-labels", default=None, help="Include labels. By default a store and ATIF have none.")
@click.option("--table", type=click.Choice(list(TABLES)), help="The table to write as CSV.  [default: trials]")
@click.option("--force", is_flag=True, help="Overwrite OUT, unless it is a store.")
@no_mask_option
@json_option
def export_command(
    dbs: tuple[Path, ...],
    out: Path,
    format_name: str | None,
    where: str,
    labels: bool | None,
    table: str | None,
    force: bool,
    no_mask: bool,
    as_json: bool,
) -> None:
    """Write the trials of one or more stores in another format. OUT may be - for standard output.

    Secrets are masked. The lossless formats, store and jsonl, refuse trials that contain one.
    """
    format_name = format_name or format_of(out)
    if table and format_name != "csv":
        raise click.UsageError("--table needs --format csv.")
    labels = format_name not in ("store", "atif") if labels is None else labels
    patterns = () if no_mask else find_settings(Path.cwd()).mask_patterns
    request = ExportOrder(out, format_name, where.strip(), labels, table or "trials", force, not no_mask, patterns)
    if str(out) == "-":
        if as_json or format_name in ("store", "parquet", "tables"):
            raise click.UsageError("Only text formats go to standard output, and not with --json.")
        _to_standard_output(dbs, request)
        return
    with progress("Exporting") as update:
        trials = export(dbs, request, update)
    if as_json:
        emit_json({"out": str(out), "format": format_name, "trials": trials, "labels": labels})
    else:
        say(f"Wrote {counted(trials, 'trial')} to {out} ({format_name}, {'with' if labels else 'without'} labels).")


def _to_standard_output(dbs: tuple[Path, ...], request: ExportOrder) -> None:
    with scratch_folder() as folder:
        path = folder / "export.jsonl"
        export(dbs, replace(request, out=path))
        with path.open("rb") as file:
            lines = (printable(line.decode()).encode() for line in file) if sys.stdout.isatty() else file
            sys.stdout.buffer.writelines(lines)
