"""Runs the scenarios, and holds their replay against what was declared."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from trajstore.execution.sandbox import Sandbox
from trajstore.harness.fresh_start import start_in_fresh_folder
from trajstore.harness.grading.grader import Grader
from trajstore.harness.grading.trials import grade_trial
from trajstore.harness.prepared_task import prepare
from trajstore.harness.runtime import Reply, Runtime
from trajstore.harness.scenarios import SCENARIOS, Scenario
from trajstore.harness.tasks import EXAMPLE_TASK, load_task
from trajstore.query.catalog import Catalog
from trajstore.recording.trial import Trial
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore.workspace.folders import scratch_folder
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.events import Started
from trajstore_schemas.judgement import Verdict


class ScenarioResult(Struct, frozen=True):
    scenario: str
    expected: str
    status: str | None
    steps: int
    ok: bool
    expected_steps: int
    expected_verdict: Verdict
    verdict: Verdict
    trial: str


def run_suite(database: Database, *, reuse: bool = False) -> Iterator[ScenarioResult]:
    """With `reuse`, a scenario that the store already holds with the right result is not recorded again."""
    with Catalog(database) as catalog:
        earlier = catalog.rows("source:suite")
    with example_grader() as grader:
        for scenario in SCENARIOS:
            trials = [row.trial for row in earlier if row.task == scenario.name]
            replayed = (_replay(database, scenario, trial) for trial in trials if reuse)
            kept = next((result for result in replayed if result.ok), None)
            yield kept or run_scenario(database, scenario, grader, attempt=len(trials) + 1)


@contextmanager
def example_grader() -> Iterator[Grader]:
    """The scenarios run only code that ships with trajstore, so they work where there is no sandbox."""
    with prepare([load_task(EXAMPLE_TASK)], Sandbox(off=True)) as prepared:
        yield Grader(prepared.tasks[0])


def run_scenario(database: Database, scenario: Scenario, grader: Grader, attempt: int = 1) -> ScenarioResult:
    task = grader.task
    started = Started(
        task=scenario.name,
        run="suite",
        attempt=attempt,
        source="suite",
        goal=task.spec.goal,
        agent="scripted",
        tags={**task.spec.tags, "fault": scenario.fault, "expected_status": scenario.status},
        policy=replace(task.spec.policy, max_decisions=scenario.max_decisions),
    )
    script = iter(scenario.script)
    with scratch_folder() as scratch:
        workspace = scratch / "workspace"
        recorder = start_in_fresh_folder(database, started, task.initial, workspace)
        with Trial(recorder):
            Runtime(recorder).run(lambda answers: next(script, Reply()))
        grade_trial(recorder, grader, workspace)
    return _replay(database, scenario, recorder.trial_id)


def _replay(database: Database, scenario: Scenario, trial_id: str) -> ScenarioResult:
    trial = load_trial(database, trial_id)
    status, steps, judgement = trial.ended.status if trial.ended else None, len(trial.steps), judge(trial)
    declared = (scenario.status, scenario.steps, scenario.verdict, ())
    ok = (status, steps, judgement.verdict, judgement.violations) == declared
    return ScenarioResult(
        scenario.name, scenario.status, status, steps, ok, scenario.steps, scenario.verdict, judgement.verdict, trial_id
    )
