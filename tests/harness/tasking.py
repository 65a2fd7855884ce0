"""Small tasks and runs for tests."""

import json
import shlex

from tests.conftest import ROOT
from trajstore.execution.sandbox import Sandbox
from trajstore.harness.agents import key_variables, make_agent
from trajstore.harness.grading.proving import prove
from trajstore.harness.prepared_task import prepare
from trajstore.harness.runner import assignments, run_tasks
from trajstore.harness.tasks import load_task, write_example
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore_schemas.experiment import Setup

EXAMPLES = ROOT / "examples"
SOLUTION = (EXAMPLES / "tasks/shipping-01/solution/pricing.py").read_text()
WRITE_FIX = f"printf %s {shlex.quote(SOLUTION)} > pricing.py"


def shipping(folder, **changes):
    write_example(folder)
    file = folder / "task.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), **changes}))
    return folder


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def run(db, task, *, name="test", trials=1, jobs=1, off=False, mounts=(), **setup):
    """Runs in this process. Returns the rows of the run's trials."""
    sandbox = Sandbox(mounts=tuple(mounts), off=off)
    agent = make_agent(Setup(**setup), task.parent, sandbox)
    with (
        prepare([load_task(task)], sandbox, db, keys=key_variables(agent.setup)) as prepared,
        Database(db, create=True) as database,
    ):
        return run_tasks(database, name, assignments(agent, prepared), trials, jobs, lambda *progress: None).trials


def printed(db, row):
    """What the first call of a trial printed."""
    with Database(db) as database:
        trial = load_trial(database, row.trial)
        return trial.text(trial.calls[0].result.output)


def proof_of(task, *, off=False):
    with prepare([load_task(task)], Sandbox(off=off)) as prepared:
        return prove(prepared.tasks[0])
