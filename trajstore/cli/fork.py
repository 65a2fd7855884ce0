"""`trajstore fork`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from trajstore.cli.agent_options import agent_options, setup_of
from trajstore.cli.common import PATH, emit_json, json_option, print_table, say, store_argument, warn
from trajstore.cli.run import run_with_progress
from trajstore.cli.trial_files import trial_with_files
from trajstore.execution.sandbox import Sandbox
from trajstore.harness.agents import key_variables, make_agent
from trajstore.harness.forking import fork_assignment, fork_run_name, remembered_task
from trajstore.harness.prepared_task import prepare
from trajstore.harness.tasks import load_task
from trajstore.query.stored_trial import require_step
from trajstore.store.database import Database
from trajstore.workspace.folders import scratch_folder
from trajstore_replay.metrics.attempts import passes
from trajstore_replay.metrics.estimates import wilson
from trajstore_replay.present.page import percent, percent_range
from trajstore_replay.text.display import listing
from trajstore_replay.verdict.qualified import verdict_text
from trajstore_schemas.trial_row import TrialRow

_EPILOG = """\b
Examples:
  trajstore fork run.db 3f2a --step 4 --agent-cmd ./agent.sh --message "Check members too."
  trajstore fork run.db 3f2a --step 0 --step 10 --step 20 --trials 8 --model NAME --endpoint URL

The forks of each step form a run of their own. Repeat the command to resume it.
"""


@click.command("fork", epilog=_EPILOG)
@store_argument
@click.argument("trial")
@click.option(
    "--step",
    "steps",
    type=click.IntRange(min=0),
    multiple=True,
    required=True,
    metavar="N",
    help="Start after this step; 0 is the beginning. Repeatable.",
)
@click.option("--message", metavar="TEXT", help="Tell the agent this before it continues.")
@click.option("--trials", type=click.IntRange(1, 10_000), default=1, metavar="K", help="Trials from each step.")
@click.option(
    "--task", "task_path", type=PATH, metavar="TASK", help="Grade with this task.  [default: the trial's own]"
)
@agent_options
@json_option
def fork_command(
    db: Path,
    trial: str,
    steps: tuple[int, ...],
    message: str | None,
    trials: int,
    task_path: Path | None,
    run: str | None,
    jobs: int,
    retry_errors: bool,
    mounts: tuple[Path, ...],
    no_sandbox: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Start new trials from a step of an old one, with its files and conversation.

    With several steps, the pass rates show where the original went wrong.
    """
    sandbox, by_step = Sandbox(mounts=mounts, off=no_sandbox), dict[int, list[TrialRow]]()
    agent = make_agent(setup_of(**options), Path(), sandbox)
    with Database(db, write=True) as database:
        original, _ = trial_with_files(database, trial)
        require_step(original, *steps)
        task = load_task(task_path) if task_path else remembered_task(original)
        if task is None:
            warn("The trial's task is not known here, so the forks are not graded. Name it with --task.")
        with prepare([task] if task else [], sandbox, db, keys=key_variables(agent.setup), announce=warn) as prepared:
            for step in sorted(set(steps)):
                with scratch_folder() as folder:
                    assignment, inexact = fork_assignment(database, original, step, message, agent, prepared, folder)
                    if inexact:
                        warn(f"The store lacks the exact content of {listing(inexact)} at step {step}.")
                    step_run = f"{run or fork_run_name(assignment)}@{step}"
                    result = run_with_progress(database, step_run, [assignment], trials, jobs, retry_errors)
                by_step[step] = result.trials
    if as_json:
        emit_json([_described(row, original.id, step) for step, rows in by_step.items() for row in rows])
        return
    header = ("step", "trials", "passed", "pass rate", "95% interval", "verdicts", "run")
    print_table(header, [_step_row(step, rows) for step, rows in by_step.items()], right=header[:4])
    say(f"Forked from {original.id[:8]}. `trajstore ls` lists the trials of a run with run:NAME.", dim=True)


def _described(row: TrialRow, original: str, step: int) -> dict[str, object]:
    return {"trial": row.trial, "forked_from": original, "step": step, "outcome": row.outcome, "verdict": row.verdict}


def _step_row(step: int, rows: list[TrialRow]) -> tuple[object, ...]:
    counts = Counter(verdict_text(row.verdict, row.notes) for row in rows)
    verdicts = ", ".join(f"{count} {name}" for name, count in counts.most_common())
    graded = [passes(row) for row in rows if row.outcome]
    if not graded:
        return step, len(rows), None, None, None, verdicts, rows[0].run
    rate = sum(graded) / len(graded)
    interval = percent_range(wilson(rate, len(graded)))
    return step, len(rows), f"{sum(graded)}/{len(graded)}", percent(rate), interval, verdicts, rows[0].run
