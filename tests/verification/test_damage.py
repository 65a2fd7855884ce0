import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.building import record, tamper
from trajstore.store.database import Database
from trajstore.verification.stores import verify_stores
from trajstore_replay.log.hashing import blob_hash


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    db = folder / "run.db"
    return db, record(db, folder / "one", "one", stale=True, passed=False), record(db, folder / "two", "two")


@pytest.mark.parametrize(
    ("sql", "position"),
    [
        ("UPDATE events SET body = replace(body, 'Run the', 'Skip the') WHERE stream = ? AND seq = 6", 6),
        ("DELETE FROM events WHERE stream = ? AND seq = 4", 4),
        ("DELETE FROM events WHERE stream = ? AND seq = 0", 0),
        ("DELETE FROM events WHERE stream = ?", 0),
        ("UPDATE events SET seq = -1 WHERE stream = ? AND seq = 3", 0),
        (
            "UPDATE events SET (body, hash) = (SELECT body, hash FROM events AS other"
            " WHERE other.stream = events.stream AND other.seq = 5 - events.seq) WHERE stream = ? AND seq IN (2, 3)",
            2,
        ),
    ],
)
def test_damage_is_named_by_trial_and_position_and_other_trials_are_still_judged(original, db, sql, position):
    source, damaged, sound = original
    shutil.copy(source, db)
    tamper(db, sql, damaged)
    result = verify_stores([db])
    assert [(problem.trial, problem.seq) for problem in result.integrity.problems] == [(damaged, position)]
    assert not result.ok
    assert {trial.trial: trial.verdict for trial in result.trials if trial.verdict != "unknown"} == {sound: "supported"}


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM blobs WHERE hash = ?",
        "UPDATE blobs SET data = 'text' WHERE hash = ?",
        "UPDATE blobs SET data = data || x'00' WHERE hash = ?",
        "UPDATE blobs SET data = (SELECT data FROM blobs LIMIT 1) WHERE hash = ?",
    ],
)
def test_a_changed_blob_is_named_at_the_event_that_needs_it(original, db, sql):
    source, damaged, _ = original
    shutil.copy(source, db)
    digest = blob_hash((source.parent / "one/pricing.py").read_bytes())
    tamper(db, sql, digest)
    [problem] = verify_stores([db]).integrity.problems
    assert (problem.trial, problem.seq) == (damaged, 12)
    assert digest[:12] in problem.problem


def test_a_cut_tail_is_incomplete(original, db):
    source, _, sound = original
    shutil.copy(source, db)
    tamper(db, """DELETE FROM events WHERE stream = ? AND body LIKE '{"kind":"ended"%'""", sound)
    assert verify_stores([db], trial=sound).trials[0].violations == ("incomplete",)


@given(st.data())
def test_any_single_change_to_a_stored_event_is_detected(original, data):
    with tempfile.TemporaryDirectory() as scratch:
        db = Path(shutil.copy(original[0], scratch))
        column = data.draw(st.sampled_from(["stream", "seq", "body", "body", "hash"]))
        with Database(db) as database:
            rowid, value = data.draw(
                st.sampled_from(database.query(f"SELECT rowid, CAST({column} AS BLOB) FROM events"))
            )
        changed = bytearray(value)
        changed[data.draw(st.integers(0, len(value) - 1))] ^= data.draw(st.integers(1, 255))
        new = 1000 + changed[0] if column == "seq" else bytes(changed)
        tamper(db, f"UPDATE events SET {column} = CAST(? AS TEXT) WHERE rowid = ?", new, rowid)
        assert not verify_stores([db]).integrity.ok
