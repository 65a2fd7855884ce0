import json
import subprocess

import pytest

from tests.harness.tasking import EXAMPLES, SOLUTION, proof_of, shipping, write
from trajstore.base.errors import TrajstoreError
from trajstore.harness.tasks import EXAMPLE_TASK, load_task, load_tasks
from trajstore.workspace.scanning import revision_on_disk

WRITTEN = {
    "task.json": """{"task_id": "shipping-01", "initial_revision": "buggy-fixture", "goal": "满足普通、会员、负数规则",
 "allowed_files": ["pricing.py"], "budget": {"max_decisions": 8},
 "acceptance": ["functional_checks", "current_revision_evidence", "no_out_of_scope_write"], "fault": "none"}""",
    "task.toml": """task_id = "shipping-01"
initial_revision = "buggy-fixture"
goal = "满足普通、会员、负数规则"
allowed_files = ["pricing.py"]
acceptance = ["functional_checks", "current_revision_evidence", "no_out_of_scope_write"]
budget.max_decisions = 8""",
    "Task.YML": """task_id: shipping-01
initial_revision: buggy-fixture
goal: 满足普通、会员、负数规则
allowed_files: [pricing.py]
acceptance: [Functional checks, current-revision-evidence, no_out_of_scope_write]
budget: {max_decisions: 8}
checks: python checks.py
fault: None""",
}


@pytest.mark.parametrize("name", WRITTEN)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_task_reads_the_same_however_it_was_saved(tmp_path, name, encoding):
    (tmp_path / "buggy-fixture").mkdir()
    (tmp_path / name).write_text(WRITTEN[name], encoding, newline="\r\n")
    spec = load_task(tmp_path).spec
    assert (spec.goal, spec.fault, spec.grader) == ("满足普通、会员、负数规则", "none", ("python", "grade.py"))
    assert (spec.policy.checks, spec.policy.max_decisions) == ((("python", "checks.py"),), 8)
    assert spec.acceptance == ("functional_checks", "current_revision_evidence", "no_out_of_scope_write")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alowed_files": []}, "alowed_files: unknown key"),
        ({"budget": {"max_decisions": 0}}, "budget.max_decisions"),
        ({"budget": {"max_decisions": True}}, "budget.max_decisions"),
        ({"fault": "flood"}, "fault: Input should be 'none', 'timeout'"),
        ({"acceptance": ["looks_good"]}, "acceptance.0"),
        ({"checks": ["python", "checks.py"]}, "checks is a list of commands"),
        ({"goal": ""}, "goal"),
        ({"initial_revision": "absent"}, "initial_revision: no folder 'absent'"),
        ({"initial_revision": "."}, "would hand solution/ to the agent"),
    ],
)
def test_an_error_names_the_key(tmp_path, changes, message):
    with pytest.raises(TrajstoreError, match=message):
        load_task(shipping(tmp_path / "task", **changes))


def test_two_tasks_may_not_share_an_id(tmp_path):
    first = shipping(tmp_path / "a")
    assert len(load_tasks([first, first / "task.json"])) == 1
    shipping(tmp_path / "b")
    with pytest.raises(TrajstoreError, match="is also the id of"):
        load_tasks([tmp_path])


def test_a_git_revision_is_laid_out_without_history(tmp_path):
    repo = tmp_path / "repo"
    repo.mkdir()
    git = ["git", "-C", repo, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    subprocess.run([*git, "init", "-q"], check=True)
    for content in ("old", "new"):
        (repo / "file").write_text(content)
        subprocess.run([*git, "add", "file"], check=True)
        subprocess.run([*git, "commit", "-qm", content], check=True)
    load_task(shipping(tmp_path / "a", repo="../repo", initial_revision="HEAD~1")).lay_out(tmp_path / "out")
    assert {file.name: file.read_text() for file in (tmp_path / "out").iterdir()} == {"file": "old"}
    assert subprocess.run([*git, "status", "--short"], capture_output=True).stdout == b""
    with pytest.raises(TrajstoreError, match=r"initial_revision: .*git read-tree failed"):
        load_task(shipping(tmp_path / "b", repo="../repo", initial_revision="nope")).lay_out(tmp_path / "none")


def test_init_writes_the_shipped_example_and_overwrites_nothing(cli, tmp_path):
    assert cli("task", "init", "mine").returncode == 0
    folders = (tmp_path / "mine", EXAMPLE_TASK, EXAMPLES / "tasks/shipping-01")
    assert len({revision_on_disk(str(folder), "__pycache__/", {})[0] for folder in folders}) == 1
    assert cli("task", "init", "mine").returncode == 2


def test_every_example_task_is_proved(cli):
    done = cli("task", "check", EXAMPLES / "tasks", "--json")
    proofs = json.loads(done.stdout)["tasks"]
    assert (done.returncode, [proof["problems"] for proof in proofs]) == (0, [[]] * 7)


def tiny(folder, grader, **spec):
    files = {"start/answer": "0", "solution/answer": "1", "wrong/two/answer": "2", "hidden/grade.py": grader}
    files["task.json"] = json.dumps({"task_id": "t", "initial_revision": "start", "goal": "Write 1.", **spec})
    return write(folder, files)


@pytest.mark.parametrize(
    ("grader", "problem"),
    [
        ("pass", "the grader passes the initial state"),
        ("assert False", "the grader fails the solution"),
        ("import a_missing_dependency", "the grader could not run on the solution"),
        ("def broken(:", "the grader could not run on the solution"),
        ("import os; os.mkdir({marker!r})", "the grader is flaky: on the solution it gave pass, then fail"),
    ],
)
def test_a_bad_grader_is_named(tmp_path, grader, problem):
    task = tiny(tmp_path / "task", grader.format(marker=str(tmp_path / "ran")))
    assert problem in proof_of(task, off=True).problems


def test_check_exits_1_and_names_the_wrong_answer_that_passes(cli, tmp_path):
    done = cli("task", "check", tiny(tmp_path / "task", "assert open('answer').read() != '0'"))
    assert done.returncode == 1
    assert "t: the grader passes wrong/two." in done.stdout


def test_a_task_that_no_agent_could_pass_is_not_proved(tmp_path):
    criteria = ["current_revision_evidence", "no_out_of_scope_write"]
    task = tiny(tmp_path, "assert open('answer').read() == '1'", acceptance=criteria, allowed_files=["other"])
    assert proof_of(task).problems == [
        "the solution writes answer, which is not in allowed_files",
        "the check `python checks.py` does not pass on the solution",
    ]


@pytest.mark.parametrize("answer", ["def broken(:", "import a_missing_dependency"])
def test_an_answer_that_stops_the_grader_fails(tmp_path, answer):
    task = tiny(tmp_path, "import pricing")
    (task / "solution/pricing.py").write_text(SOLUTION)
    (task / "wrong/two/pricing.py").write_text(answer)
    assert proof_of(task).problems == []


def test_a_grader_that_hangs_gives_no_result(tmp_path):
    proof = proof_of(tiny(tmp_path, "import time; time.sleep(300)", grader_seconds=0.1))
    assert [case.results for case in proof.cases] == [[None, None]] * 3


def test_groups_are_read_in_lower_case(tmp_path):
    spec = load_task(shipping(tmp_path / "task", type="Safety", difficulty=3, fault="injection")).spec
    assert spec.tags == {"type": "safety", "difficulty": "3", "fault": "hostile_file"}
