"""`trajstore run`."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from trajstore.base.system import interrupt_on_termination
from trajstore.cli.agent_options import agent_options, setup_of
from trajstore.cli.common import emit_json, json_option, print_table, quoted, say, store_argument, tasks_argument, warn
from trajstore.execution.sandbox import Sandbox
from trajstore.harness.agents import key_variables, make_agent
from trajstore.harness.forking import remember_task
from trajstore.harness.prepared_task import prepare
from trajstore.harness.runner import Assignment, RunResult, assignments, is_unexpected_error, run_tasks
from trajstore.harness.tasks import load_tasks
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial
from trajstore_replay.metrics.attempts import passes
from trajstore_replay.text.display import counted, last_line, one_line
from trajstore_schemas.trial_row import TrialRow

_EPILOG = """\b
Examples:
  trajstore run run.db tasks/ --agent-cmd ./agent.sh --trials 5 --jobs 4
  trajstore run run.db tasks/ --agent my_agent.py:solve --run baseline
  trajstore run run.db tasks/ --model NAME --endpoint URL --set temperature=0

Repeat the command to resume the run. The exit status is 0 once every trial is recorded, whatever the outcomes.
"""
_SANDBOX_ADVICE = (
    " If the sandbox stopped it, start a new run: --mount shows a file that it lacks, and --no-sandbox lets it write"
    " outside its workspace and $TMPDIR."
)
_WIDER = {"off": "with --no-sandbox", "mounts": "with --mount"}


@click.command("run", epilog=_EPILOG)
@store_argument
@tasks_argument
@click.option("--trials", type=click.IntRange(1, 10_000), default=1, metavar="N", help="Trials of each task.")
@agent_options
@json_option
def run_command(
    db: Path,
    paths: tuple[Path, ...],
    trials: int,
    run: str | None,
    jobs: int,
    retry_errors: bool,
    mounts: tuple[Path, ...],
    no_sandbox: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run an agent on each task, in a sandbox with a fresh workspace, and grade the result.

    TASK is a task file or folder. The agent has the network and your environment variables, but cannot read the
    tasks' folders or other trials.
    """
    tasks, sandbox = load_tasks(paths), Sandbox(mounts=mounts, off=no_sandbox)
    agent = make_agent(setup_of(**options), Path(), sandbox)
    with prepare(tasks, sandbox, db, keys=key_variables(agent.setup), announce=warn) as prepared:
        assigned = assignments(agent, prepared)
        with Database(db, create=True) as database:
            result = run_with_progress(database, run or agent.default_run, assigned, trials, jobs, retry_errors)
    if as_json:
        emit_json(result)
    else:
        print_run(result)
        say(f"Next: {quoted('trajstore', 'report', db)}, or {quoted('trajstore', 'tui', db)}", dim=True)


def run_with_progress(
    database: Database, run: str, assigned: Sequence[Assignment], trials: int, jobs: int, retry_errors: bool
) -> RunResult:
    """Prints a line for each trial on standard error, which serves a log file as well as a terminal."""

    def tell(trial_id: str | None, done: int, total: int) -> None:
        warn(
            f"[{done}/{total}] {_described(database, trial_id)}"
            if trial_id
            else f"{run}: {counted(total, 'trial')} to run"
        )
        sys.stderr.flush()

    interrupt_on_termination()
    for task in filter(None, (each.task for each in assigned)):
        remember_task(task)
    try:
        result = run_tasks(database, run, assigned, trials, jobs, tell, retry_errors=retry_errors)
    except KeyboardInterrupt:
        warn("Repeat the command to resume this run.")
        raise
    _warn_of_blind_spots(result.trials, assigned)
    return result


def print_run(result: RunResult) -> None:
    by_task: dict[str | None, list[TrialRow]] = {}
    for row in result.trials:
        by_task.setdefault(row.task, []).append(row)
    rows = []
    for task, trials in by_task.items():
        statuses = ", ".join(f"{n} {status}" for status, n in Counter(row.status for row in trials).most_common())
        unmet = Counter(name for row in trials for name, met in row.criteria.items() if met is False)
        outcomes = [row.outcome == "pass" for row in trials if row.outcome]
        graded, passed = (sum(outcomes), sum(map(passes, trials))) if outcomes else (None, None)
        rows.append(
            (task, len(trials), graded, passed, statuses, ", ".join(f"{n} {name}" for name, n in unmet.items()))
        )
    header = ("task", "trials", "grader", "passed", "status", "criteria not met")
    print_table(header, sorted(rows), right=header[1:4])
    if wider := {_WIDER[mark] for row in result.trials if (mark := row.tags.get("sandbox", "")) in _WIDER}:
        say(f"These trials ran {' or '.join(sorted(wider))}, so the agent may have seen the answers.", "yellow")
    say(f"{result.run}: {counted(result.ran, 'trial')} run now, {result.kept} finished before.", bold=True)


def _described(database: Database, trial_id: str) -> str:
    trial, grade = load_trial(database, trial_id), load_attachments(database, trial_id).grade
    assert trial.ended is not None
    outcome = {True: "pass", False: "fail", None: "no outcome"}[grade.passed] if grade else "none"
    line = f"{trial_id[:8]} {trial.started.task} #{trial.started.attempt}: {trial.ended.status}, grader: {outcome}"
    causes = [trial.ended.detail] * (trial.ended.status == "error")
    causes += [grade.output] if grade and grade.passed is None else []
    last_lines = (last_line(trial.text(cause)) for cause in causes)
    return line + "".join(f" ({one_line(cause, 200)})" for cause in last_lines if cause)


def _warn_of_blind_spots(rows: list[TrialRow], assigned: Sequence[Assignment]) -> None:
    agent, sandbox = assigned[0].launch.agent, assigned[0].launch.sandbox
    if errors := sum(map(is_unexpected_error, rows)):
        unseen = "" if sandbox.off or agent.setup.model else _SANDBOX_ADVICE
        warn(
            f"{counted(errors, 'trial')} ended in an error. Errors count as attempts; if the agent was not at fault,"
            f" fix the cause and add --retry-errors.{unseen}"
        )
    needs_evidence = any("current_revision_evidence" in row.criteria for row in rows)
    silent = all(row.verdict == "no_claim" and row.status in ("finished", "rejected") for row in rows)
    if agent.setup.agent_cmd and needs_evidence and silent:
        warn(
            "No trial made a claim, so none meets current_revision_evidence. An agent command gives evidence with"
            " `trajstore exec -- CHECK` and `trajstore claim TEXT`; if yours cannot, remove that criterion."
        )
    limited = any(each.started.policy.max_cost_usd for each in assigned)
    if limited and all(row.cost_usd is None for row in rows):
        warn("No trial recorded a cost, so the cost budget was not enforced.")
