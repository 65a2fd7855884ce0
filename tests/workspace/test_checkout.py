import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import trajstore
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore.workspace.checkout import check_out
from trajstore_replay.log.state import TrialState
from trajstore_schemas.events import Change, Started

NAMES = st.sampled_from(["a", "b", "统", os.fsdecode(b"\xff"), "back\\xff", "new\nline"])
OPERATIONS = st.tuples(
    st.lists(NAMES, min_size=1, max_size=2),
    st.sampled_from(["file", "executable", "link", "remove"]),
    st.binary(max_size=4),
)


def on_disk(folder):
    paths = [Path(place, name) for place, folders, files in os.walk(folder) for name in folders + files]
    return {
        path.relative_to(folder): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), path.stat().st_mode & 0o100)
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def apply(folder, parts, kind, content):
    path = folder.joinpath(*parts)
    if path.parent != folder and (path.parent.is_symlink() or path.parent.is_file()):
        path.parent.unlink()
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.parent.mkdir(exist_ok=True)
    if kind == "link":
        path.symlink_to(".." if content else "nowhere")
    elif kind != "remove":
        path.write_bytes(content)
        path.chmod(0o755 if kind == "executable" else 0o644)


@given(st.lists(st.lists(OPERATIONS, max_size=4), max_size=5))
def test_checkout_equals_what_was_on_disk_at_each_step(steps):
    with tempfile.TemporaryDirectory() as scratch:
        work, db = Path(scratch, "work"), Path(scratch, "run.db")
        work.mkdir()
        states = [{}]
        with trajstore.open(db) as store, store.trial("t", workspace=work) as trial:
            for operations in steps:
                trial.decision()
                with trial.tool("change"):
                    for operation in operations:
                        apply(work, *operation)
                states.append(on_disk(work))
        with Database(db) as database:
            recorded = load_trial(database, trial.id)
            for step, state in enumerate(states):
                assert check_out(recorded, recorded.files_at(step), Path(scratch, str(step))).exact
                assert on_disk(Path(scratch, str(step))) == state


@pytest.mark.parametrize(
    "paths", [["../out"], ["/out"], ["a/../../out"], ["\\x2e\\x2e/out"], ["link", "link/out"], [".git/config"], [""]]
)
def test_nothing_is_written_outside_the_folder(tmp_path, paths):
    files = {path: Change(path, "digest", "link" if path == "link" else "file") for path in paths}
    with pytest.raises(trajstore.DamagedStoreError, match="unsafe path"):
        check_out(TrialState("t", Started(), lambda digest: b".."), files, tmp_path / "inner" / "folder")
    assert list(tmp_path.iterdir()) == []
