"""A store whose schema another program has changed."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from trajstore import DamagedStoreError
from trajstore.custody.salvage import salvage
from trajstore.store.database import Database
from trajstore.verification.stores import verify_stores
from trajstore_schemas.events import Decision, Started

SWALLOW = "CREATE TRIGGER quiet BEFORE INSERT ON events BEGIN SELECT RAISE(IGNORE); END"
TAKE_BACK = (
    "DROP TRIGGER events_no_delete;"
    "CREATE TRIGGER quiet AFTER INSERT ON events BEGIN DELETE FROM events WHERE rowid = NEW.rowid; END"
)


def alter(db, script):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(script)


@pytest.fixture
def released(db):
    return shutil.copy(Path(__file__).parent.parent / "fixtures/format-1.db", db)


@pytest.mark.parametrize(
    ("script", "named"),
    [
        (SWALLOW, "trigger quiet was added"),
        ("DROP TRIGGER events_no_update", "trigger events_no_update is missing"),
        ("CREATE UNIQUE INDEX few ON blobs (hash, data)", "index few was added"),
        ("ALTER TABLE events ADD COLUMN more", "table events was changed"),
        ("DROP VIEW grades; CREATE VIEW grades AS SELECT 1 AS passed", "view grades was changed"),
        ("CREATE TABLE mine (a, b)", "table mine was added"),
    ],
)
def test_it_is_reported_refused_for_writing_and_can_be_salvaged(db, released, tmp_path, script, named):
    sound = verify_stores([db])
    alter(db, script)
    [problem] = verify_stores([db]).integrity.problems
    assert named in problem.problem
    with Database(db, write=True) as database, pytest.raises(DamagedStoreError, match=named):
        database.append("new", [Started()])
    assert not salvage(db, tmp_path / "clean.db").lost
    assert verify_stores([tmp_path / "clean.db"]) == sound


def test_analyze_and_vacuum_are_no_change(db, released):
    alter(db, "ANALYZE; VACUUM")
    assert verify_stores([db]).integrity.ok


@pytest.mark.parametrize("script", [SWALLOW, TAKE_BACK])
@pytest.mark.parametrize("events", [[Decision()], [Decision("long " * 200), Decision()]])
def test_a_trigger_added_between_two_writes_swallows_nothing_unseen(db, script, events):
    with Database(db, create=True) as database:
        database.append("t", [Started()])
        alter(db, script)
        with pytest.raises(DamagedStoreError, match="trigger quiet was added"):
            database.append("t", events)


def test_label_add_does_not_report_success(cli, db, released):
    alter(db, SWALLOW)
    done = cli("label", "add", db, "logged", "--cause", "retrieval", "--reviewer", "second")
    assert (done.returncode, done.stdout) == (3, "")
    assert "trigger quiet" in done.stderr
