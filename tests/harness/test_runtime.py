import json

import pytest

from trajstore.harness.fresh_start import start_in_fresh_folder
from trajstore.harness.runtime import Reply, Request, Runtime
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore_schemas.events import Started
from trajstore_schemas.policy import Policy


@pytest.mark.parametrize(
    ("tool", "arguments", "status", "told"),
    [
        ("search", {"text": "PORT"}, "ok", "notes.md:1: port 80"),
        ("list_files", {}, "ok", "notes.md"),
        ("read_file", {"path": "absent"}, "error", "No such file"),
        ("read_file", {"path": "a\0b"}, "error", "null character"),
        ("read_file", {"path": 3}, "error", "takes a JSON object"),
        ("edit_file", {"path": "own/a", "old": "x", "new": "y"}, "error", "occurs 2 times"),
        ("write_file", {"path": "own/../notes.md", "content": ""}, "refused", "You may write: own"),
        ("write_file", {"path": "own/to-notes", "content": ""}, "refused", "You may write: own"),
        ("write_file", {"path": "own/up/outside", "content": ""}, "refused", "outside the workspace"),
        ("read_file", {"path": "../initial/notes.md"}, "refused", "outside the workspace"),
    ],
)
def test_a_tool_answers_and_nothing_is_written(db, tmp_path, tool, arguments, status, told):
    initial = tmp_path / "initial"
    (initial / "own").mkdir(parents=True)
    (initial / "notes.md").write_text("port 80")
    (initial / "own/a").write_text("xx")
    (initial / "own/to-notes").symlink_to("../notes.md")
    (initial / "own/up").symlink_to("../..")
    script = iter([Reply(requests=[Request(tool, json.dumps(arguments))]), Reply()])
    started = Started(source="run", policy=Policy(allowed_files=("own",)))
    with Database(db, create=True) as database:
        recorder = start_in_fresh_folder(database, started, initial, tmp_path / "workspace")
        Runtime(recorder).run(lambda answers: next(script))
        trial = load_trial(database, recorder.trial_id)
    assert (trial.calls[0].result.status, len(trial.snapshots)) == (status, 1)
    assert told in trial.calls[0].result.output
    assert not (tmp_path / "outside").exists()
