import json
import sqlite3
from contextlib import closing

import pytest

from tests.building import record
from tests.custody.stores import label, talk
from trajstore.base.errors import TrajstoreError
from trajstore.query.sql import Queries
from trajstore.store.database import Database
from trajstore.store.views import VIEWS


def test_computed_tables_join_the_views(db, tmp_path, cli):
    label(db, record(db, tmp_path / "work", stale=True))
    query = (
        "SELECT verdict, labels.cause, action, starts.task, trials.task FROM trials JOIN labels USING (trial)"
        " JOIN steps USING (trial, step) JOIN starts USING (trial)"
    )
    [row] = json.loads(cli("sql", db, query, "--json").stdout)
    assert list(row.values()) == ["stale", "execution", "edit pricing.py", "shipping", "shipping"]


def test_the_views_work_in_plain_sqlite(db, tmp_path):
    trial = record(db, tmp_path / "work", passed=False)
    label(db, trial)
    with closing(sqlite3.connect(db)) as plain:
        assert {view for view in VIEWS if not plain.execute(f"SELECT * FROM {view}").fetchall()} == {"withdrawals"}
        query = "SELECT command, status, exit_code FROM calls JOIN results USING (trial, call) WHERE action = 'shell'"
        assert plain.execute(query).fetchall() == [("python checks.py", "ok", 0)]
        assert plain.execute("SELECT trial, passed FROM grades").fetchall() == [(trial, 0)]


def test_long_texts_json_functions_and_escape_sequences(db, cli):
    talk(db, "task", "\x1b[2Jgone")
    with Database(db) as database:
        _, rows = Queries(database).run("SELECT full_text(output), value FROM results, json_each('[7]')")
        assert list(rows) == [("task says hello. " * 60, 7)]
    assert cli("sql", db, "SELECT text FROM decisions").stdout == "text\n\\x1b[2Jgone\n"


@pytest.mark.parametrize(
    "query",
    [
        "INSERT INTO events VALUES ('x', 0, '{}', '')",
        "DROP TRIGGER events_no_delete",
        "CREATE TEMP TABLE mine (x)",
        "UPDATE sqlite_master SET sql = ''",
        "PRAGMA query_only = OFF",
        "PRAGMA journal_mode = DELETE",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "SELECT 1; DELETE FROM events",
        "SELECT nothing FROM nowhere",
    ],
)
def test_only_reading_is_possible(db, tmp_path, monkeypatch, query):
    talk(db, "task")
    monkeypatch.chdir(tmp_path)
    before = db.read_bytes()
    with Database(db) as database, pytest.raises(TrajstoreError) as refused:
        list(Queries(database).run(query)[1])
    assert refused.value.exit_status == 2
    assert db.read_bytes() == before and not (tmp_path / "other.db").exists()


def test_json_keeps_every_column_whatever_their_names(db, cli):
    talk(db, "task")
    done = cli("sql", db, "select 1 a, 2 a, 3 a_2, 4 a", "--json")
    assert json.loads(done.stdout) == [{"a": 1, "a_3": 2, "a_2": 3, "a_4": 4}]
