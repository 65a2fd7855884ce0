"""A tiny project with a bug, and ways to read what was recorded about it."""

import json
import subprocess
import sys

from trajstore.store.database import Database
from trajstore.store.packing import decompress
from trajstore.store.reading import load_trial

CALC = "def add(a, b):\n    return a - b\n"
TESTS = """import unittest

from calc import add


class Sums(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
CHECK = "python3 -B -m unittest -q"
FIX = "sed -i 's/a - b/a + b/' calc.py"
REWORK = "sed -i 's/a + b/sum([a, b])/' calc.py"
TOKEN = "ghp_" + "a1B2" * 9


def make_project(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "calc.py").write_text(CALC)
    (folder / "test_calc.py").write_text(TESTS)
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    return folder.resolve()


def git(folder, *arguments):
    command = ["git", "-c", "user.name=tester", "-c", "user.email=tester@example.com", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, *options):
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Work", *options)
    return git(folder, "rev-parse", "HEAD")


def add_worktree(project, place):
    commit(project)
    git(project, "worktree", "add", "-q", place)
    return (project / place).resolve()


def printed(*arguments):
    command = [sys.executable, "-m", "trajstore", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def trials(db):
    """Oldest first. Their long texts stay readable after the store is closed."""
    with Database(db) as database:
        blobs = {digest: decompress(data) for digest, data in database.query("SELECT hash, data FROM blobs")}
        found = [load_trial(database, stream) for stream in database.streams() if "/" not in stream]
    for trial in found:
        trial.read_blob = blobs.__getitem__
    return sorted(found, key=lambda trial: trial.started.time)


def stored_bytes(db):
    with Database(db) as database:
        blobs = [decompress(data) for (data,) in database.query("SELECT data FROM blobs")]
        return b"\n".join([*blobs, *(body for (body,) in database.query("SELECT CAST(body AS BLOB) FROM events"))])
