"""`trajstore import`."""

import os
from collections import defaultdict
from pathlib import Path

import click

from trajstore.base.errors import TrajstoreError
from trajstore.base.parallel import workers
from trajstore.cli.common import (
    PATH,
    cluster_option,
    emit_json,
    jobs_option,
    json_option,
    progress,
    quoted,
    say,
    store_argument,
    warn,
)
from trajstore.formats.registry import MODULES
from trajstore.importing.account import Account
from trajstore.importing.discovery import require_existing
from trajstore.importing.pipeline import import_logs
from trajstore.importing.preparing import Options
from trajstore.project.settings import find_settings, read_settings
from trajstore.store.database import Database
from trajstore_replay.text.display import counted
from trajstore_replay.text.secrets import Masker

_LISTED = 5
_LISTED_WARNINGS = 30
_EPILOG = """\b
Examples:
  trajstore import run.db logs/
  trajstore import run.db ~/.claude/projects --mask
  trajstore import run.db trajectories/ report.json --run baseline

\b
Exit status:
  0  every log was read
  1  a log could not be read, or none was found
  2  wrong call or unusable store
"""


@click.command("import", epilog=_EPILOG)
@store_argument
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
@click.option("--run", metavar="NAME", help="The run's name. By default: the log's job, or its agent and model.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(sorted(MODULES), case_sensitive=False),
    metavar="FORMAT",
    help=f"Read every file as one of: {', '.join(sorted(MODULES))}. By default it is detected.",
)
@click.option("--settings", type=PATH, metavar="FILE", help="Project settings. By default: those of this folder.")
@click.option("--mask", is_flag=True, help="Mask API keys, tokens and private keys before they are stored.")
@click.option("--mask-pattern", "patterns", multiple=True, metavar="REGEX", help="Also mask this. Implies --mask.")
@jobs_option
@cluster_option
@json_option
def import_command(
    db: Path,
    paths: tuple[Path, ...],
    run: str | None,
    format_name: str | None,
    settings: Path | None,
    mask: bool,
    patterns: tuple[str, ...],
    jobs: int,
    cluster: str | None,
    as_json: bool,
) -> None:
    """Read other tools' logs and graders' reports into a store, which is made if need be.

    A PATH is a file or a folder, plain or compressed. Importing the same logs again changes nothing.
    """
    require_existing(paths)
    if run is not None and not run.strip():
        raise TrajstoreError("--run needs a name.")
    project = read_settings(settings) if settings else find_settings(Path.cwd())
    masked = (*project.mask_patterns, *patterns) if mask or patterns else None
    try:
        Masker(masked or ())
    except ValueError as error:
        raise TrajstoreError(f"{error}.") from None
    options = Options(format_name, project.policy, masked)
    with workers(jobs, cluster) as pool, Database(db, create=True) as database, progress("Importing") as update:
        account = import_logs(database, paths, run=run, options=options, workers=pool, progress=update)

    for warning in account.warnings[:_LISTED_WARNINGS]:
        warn(f"warning: {_nearby(warning)}")
    if len(account.warnings) > _LISTED_WARNINGS:
        warn(f"{counted(len(account.warnings) - _LISTED_WARNINGS, 'more warning')}; --json lists them all.")
    if as_json:
        emit_json(account)
    else:
        _print_skipped(account)
        _print_summary(account, db, project.source, masked is not None)
    if not account.ok:
        raise SystemExit(1)


def _nearby(text: str) -> str:
    """Shortens a leading path that lies in the current folder."""
    return text.removeprefix(os.path.join(os.getcwd(), ""))


def _print_skipped(account: Account) -> None:
    harmless = defaultdict(list)
    for file in account.skipped:
        if not file.failed:
            harmless[file.reason].append(_nearby(file.path))
    for reason, files in harmless.items():
        for path in files[:_LISTED]:
            say(f"skipped {path}: {reason}", dim=True)
        if len(files) > _LISTED:
            say(f"skipped {len(files) - _LISTED:,} more: {reason} (--json lists them all)", dim=True)
    for file in account.skipped:
        if file.failed:
            say(f"skipped {_nearby(file.path)}: {file.reason}", "red")


def _print_summary(account: Account, db: Path, settings: str | None, masking: bool) -> None:
    skipped = counted(len(account.skipped), "file")
    say(
        f"Imported {counted(account.imported, 'trial')}, {account.unchanged:,} unchanged, {skipped} skipped.", bold=True
    )
    if account.imported:
        say(f"  formats: {_largest(account.formats, len(MODULES))}")
    if account.runs:
        say(f"  runs: {_largest(account.runs, _LISTED)}")
    if account.superseded:
        say(f"  superseded: {counted(account.superseded, 'earlier import')} of the same logs")
    if account.reports or account.graded:
        say(f"  outcomes: {counted(account.graded, 'trial')} graded, {counted(account.reports, 'report')} read")
    if masking:
        say(f"  masked: {counted(account.masked, 'secret')} in the new trials")
    if settings and account.imported:
        say(f"  settings: {_nearby(settings)}")
    if account.imported or account.unchanged:
        say(f"Next: {quoted('trajstore', 'verify', db)}")
    elif not account.reports:
        say("No log was read. `trajstore import --help` lists the formats.")


def _largest(counts: dict[str, int], limit: int) -> str:
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    more = f", and {len(ranked) - limit:,} more" if len(ranked) > limit else ""
    return ", ".join(f"{name} ({count:,})" for name, count in ranked[:limit]) + more
