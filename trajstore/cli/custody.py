"""`trajstore seal`, `backup` and `salvage`."""

import sys
from pathlib import Path

import click

from trajstore.cli.common import PATH, emit_json, json_option, progress, quoted, say, store_argument
from trajstore.custody.backup import backup
from trajstore.custody.salvage import Salvaged, salvage
from trajstore.store.database import Database
from trajstore.verification.seal import heads_of, seal_text
from trajstore.verification.stores import require_intact
from trajstore_replay.text.display import counted

_LISTED = 20


@click.command(
    "seal", epilog="\b\nExample:\n  trajstore seal run.db > run.seal\n  trajstore verify run.db --seal run.seal"
)
@store_argument
@json_option
def seal_command(db: Path, as_json: bool) -> None:
    """Print every stream's length and head hash, always as JSON. A damaged store is refused.

    Keep the seal in git or CI. `verify --seal` then detects deleted or rewritten events.
    """
    with Database(db) as database:
        # The heads come first, so that the check covers all that they vouch for.
        heads = heads_of(database, database.streams())
    with progress("Verifying") as update:
        require_intact(db, update)
    sys.stdout.write(seal_text(heads))


@click.command("backup", epilog="\b\nExample:\n  trajstore backup run.db monday.db")
@store_argument
@click.argument("out", type=PATH)
@json_option
def backup_command(db: Path, out: Path, as_json: bool) -> None:
    """Copy a store to a new file, even during writes, and verify the copy."""
    with progress("Verifying") as update:
        result = backup(db, out, update)
    trials, events = len(result.trials), result.integrity.events
    if as_json:
        emit_json({"out": str(out), "trials": trials, "events": events})
    else:
        say(f"Copied {counted(trials, 'trial')} ({counted(events, 'event')}) to {out}, and verified the copy.")


@click.command("salvage", epilog="\b\nExample:\n  trajstore salvage damaged.db saved.db")
@store_argument
@click.argument("out", type=PATH)
@json_option
def salvage_command(db: Path, out: Path, as_json: bool) -> None:
    """Copy every intact trial and label of a damaged store to a new one. Stop its writers first.

    DB is unchanged. If anything was lost, list it and exit with 1.
    """
    saved = salvage(db, out)
    if as_json:
        emit_json(saved)
    else:
        _print_salvaged(saved, out)
    raise SystemExit(1 if saved.lost else 0)


def _print_salvaged(saved: Salvaged, out: Path) -> None:
    say(f"Copied {counted(saved.trials, 'trial')} ({counted(saved.events, 'event')}) to {out}.")
    lines = [f"lost: {stream}: {reason}" for stream, reason in saved.lost.items()]
    lines += [f"unfinished: {trial}: it was still running, or its last events are lost" for trial in saved.unfinished]
    for line in lines[:_LISTED]:
        say(f"  {line}", "yellow")
    if len(lines) > _LISTED:
        say(f"  and {len(lines) - _LISTED:,} more; --json lists them all.")
    check = quoted("trajstore", "verify", out, "--seal")
    say(f"A completely lost trial cannot be listed here. Next: {check} FILE, if you kept a seal.", dim=True)
