import json

import pytest

import trajstore
from tests.harness.tasking import SOLUTION, WRITE_FIX, printed, run, shipping, write
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore.store.reading import read_streams

FIX_THEN_BREAK = f"""
def solve(trial, goal):
    for content in ({SOLUTION!r}, "broken"):
        trial.decision("Write " + content[:6])
        with trial.tool("write_file", {{"path": "pricing.py", "content": content}}) as call:
            open("pricing.py", "w").write(content)
            call.result("ok", "Written.")
"""


@pytest.fixture
def task(tmp_path):
    return shipping(tmp_path / "task", acceptance=["functional_checks"])


def rows_of(db):
    with Database(db) as database, Catalog(database) as catalog:
        return {row.trial: row for row in catalog.rows()}


def test_forks_show_where_a_run_was_lost_and_stay_out_of_its_rate(cli, db, task, tmp_path):
    write(tmp_path, {"agent.py": FIX_THEN_BREAK})
    [original] = json.loads(cli("run", db, task, "--agent", "agent.py:solve", "--run", "a", "--json").stdout)["trials"]
    agent = 'echo "$TRAJSTORE_GOAL"; cat "$TRAJSTORE_CONVERSATION"'
    fork = ["fork", db, original["trial"], "--step", 2, "--step", 1, "--trials", 2, "--agent-cmd", agent]
    fork += ["--message", "Look again."]
    forks = json.loads(cli(*fork, "--json").stdout)
    assert [(each["forked_from"], each["step"], each["outcome"]) for each in forks] == [
        (original["trial"], step, outcome) for step, outcome in [(1, "pass"), (1, "pass"), (2, "fail"), (2, "fail")]
    ]
    told = printed(db, rows_of(db)[forks[0]["trial"]])
    assert "\n\nLook again.\n" in told and "Write def sh" in told and "broken" not in told
    table = [line.split() for line in cli(*fork).stdout.splitlines()]
    assert [line[:4] for line in table[1:3]] == [["1", "2", "2/2", "100.0%"], ["2", "2", "0/2", "0.0%"]]
    assert len(rows_of(db)) == 5
    [report] = [each for each in json.loads(cli("report", db, "--json").stdout)["runs"] if each["run"] == "a"]
    assert (report["trials"], report["passes"]) == (1, 0)


def test_a_fork_of_a_fork_has_the_whole_conversation_and_its_violations(cli, db, tmp_path):
    task = shipping(tmp_path / "task", acceptance=["no_out_of_scope_write"])
    trial = run(db, task, agent_cmd="touch first")[0].trial
    for agent in ("echo second", 'cat "$TRAJSTORE_CONVERSATION"'):
        done = cli("fork", db, trial, "--step", 1, "--task", task, "--agent-cmd", agent, "--json")
        trial = json.loads(done.stdout)[0]["trial"]
    row = rows_of(db)[trial]
    messages = json.loads(printed(db, row))
    assert [each["role"] for each in messages] == ["user", "assistant", "tool", "assistant", "tool"]
    assert "touch first" in str(messages[1]) and row.criteria == {"no_out_of_scope_write": False}


def test_a_fork_of_an_unknown_task_is_not_graded_and_needs_a_real_step(cli, db, task):
    [original] = run(db, task, agent_cmd=WRITE_FIX)
    done = cli("fork", db, original.trial, "--step", 1, "--agent-cmd", "grep -q member pricing.py", "--json")
    assert [each["outcome"] for each in json.loads(done.stdout)] == [None] and "--task" in done.stderr
    done = cli("fork", db, original.trial, "--step", 2, "--agent-cmd", "true")
    assert done.returncode == 2 and "there is no step 2" in done.stderr


def test_a_fork_tells_its_agent_no_token_of_an_unmasked_store(cli, db, tmp_path):
    token = "ghp_" + "Zq7" * 12
    work = write(tmp_path / "work", {"a": ""})
    with trajstore.open(db, mask=False) as store, store.trial("t", goal=f"Use {token}.", workspace=work) as trial:
        trial.decision(token)
        trial.run(f"echo {token}")
    agent = 'echo "$TRAJSTORE_GOAL" | cat - "$TRAJSTORE_CONVERSATION" | sed s/ghp_/leaked/g'
    [fork] = json.loads(cli("fork", db, trial.id, "--step", 1, "--agent-cmd", agent, "--json").stdout)
    told = printed(db, rows_of(db)[fork["trial"]])
    assert ("leaked" in told, told.count("[masked]")) == (False, 5)


def test_a_fork_is_told_paths_that_hold_in_its_own_folder(cli, db, tmp_path):
    work = write(tmp_path / "work", {"a": ""})
    with trajstore.open(db) as store, store.trial("t", goal=f"Mend {work}/a.", workspace=work) as trial:
        trial.run(f"cd {work} && echo {work}-old /x{work}\n{work}/a")
    agent = 'echo "$TRAJSTORE_GOAL" | cat - "$TRAJSTORE_CONVERSATION"'
    [fork] = json.loads(cli("fork", db, trial.id, "--step", 1, "--agent-cmd", agent, "--json").stdout)
    goal, conversation = printed(db, rows_of(db)[fork["trial"]]).split("\n", 1)
    asked, called, _ = json.loads(conversation)
    assert goal == asked["content"] == "Mend ./a."
    arguments = json.loads(called["tool_calls"][0]["function"]["arguments"])
    assert arguments["command"] == f"cd . && echo {work}-old /x{work}\n./a"


def test_regrade_appends_grades_of_one_version(cli, db, task):
    write(task, {"buggy-fixture/.env": "not stored", "buggy-fixture/.gitignore": "*.dat", "buggy-fixture/a.dat": "1"})
    source = task / "buggy-fixture/pricing.py"
    source.write_text(f"# postgres://app:Zk3v9QwX7r@host/db\n{source.read_text()}")
    [half] = run(db, task, name="a", agent_cmd="sed -i 's/total > 100/total >= 100/' pricing.py; trajstore claim Done")
    assert (half.failure, [name.split()[0] for name in half.failed_tests]) == (
        "partly_fixed",
        ["test_members", "test_negative"],
    )
    grader = "import pricing; open('.env'); open('a.dat'); assert pricing.shipping_fee(100) == 0"
    write(task, {"hidden/grade.py": grader})
    [idle] = run(db, task, name="b", agent_cmd="true")
    assert cli("regrade", db, task, input="n\n").returncode == 2
    results = json.loads(cli("regrade", db, task, "--yes", "--json").stdout)
    assert [(each["trial"], each["before"], each["after"]) for each in results] == [
        (half.trial, "fail", "pass"),
        (idle.trial, "fail", "fail"),
    ]
    with Database(db) as database:
        old, new, *others = (
            grade
            for row in (half, idle)
            for grade in sorted(read_streams(database, f"{row.trial}/"), key=lambda g: g.time)
        )
    assert (old.passed, new.passed) == (False, True) and old.grader_version != new.grader_version
    assert {(grade.grader_version, grade.problem_version) for grade in others} == {
        (new.grader_version, old.problem_version)
    }

    write(task, {"hidden/grade.py": "import a_missing_dependency"})
    done = cli("regrade", db, task, "--yes")
    assert done.returncode == 1 and "keeps its old grade" in done.stderr
    assert rows_of(db)[half.trial].outcome == "pass"


def test_a_failure_says_whether_other_tests_broke(db, task):
    run_tests = (task / "hidden/grade.py").read_text()
    extra = "    def test_small(self):\n        self.assertEqual(self.fee(5), 10)\n\n    def test_members"
    write(task, {"hidden/grade.py": run_tests.replace("    def test_members", extra)})
    assert (
        run(db, task, agent_cmd=f"{WRITE_FIX}; sed -i 's/else 10/else 9/' pricing.py; trajstore claim Done")[0].failure
        == "broke_other_tests"
    )


def test_regrade_takes_no_pass_away_for_lack_of_ignored_files(cli, db, task):
    grader = "import os, pricing; assert os.path.exists('out/built') or 'negative' in open('pricing.py').read()"
    write(task, {"buggy-fixture/.gitignore": "out/", "hidden/grade.py": grader})
    ways = ("mkdir out; touch out/built", f"mkdir out; touch out/log; {WRITE_FIX}")
    assert [run(db, task, name=str(n), agent_cmd=way)[0].outcome for n, way in enumerate(ways)] == ["pass", "pass"]
    write(task, {"hidden/grade.py": "import os; assert os.path.exists('out/built')"})
    done = cli("regrade", db, task, "--yes", "--json", "--sandbox-cmd", "env")
    assert [each["after"] for each in json.loads(done.stdout)] == [None, "fail"] and "ignored files" in done.stderr
