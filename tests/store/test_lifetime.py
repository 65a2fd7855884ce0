"""A store under what programs do to it: forks, interrupts, exits and deletions."""

import os
import sqlite3
import subprocess
import sys

import pytest

import trajstore
from trajstore.store.database import Database
from trajstore_schemas.events import Notice


def run(script, folder):
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True, timeout=60)


def count(db, text):
    with Database(db) as database:
        return database.query("SELECT count(*) FROM events WHERE body LIKE ?", [f'%"{text}"%'])[0][0]


@pytest.mark.parametrize("childs_trial", ["trial", "trajstore.open('run.db').join(trial.id)"])
def test_a_forked_child_that_outlives_its_parents_store_loses_nothing(db, tmp_path, childs_trial):
    script = f"""
import multiprocessing, trajstore
context = multiprocessing.get_context("fork")
turn = context.Barrier(2, timeout=20)
def child():
    mine = {childs_trial}
    mine.message("child")
    turn.wait(); turn.wait()
    mine.message("child")
with trajstore.open("run.db") as store:
    trial = store.trial("t")
    process = context.Process(target=child)
    process.start()
    trial.message("parent")
    turn.wait()
turn.wait()
process.join()
raise SystemExit(process.exitcode)
"""
    run(script, tmp_path)
    assert (count(db, "child"), count(db, "parent")) == (2, 1)


def test_a_store_that_was_never_closed_is_one_file_after_exit(db, tmp_path):
    script = """
import threading, time, trajstore
trial = trajstore.open("run.db").trial("t")
trial.message("kept")
threading.Thread(target=lambda held: time.sleep(60), args=[trial], daemon=True).start()
"""
    run(script, tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["run.db", "run.db-lock"]
    assert count(db, "kept") == 1


def test_an_interrupt_as_a_transaction_begins_does_not_swallow_later_events(db, monkeypatch):
    interrupts = [KeyboardInterrupt()]

    class Interrupted(sqlite3.Connection):
        def execute(self, sql, *parameters):
            cursor = super().execute(sql, *parameters)
            if sql == "BEGIN IMMEDIATE" and interrupts:
                raise interrupts.pop()
            return cursor

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *args, **options: connect(*args, **options, factory=Interrupted))
    with Database(db, create=True) as database:
        with pytest.raises(KeyboardInterrupt):
            database.append("s/s", [Notice("interrupted")])
        database.append("s/s", [Notice("later")])
    assert (count(db, "interrupted"), count(db, "later")) == (0, 1)


@pytest.mark.parametrize("replaced", [False, True])
def test_writing_to_a_deleted_store_is_an_error(db, replaced, monkeypatch):
    monkeypatch.setattr("trajstore.store.store_file._IN_PLACE_FOR_SECONDS", 0)
    with trajstore.open(db) as store:
        trial = store.trial("t")
        db.unlink()
        if replaced:
            db.touch()
        with pytest.raises(trajstore.TrajstoreError, match="deleted or replaced"):
            trial.message("lost")


def test_opening_and_joining_again_and_again_leaks_no_handles(db, monkeypatch):
    monkeypatch.setenv("TRAJSTORE_DB", str(db))
    monkeypatch.setenv("TRAJSTORE_TRIAL", trajstore.open(db).trial("t").id)
    before = len(os.listdir("/dev/fd"))
    for _ in range(30):
        trajstore.current().message("again")
    assert len(os.listdir("/dev/fd")) < before + 10
