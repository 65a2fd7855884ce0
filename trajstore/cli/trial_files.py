"""`trajstore diff` and `trajstore checkout`."""

from pathlib import Path

import click
import msgspec

from trajstore.cli.common import PATH, emit_json, json_option, say, store_argument, warn
from trajstore.cli.summary import DIFF_COLOURS
from trajstore.execution.replays import latest_replay, with_files
from trajstore.query.catalog import resolve_trial
from trajstore.query.stored_trial import require_step
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore.workspace.checkout import CheckedOut, check_out
from trajstore_replay.log.hashing import short
from trajstore_replay.log.state import TrialState
from trajstore_replay.present.diffs import FileDiff, diff_steps, signed_lines
from trajstore_replay.text.display import counted
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.afterwards import Replayed

_STEP = click.IntRange(min=0)
_DIFF_EPILOG = """\b
Examples:
  trajstore diff run.db 3f2a
  trajstore diff run.db 3f2a 4 6
  trajstore diff run.db 3f2a --since-evidence
"""


@click.command("diff", epilog=_DIFF_EPILOG)
@store_argument
@click.argument("trial")
@click.argument("start", metavar="[FROM", type=_STEP, default=0)
@click.argument("end", metavar="TO]", type=_STEP, required=False)
@click.option("--since-evidence", is_flag=True, help="Start at the step of the check that decided the verdict.")
@json_option
def diff_command(db: Path, trial: str, start: int, end: int | None, since_evidence: bool, as_json: bool) -> None:
    """Show what changed from step FROM to step TO. By default: from the start (0) to the end.

    An imported trial uses its latest replay, or else its logged edits.
    """
    with Database(db) as database:
        state = load_trial(database, trial_id := resolve_trial(database, trial))
        replayed = None if state.hashed else latest_replay(database, trial_id)
        state = load_trial(database, replayed.replay) if replayed else state
        names = _announced(trial_id, replayed)
        require_step(state, start, end)
        end = len(state.steps) if end is None else end
        if since_evidence:
            if start:
                raise click.UsageError("Give FROM or --since-evidence, not both.")
            start = judge(state).evidence_step or 0
            if not start:
                warn("No check decided the verdict, so this is everything since the start.")
        if start > end and not state.hashed:
            raise click.UsageError("Logged edits cannot be reversed: FROM must not be after TO.")
        diffs = diff_steps(state, start, end)
    if as_json:
        basis = "hashed" if state.hashed else "inferred"
        emit_json({**names, "basis": basis, "from": start, "to": end, "files": diffs})
        return
    if not state.hashed:
        warn("Inferred from the log's calls: no file was hashed.")
    if not diffs:
        warn(f"Nothing changed between steps {start} and {end}.")
    print_diffs(diffs)


def print_diffs(diffs: list[FileDiff]) -> None:
    for diff in diffs:
        say(f"{diff.change} {diff.path}" + (f" (step {diff.step})" if diff.step else ""), bold=True)
        for sign, line in signed_lines(diff.diff):
            say(line, DIFF_COLOURS.get(sign))


@click.command("checkout", epilog="\b\nExample:\n  trajstore checkout run.db 3f2a before-the-edit --step 4")
@store_argument
@click.argument("trial")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--step", type=_STEP, metavar="N", help="The state after this step; 0 is the start.  [default: the end]")
@json_option
def checkout_command(db: Path, trial: str, folder: Path, step: int | None, as_json: bool) -> None:
    """Write a trial's files, byte for byte, into an empty folder.

    An imported trial uses its latest replay.
    """
    with Database(db) as database:
        state, names = trial_with_files(database, trial)
        require_step(state, step)
        written = check_out(state, state.files_at(step), folder)
    revision = state.revision_at(step)
    if as_json:
        emit_json({**names, "revision": revision, "exact": written.exact, **msgspec.to_builtins(written)})
        return
    say(f"Wrote {counted(written.files, 'file')} of revision {short(revision)} to {folder}.")
    print_inexact(written)


def trial_with_files(database: Database, name: str) -> tuple[TrialState, dict[str, str | None]]:
    """The trial or its replay, with the ids of both for --json."""
    state, replayed = with_files(database, trial_id := resolve_trial(database, name))
    return state, _announced(trial_id, replayed)


def _announced(trial_id: str, replayed: Replayed | None) -> dict[str, str | None]:
    if replayed:
        warn(f"Using the files of replay {replayed.replay[:8]} of trial {replayed.trial[:8]} ({replayed.fidelity}).")
    return {"trial": trial_id, "replay": replayed.replay if replayed else None}


def print_inexact(written: CheckedOut) -> None:
    for path, why in written.withheld.items():
        say(f"  not written: {path} (hashed but not stored: {why})", "yellow")
    for path in written.masked:
        say(f"  masked: {path} (its secrets were replaced)", "yellow")
