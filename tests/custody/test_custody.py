import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

import trajstore
from tests.building import tamper
from tests.custody.stores import contents, label, talk
from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.custody.backup import backup
from trajstore.custody.salvage import salvage
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore.store.schema import PAGE_SIZE
from trajstore.verification.stores import verify_stores


def test_a_backup_during_writes_is_one_file_with_all_that_came_before(db, tmp_path):
    stop = threading.Event()
    with trajstore.open(db) as store, store.trial("busy") as trial:

        def write():
            while not stop.wait(0.001):
                trial.decision("More. " * 200)

        writer = threading.Thread(target=write)
        writer.start()
        try:
            for number in range(4):
                before, out = contents(db)[0], tmp_path / f"copy-{number}.db"
                backup(db, out)
                assert list(tmp_path.glob(f"{out.name}*")) == [out]
                assert contents(out)[0][: len(before)] == before
        finally:
            stop.set()
            writer.join()


def test_damage_never_passes_for_a_backup(db, tmp_path):
    tamper(db, "DELETE FROM events WHERE stream = ? AND seq = 1", talk(db, "task"))
    with pytest.raises(DamagedStoreError, match=r"run\.db"):
        backup(db, tmp_path / "copy.db")
    assert not (tmp_path / "copy.db").exists()


def test_salvage_keeps_intact_trials_and_labels_beyond_a_break(db, tmp_path, cli):
    trials = [talk(db, f"task-{number}", passed=False) for number in range(4)]
    sitting = label(db, *trials)
    tamper(db, "UPDATE events SET body = body || ' ' WHERE stream IN (?, ?) AND seq = 1", trials[1], sitting)
    before = db.read_bytes()
    done = cli("salvage", db, "saved.db", "--json")
    assert done.returncode == 1
    saved = json.loads(done.stdout)
    assert (saved["trials"], set(saved["lost"])) == (3, {trials[1], sitting})
    assert db.read_bytes() == before and verify_stores([tmp_path / "saved.db"]).ok
    with Database(tmp_path / "saved.db") as database, Catalog(database) as catalog:
        assert catalog.ids("outcome:fail reviewer:ann") == [trials[0], *trials[2:]]


def test_salvage_needs_no_header_schema_or_index(db, tmp_path):
    for number in range(30):
        talk(db, f"task-{number}", os.urandom(200 * number).hex())
    expected = contents(db)
    with Database(db) as database:
        pages = [1, *(page for (page,) in database.query("SELECT rootpage FROM sqlite_master WHERE rootpage"))]
    with db.open("r+b") as file:
        for page in pages:
            file.seek((page - 1) * PAGE_SIZE)
            file.write(bytes(PAGE_SIZE))
    assert salvage(db, tmp_path / "saved.db").trials == 30
    assert contents(tmp_path / "saved.db") == expected


def test_salvage_reads_the_log_that_a_killed_writer_left(db, tmp_path):
    talk(db, "early")
    with Database(db) as reader:
        reader.streams()
        running = talk(db, "late", end=False)
        subprocess.run(["cp", db, f"{db}-wal", tempfile.mkdtemp(dir=tmp_path, prefix="left")], check=True)
    saved = salvage(next(tmp_path.glob("left*/run.db")), tmp_path / "saved.db")
    assert (saved.trials, saved.unfinished) == (2, [running])
    assert contents(tmp_path / "saved.db") == contents(db)


def test_salvage_of_another_kind_of_file_writes_nothing(db, tmp_path):
    db.write_text("just notes\n" * 2000)
    with pytest.raises(TrajstoreError, match="no intact stream"):
        salvage(db, tmp_path / "saved.db")
    assert list(tmp_path.iterdir()) == [db]


# Root may write anywhere, so it gives up its rights once everything is imported.
_AS_A_USER = """
import os, sys
from trajstore.cli.main import cli
cli(["ls", sys.argv[1]], standalone_mode=False)
import trajstore.cli.verify, trajstore.cli.sql, trajstore.cli.custody
if os.getuid() == 0:
    os.setuid(65534)
assert not os.access(os.path.dirname(sys.argv[3]), os.W_OK)
cli(sys.argv[2:])
"""


@pytest.mark.parametrize("call", [["verify"], ["ls"], ["seal"], ["sql", "SELECT task FROM trials"]])
def test_a_closed_store_opens_from_a_read_only_folder(db, call):
    talk(db, "task")
    with tempfile.TemporaryDirectory() as name:
        copy = Path(shutil.copy(db, name))
        copy.chmod(0o444)
        copy.parent.chmod(0o555)
        done = subprocess.run([sys.executable, "-c", _AS_A_USER, db, call[0], copy, *call[1:]], capture_output=True)
        assert done.returncode == 0, done.stderr
        assert os.listdir(name) == ["run.db"]


def test_a_store_can_be_read_when_no_side_file_has_room(db, cli):
    talk(db, "task")
    done = cli("verify", db, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
    assert done.returncode == 0, done.stderr
