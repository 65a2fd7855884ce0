"""`trajstore run`."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import interrupt_on_termination
from trajstore.base.userfiles import read_text, validate
from trajstore.cli.common import PATH, emit_json, json_option, print_table, quoted, say, store_argument, warn
from trajstore.cli.model_settings import model_setting
from trajstore.harness.agents import Agent, make_agent
from trajstore.harness.runner import RunResult, is_unexpected_error, run_tasks
from trajstore.harness.tasks import Task, load_tasks
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial
from trajstore_replay.metrics.attempts import passes
from trajstore_replay.text.display import counted, one_line
from trajstore_schemas.experiment import Setup
from trajstore_schemas.summary import TrialRow

_EPILOG = """\b
Examples:
  trajstore run run.db tasks/ --agent-cmd ./agent.sh --trials 5 --jobs 4
  trajstore run run.db tasks/ --agent my_agent.py:solve --run baseline
  trajstore run run.db tasks/ --model NAME --endpoint URL --set temperature=0

The same command again resumes the run. The exit status is 0 once every trial is recorded, whatever the outcomes.
This is no sandbox: the agent runs with your rights.
"""

parallel_option = click.option(
    "--jobs", "-j", type=click.IntRange(1, 256), default=1, metavar="N", help="Run N trials at once."
)
retry_option = click.option(
    "--retry-errors", is_flag=True, help="Run the trials that ended in `error` again. Reports name them as retried."
)


@click.command("run", epilog=_EPILOG)
@store_argument
@click.argument("paths", metavar="TASK...", nargs=-1, required=True, type=PATH)
@click.option("--agent-cmd", metavar="CMD", help="The agent is this shell command.")
@click.option("--agent", metavar="MODULE:FUNCTION", help="The agent is this Python function of (trial, goal).")
@click.option("--model", metavar="NAME", help="The agent is the built-in tool loop, with this model.")
@click.option("--trials", type=click.IntRange(1, 10_000), default=1, metavar="N", help="Trials of each task.")
@click.option("--run", metavar="NAME", help="The run's name.  [default: the agent's, with a hash of its setup]")
@parallel_option
@retry_option
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A setting of the agent. Repeatable.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Replaces the tasks' limit.  [default: theirs, or 3600]")
@click.option("--max-decisions", type=int, metavar="N", help="Replaces the tasks' limit.")
@click.option("--max-cost", type=float, metavar="USD", help="Replaces the tasks' limit.")
@click.option("--endpoint", metavar="URL", help="Loop: the base address of an OpenAI-compatible API.")
@click.option("--api-key-env", metavar="NAME", help="Loop: the variable with the key.  [default: OPENAI_API_KEY]")
@click.option("--prompt-file", type=PATH, metavar="FILE", help="Loop: the system prompt.")
@click.option("--tool", "tools", multiple=True, metavar="NAME", help="Loop: offer only these tools. Repeatable.")
@click.option("--gate", is_flag=True, help="Loop: hand a rejected claim back, instead of ending the trial.")
@click.option("--price-in", type=float, metavar="USD", help="Loop: the price of a million input tokens.")
@click.option("--price-out", type=float, metavar="USD", help="Loop: the price of a million output tokens.")
@json_option
def run_command(
    db: Path,
    paths: tuple[Path, ...],
    trials: int,
    run: str | None,
    jobs: int,
    retry_errors: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run an agent on each task, in a fresh folder each time, and grade what it leaves.

    TASK is a task file, its folder, or a folder of such folders.
    """
    tasks = load_tasks(paths)
    agent = make_agent(_setup(**options), Path())
    result = run_with_progress(db, run or agent.default_run, agent, tasks, trials, jobs, retry_errors)
    if as_json:
        emit_json(result)
    else:
        print_run(result)
        say(f"Next: {quoted('trajstore', 'report', db)}, or {quoted('trajstore', 'tui', db)}", dim=True)


def run_with_progress(
    db: Path, run: str, agent: Agent, tasks: Sequence[Task], trials: int, jobs: int, retry_errors: bool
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
    with Database(db, create=True) as database:
        try:
            result = run_tasks(database, run, agent, tasks, trials, jobs, tell, retry_errors=retry_errors)
        except KeyboardInterrupt:
            warn("The same command resumes this run.")
            raise
    _warn_of_blind_spots(result.trials, agent, tasks)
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
    say(f"{result.run}: {counted(result.ran, 'trial')} run now, {result.kept} finished before.", bold=True)


def _setup(
    settings: tuple[str, ...],
    timeout: float | None,
    max_decisions: int | None,
    max_cost: float | None,
    prompt_file: Path | None,
    tools: tuple[str, ...],
    **given: Any,
) -> Setup:
    given["budget"] = {"max_seconds": timeout, "max_decisions": max_decisions, "max_cost_usd": max_cost}
    given.update(settings=dict(map(model_setting, settings)), tools=tools or None)
    given["prompt"] = None if prompt_file is None else read_text(prompt_file)
    setup = validate(Path("options"), given, Setup)
    if fault := setup.fault():
        for key in ("agent_cmd", "agent", "model", "endpoint", "api_key_env", "gate", "price_in", "price_out"):
            fault = " ".join(
                f"--{word.replace('_', '-')}" if word.rstrip(",") == key else word for word in fault.split()
            )
        raise TrajstoreError(f"{fault}.")
    return setup


def _described(database: Database, trial_id: str) -> str:
    trial, grade = load_trial(database, trial_id), load_attachments(database, trial_id).grade
    assert trial.ended is not None and grade is not None
    outcome = {True: "pass", False: "fail", None: "no outcome"}[grade.passed]
    line = f"{trial_id[:8]} {trial.started.task} #{trial.started.attempt}: {trial.ended.status}, grader: {outcome}"
    causes = [trial.ended.detail] * (trial.ended.status == "error") + [grade.output] * (grade.passed is None)
    last_lines = (trial.text(cause).strip().rpartition("\n")[2] for cause in causes)
    return line + "".join(f" ({one_line(cause, 200)})" for cause in last_lines if cause)


def _warn_of_blind_spots(rows: list[TrialRow], agent: Agent, tasks: Sequence[Task]) -> None:
    if errors := sum(map(is_unexpected_error, rows)):
        warn(
            f"{counted(errors, 'trial')} ended in an error, and errors stay in the count. If the cause lay outside the"
            " agent, mend it and add --retry-errors."
        )
    needs_evidence = any("current_revision_evidence" in row.criteria for row in rows)
    silent = all(row.verdict == "no_claim" and row.status in ("finished", "rejected") for row in rows)
    if agent.setup.agent_cmd and needs_evidence and silent:
        warn(
            "No trial made a claim, so none meets current_revision_evidence. An agent command gives evidence with"
            " `trajstore exec -- CHECK` and `trajstore claim TEXT`; for one that cannot, drop that criterion."
        )
    limited = agent.setup.budget.max_cost_usd or any(task.spec.budget.max_cost_usd for task in tasks)
    if limited and all(row.cost_usd is None for row in rows):
        warn("No trial recorded a cost, so the cost budget was not enforced.")
