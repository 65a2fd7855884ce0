"""`trajstore rerun`."""

import sys
from pathlib import Path

import click
from msgspec.structs import asdict

from trajstore.base.errors import TrajstoreError
from trajstore.cli.common import emit_json, json_option, say, store_argument, warn
from trajstore.cli.files import print_inexact
from trajstore.execution.rerun import recorded_check, rerun
from trajstore.query.catalog import resolve_trial
from trajstore.recording.starting import project_masker
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore.store.streams import side_stream
from trajstore_replay.log.hashing import short
from trajstore_replay.text.secrets import Masker

_EPILOG = """\b
Example:
  trajstore rerun run.db 3f2a --yes

Exit status: 0 if the result reproduced, 1 if it did not, 2 if nothing was run.
"""
_WORDS = {"passed": "passed", "failed": "failed", "none": "gave no result"}


@click.command("rerun", epilog=_EPILOG)
@store_argument
@click.argument("trial")
@click.option("--step", type=click.IntRange(min=1), metavar="N", help="This step's check.  [default: the deciding one]")
@click.option("--yes", "-y", is_flag=True, help="Run it without asking.")
@click.option("--timeout", type=click.FloatRange(min=0, min_open=True), default=600, show_default=True, help="Seconds.")
@json_option
def rerun_command(db: Path, trial: str, step: int | None, yes: bool, timeout: float, as_json: bool) -> None:
    """Run a recorded check again, on a checkout of the revision that it ran on, and record the result.

    The command and the files come from the store, and run with your rights. This is no sandbox.
    """
    with Database(db, write=True) as database:
        state = load_trial(database, resolve_trial(database, trial))
        check = recorded_check(state, step)
        warn(f"At step {check.call.step}, on {short(check.revision)}, this {_WORDS[check.result]}:\n  {check.command}")
        if not yes and not _confirmed():
            raise TrajstoreError("nothing was run. Answer y, or pass --yes, to run it.")
        masker = project_masker(state.started.workspace) or Masker()
        event, written = rerun(state, check, timeout)
        event, _ = masker.event(event)
        database.append(side_stream(state.id, "rerun"), [event])
    if as_json:
        emit_json({**asdict(event), "step": check.call.step, "withheld": written.withheld, "masked": written.masked})
    else:
        say(state.text(event.output).rstrip(), dim=True)
        verdict = "Reproduced" if event.reproduced else "Not reproduced"
        say(f"{verdict}: it {_WORDS[event.result]} now.", "green" if event.reproduced else "red", bold=True)
        if not written.exact:
            say("The checkout cannot reproduce the revision exactly:", "yellow")
            print_inexact(written)
    raise SystemExit(0 if event.reproduced else 1)


def _confirmed() -> bool:
    print("Run it on a checkout, with your rights? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin is not None and sys.stdin.readline().strip().lower() in ("y", "yes")
