"""Workspaces and arguments that could give a wrong revision or a wrong accusation."""

import errno
import os
import subprocess
from pathlib import Path

import pytest

import trajstore
from tests.building import CHECK, edit, make_workspace, record
from trajstore.project.settings import find_settings
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore_replay.log.tree import Tree


@pytest.fixture
def store(db):
    with trajstore.open(db) as opened:
        yield opened


@pytest.fixture
def work(tmp_path):
    return make_workspace(tmp_path / "work")


def replayed(db, trial):
    with Database(db) as database:
        return load_trial(database, trial.id)


def fail_to_list(monkeypatch, name, code):
    scandir = os.scandir

    def failing(path):
        if isinstance(path, bytes) and name in path:
            raise OSError(code, os.strerror(code))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", failing)


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9"), "acme/work", "acme"])
def test_a_joiner_finds_a_workspace_whose_name_is_not_stored_as_it_is(db, tmp_path, monkeypatch, name):
    work = make_workspace(tmp_path / name)
    (work / ".gitignore").write_text("acme.log\n")
    (work / "acme.log").touch()
    (work / "sub").mkdir()
    monkeypatch.chdir(work / "sub")
    with trajstore.open(db, mask_patterns=["acme"]) as store, store.trial("t", workspace=work, checks=[CHECK]) as trial:
        joined = store.join(trial.id)
        edit(joined, work / "pricing.py", "> 100", ">= 100")
        joined.run(CHECK)
        assert trial.claim().verdict == "supported"
        if "acme" in name:
            monkeypatch.chdir("/")
            with pytest.raises(trajstore.TrajstoreError, match="from inside"):
                store.join(trial.id)
    assert [len(snapshot.changes) for snapshot in replayed(db, trial).snapshots] == [3, 1]


def test_a_folder_that_cannot_be_entered_is_marked_and_still_counts(db, store, work, monkeypatch):
    (work / "src/locked").mkdir(parents=True)
    (work / "src/open.py").touch()
    os.utime(work / "src/locked", (0, 0))
    fail_to_list(monkeypatch, b"locked", errno.EACCES)
    with store.trial("t", workspace=work) as trial:
        trial.decision()
        (work / "src/locked/new.py").touch()
    state = replayed(db, trial)
    assert state.files_at()["src/locked"].withheld == "unreadable"
    assert [change.path for change in state.snapshots[-1].changes] == ["src/locked"]


def test_running_out_of_handles_does_not_read_as_deleted_files(db, store, work, monkeypatch):
    with store.trial("t", workspace=work) as trial, monkeypatch.context() as patch:
        fail_to_list(patch, b"work", errno.EMFILE)
        with pytest.raises(trajstore.TrajstoreError, match="Too many open files"):
            trial.decision()
    assert len(replayed(db, trial).snapshots) == 1


def test_a_gitignore_of_exceptions_brings_back_neither_git_nor_caches(db, store, work):
    (work / ".gitignore").write_text("*\n!*/\n!*.*\n")
    for name in (".git/a.sample", "__pycache__/a.pyc"):
        (work / name).parent.mkdir()
        (work / name).touch()
    trial = store.trial("t", workspace=work, ignore=["!.git"])
    assert set(replayed(db, trial).files_at()) == {".gitignore", "checks.py", "pricing.py"}


def test_what_git_tracks_counts_in_a_cache_folder_and_below_the_repositorys_root(db, store, work):
    (work / ".gitignore").write_text("*.gen\n")
    (work / "node_modules").mkdir()
    for name in ("a.gen", "b.gen", "node_modules/patched.js", "node_modules/other.js"):
        (work / name).touch()
    subprocess.run(["git", "init", "-q"], cwd=work.parent, check=True)
    subprocess.run(["git", "add", "-f", "a.gen", "node_modules/patched.js"], cwd=work, check=True)
    files = set(replayed(db, store.trial("t", workspace=work)).files_at())
    assert files - {".gitignore", "checks.py", "pricing.py"} == {"a.gen", "node_modules/patched.js"}


def test_the_files_after_a_step_were_on_disk_together_when_calls_overlap(db, store, work):
    with store.trial("t", workspace=work) as trial:
        trial.decision("slow")
        with trial.tool("slow"):
            edit(trial, work / "pricing.py", "> 100", ">= 100")
            (work / "slow.txt").touch()
    state = replayed(db, trial)
    assert all(Tree().apply(state.files_at(step).values()) == state.revision_at(step) for step in range(3))


def test_settings_beside_the_caller_do_not_reach_a_workspace_elsewhere(tmp_path, work, monkeypatch):
    (tmp_path / "caller").mkdir()
    (tmp_path / "caller/trajstore.toml").write_text('ignore = ["*.py"]')
    monkeypatch.chdir(tmp_path / "caller")
    assert find_settings("../work").source is None


@pytest.mark.parametrize("form", ["absolute", "through a link", "from here", "bare"])
def test_an_allowed_file_may_be_named_as_paths_are(db, store, tmp_path, work, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to(work)
    folder = {"absolute": work, "through a link": tmp_path / "link", "from here": Path("work"), "bare": Path()}[form]
    assert store.judge(record(db, work, allowed_files=[folder / "pricing.py"])).violations == ()
    assert store.judge(record(db, work, allowed_files=[folder / "other.py"])).violations == ("out_of_scope_write",)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"checks": ["pytest", "-q"]}, "list of commands"),
        ({"checks": CHECK}, "list of commands"),
        ({"checks": ['pytest "a']}, "quote"),
        ({"checks": [[]]}, "empty"),
        ({"task": None}, "task"),
        ({"max_decisions": -1}, "max_decisions"),
        ({"max_cost_usd": float("nan")}, "max_cost_usd"),
    ],
)
def test_a_wrong_argument_is_named(store, arguments, words):
    with pytest.raises(trajstore.TrajstoreError, match=words):
        store.trial(**{"task": "t", **arguments})


def test_several_one_word_checks_and_numeric_tags_are_taken(db, store):
    started = replayed(db, store.trial("t", checks=["pytest", "mypy"], tags={"difficulty": 3})).started
    assert (started.policy.checks, started.tags) == ((("pytest",), ("mypy",)), {"difficulty": "3"})
