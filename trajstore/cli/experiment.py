"""`trajstore experiment`."""

from pathlib import Path

import click

from trajstore.base.userfiles import load_model
from trajstore.cli.agent_options import parallel_option, retry_option
from trajstore.cli.common import PATH, emit_json, json_option, say, store_argument, warn
from trajstore.cli.page_printing import print_page
from trajstore.cli.report import compare_runs
from trajstore.cli.run import print_run, run_with_progress
from trajstore.cli.sandbox import mount_option, no_sandbox_option
from trajstore.execution.sandbox import Sandbox
from trajstore.harness.agents import key_variables, make_agent
from trajstore.harness.prepared_task import prepare
from trajstore.harness.runner import assignments
from trajstore.harness.tasks import load_tasks
from trajstore.store.database import Database
from trajstore_schemas.experiment import ExperimentFile

_EPILOG = """\b
Example:
  trajstore experiment run.db experiment.toml --jobs 4

\b
  tasks = ["tasks"]
  trials = 5
  [baseline]
  agent_cmd = "./agent.sh"
  [variants.short]
  budget = { max_decisions = 4 }
"""


@click.command("experiment", epilog=_EPILOG)
@store_argument
@click.argument("file", type=PATH)
@parallel_option
@retry_option
@mount_option
@no_sandbox_option
@json_option
def experiment_command(
    db: Path, file: Path, jobs: int, retry_errors: bool, mounts: tuple[Path, ...], no_sandbox: bool, as_json: bool
) -> None:
    """Run a baseline and its variants, and compare each variant with the baseline.

    FILE is JSON, TOML or YAML, and its paths are relative to it. Repeat the command to resume the runs.
    """
    experiment = load_model(file, ExperimentFile)
    tasks = load_tasks([file.parent / Path(path).expanduser() for path in experiment.tasks])
    prefix = experiment.name or file.stem
    sandbox, setups = Sandbox(mounts=mounts, off=no_sandbox), experiment.setups()
    agents = {f"{prefix}/{name}": make_agent(setup, file.parent, sandbox) for name, setup in setups.items()}
    with prepare(tasks, sandbox, db, keys=key_variables(*setups.values()), announce=warn) as prepared:
        runs = {run: assignments(agent, prepared) for run, agent in agents.items()}
        with Database(db, create=True) as database:
            results = [run_with_progress(database, *run, experiment.trials, jobs, retry_errors) for run in runs.items()]
    baseline, *variants = agents
    compared = [compare_runs(db, baseline, run) for run in variants]
    if as_json:
        emit_json({"runs": results, "comparisons": [comparison for comparison, _ in compared]})
        return
    for result in results:
        print_run(result)
    for _, page in compared:
        say()
        print_page(page)
