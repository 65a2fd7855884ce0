import json
import shutil
import subprocess
import sys

import pytest

from tests.building import tamper
from tests.review.stores import event_count, label, labels, standing, unite
from trajstore.base.errors import TrajstoreError
from trajstore.review.sitting import ReviewSession, default_reviewer
from trajstore.store.database import Database
from trajstore_replay.labels.current import resulting_causes
from trajstore_replay.labels.taxonomy import MAST


@pytest.fixture
def database(db, trials):
    with Database(db, write=True) as database:
        yield database


def test_a_sitting_writes_one_stream_and_only_once_it_labels(database, trials):
    session = ReviewSession(database, "a")
    assert session.undo() is None
    assert database.streams("review/") == []
    saved = session.label(trials[0], "Goal misunderstanding", step=2, more_causes=["retrieval", "RETRIEVAL"])
    session.label(trials[1], "execution")
    assert len(database.streams("review/")) == 1
    assert (saved.cause, saved.more_causes, saved.taxonomy) == ("goal_misunderstanding", ("retrieval",), "default/1")
    assert saved.time


def test_a_correction_replaces_only_ones_own_label_and_undo_walks_back(db, database, trials):
    first = label(db, "a", trials[0], "retrieval")
    label(db, "b", trials[0], "environment")
    session = ReviewSession(database, "a")
    assert session.label(trials[0], "execution").replaces == first.id
    session.label(trials[0], "parameters")
    for cause in ("parameters", "execution"):
        assert standing(db) == [("a", cause), ("b", "environment")]
        assert session.undo().cause == cause
    assert session.undo() is None
    assert first in labels(db)


def test_remove_brings_back_no_earlier_label(db, database, trials):
    for reviewer, cause in [("a", "retrieval"), ("a", "execution"), ("b", "execution")]:
        label(db, reviewer, trials[0], cause)
    assert [one.cause for one in ReviewSession(database, "a").remove(trials[0])] == ["execution"]
    assert standing(db) == [("b", "execution")]


def test_a_settlement_replaces_only_settlements(db, database, trials):
    a, b = ReviewSession(database, "a"), ReviewSession(database, "b")
    a.label(trials[0], "retrieval")
    b.label(trials[0], "execution")
    a.label(trials[0], "parameters", settle=True)
    b.label(trials[0], "environment", settle=True)
    assert standing(db) == [("a", "retrieval"), ("b", "environment"), ("b", "execution")]
    b.undo()
    assert resulting_causes(labels(db))[trials[0]].cause == "parameters"


def test_corrections_of_one_label_on_two_copies_both_survive(db, trials, tmp_path):
    label(db, "a", trials[0], "retrieval")
    copy = shutil.copy(db, tmp_path / "copy.db")
    label(db, "a", trials[0], "execution")
    label(copy, "a", trials[0], "parameters")
    unite(db, copy)
    unite(copy, db)
    assert labels(db) == labels(copy)
    assert standing(db) == [("a", "execution"), ("a", "parameters")]
    label(db, "a", trials[0], "environment")
    assert standing(db) == [("a", "environment")]


def test_processes_that_label_at_once_lose_nothing(db, trials):
    program = (
        "import sys; from trajstore.review.sitting import *; from trajstore.store.database import Database\n"
        "with Database(sys.argv[1], write=True) as database:\n"
        "    session = ReviewSession(database, sys.argv[2])\n"
        "    for step in range(1, 6):\n"
        "        for trial in sys.argv[3:]: session.label(trial, 'execution', step=step)"
    )
    before = event_count(db)
    writers = [subprocess.Popen([sys.executable, "-c", program, db, name, *trials]) for name in "aabc"]
    assert [writer.wait(120) for writer in writers] == [0] * 4
    assert event_count(db) - before == 4 * 5 * len(trials)
    found = sorted((one.reviewer, one.trial, one.step) for one in labels(db))
    assert found == sorted((name, trial, 5) for name in "abc" for trial in trials)


def test_an_added_cause_reaches_other_sittings_of_that_taxonomy(database, trials):
    a, b = ReviewSession(database, "a"), ReviewSession(database, "b")
    assert a.add_cause("Flaky test", "It fails at random.") == b.add_cause("flaky-test")
    assert b.label(trials[0], "flaky_test").taxonomy == "default/1+flaky_test"
    assert ReviewSession(database, "c").taxonomy.names[8:] == ["flaky_test"]
    assert ReviewSession(database, "c", MAST).taxonomy == MAST


def test_a_label_follows_a_log_that_grew_and_can_be_corrected_there(db, cli, tmp_path):
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "One moment."}]
    log = tmp_path / "chat.json"
    log.write_text(json.dumps(messages))
    cli("import", db, log)
    old = json.loads(cli("ls", db, "--json").stdout)[0]["trial"]
    label(db, "a", old, "retrieval")
    log.write_text(json.dumps([*messages, {"role": "user", "content": "So?"}, {"role": "assistant", "content": "No."}]))
    cli("import", db, log)
    new = labels(db)[0].trial
    assert new != old
    label(db, "a", new, "execution")
    assert standing(db) == [("a", "execution")]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda session, trial: session.label(trial, "retreival"), "Did you mean retrieval"),
        (lambda session, trial: session.label(trial, "execution", more_causes=["x"]), "no cause 'x'"),
        (lambda session, trial: session.label(trial, "execution", step=0), "count from 1"),
        (lambda session, trial: session.label("beef", "execution"), "no trial beef"),
        (lambda session, trial: session.add_cause("a,b"), "is not a valid cause name"),
    ],
)
def test_a_wrong_call_stores_nothing(database, trials, call, message):
    with pytest.raises(TrajstoreError, match=message):
        call(ReviewSession(database, "a"), trials[0])
    assert database.streams("review/") == []


def test_a_read_only_store_can_be_reviewed_but_not_labelled(db, trials):
    with Database(db) as database:
        session = ReviewSession(database, "a")
        with pytest.raises(TrajstoreError, match="reading only"):
            session.label(trials[0], "execution")
        assert session.undo() is None


def test_one_damaged_sitting_does_not_stop_the_others(db, trials):
    label(db, "a", trials[0], "retrieval")
    tamper(db, "UPDATE events SET body = replace(body, 'retrieval', 'execution') WHERE stream LIKE 'review/%'")
    label(db, "b", trials[0], "environment")
    assert standing(db) == [("b", "environment")]


def test_the_reviewer_is_gits_name_then_the_login(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_COUNT", "0")
    monkeypatch.setenv("LOGNAME", "login")
    assert default_reviewer() == "login"
    (tmp_path / "config").write_text("[user]\nname = 审阅 One\n", encoding="utf-8")
    assert default_reviewer() == "审阅 One"
    monkeypatch.setenv("PATH", "")
    assert default_reviewer() == "login"
