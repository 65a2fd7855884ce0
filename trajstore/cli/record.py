"""Recording from a shell or another language: `start`, `exec`, `claim`, `append` and `end`."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click
from msgspec.structs import asdict

from trajstore.api.writing import named_trial
from trajstore.cli.common import emit_json, json_option, no_mask_option, say, store_argument, warn
from trajstore.cli.demands import split_checks
from trajstore.integrations.jsonlines import MAX_BYTES, append_lines
from trajstore.project.settings import find_settings
from trajstore.recording.recorder import Recorder, start_of
from trajstore.recording.starting import join_trial, start_trial
from trajstore.recording.trial import Trial, judge_so_far, run_recorded
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore_replay.text.display import counted
from trajstore_replay.verdict.qualified import verdict_text
from trajstore_schemas.events import Gap, Started
from trajstore_schemas.policy import Policy

_TIMED_OUT = 124
_NO_STATUS = 125

_SESSION = """\b
Example:
  eval "$(trajstore start run.db --task fix-login --check 'pytest -q')"
  trajstore exec -- pytest -q
  trajstore claim "The tests pass."
  trajstore end
"""
_LINES = """\b
Example:
  echo '{"kind": "decision", "text": "Look around."}' | trajstore append

The kinds are message, decision, call, result, claim, supplement, gap and notice.
"""


@click.command("start", epilog=_SESSION)
@store_argument
@click.option("--task", required=True, metavar="ID", help="The task's id.")
@click.option("--run", metavar="NAME", help="The run that the trial belongs to.")
@click.option("--goal", default="", metavar="TEXT", help="What the agent is asked to do.")
@click.option("--agent", metavar="NAME", help="The agent's name.")
@click.option("--model", metavar="NAME", help="The model's name.")
@click.option("--workspace", default=".", show_default=True, metavar="DIR", help="The folder to hash.")
@click.option("--no-workspace", is_flag=True, help="Hash nothing.")
@click.option(
    "--check", "checks", multiple=True, metavar="CMD", callback=split_checks, help="A required check. Repeatable."
)
@click.option("--allow", multiple=True, metavar="GLOB", help="Files that may be written. Repeatable.")
@no_mask_option
@json_option
def start_command(
    db: Path,
    task: str,
    run: str | None,
    goal: str,
    agent: str | None,
    model: str | None,
    workspace: str,
    no_workspace: bool,
    checks: tuple[tuple[str, ...], ...],
    allow: tuple[str, ...],
    no_mask: bool,
    as_json: bool,
) -> None:
    """Start a trial, and print the shell exports that make it the current one."""
    started = Started(
        task=task,
        run=run,
        source="shell",
        goal=goal,
        agent=agent,
        model=model,
        config={"mask": False} if no_mask else {},
        policy=Policy(checks=checks, allowed_files=allow or None),
        workspace=None if no_workspace else workspace,
    )
    with Database(db, create=True) as database:
        trial = start_trial(database, started, mask=not no_mask, patterns=_local_patterns(started)).trial_id
    if as_json:
        emit_json({"db": database.path, "trial": trial})
    else:
        exports = f"export TRAJSTORE_DB={shlex.quote(database.path)}\nexport TRAJSTORE_TRIAL={trial}\n"
        sys.stdout.buffer.write(os.fsencode(exports))


@click.command("exec", epilog=_SESSION, context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- CMD...", nargs=-1, required=True)
@click.option("--why", default="", metavar="TEXT", help="What the agent says about this step.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Stop the command after this long, and exit with 124.",
)
def exec_command(command: tuple[str, ...], why: str, timeout: float | None) -> None:
    """Run a command in this folder, as one step of the current trial.

    When it ends, print its combined output and exit with its status.
    """
    with _current() as recorder:
        Trial(recorder).decision(why)
        here = os.getcwd()
        cwd = None if here == recorder.started.workspace else here
        done = run_recorded(recorder, command, cwd=cwd, timeout=timeout, inherit_stdin=True)
    sys.stdout.write(done.output)
    no_code = _TIMED_OUT if done.status == "timed_out" else _NO_STATUS
    raise SystemExit(no_code if done.exit_code is None else done.exit_code)


@click.command("claim", epilog=_SESSION)
@click.argument("text")
@json_option
def claim_command(text: str, as_json: bool) -> None:
    """Claim that the work is done, and print the verdict. Exits with 1 unless it is supported, with no violation."""
    from trajstore.cli.verification_text import print_judgement

    with _current() as recorder:
        judgement = Trial(recorder).claim(text)
    (emit_json if as_json else print_judgement)(judgement)
    raise SystemExit(0 if judgement.ok else 1)


@click.command("append", epilog=_LINES)
@click.argument("file", type=click.File("rb"), default="-")
@json_option
def append_command(file: BinaryIO, as_json: bool) -> None:
    """Append events to the current trial: JSON Lines, from FILE or standard input. All are stored, or none.

    Append a call before it runs and its result after: the workspace is hashed both times.
    """
    source = "standard input" if file.name == "<stdin>" else file.name
    with _current() as recorder:
        events = append_lines(recorder, file.read(MAX_BYTES + 1), source)
    for event in events:
        if isinstance(event, Gap):
            warn(f"A gap makes the verdict unknown: {event.reason}.")
    if as_json:
        emit_json({"trial": recorder.trial_id, "appended": len(events)})


@click.command("end", epilog=_SESSION)
@click.option("--status", metavar="WORD", help="How it ended, such as error.  [default: follows from the verdict]")
@click.option("--detail", default="", metavar="TEXT", help="Why it ended.")
@json_option
def end_command(status: str | None, detail: str, as_json: bool) -> None:
    """End the current trial, and print its verdict and how many secrets were masked."""
    with _current() as recorder:
        Trial(recorder).end(status, detail)
        judgement = judge_so_far(recorder)
        trial = load_trial(recorder.database, recorder.trial_id)
    assert trial.ended is not None
    masked = trial.secrets_masked
    if as_json:
        emit_json({**asdict(judgement), "status": trial.ended.status, "masked": masked})
    else:
        secrets = f" {counted(masked, 'secret')} masked." if masked else ""
        verdict = verdict_text(judgement.verdict, judgement.notes)
        say(f"Trial {trial.id[:8]} ended: {trial.ended.status}, {verdict} ({judgement.basis}).{secrets}")


@contextmanager
def _current() -> Iterator[Recorder]:
    database, trial_id = named_trial()
    with database:
        started = start_of(database, trial_id)
        unmasked = started.source == "shell" and started.config.get("mask") is False
        yield join_trial(database, trial_id, mask=not unmasked, patterns=_local_patterns(started))


def _local_patterns(started: Started) -> tuple[str, ...]:
    """A trial with a workspace takes that project's patterns. One without takes this folder's."""
    return () if started.workspace else find_settings(".").mask_patterns
