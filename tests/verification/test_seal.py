import json
import shutil

import pytest

from tests.building import record, tamper
from tests.custody.stores import add, label, talk
from trajstore.base.errors import TrajstoreError
from trajstore.store.database import Database
from trajstore.verification.seal import heads_of, read_seal, seal_text
from trajstore.verification.stores import verify_stores
from trajstore_schemas.events import Decision, Ended


def seal_of(db):
    with Database(db) as database:
        return {"run.seal": heads_of(database, database.streams())}


def test_a_seal_anchors_the_store_and_accepts_later_appends(db, tmp_path, cli):
    running = talk(db, "running", end=False)
    assert "not anchored" in cli("verify", db).stdout
    (tmp_path / "run.seal").write_text(cli("seal", db).stdout)
    add(db, running, Decision("More."), Ended("ended"))
    label(db, running)
    done = cli("verify", db, "--seal", "run.seal", "--json")
    integrity = json.loads(done.stdout)["integrity"]
    assert (done.returncode, integrity["anchored"], integrity["unsealed_events"]) == (0, True, 3)
    tamper(db, "DELETE FROM events WHERE stream = ?", running)
    assert cli("verify", db, "--seal", "run.seal").returncode == 3


@pytest.mark.parametrize(
    ("removed", "rewritten", "said"),
    [
        ("stream LIKE ? || '%'", 0, "gone"),
        ("stream = ? AND seq > 2", 0, "only 3"),
        ("stream = ? AND seq > 2", 5, "rewr"),
    ],
)
def test_a_seal_catches_what_a_chain_cannot(db, removed, rewritten, said):
    victim, other = talk(db, "victim", passed=False), talk(db, "other")
    seals = seal_of(db)
    tamper(db, f"DELETE FROM events WHERE {removed}", victim)
    add(db, victim, *[Decision("Another story.")] * rewritten)
    assert verify_stores([db]).integrity.ok
    result = verify_stores([db], seals=seals)
    assert not result.integrity.anchored and {problem.trial for problem in result.integrity.problems} == {victim}
    assert said in result.integrity.problems[0].problem
    assert [each.trial for each in result.trials if each.verdict != "unknown"] == [other]
    assert verify_stores([db], seals=seals, trial=other).integrity.anchored


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_seal_reads_however_a_shell_saved_it(db, tmp_path, encoding):
    talk(db, "task")
    heads = seal_of(db)["run.seal"]
    (tmp_path / "seal").write_text(seal_text(heads), encoding=encoding, newline="\r\n")
    assert read_seal(tmp_path / "seal") == heads


@pytest.mark.parametrize("text", ["", "{}", '{"trajstore_seal": 1, "streams": {"a": {"length": 0, "head": ""}}}'])
def test_another_file_is_no_seal(tmp_path, text):
    (tmp_path / "seal").write_text(text)
    with pytest.raises(TrajstoreError, match="not a seal"):
        read_seal(tmp_path / "seal")


def test_many_stores_count_a_trial_once_by_its_longer_copy_and_a_fork_is_a_problem(db, tmp_path):
    running = talk(db, "running", end=False)
    longer = shutil.copy(db, tmp_path / "longer.db")
    add(longer, running, Ended("ended"))
    own = talk(longer, "own")
    for order in ([db, longer], [longer, db, longer]):
        assert verify_stores(order) == verify_stores([longer])
    assert [each.trial for each in verify_stores([db, longer], trial="own").trials] == [own]
    assert verify_stores([db, longer], seals=seal_of(longer)).integrity.anchored
    add(db, running, Decision("Another way."))
    [problem] = verify_stores([db, longer]).integrity.problems
    assert problem.trial == running and "conflicts with" in problem.problem


def test_a_seal_or_a_report_in_the_workspace_does_not_make_a_claim_stale(db, tmp_path, cli):
    record(db, tmp_path / "work")
    (tmp_path / "work/run.seal").write_text(cli("seal", db).stdout)
    for _ in range(2):
        done = cli("verify", db, "--workspace", "work", "--junit", "work/verify.xml", "--seal", "work/run.seal")
        assert done.returncode == 0, done.stdout
