"""`trajstore.read`."""

import json
import os
import shutil
from pathlib import Path

import pytest

import trajstore
from tests.building import record, tamper
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore.store.streams import review_stream, side_stream
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Call, Decision, Ended, Result, Started
from trajstore_schemas.labels import Label
from trajstore_schemas.provenance import Imported

LONG = "line\n" * 20_000


def logged(database, trial, task="logged", **started):
    call = Call("1", "bash", (Shell("cat big.txt"),))
    events = [Decision("Look."), call, Result("1", "error", LONG, 2), Decision(), Call("2", "search"), Ended("done")]
    database.append(trial, [Started(task, "B", **started), *events])


@pytest.fixture
def recorded(db, tmp_path):
    trial = record(db, tmp_path / "work", stale=True, passed=False, run="A")
    with Database(db, write=True) as database:
        logged(database, "0123456789abcdef")
        database.append(review_stream(), [Label("l1", trial, "first", "verification", 3)])
    return trial


def files_under(*folders):
    found = [path for folder in folders for path in Path(folder).rglob("*")]
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in found}


def read_everything(db):
    with trajstore.read(db) as store:
        assert store.get("shipping").judgement.verdict == "stale"
        assert [trial.task for trial in store.trials("outcome:fail")] == ["shipping"]
        return [trial.task for trial in store.trials()]


def test_trials_steps_and_calls(db, recorded):
    with trajstore.read(db) as store:
        [trial] = store.trials("outcome:fail run:A")
        assert (trial.id, trial.task, trial.run, trial.outcome) == (recorded, "shipping", "A", "fail")
        assert "outdated_check" in trial.hints
        assert [(label.reviewer, label.cause) for label in trial.labels] == [("first", "verification")]
        edit, check, *_ = trial.steps
        assert (edit.number, edit.text, edit.changed_paths) == (1, "Edit pricing.py.", ["pricing.py"])
        assert edit.revision == check.revision != trial.judgement.revision
        assert (edit.calls[0].command, edit.calls[0].arguments["old"]) == (None, "> 100")
        assert (check.calls[0].command, check.calls[0].check) == ("python checks.py", "passed")
        first, second = (step.calls[0] for step in store.get("0123").steps)
        assert (first.output, first.exit_code, second.output, second.exit_code) == (LONG, 2, None, None)


def test_files_as_of_a_step(db, recorded):
    with trajstore.read(db) as store:
        trial = store.get(recorded)
        assert b"> 100" in trial.files(step=0)["pricing.py"]
        assert b"else 10" in trial.files(step=2)["pricing.py"]
        assert b"else 12" in trial.files()["pricing.py"]
        assert list(trial.files()) == ["checks.py", "pricing.py"]
        for wrong in (lambda: trial.files(step=9), lambda: trial.files(-1), store.get("logged").files):
            with pytest.raises(trajstore.TrajstoreError):
                wrong()


def test_tables_hold_whole_texts_and_the_rows_of_ls(cli, db, recorded):
    with trajstore.read(db) as store:
        calls = store.table("calls", "task:logged").select(["step", "command", "output", "exit_code"]).to_pylist()
        assert [tuple(call.values()) for call in calls] == [(1, "cat big.txt", LONG, 2), (2, None, None, None)]
        listed = json.loads(cli("ls", db, "--json").stdout)
        assert store.table("trials").column_names == [*listed[0], "cause"]
        assert store.table("trials")["cause"].to_pylist() == ["verification", None]
        assert "outdated_check" in store.table("hints")["hint"].to_pylist()
        assert store.table("labels", "task:logged").num_rows == 0
        with pytest.raises(trajstore.TrajstoreError, match="trials, steps, calls"):
            store.table("call")


@pytest.mark.parametrize("cached", [False, True])
def test_reading_creates_and_changes_no_file(db, recorded, tmp_path, cached):
    os.unlink(f"{db}-lock")
    if cached:
        with Database(db) as database:
            Catalog(database).close()
    before = files_under(tmp_path, Path.home())
    with trajstore.read(db) as store:
        assert len(list(store.trials("steps>0"))) == 2
        assert files_under(tmp_path, Path.home()) == before
    assert files_under(tmp_path, Path.home()) == before


def test_a_missing_store_is_an_error_and_is_not_made(db):
    with pytest.raises(trajstore.TrajstoreError, match="no such store"):
        trajstore.read(db)
    assert not os.listdir(db.parent)


@pytest.mark.parametrize("left", [("-wal",), ("-wal", "-shm")])
def test_the_log_of_a_killed_writer_is_read_and_left_as_it_is(db, recorded, tmp_path, left):
    copy = tmp_path / "crashed" / "run.db"
    copy.parent.mkdir()
    with Database(db, write=True) as database:
        logged(database, "late", "late")
        for ending in ("", *left):
            shutil.copy(f"{db}{ending}", f"{copy}{ending}")
    before = files_under(copy.parent)
    assert read_everything(copy) == ["shipping", "logged", "late"]
    assert files_under(copy.parent) == before


def test_a_reader_follows_writers_and_does_not_keep_their_log(db, recorded):
    with trajstore.read(db) as store:
        assert len(list(store.trials("steps>0"))) == 2
        with Database(db, write=True) as database:
            logged(database, "late", "late")
            assert store.get("late").steps[0].calls[0].output == LONG
            logged(database, "later", "later")
        assert not os.path.exists(f"{db}-wal")
        assert len(list(store.trials("steps>0"))) == 4


def test_nothing_is_read_before_it_is_asked_for(db, recorded, monkeypatch):
    tamper(db, "UPDATE blobs SET data = x'00'")
    monkeypatch.setattr("trajstore.query.reader.Catalog", None)
    with trajstore.read(db) as store:
        call = list(store.trials())[1].steps[0].calls[0]
        assert call.command == "cat big.txt"
        with pytest.raises(trajstore.DamagedStoreError):
            assert call.output


def test_a_grown_log_is_listed_once_with_its_labels_and_a_replay_is_not_the_tasks_trial(db):
    with Database(db, create=True) as database:
        logged(database, "old")
        logged(database, "new")
        database.append(side_stream("new", "import"), [Imported("new", "log", "", 1, supersedes=("old",))])
        database.append(review_stream(), [Label("l1", "old", "first", "retrieval")])
        logged(database, "again", tags={"replay_of": "new"})
    with trajstore.read(db) as store:
        for filters in ((), ("steps>0",)):
            assert [(trial.id, len(trial.labels)) for trial in store.trials(*filters)] == [("new", 1), ("again", 0)]
        assert store.get("logged").id == "new"


def test_a_trials_names_and_outcome_need_no_verdict(db, monkeypatch):
    with trajstore.open(db) as store, store.trial("t", run="A") as trial:
        trial.grade(passed=False)
    monkeypatch.setattr("trajstore_replay.model.trial.judge", None)
    with trajstore.read(db) as store:
        assert [(trial.task, trial.run, trial.outcome) for trial in store.trials()] == [("t", "A", "fail")]


def test_a_damaged_label_is_an_error_and_not_a_missing_label(db):
    with Database(db, create=True) as database:
        logged(database, "one")
        database.append(review_stream(), [Label("l1", "one", "first", "retrieval")])
    tamper(db, "UPDATE events SET body = replace(body, 'first', 'other')")
    with trajstore.read(db) as store:
        assert store.get("one").steps
        with pytest.raises(trajstore.DamagedStoreError):
            assert store.get("one").labels


def test_a_filter_does_not_pass_over_a_damaged_trial_in_silence(cli, db):
    with Database(db, create=True) as database:
        logged(database, "one")
    tamper(db, "UPDATE events SET body = replace(body, 'Look', 'Lock')")
    with trajstore.read(db) as store, pytest.raises(trajstore.DamagedStoreError):
        store.trials("run:B")
    assert cli("scan", db, "run:B").returncode == 3
