"""`trajstore experiment`."""

from pathlib import Path

import click

from trajstore.base.userfiles import load_model
from trajstore.cli.common import PATH, emit_json, json_option, say, store_argument
from trajstore.cli.page_printing import print_page
from trajstore.cli.report import compare_runs
from trajstore.cli.run import parallel_option, print_run, retry_option, run_with_progress
from trajstore.harness.agents import make_agent
from trajstore.harness.tasks import load_tasks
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
@json_option
def experiment_command(db: Path, file: Path, jobs: int, retry_errors: bool, as_json: bool) -> None:
    """Run a baseline and its variants, each changing one mechanism, and compare each with the baseline.

    FILE is JSON, TOML or YAML, and its paths are relative to it. The same command again resumes the runs.
    """
    experiment = load_model(file, ExperimentFile)
    tasks = load_tasks([file.parent / Path(path).expanduser() for path in experiment.tasks])
    prefix = experiment.name or file.stem
    agents = {f"{prefix}/{name}": make_agent(setup, file.parent) for name, setup in experiment.setups().items()}
    results = [
        run_with_progress(db, run, agent, tasks, experiment.trials, jobs, retry_errors) for run, agent in agents.items()
    ]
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
