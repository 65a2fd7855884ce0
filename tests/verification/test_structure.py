import json

from tests.custody.stores import talk
from trajstore.store.database import Database
from trajstore.store.schema import PAGE_SIZE
from trajstore.verification.stores import verify_stores


def test_a_trial_that_the_index_hides_is_named(db):
    talk(db, "first")
    before = db.read_bytes()
    hidden = talk(db, "hidden")
    with Database(db) as database:
        [(page,)] = database.query("SELECT rootpage FROM sqlite_master WHERE name = 'events_position'")
    # A lost write: the index's page is as it was before the second trial.
    with db.open("r+b") as file:
        file.seek((page - 1) * PAGE_SIZE)
        file.write(before[(page - 1) * PAGE_SIZE : page * PAGE_SIZE])
    problems = verify_stores([db]).integrity.problems
    assert [(problem.trial, problem.seq) for problem in problems] == [(None, None), (hidden, 0)]


def test_a_truncated_store_is_reported_as_json_and_the_others_are_still_judged(db, tmp_path, cli):
    talk(db, "cut")
    sound = talk(tmp_path / "sound.db", "sound")
    db.write_bytes(db.read_bytes()[:9000])
    done = cli("verify", "run.db", "sound.db", "--json")
    result = json.loads(done.stdout)
    assert done.returncode == 3 and [problem["store"] for problem in result["integrity"]["problems"]] == ["run.db"]
    assert [each["trial"] for each in result["trials"]] == [sound]


def test_a_junit_file_never_replaces_a_store(db, cli):
    talk(db, "task")
    assert cli("verify", db, "--junit", db).returncode == 2
    assert verify_stores([db]).ok
