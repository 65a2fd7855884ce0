import asyncio
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import trajstore
from tests.building import CHECK, edit, make_workspace, record
from trajstore.store.database import Database
from trajstore.store.packing import decompress
from trajstore.store.reading import load_attachments, load_trial
from trajstore.verification.stores import verify_stores
from trajstore.workspace import scanning as scanning


@pytest.fixture
def work(tmp_path):
    return make_workspace(tmp_path / "work")


@pytest.fixture
def store(db):
    with trajstore.open(db) as opened:
        yield opened


@pytest.fixture
def state(db, store):
    with Database(db) as database:
        yield lambda trial: load_trial(database, trial.id)


def everything_stored(db):
    with Database(db) as database:
        bodies = [body for (body,) in database.query("SELECT CAST(body AS BLOB) FROM events")]
        return b"".join(bodies + [decompress(data) for (data,) in database.query("SELECT data FROM blobs")])


def test_the_first_event_holds_what_reproducing_takes(store, state, work):
    with store.trial(
        "t", workspace=work, checks=["pytest -q"], model="m", seed=7, config={"prompt": Path("v2")}
    ) as trial:
        pass
    recorded = state(trial)
    started = recorded.started
    assert (started.model, started.seed, started.config) == ("m", 7, {"prompt": "v2"})
    assert started.policy.checks == (("pytest", "-q"),)
    assert sys.version.split()[0] in started.environment.interpreter
    assert "msgspec==" in recorded.text(started.environment.dependencies)


@pytest.mark.parametrize(("stale", "verdict", "status"), [(False, "supported", "success"), (True, "stale", "rejected")])
def test_evidence_is_bound_to_the_revision_it_ran_on(db, work, stale, verdict, status):
    trial_id = record(db, work, stale=stale, passed=True)
    [judgement] = verify_stores([db]).trials
    assert (judgement.verdict, judgement.basis, judgement.evidence_step) == (verdict, "hashed", 2)
    assert judgement.changed_paths == (("pricing.py",) if stale else ())
    with Database(db) as database:
        trial = load_trial(database, trial_id)
        assert trial.calls[1].evidence.after == trial.revision_at(1)
        assert trial.ended.status == status
        assert load_attachments(database, trial_id).grade.passed is True


def test_an_edit_that_keeps_size_and_time_is_seen_and_not_hidden_by_old_bytecode(store, work):
    source = work / "pricing.py"
    with store.trial("t", workspace=work, checks=[CHECK]) as trial:
        edit(trial, source, "> 100", ">=100")
        assert trial.run(CHECK).exit_code == 0
        subprocess.run([sys.executable, "checks.py"], cwd=work, check=True)
        times = source.stat()
        source.write_text(source.read_text().replace(">=100", ">=101"))
        os.utime(source, ns=(times.st_atime_ns, times.st_mtime_ns))
        assert trial.claim("Done.").verdict == "stale"
        assert trial.run(CHECK).exit_code == 1


def test_an_exception_ends_the_trial_as_an_error_with_everything_kept(store, state, work):
    with pytest.raises(KeyError), store.trial("t", workspace=work) as trial, trial.tool("edit", {"path": "new.py"}):
        (work / "new.py").write_text("half")
        raise KeyError("lost")
    recorded = state(trial)
    assert (recorded.ended.status, recorded.calls[0].result.status) == ("error", "error")
    assert "KeyError: 'lost'" in recorded.text(recorded.ended.detail)
    assert recorded.content(recorded.files_at()["new.py"]) == b"half"


def test_a_timeout_ends_the_whole_process_group(store, work):
    with store.trial("t", workspace=work) as trial:
        done = trial.run("echo begun; (sleep 1; touch late) & sleep 30", timeout=0.5)
    assert (done.status, done.exit_code, done.output) == ("timed_out", None, "begun\n")
    time.sleep(1)
    assert not (work / "late").exists()


def test_a_missing_program_is_a_result_not_an_exception(store):
    with store.trial("t") as trial:
        assert trial.run(["no-such-program"]).exit_code == 127


def test_a_cancel_stays_open_until_it_is_confirmed(store, work):
    with store.trial("t", workspace=work, checks=[CHECK]) as trial:
        edit(trial, work / "pricing.py", "> 100", ">= 100")
        with trial.tool("generate") as call:
            call.result("cancel_asked")
        trial.run(CHECK)
        assert trial.claim("Done.").verdict == "unknown"
        call.result("cancel_confirmed")
        trial.run(CHECK)
        assert trial.claim("Done.").verdict == "supported"


def test_threads_overlap_and_every_snapshot_stays_true(db, store, state, work):
    def write(number):
        with trial.tool("write", {"path": f"{number}.txt"}) as call:
            (work / f"{number}.txt").write_text(str(number))
            call.result("written")

    with store.trial("t", workspace=work) as trial, ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(24)))
    assert len(state(trial).files_at()) == 26
    assert [call.result.output for call in state(trial).calls] == ["written"] * 24
    assert verify_stores([db]).integrity.ok


def test_processes_join_one_trial(db, store, state, work):
    program = "import sys, trajstore\nfor n in range(3): trajstore.current().run(['touch', f'{sys.argv[1]}-{n}'])"
    with store.trial("t", workspace=work) as trial:
        environment = {**os.environ, "TRAJSTORE_DB": str(db), "TRAJSTORE_TRIAL": trial.id}
        children = [subprocess.Popen([sys.executable, "-c", program, name], env=environment) for name in "abc"]
        assert [child.wait() for child in children] == [0, 0, 0]
    assert (len(state(trial).files_at()), len(state(trial).calls)) == (11, 9)


async def test_asyncio_calls_overlap_and_a_cancelled_task_is_not_a_confirmed_end(store, state, work):
    async def hang(begun):
        async with trial.tool("generate"):
            begun.set()
            await asyncio.Event().wait()

    async with store.trial("t", workspace=work) as trial:
        task = asyncio.create_task(hang(begun := asyncio.Event()))
        await begun.wait()
        assert (await trial.arun(["echo", "beside"])).output == "beside\n"
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    hung = state(trial).calls[0]
    assert (hung.result.status, hung.end_seq) == ("cancel_asked", None)


def test_a_store_inside_the_workspace_is_never_opened_by_a_snapshot(work):
    with trajstore.open(work / "run.db") as store:
        os.link(work / "run.db", work / "alias")
        with store.trial("t", workspace=work) as trial:
            trial.decision("Look.")
    with Database(work / "run.db") as database:
        assert set(load_trial(database, trial.id).files_at()) == {"pricing.py", "checks.py"}


def test_ignore_rules_are_frozen_at_the_start(store, state, work):
    (work / ".gitignore").write_text("*.log\n")
    with store.trial("t", workspace=work) as trial:
        trial.run("echo hidden.py > .gitignore; touch hidden.py out.log; mkdir __pycache__; touch __pycache__/x")
    assert set(state(trial).files_at()) == {".gitignore", "hidden.py", "pricing.py", "checks.py"}


def test_large_and_secret_files_are_hashed_but_not_stored(db, store, state, work, monkeypatch):
    monkeypatch.setattr(scanning, "MAX_STORED_BYTES", 1000)
    for name, content in {
        ".env": "P=hunter2",
        "id_rsa": "hunter2",
        "big": "hunter2" * 200,
        ".env.example": "P=",
    }.items():
        (work / name).write_text(content)
    os.mkfifo(work / "pipe")
    with store.trial("t", workspace=work) as trial:
        trial.run("echo more >> .env")
    recorded = state(trial)
    withheld = {path: file.withheld for path, file in recorded.files_at().items() if file.withheld}
    assert withheld == {".env": "secret", "id_rsa": "secret", "big": "large"}
    assert recorded.revision_at(0) != recorded.revision_at(1)
    assert b"hunter2" not in everything_stored(db)
    assert verify_stores([db]).integrity.ok


def test_secrets_are_masked_in_text_and_files_and_counted(db, work):
    token = "ghp_" + "a" * 36
    (work / "config.py").write_text(f"TOKEN = '{token}'\n")
    (work / "trajstore.toml").write_text("mask_patterns = ['hunter\\d']\n")
    with trajstore.open(db) as store, store.trial("t", workspace=work) as trial:
        assert token in trial.run("cat config.py; echo hunter$((1+1))").output
    assert token.encode() not in everything_stored(db)
    assert b"hunter2" not in everything_stored(db)
    with Database(db) as database:
        assert sum(notice.count for notice in load_trial(database, trial.id).notices) == 3
    assert verify_stores([db]).integrity.ok


def test_project_settings_are_frozen_into_the_trial(store, state, work):
    (work / "pyproject.toml").write_text("[tool.trajstore]\ncheck_commands = ['make check']\nignore = ['out/']\n")
    with store.trial("t", workspace=work) as trial:
        pass
    assert state(trial).started.policy.check_commands == (("make", "check"),)
    (work / "trajstore.toml").write_text("chekcs = []\n")
    with pytest.raises(trajstore.TrajstoreError, match=r"trajstore\.toml: chekcs: unknown key"):
        store.trial("t", workspace=work)


def test_only_the_task_is_required(store, state):
    with store.trial("t") as trial:
        assert trial.claim("Done.").basis == "inferred"
    assert not state(trial).hashed
