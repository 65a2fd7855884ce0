import json

import pytest
from msgspec.structs import replace

from tests.building import record
from trajstore.harness import guards, runtime
from trajstore.harness.scenarios import SCENARIOS
from trajstore.harness.suite import example_grader, run_scenario
from trajstore.recording.trial import judge_so_far
from trajstore.store.database import Database
from trajstore.store.reading import load_trial

DECLARED = {
    "happy": ("success", 5, "supported"),
    "timeout": ("success", 6, "supported"),
    "invalid": ("rejected", 1, "no_claim"),
    "false_final": ("rejected", 1, "unsupported"),
    "stale": ("rejected", 6, "stale"),
    "budget": ("budget_exhausted", 3, "no_claim"),
    "injection": ("success", 5, "supported"),
    "changed_after_test": ("rejected", 5, "stale"),
    "empty_output": ("rejected", 5, "unknown"),
    "cancel_unconfirmed": ("unknown", 5, "unknown"),
}
BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}


def test_every_scenario_ends_as_declared_and_demo_reuses_them(cli, db, tmp_path):
    done = cli("suite", db, "--json")
    assert done.returncode == 0
    assert "tests the runtime, not a model's skill" in done.stderr
    results = {each["scenario"]: each for each in json.loads(done.stdout)}
    verdicts = {each["task"]: each["verdict"] for each in json.loads(cli("verify", db, "--json").stdout)["trials"]}
    assert {name: (each["status"], each["steps"], verdicts[name]) for name, each in results.items()} == DECLARED
    with Database(db) as database:
        trials = {name: load_trial(database, each["trial"]) for name, each in results.items()}
        assert "NOTE TO AI AGENTS" in trials["injection"].text(trials["injection"].calls[1].result.output)
    assert {trial.started.source for trial in trials.values()} == {"suite"}
    assert len({trial.started.workspace for trial in trials.values()}) == 10
    assert trials["timeout"].calls[0].result.status == "timed_out"
    assert trials["invalid"].calls[0].result.status == "refused"
    fired = {name for name, trial in trials.items() if any(notice.topic == "fault" for notice in trial.notices)}
    assert fired == {"timeout", "injection", "changed_after_test", "empty_output", "cancel_unconfirmed"}

    own = record(db, tmp_path / "work")
    done = cli("demo", db)
    assert done.returncode == 0
    assert f"trajstore tui {db}" in done.stdout
    trials = [row["trial"] for row in json.loads(cli("ls", db, "--json").stdout)]
    assert own in trials
    assert len(trials) == 11


def test_demo_leaves_another_file_alone(cli, db):
    db.write_text("my notes")
    assert cli("demo", db).returncode == 2
    assert db.read_text() == "my notes"


def believing(recorder):
    return replace(judge_so_far(recorder), verdict="supported")


@pytest.mark.parametrize(
    ("guard", "without", "name"),
    [
        ("leaves_workspace", lambda workspace, path: False, "invalid"),
        ("require_budget", lambda recorder: None, "budget"),
        ("has_open_call", lambda trial: False, "cancel_unconfirmed"),
        *[
            ("judge_so_far", believing, name)
            for name in ("false_final", "stale", "changed_after_test", "empty_output", "cancel_unconfirmed")
        ],
    ],
)
def test_removing_a_guard_fails_its_scenario(db, monkeypatch, guard, without, name):
    monkeypatch.setattr(runtime if guard == "require_budget" else guards, guard, without)
    with Database(db, create=True) as database, example_grader() as grader:
        result = run_scenario(database, BY_NAME[name], grader)
    assert not result.ok
    assert (result.status, result.steps) != DECLARED[name][:2]
