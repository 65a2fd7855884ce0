import mmap
import random
import subprocess
from contextlib import closing

from trajstore.execution.replaying.new_trial import ReplayRecord
from trajstore.store.database import Database
from trajstore.workspace.inotify import FolderWatch
from trajstore.workspace.scanning import Workspace, revision_on_disk

WRITES = ["echo $RANDOM > {0}", "echo x >> {0}", "mkdir -p {0}", "rm -rf {0}", "mv {0} {1}", "cp -r {0} {1}"]
WRITES += ["ln -s {0} {1}", "chmod +x {0}", "cat {0}", "sed -i s/x/y/ {0}", "echo y > {0}", "touch {0}"]
PATHS = ["a", "b", "a/a", "a/b", "b/a", "a/a/a", "a/a/b", "ignored", "ignored/a"]


def test_a_watched_scan_finds_what_a_whole_scan_does(db, tmp_path):
    chance, root = random.Random(1), tmp_path / "work"
    root.mkdir()
    with Database(db, create=True) as database, closing(FolderWatch(str(root))) as watch:
        record = ReplayRecord(database, Workspace(str(root), "ignored/"), None, watch)
        record.observe(None)
        for _ in range(250):
            command = "; ".join(write.format(*chance.sample(PATHS, 2)) for write in chance.sample(WRITES, 2))
            subprocess.run(
                ["bash", "-c", command.replace("$RANDOM", str(chance.random()))], cwd=root, capture_output=True
            )
            record.observe("call")
            assert record.revision == revision_on_disk(str(root), "ignored/", {})[0], command


def test_it_names_only_the_folder_written_to_even_through_a_mapping(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/file").write_text("old")
    with closing(FolderWatch(str(tmp_path))) as watch:
        assert watch.written_to() is None
        watch.watch([b"", b"a/"])
        assert ((tmp_path / "a/file").read_text(), watch.written_to()) == ("old", set())
        with open(tmp_path / "a/file", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
            mapping[:3] = b"new"
        assert watch.written_to() == {b"a/"}
