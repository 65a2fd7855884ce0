import pytest

from tests.importing.logs import Transcript, imported, listed, save
from trajstore_schemas.base import Usage

CONVERTED = {
    "schema_version": "ATIF-v1.6",
    "agent": {"name": "claude-code"},
    "steps": [
        {"step_id": 1, "source": "user", "message": "Sort it."},
        {"step_id": 2, "source": "agent", "message": "Ok."},
    ],
}


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "job" / "result.json", {"n_total_trials": 1, "stats": {}})
    save(tmp_path / "job" / "config.json", {"job_name": "nightly", "jobs_dir": "jobs"})
    return tmp_path / "job" / "sort__x1"


def write_trial(folder, **result):
    config = {"trial_name": folder.name, "trials_dir": "/jobs/nightly", "task": {"path": "tasks/sort"}}
    usual = {"task_name": "sort", "trial_name": folder.name, "agent_info": {"name": "claude-code"}, "config": config}
    save(folder / "config.json", config)
    save(folder / "result.json", usual | result)
    save(folder / "agent" / "trajectory.json", CONVERTED)
    save(folder / "agent" / "claude-code.txt", Transcript().run("make").run("make test").streamed())
    save(folder / "verifier" / "reward.txt", [1])


def test_a_job_gives_each_trial_once_from_its_native_log(db, folder):
    write_trial(folder, verifier_result={"rewards": {"reward": 1.0}}, agent_result={"n_input_tokens": 7})
    account = imported(db, folder.parent)
    [(trial, attached)] = listed(db)
    assert (account.imported, account.skipped, account.warnings) == (1, [], [])
    assert (trial.started.run, trial.started.task, trial.started.goal) == ("nightly", "sort", "Sort it.")
    assert (len(trial.calls), trial.ended.usage, attached.grade.passed, attached.attempt) == (2, Usage(7), True, 1)


def test_a_verifier_that_timed_out_gives_no_outcome(db, folder):
    write_trial(folder, exception_info={"exception_type": "VerifierTimeoutError"})
    imported(db, folder)
    [(trial, attached)] = listed(db)
    assert (trial.ended.status, attached.grade) == ("error", None)


def test_a_killed_trial_falls_back_on_what_is_there(db, folder):
    write_trial(folder)
    (folder / "result.json").unlink()
    (folder / "agent" / "claude-code.txt").write_text("claude: command not found\n")
    imported(db, folder)
    [(trial, _)] = listed(db)
    assert (trial.started.task, trial.steps[0].decision.text) == ("sort", "Ok.")


@pytest.mark.parametrize("order", [1, -1])
def test_a_part_imported_alone_is_not_a_second_trial(db, folder, order):
    write_trial(folder)
    for path in [folder / "agent" / "trajectory.json", folder][::order]:
        imported(db, path)
    assert [(trial.started.source, attached.run) for trial, attached in listed(db)] == [("harbor", None)]


@pytest.mark.parametrize("resumed", [False, True])
def test_the_steps_of_a_task_are_told_once_each(db, folder, resumed):
    first = Transcript().run("make").say("Built.")
    save(folder / "steps/one/agent/sessions/projects/p/s.jsonl", first)
    second = first.line("user", "Fix it.") if resumed else Transcript("s2", start=10)
    save(folder / "steps/two/agent/sessions/projects/p/s.jsonl", second.run("make test"))
    (folder / "artifacts").mkdir()
    (folder / "artifacts/broken.json").write_text("{")
    steps = [
        {"step_name": "one", "agent_result": {"n_input_tokens": 3}},
        {"step_name": "two", "exception_info": {"exception_type": "AgentTimeoutError"}},
    ]
    save(folder / "result.json", {"task_name": "sort", "trial_name": "x", "agent_info": {}, "step_results": steps})
    assert imported(db, folder).skipped == []
    [(trial, _)] = listed(db)
    assert [call.call.actions[0].command for call in trial.calls] == ["make", "make test"]
    assert (trial.ended.status, trial.ended.usage) == ("budget_exhausted", Usage(3))


def test_a_trial_imported_while_it_ran_is_superseded(db, folder):
    write_trial(folder)
    (folder / "result.json").unlink()
    save(folder / "agent" / "claude-code.txt", Transcript().run("make").streamed())
    imported(db, folder)
    write_trial(folder, started_at="2025-12-31T23:59:00Z")
    imported(db, folder)
    assert [len(trial.calls) for trial, _ in listed(db)] == [2]
