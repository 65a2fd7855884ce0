"""`trajstore import`."""

import json
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import click
import msgspec

from trajstore.base.errors import TrajstoreError, bad_input
from trajstore.base.home import without_home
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
from trajstore.formats.registry import MODULES, broken_plug_ins, format_named
from trajstore.importing.account import Account, FoundLogs
from trajstore.importing.discovery import LogFolder, candidates_in, require_existing
from trajstore.importing.local_logs import local_places
from trajstore.importing.pipeline import import_logs
from trajstore.importing.preparing import Options
from trajstore.importing.watching import changes
from trajstore.project.settings import find_settings, read_settings
from trajstore.store.database import Database
from trajstore_replay.text.display import counted
from trajstore_replay.text.secrets import Masker

_LISTED = 5
_LISTED_WARNINGS = 30
_EPILOG = f"""Formats: {", ".join(sorted(MODULES))}, and those of installed plug-ins.

\b
Examples:
  trajstore import run.db logs/
  trajstore import run.db --local --watch
  trajstore import run.db trajectories/ report.json --run baseline

\b
Exit status:
  0  every log was read
  1  a log could not be read, or none was found
  2  invalid arguments or an unusable store
"""


@click.command("import", epilog=_EPILOG)
@store_argument
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=PATH)
@click.option("--local", is_flag=True, help="Find your own logs in each agent's usual folders.")
@click.option("--watch", is_flag=True, help="Keep importing as logs appear and grow, until Ctrl-C.")
@click.option("--run", metavar="NAME", help="Name the run. Default: the log's job, or its agent and model.")
@click.option("--format", "format_name", metavar="FORMAT", help="Read every file as this format. Default: detect it.")
@click.option("--settings", type=PATH, metavar="FILE", help="Project settings. Default: those of this folder.")
@click.option("--mask/--no-mask", default=True, help="Mask tokens, keys and passwords before storing. Default: on.")
@click.option("--mask-pattern", "patterns", multiple=True, metavar="REGEX", help="Also mask what matches this.")
@jobs_option
@cluster_option
@json_option
def import_command(
    db: Path,
    paths: tuple[Path, ...],
    local: bool,
    watch: bool,
    run: str | None,
    format_name: str | None,
    settings: Path | None,
    mask: bool,
    patterns: tuple[str, ...],
    jobs: int,
    cluster: str | None,
    as_json: bool,
) -> None:
    """Import other tools' logs and graders' reports. The store is created if needed.

    A PATH is a file or a folder, plain or compressed. Importing the same logs again changes nothing.
    """
    if not (paths or local):
        raise click.UsageError("Give a PATH to import, or --local to find your own logs.")
    require_existing(paths)
    if run is not None and not run.strip():
        raise TrajstoreError("--run needs a name.")
    project = read_settings(settings) if settings else find_settings(Path.cwd())
    options = Options(_format(format_name), project.policy, _patterns(mask, patterns, project.mask_patterns))

    def targets() -> list[Path | LogFolder]:
        return [*filter(Path.exists, paths), *(local_places() if local else ())]

    with workers(jobs, cluster) as pool, Database(db, create=True) as database:

        def import_once() -> Account:
            chosen = targets()
            with progress("Importing") as update:
                account = import_logs(database, chosen, run=run, options=options, workers=pool, progress=update)
            account.found = _found(chosen)
            account.warnings += broken_plug_ins().values()
            return account

        if watch:
            _watch(targets, import_once, as_json, partial(_print_account, db=db, settings=project.source, local=local))
            return
        account = import_once()
    _print_warnings(account.warnings)
    if as_json:
        emit_json(account)
    else:
        _print_account(account, db, project.source, local)
    if not account.ok:
        raise SystemExit(1)


def _format(name: str | None) -> str | None:
    if name is not None:
        format_named(name.lower())
    return name and name.lower()


def _patterns(mask: bool, given: tuple[str, ...], from_settings: Sequence[str]) -> tuple[str, ...] | None:
    if given and not mask:
        raise TrajstoreError("give either --mask-pattern or --no-mask.")
    patterns = (*from_settings, *given) if mask else None
    with bad_input():
        Masker(patterns or ())
    return patterns


def _found(targets: Sequence[Path | LogFolder]) -> list[FoundLogs]:
    places = [target for target in targets if isinstance(target, LogFolder)]
    found = (FoundLogs(place.agent, str(place.folder), len(set(candidates_in(place, [])))) for place in places)
    return [logs for logs in found if logs.files]


def _watch(
    targets: Callable[[], Sequence[Path | LogFolder]],
    import_once: Callable[[], Account],
    as_json: bool,
    print_first: Callable[[Account], None],
) -> None:
    """After the first import, only what is new is printed. With --json, each account is one line."""
    said: set[object] = set()
    with suppress(KeyboardInterrupt):
        for number, _ in enumerate(changes(targets)):
            account = import_once()
            account.warnings = [warning for warning in account.warnings if warning not in said]
            account.skipped = [file for file in account.skipped if file not in said]
            said.update(account.warnings, account.skipped)
            _print_warnings(account.warnings)
            if as_json:
                if number == 0 or account.imported or account.graded or account.skipped:
                    click.echo(json.dumps(msgspec.to_builtins(account)))
            elif number == 0:
                print_first(account)
                say("Watching for changes. Press Ctrl-C to stop.")
            else:
                _print_skipped(account)
                if account.imported or account.graded:
                    grew = min(account.superseded, account.imported)
                    counts = {"new": account.imported - grew, "updated": grew, "graded": account.graded}
                    listed = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
                    say(f"{time.strftime('%H:%M:%S')} trials: {listed}")
            sys.stdout.flush()


def _print_warnings(warnings: list[str]) -> None:
    for warning in warnings[:_LISTED_WARNINGS]:
        warn(f"warning: {_nearby(warning)}")
    if len(warnings) > _LISTED_WARNINGS:
        warn(f"{counted(len(warnings) - _LISTED_WARNINGS, 'more warning')}; --json lists them all.")


def _print_account(account: Account, db: Path, settings: str | None, local: bool) -> None:
    for logs in account.found:
        say(f"{logs.agent}: {counted(logs.files, 'file')} in {without_home(logs.folder)}")
    if local and not account.found:
        say("No agent's logs were found in the usual folders. If yours are elsewhere, give their PATH.")
    _print_skipped(account)
    _print_summary(account, db, settings)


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


def _print_summary(account: Account, db: Path, settings: str | None) -> None:
    skipped = counted(len(account.skipped), "file")
    say(
        f"Imported {counted(account.imported, 'trial')}, {account.unchanged:,} unchanged, {skipped} skipped.", bold=True
    )
    if account.imported:
        say(f"  formats: {_largest(account.formats, len(account.formats))}")
    if account.runs:
        say(f"  runs: {_largest(account.runs, _LISTED)}")
    if account.superseded:
        say(f"  replaced: {counted(account.superseded, 'earlier import')} of the same logs")
    if account.reports or account.graded:
        say(f"  outcomes: {counted(account.graded, 'trial')} graded, {counted(account.reports, 'report')} read")
    if account.masked:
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
