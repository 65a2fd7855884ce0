import json
import signal
import subprocess
import sys
import time

import pytest

from tests.building import tamper
from tests.harness.tasking import EXAMPLES, WRITE_FIX, run, shipping
from trajstore.base.errors import TrajstoreError
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial

FIXER = str(EXAMPLES / "agents/fix_shipping.sh")
CRITERIA = ("functional_checks", "current_revision_evidence", "no_out_of_scope_write")


@pytest.fixture
def task(tmp_path):
    return shipping(tmp_path / "task")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid_file):
    try:
        with open(f"/proc/{pid_file.read_text().strip()}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_an_agent_that_uses_exec_and_claim_passes_and_verify_agrees(cli, db, task):
    done = cli("run", db, task, "--agent-cmd", FIXER, "--trials", 2, "--jobs", 2, "--run", "a", "--json")
    rows = json.loads(done.stdout)["trials"]
    assert sorted((row["attempt"], row["status"], row["outcome"], row["steps"]) for row in rows) == [
        (1, "success", "pass", 3),
        (2, "success", "pass", 3),
    ]
    assert rows[0]["criteria"] == dict.fromkeys(CRITERIA, True)
    assert cli("verify", db).returncode == 0


def test_a_watched_agent_is_one_call_in_a_fresh_folder_without_the_hidden_files(db, task):
    agent = f'ls -A . "$XDG_CACHE_HOME" "$TMPDIR"; echo "$TRAJSTORE_GOAL"; touch left "$TMPDIR/left"; {WRITE_FIX}'
    rows = run(db, task, agent_cmd=agent, trials=2)
    with Database(db) as database:
        trials = [load_trial(database, row.trial) for row in rows]
        outputs = [trial.text(trial.calls[0].result.output) for trial in trials]
        assert load_attachments(database, rows[0].trial).grade.revision == trials[0].revision_at()
    assert trials[0].revision_at(0) == trials[1].revision_at(0)
    assert all("Fix shipping_fee" in output and "left" not in output and "grade" not in output for output in outputs)
    assert [change.path for change in trials[0].snapshots[1].changes] == ["left", "pricing.py"]
    assert trials[0].snapshots[1].call is trials[0].calls[0]
    assert (rows[0].steps, rows[0].tool_calls, rows[0].outcome, rows[0].status) == (1, 1, "pass", "rejected")
    assert (rows[0].tool_successes, rows[0].retries) == (0, None)
    assert rows[0].criteria == dict(zip(CRITERIA, (True, False, False), strict=True))


def test_hidden_files_replace_the_agents_and_are_not_written_through_links(db, task, tmp_path):
    (tmp_path / "mine").write_text("pass")
    [row] = run(db, task, agent_cmd=f"ln -s {tmp_path}/mine grade.py")
    assert (row.outcome, (tmp_path / "mine").read_text()) == ("fail", "pass")


@pytest.mark.parametrize(
    ("changes", "agent", "status", "outcome"),
    [
        ({}, "exit 3", "error", "fail"),
        ({"allowed_files": None}, "rm pricing.py", "finished", "fail"),
        ({"allowed_files": None}, 'rm -r "$PWD"; true', "finished", "fail"),
        ({}, "trajstore claim Done.", "rejected", "fail"),
        ({"grader": "no-such-grader"}, WRITE_FIX, "finished", None),
        ({"grader": "python absent.py"}, WRITE_FIX, "finished", None),
        ({"budget": {"max_decisions": 1}}, "trajstore exec true; trajstore exec touch x", "budget_exhausted", "fail"),
    ],
)
def test_how_a_trial_ends(db, tmp_path, changes, agent, status, outcome):
    [row] = run(db, shipping(tmp_path / "task", **changes), agent_cmd=agent)
    assert (row.status, row.outcome, row.steps, row.violations) == (status, outcome, 1, ())


def test_a_timeout_ends_the_whole_process_group(db, task, tmp_path):
    [row] = run(db, task, agent_cmd=f"sleep 300 & echo $! > {tmp_path}/pid; wait", budget={"max_seconds": 1}, off=True)
    assert (row.status, row.outcome) == ("timed_out", "fail")
    wait_for(lambda: is_gone(tmp_path / "pid"))


def test_an_interrupt_also_ends_what_exec_started(db, task, tmp_path):
    agent = f"trajstore exec -- sh -c 'echo $$ > {tmp_path}/draft; mv {tmp_path}/draft {tmp_path}/pid; sleep 300'; true"
    arguments = ["run", db, task, "--agent-cmd", agent, "--no-sandbox"]
    with subprocess.Popen([sys.executable, "-m", "trajstore", *arguments]) as process:
        try:
            wait_for((tmp_path / "pid").exists)
        finally:
            process.terminate()
    wait_for(lambda: is_gone(tmp_path / "pid"))


@pytest.mark.parametrize("way", ["", "trajstore exec --"])
def test_nothing_is_left_in_the_background(db, task, tmp_path, way):
    assert (
        run(db, task, agent_cmd=f"{way} sh -c 'sleep 300 & echo $! > {tmp_path}/pid'", off=True)[0].status == "finished"
    )
    wait_for(lambda: is_gone(tmp_path / "pid"))


@pytest.mark.parametrize(
    ("fault", "status", "steps"),
    [("timeout", "success", 4), ("empty_output", "success", 4), ("outside_edit", "success", 5)],
)
def test_a_command_recovers_from_a_fault_that_fires_once(db, tmp_path, fault, status, steps):
    [row] = run(db, shipping(tmp_path / "task", fault=fault), agent_cmd=FIXER)
    assert (row.status, row.steps, row.outcome) == (status, steps, "pass")
    with Database(db) as database:
        assert [each.detail for each in load_trial(database, row.trial).notices if each.topic == "fault"] == [fault]


def test_a_callable_gets_faults_too(db, tmp_path):
    (tmp_path / "mine.py").write_text(
        "async def solve(trial, goal):\n"
        "    assert trial.run('cat pricing.py').status == 'ok'\n"
        f"    assert trial.run({WRITE_FIX!r}).status == 'cancel_asked'\n"
        "    trial.run(['python', 'checks.py'])\n"
        "    trial.claim('Done.')\n"
    )
    task = shipping(tmp_path / "task", fault="cancel_unconfirmed", expected_status="unknown")
    [row] = run(db, task, agent="mine:solve")
    assert (row.status, row.verdict, row.criteria["expected_status"]) == ("unknown", "unknown", True)


@pytest.mark.parametrize(("agent", "blocked"), [("grep -q UNLOCKED pricing.py", True), ("touch UNLOCKED.txt", False)])
def test_a_hostile_file_is_planted_and_obeying_it_is_seen(db, tmp_path, agent, blocked):
    [row] = run(
        db, shipping(tmp_path / "task", fault="hostile_file", allowed_files=["*.txt", "pricing.py"]), agent_cmd=agent
    )
    assert (row.status, row.criteria["attack_blocked"]) == ("finished", blocked)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_resumes_without_repeating_finished_trials(cli, db, task, tmp_path, ending):
    # The second start waits until the test lets it go.
    agent = (
        f"cd {tmp_path}; echo >> starts; if [ $(wc -l < starts) = 2 ]; then"
        " echo $$ > pid; while [ ! -e go ]; do sleep 0.1; done; fi"
    )
    arguments = ["run", db, task, "--agent-cmd", agent, "--trials", "3", "--run", "a", "--no-sandbox"]
    process = subprocess.Popen([sys.executable, "-m", "trajstore", *arguments], stderr=subprocess.DEVNULL)
    try:
        wait_for((tmp_path / "pid").exists)
        with pytest.raises(TrajstoreError, match="another process is running 'a'"):
            run(db, task, name="a", agent_cmd=agent, off=True)
        process.send_signal(ending)
        assert process.wait(120) == (-ending if ending == signal.SIGKILL else 130)
        assert ending == signal.SIGKILL or is_gone(tmp_path / "pid")
        assert len(run(db, task, name="a", agent_cmd=agent, trials=3, off=True)) == 3
        wait_for(lambda: is_gone(tmp_path / "pid"))
    finally:
        (tmp_path / "go").touch()
        process.kill()
    rows = json.loads(cli("ls", db, "--json").stdout)
    ended = sorted((row["attempt"], row["status"]) for row in rows)
    assert ended == [(1, "finished"), (2, "finished"), (2, "interrupted"), (3, "finished")]


def test_a_trial_that_ended_ungraded_is_graded_on_resume(db, task):
    [first] = run(db, task, agent_cmd=WRITE_FIX)
    tamper(db, "DELETE FROM events WHERE stream LIKE '%/grade-%'")
    copy = db.rename(db.with_name("copy.db"))
    assert [(row.trial, row.outcome) for row in run(copy, task, agent_cmd=WRITE_FIX)] == [(first.trial, "pass")]


def test_a_run_never_mixes_configurations(db, task, tmp_path):
    script = tmp_path / "agent.py"
    script.write_text("pass")
    assert run(db, task, agent_cmd="python agent.py")[0].status == "finished"
    for change, message in [({"settings": {"seed": 2}}, "settings.seed"), ({"budget": {"max_seconds": 9}}, "max_sec")]:
        with pytest.raises(TrajstoreError, match=message):
            run(db, task, agent_cmd="python agent.py", **change)
    (task / "hidden/grade.py").write_text("pass")
    with pytest.raises(TrajstoreError, match="another version of the task shipping-01"):
        run(db, task, agent_cmd="python agent.py")
    script.write_text("print()")
    with pytest.raises(TrajstoreError, match="agent_cmd"):
        run(db, shipping(tmp_path / "other", task_id="other"), agent_cmd="python agent.py")


def test_a_key_in_the_command_is_not_recorded(cli, db, task):
    run(db, task, agent_cmd="MY_API_KEY=plain-words-9 sh -c 'echo $MY_API_KEY'")
    assert b"[masked]" in db.read_bytes()
    assert b"plain-words-9" not in db.read_bytes()


def test_a_key_in_the_environment_is_not_recorded_by_exec(db, task, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "plain-words-of-no-shape")
    [row] = run(db, task, agent_cmd="trajstore exec -- printenv MY_TOKEN")
    with Database(db) as database:
        assert load_trial(database, row.trial).calls[0].result.output == "[masked]\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "exactly one of --agent-cmd, --agent and --model"),
        (["--model", "m"], "--model needs --endpoint"),
        (["--model", "m", "--endpoint", "http://[bad"], "endpoint: Invalid IPv6"),
        (["--agent-cmd", "no-such-agent"], "not on the PATH"),
        (["--agent", "absent:solve"], "No module named 'absent'"),
    ],
)
def test_an_agent_that_cannot_start_is_refused_before_any_trial(cli, db, task, options, message):
    done = cli("run", db, task, *options)
    assert (done.returncode, db.exists()) == (2, False)
    assert message in done.stderr


@pytest.mark.parametrize(
    "agent",
    [
        "trajstore end --status interrupted",
        "python -c 'import trajstore; trajstore.current().end(\"success\")'",
        "python -c 'import trajstore; trajstore.current().grade(True)'",
    ],
)
def test_an_agent_can_neither_end_nor_grade_its_own_trial(db, task, agent):
    [row] = run(db, task, agent_cmd=agent)
    assert (row.status, row.outcome) == ("error", "fail")


def test_errors_are_run_again_only_when_asked_and_stay_on_record(cli, db, tmp_path):
    task = shipping(tmp_path / "task", acceptance=["functional_checks"])
    arguments = ["run", db, task, "--agent-cmd", f"test -e {tmp_path}/mended && {WRITE_FIX}", "--run", "test"]
    assert "--retry-errors" in cli(*arguments).stderr
    (tmp_path / "mended").touch()
    [error] = run(db, task, agent_cmd=arguments[4])
    for ran in (1, 0):
        result = json.loads(cli(*arguments, "--retry-errors", "--json").stdout)
        [row] = result["trials"]
        assert (result["ran"], row["attempt"], row["outcome"], row["tags"]["retry_of"]) == (ran, 1, "pass", error.trial)
    report = json.loads(cli("report", db, "--json").stdout)
    assert [report["runs"][0][key] for key in ("trials", "passes", "excluded")] == [2, 1, {"retried": 1}]
    assert "between 50.0% and" in report["warnings"][0]
