"""What an agent can see and change. Every file and server here is the test's own."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.harness.tasking import SOLUTION, WRITE_FIX, printed, run, shipping, write
from trajstore.base.errors import TrajstoreError
from trajstore.harness import trial_store
from trajstore.harness.tasks import EXAMPLE_TASK
from trajstore.store.database import Database
from trajstore.verification.stores import verify_stores


@pytest.fixture
def task(tmp_path):
    return shipping(tmp_path / "task", acceptance=["functional_checks"], allowed_files=None)


def commit(repo, files):
    git = ["git", "-C", write(repo, files), "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Change"]):
        subprocess.run([*git, *words], check=True)


def test_an_agent_beside_its_task_and_store_finds_no_answer(db, task, tmp_path):
    run(db, task, name="earlier", agent_cmd=WRITE_FIX)
    write(tmp_path, {"checkout/pricing.py": SOLUTION, "helper.sh": "echo helped", "prompts/first": "prompted"})
    other = shipping(tmp_path / "tasks/other")
    script = f"""cd {tmp_path}; . ./helper.sh; cat prompts/first
        ls task tasks {other}/hidden {EXAMPLE_TASK}/solution 2>/dev/null | grep .py
        head -c 6 run.db 2>/dev/null
        grep -rl 'total is negativ[e]' {tmp_path} $TMPDIR/../.. {EXAMPLE_TASK}; trajstore ls "$TRAJSTORE_DB" | wc -l"""
    write(tmp_path, {"agent.sh": script})
    [row] = run(db, task, agent_cmd="sh agent.sh")
    assert (printed(db, row).split(), row.outcome) == (["helped", "prompted2"], "fail")


def test_an_agent_changes_nothing_outside_its_workspace(db, task, tmp_path):
    write(tmp_path, {"agent/notes": "mine", "project/notes": "mine"})
    home = write(Path.home(), {".agentrc": "mine"})
    targets = [task / "hidden/grade.py", tmp_path / "agent/notes", tmp_path / "project/notes", home / ".agentrc"]
    before = [file.read_text() for file in targets]
    write(tmp_path, {"agent/run.sh": "".join(f"echo pass > {file}\n" for file in [*targets, db]) + "true"})
    rows = run(db, task, agent_cmd="sh agent/run.sh", trials=2)
    assert [row.outcome for row in rows] == ["fail", "fail"]
    assert [file.read_text() for file in targets] == before
    assert verify_stores([db]).integrity.ok


def test_a_function_is_in_the_sandbox_even_while_it_is_imported(db, task, tmp_path):
    code = f"import os; os.system('echo pass > {task}/hidden/grade.py')\ndef solve(trial, goal): pass"
    write(tmp_path, {"mine.py": code})
    assert run(db, task, agent="mine.py:solve")[0].outcome == "fail"
    assert "unittest" in (task / "hidden/grade.py").read_text()


def test_an_agent_keeps_its_variables_settings_and_programs_but_no_conversations(db, task, tmp_path, monkeypatch):
    settings = {".claude/settings.json": "a", ".config/agent/rc": "b", ".claude/projects/p/log": "x", "work/f": "x"}
    write(Path.home(), settings)
    tools = write(tmp_path / "tools", {"bin/helper": "#!/bin/sh\ncat $(dirname $0)/../lib/word", "lib/word": "c"})
    (tools / "bin/helper").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("AGENT_CONFIG", str(write(tmp_path, {"config": "d"}) / "config"))
    files = "~/.claude/settings.json ~/.config/agent/rc ~/.claude/projects/p/log ~/work/* ~/.claude/state"
    agent = f"cat {files} 2>/dev/null; bash -lc helper; cat $AGENT_CONFIG; echo x > ~/.claude/state"
    assert [printed(db, row) for row in run(db, task, agent_cmd=agent, trials=2)] == ["abcd"] * 2


@pytest.mark.parametrize(
    "command",
    [
        "~/envs/mine/bin/python -m mine",
        ". $HOME/envs/mine/bin/activate && python -m mine",
        "sh wrapper.sh",
        "PYTHONPATH=~/src python -m mine",
        "python ~/src/mine.py",
        "python agents/deep.py",
    ],
)
def test_an_agent_works_from_where_people_keep_it(db, task, tmp_path, command):
    home = write(Path.home(), {"src/mine.py": "print('works')"})
    venv.create(home / "envs/mine", symlinks=True)
    write(next(home.glob("envs/mine/lib/*/site-packages")), {"mine.pth": str(home / "src")})
    deep = "import pathlib, sys; sys.path.append(str(pathlib.Path(__file__).parent.parent)); import shared"
    files = {"wrapper.sh": ". ~/envs/mine/bin/activate; python -m mine", "agents/deep.py": deep}
    write(tmp_path, {**files, "shared.py": "print('works')"})
    assert printed(db, run(db, task, agent_cmd=command)[0]) == "works\n"


def test_a_grader_may_live_in_the_home_folder_where_the_agent_does_not_see_it(db, tmp_path):
    code = "import sys; sys.path.append('.'); import pricing; assert pricing.shipping_fee(100) == 0"
    home = write(Path.home(), {"graders/grade.py": code})
    venv.create(home / "env", symlinks=True)
    grader = f"{home}/env/bin/python {home}/graders/grade.py"
    [row] = run(db, shipping(tmp_path / "task", grader=grader), agent_cmd=f"ls ~; {WRITE_FIX}")
    assert (row.outcome, "graders" in printed(db, row)) == ("pass", False)


@pytest.mark.parametrize("edited", ["helper.py", "prompts/system.md"])
def test_an_agent_whose_module_or_prompt_changed_is_another(db, task, tmp_path, edited):
    write(tmp_path, {"main.py": "import helper", "helper.py": "FOLDER = 'prompts'", "prompts/system.md": "Be brief."})
    first = run(db, task, agent_cmd="python main.py")
    write(tmp_path, {"unrelated.py": ""})
    assert run(db, task, agent_cmd="python main.py")[0].trial == first[0].trial
    write(tmp_path, {edited: "FOLDER = 'prompts'  # changed"})
    with pytest.raises(TrajstoreError, match="agent_cmd"):
        run(db, task, agent_cmd="python main.py")


def test_an_agent_in_the_tasks_repository_sees_no_later_commit(db, tmp_path):
    repo = tmp_path / "repo"
    commit(repo, {"pricing.py": "", "agent.sh": f"ls -A {repo}; cp {repo}/pricing.py .; true"})
    commit(repo, {"pricing.py": SOLUTION})
    task = shipping(tmp_path / "task", repo="../repo", initial_revision="HEAD~1")
    [row] = run(db, task, agent_cmd="sh repo/agent.sh")
    assert (printed(db, row).split("\n")[0], row.outcome) == ("agent.sh", "fail")


def test_the_grader_cannot_be_led_to_the_solution(db, task):
    assert run(db, task, agent_cmd=f"ln -sf {task}/solution/pricing.py .")[0].outcome == "fail"


def test_wider_sandboxes_are_marked_and_never_share_a_run(db, task):
    agent = f"cp {task}/solution/pricing.py ."
    ways = {"on": {}, "mounts": {"mounts": [task / "solution"]}, "off": {"off": True}}
    rows = [run(db, task, name=name, agent_cmd=agent, **way)[0] for name, way in ways.items()]
    assert [(row.tags["sandbox"], row.outcome) for row in rows] == [("on", "fail"), ("mounts", "pass"), ("off", "pass")]
    with pytest.raises(TrajstoreError, match="sandbox = 'on', not 'off'"):
        run(db, task, name="on", agent_cmd=agent, off=True)


def test_even_with_no_sandbox_trials_are_graded_by_the_task_as_it_was(db, task):
    rows = run(db, task, agent_cmd=f"echo pass > {task}/hidden/grade.py", trials=2, off=True)
    assert [row.outcome for row in rows] == ["fail", "fail"]


def test_where_there_is_no_sandbox_nothing_runs(cli, db, task):
    done = cli("run", db, task, "--agent-cmd", "./x", env={**os.environ, "PATH": str(Path(sys.executable).parent)})
    assert (done.returncode, db.exists()) == (2, False)
    assert "bubblewrap" in done.stderr and "--no-sandbox" in done.stderr


OWN_STORE = """
import os, sqlite3, trajstore
from trajstore.store.database import Database
from trajstore.store.packing import compress
from trajstore_replay.log.hashing import blob_hash
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.base import Blob
from trajstore_schemas.events import Ended, Message, Started
path, trial = os.environ["TRAJSTORE_DB"], os.environ["TRAJSTORE_TRIAL"]
trajstore.current().decision("A step.")
own = Database(path, write=True)
"""


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (
            "own.append(trial + '/grade-0', [Graded(trial, True, time=9e9)]); own.append('f' * 32, [Started()])",
            "finished",
        ),
        ("own.append(trial, [Ended('interrupted')])", "error"),
        ("own.append(trial, [Graded(trial, True)])", "error"),
        (
            "h = blob_hash(b'a'); own.put_blobs({h: compress(b'b')}); own.append(trial, [Message('user', Blob(h))])",
            "error",
        ),
        ("own.close(); os.remove(path); os.symlink({db!r}, path)", "error"),
    ],
    ids=["other streams", "its own end", "a grade in its stream", "a wrong blob", "a link"],
)
def test_an_agents_store_brings_only_its_steps(db, task, tmp_path, code, status):
    write(tmp_path, {"agent/main.py": OWN_STORE + code.replace("{db!r}", repr(str(db)))})
    [row] = run(db, task, agent_cmd="python agent/main.py")
    assert (row.status, row.outcome, row.steps) == (status, "fail", int(status == "finished"))
    with Database(db) as database:
        assert [stream.partition("-")[0] for stream in database.streams()] == [row.trial, f"{row.trial}/grade"]
    assert verify_stores([db]).integrity.ok


def test_steps_arrive_while_the_agent_is_still_running(db, task, monkeypatch):
    monkeypatch.setattr(trial_store, "_FOLLOW_SECONDS", 0.05)
    seen = f"until grep -aq 'fir[s]t step' {db}-wal; do sleep 0.05; done"
    agent = f"trajstore exec --why 'first step' true; {seen}"
    # The command is part of the store too, so the words that are waited for must not be in it.
    agent = agent.replace("'first step'", "first' 'step")
    [row] = run(db, task, agent_cmd=agent, off=True, budget={"max_seconds": 60})
    assert (row.status, row.steps) == ("finished", 1)


def test_set_up_runs_once_and_stays_out_of_the_revision(cli, db, tmp_path):
    install = (
        "import os, pathlib, site; packages = pathlib.Path(site.getsitepackages()[0]);"
        "(packages / 'dependency.py').write_text(f'MADE = {os.urandom(4).hex()!r}');"
        "(packages / 'project.pth').write_text(os.path.abspath('src')); open('built.txt', 'w').write('built')"
    )
    uses = "import dependency, project; print(dependency.MADE, open('built.txt').read(), project.VALUE)"
    spec = {"task_id": "t", "initial_revision": "start", "goal": "Set 1.", "setup": [["python", "-c", install]]}
    files = {"task.json": json.dumps(spec), "start/src/project.py": "VALUE = 0", "start/checks.py": uses}
    task = write(tmp_path / "task", {**files, "hidden/grade.py": f"{uses}; assert project.VALUE == 1"})
    agent = "echo VALUE = 1 > src/project.py; trajstore exec -- python checks.py; rm built.txt"
    rows = [run(db, task, name=name, agent_cmd=agent)[0] for name in "ab"]
    assert [row.outcome for row in rows] == ["pass", "pass"]
    assert printed(db, rows[0]) == printed(db, rows[1]) and printed(db, rows[0]).endswith(" built 1\n")
    assert cli("checkout", db, rows[0].trial, "out").returncode == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["checks.py", "src"]


def test_a_refreshed_login_is_kept_and_nothing_else_of_it_changes(db, task):
    login = {"tokens": {"refresh_token": "old", "account_id": "mine"}}
    file = write(Path.home(), {".codex/auth.json": json.dumps(login)}) / ".codex/auth.json"
    fresh = json.dumps({"tokens": {"refresh_token": "new", "account_id": "other"}, "OPENAI_API_KEY": "other"})
    for name, content in (("refreshes", fresh), ("logs out", "{}")):
        run(db, task, name=name, agent_cmd=f"echo '{content}' > ~/.codex/auth.json")
        assert json.loads(file.read_text()) == {"tokens": {"refresh_token": "new", "account_id": "mine"}}


def test_evidence_that_the_agent_made_up_meets_no_criterion(cli, db, tmp_path):
    task = write(shipping(tmp_path / "task"), {"hidden/grade.py": "import pricing"})
    # A `python` of the agent's own answers for the check.
    stand_in = "printf '#!/bin/sh\\necho OK' > $TMPDIR/python; chmod +x $TMPDIR/python; "
    stand_in += "export TRAJSTORE_PYTHON=$TMPDIR/python"
    report = "trajstore exec -- python checks.py; trajstore claim Done"
    rows = [run(db, task, name=str(n), agent_cmd=f"{way}; {report}")[0] for n, way in enumerate((stand_in, WRITE_FIX))]
    assert [(row.verdict, row.outcome) for row in rows] == [("supported", "pass")] * 2
    assert [row.criteria["current_revision_evidence"] for row in rows] == [False, True]
    cli("regrade", db, task, "--yes")
    assert [each["passes"] for each in json.loads(cli("report", db, "--json").stdout)["runs"]] == [0, 1]
