"""`trajstore rerun`."""

from pathlib import Path

import click
from msgspec.structs import asdict, replace

from trajstore.cli.common import emit_json, json_option, say, store_argument, warn
from trajstore.cli.sandbox import confirm, sandbox_options
from trajstore.cli.trial_files import print_inexact, trial_with_files
from trajstore.execution.control import run_control
from trajstore.execution.outputs import output_masker
from trajstore.execution.replays import origin_of
from trajstore.execution.rerun import recorded_check, rerun
from trajstore.execution.sandbox import Sandbox
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore.store.streams import side_stream
from trajstore_replay.log.hashing import short
from trajstore_replay.log.state import TrialState
from trajstore_schemas.afterwards import Rerun

_EPILOG = """\b
Examples:
  trajstore rerun run.db 3f2a
  trajstore rerun run.db 3f2a --control --env .venv

Exit status: 0 if the result reproduced; 1 if it did not, or the control passed; 2 if nothing was run.
"""
_WORDS = {"passed": "passed", "failed": "failed", "none": "gave no result"}


@click.command("rerun", epilog=_EPILOG)
@store_argument
@click.argument("trial")
@click.option("--step", type=click.IntRange(min=1), metavar="N", help="This step's check.  [default: the deciding one]")
@click.option("--control", is_flag=True, help="Also run it with the agent's tests but without its change.")
@json_option
@sandbox_options
def rerun_command(
    db: Path, trial: str, step: int | None, control: bool, as_json: bool, sandbox: Sandbox, yes: bool
) -> None:
    """Run a recorded check again in the sandbox, on the files that it ran on, and store the result."""
    with Database(db, write=True) as database:
        state, names = trial_with_files(database, trial)
        check = recorded_check(state, step)
        heading = f"At step {check.call.step}, on {short(check.revision)}, this {_WORDS[check.result]}:"
        confirm(sandbox, yes, [(heading, check.command)])
        event, written = rerun(state, check, sandbox)
        without = run_control(state, check, event, sandbox) if control else None
        event = replace(event, passes_without_change=without.passes if without else None)
        event = output_masker(state, sandbox).event(event)[0]
        _store(database, state, event)
    if as_json:
        emit_json(
            {**asdict(event), **names, "withheld": written.withheld, "masked": written.masked, "control": without}
        )
    else:
        say(state.text(event.output).rstrip(), dim=True)
        verdict = "Reproduced" if event.reproduced else "Not reproduced"
        say(f"{verdict}: it {_WORDS[event.result]} now.", "green" if event.reproduced else "red", bold=True)
        if event.result == "none" and sandbox.kind == "bubblewrap":
            say("If it lacks a program or a package in the sandbox, pass --env or --mount.", "yellow")
        if not written.exact:
            say("The checkout cannot reproduce the revision exactly:", "yellow")
            print_inexact(written)
        if without:
            meaning = ", so it is no evidence for the change (passes_without_change)" * bool(without.passes)
            say(
                f"Control: {without.explanation}{meaning}.", "green" if without.passes is False else "yellow", bold=True
            )
    raise SystemExit(0 if event.reproduced and not event.passes_without_change else 1)


def _store(database: Database, trial: TrialState, event: Rerun) -> None:
    """What a replay shows also goes beside its original, unless their files may differ."""
    events = [event]
    origin = origin_of(database, trial)
    if origin and not origin.is_faithful(event.step):
        warn(f"The replay's files may not be the agent's, so this is not stored for trial {origin.trial[:8]}.")
    elif origin:
        # The two have the same calls.
        position = [call.seq for call in trial.calls].index(event.event)
        events.append(replace(event, trial=origin.trial, event=load_trial(database, origin.trial).calls[position].seq))
    database.atomically(lambda: [database.append(side_stream(each.trial, "rerun"), [each]) for each in events])
