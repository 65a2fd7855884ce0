"""`trajstore bisect`."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from msgspec.structs import asdict, replace

from trajstore.base.errors import TrajstoreError
from trajstore.cli.common import FOLDER, PATH, emit_json, json_option, progress, quoted, say, store_argument, warn
from trajstore.cli.sandbox import confirm, sandbox_options
from trajstore.cli.trial_files import print_diffs, trial_with_files
from trajstore.execution.bisecting import Bisection, RevisionCheck, command_check
from trajstore.execution.installed import installed_copies
from trajstore.execution.outputs import output_masker
from trajstore.execution.replays import origin_of
from trajstore.execution.rerun import recorded_check
from trajstore.execution.sandbox import Sandbox
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments
from trajstore.store.streams import side_stream
from trajstore.workspace.checkout import differing_paths
from trajstore_replay.log.state import TrialState
from trajstore_replay.present.by_running import SHOWN_BY_RUNNING, bisection_text
from trajstore_replay.present.diffs import diff_steps
from trajstore_replay.text.display import counted, listing

_EPILOG = """\b
Examples:
  trajstore bisect run.db 3f2a --overlay hidden-tests -- python -m pytest tests/test_fees.py
  trajstore bisect run.db 3f2a --task tasks/shipping

Exit status: 0 with an answer, 1 if the check is flaky, 2 if it gave no result.
"""
_COLOURS = {"broke": "red", "never_passed": "red", "flaky": "yellow"}
_LINES_OF_OUTPUT = 8


@click.command("bisect", epilog=_EPILOG)
@store_argument
@click.argument("trial")
@click.argument("command", metavar="[-- CMD...]", nargs=-1)
@click.option(
    "--overlay", type=FOLDER, metavar="DIR", help="Copy these files, such as hidden tests, over each revision."
)
@click.option("--task", type=PATH, metavar="TASK", help="Use this task's grader as the check.")
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Confirm each side of the boundary N times.  [default: 1]",
)
@json_option
@sandbox_options
def bisect_command(
    db: Path,
    trial: str,
    command: tuple[str, ...],
    overlay: Path | None,
    task: Path | None,
    repeat: int,
    as_json: bool,
    sandbox: Sandbox,
    yes: bool,
) -> None:
    """Run a check over a trial's revisions, and name the step that broke or fixed it.

    Without CMD or --task, it runs the agent's own deciding check. An imported trial needs a replay first.
    """
    if command and task:
        raise click.UsageError("Give CMD or --task, not both.")
    with Database(db, write=True) as database:
        state, names = trial_with_files(database, trial)
        with _check(database, state, command, task, sandbox, yes) as check, progress("Bisecting") as update:
            bisection = Bisection(state, check, overlay)
            found = bisection.find(repeat, update)
        origin = origin_of(database, state)
        found = replace(found, exact=found.exact and (origin is None or origin.is_faithful()))
        found = output_masker(state, sandbox).event(found)[0]
        events = [found, replace(found, trial=origin.trial, replay=state.id)] if origin else [found]
        database.atomically(lambda: [database.append(side_stream(each.trial, "bisect"), [each]) for each in events])
        diffs = diff_steps(state, found.step - 1, found.step) if found.step else []
        diffs = [diff for diff in diffs if diff.path in found.paths]
        if found.pattern in ("always_passed", "never_passed") and not task:
            _warn_of_installed_copies(state, sandbox)
    if as_json:
        emit_json(asdict(found) | names | {"diff": diffs})
        raise SystemExit(int(found.pattern == "flaky"))
    say(bisection_text(found, state.text(found.command)), _COLOURS.get(found.pattern, "green"), bold=True)
    say(f"{SHOWN_BY_RUNNING.capitalize()}: {counted(found.runs, 'run')}.", dim=True)
    if bisection.inexact:
        say(f"The store lacks the exact content of {listing(sorted(bisection.inexact))}.", "yellow")
    print_diffs(diffs)
    if found.pattern in ("broke", "never_passed") and (output := state.text(found.output).strip()):
        say("The failing check ends with:", bold=True)
        say("\n".join(f"  | {line}" for line in output.split("\n")[-_LINES_OF_OUTPUT:]), dim=True)
    if found.step:
        warn(f"Next: {quoted('trajstore', 'show', db, str(names['trial'])[:8], '--step', found.step)}")
    raise SystemExit(int(found.pattern == "flaky"))


def _warn_of_installed_copies(trial: TrialState, sandbox: Sandbox) -> None:
    if copies := installed_copies(trial, differing_paths(trial.files_at(0), trial.files_at()), sandbox):
        warn(f"The check may have used the installed copy of {listing(list(copies))}. See --setenv PYTHONPATH=...")


@contextmanager
def _check(
    database: Database, trial: TrialState, command: tuple[str, ...], task: Path | None, sandbox: Sandbox, yes: bool
) -> Iterator[RevisionCheck]:
    """The check, once the user has agreed to it."""
    heading = f"On the revisions of trial {trial.id[:8]}:"
    if task:
        # Loaded late: it brings pydantic.
        from trajstore.harness.grading.bisecting import grader_check
        from trajstore.harness.prepared_task import prepare
        from trajstore.harness.tasks import load_task

        loaded = load_task(task)
        confirm(sandbox, yes, [(heading, shlex.join(loaded.spec.grader))])
        with prepare([loaded], sandbox, Path(database.path), announce=warn) as prepared:
            yield grader_check(trial, prepared.tasks[0], load_attachments(database, trial.id).grade)
        return
    if command:
        # One word with spaces in it is a shell's command line.
        text, recorded = command[0] if len(command) == 1 else shlex.join(command), None
    else:
        try:
            recorded = recorded_check(trial, None)
        except TrajstoreError:
            raise TrajstoreError(f"trial {trial.id[:8]} ran no check. Give one after --, or give --task.") from None
        text = recorded.command
    confirm(sandbox, yes, [(heading, text)])
    yield command_check(text, trial, sandbox, recorded)
