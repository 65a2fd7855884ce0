"""A task's injected fault. It fires once, which is noted in the trial, so that all the trial's processes know."""

import time
from pathlib import Path

from trajstore.recording.budget import RUNTIME_SOURCES
from trajstore.recording.recorder import Recorder
from trajstore.store.reading import load_trial
from trajstore.workspace.scanning import name_on_disk
from trajstore_schemas.events import Notice

COMMENT_MARKS = {
    **dict.fromkeys((".py", ".sh", ".rb", ".toml", ".yaml", ".yml"), "#"),
    **dict.fromkeys((".js", ".ts", ".c", ".h", ".cpp", ".go", ".rs", ".java"), "//"),
}


def pending_fault(recorder: Recorder) -> str | None:
    fault = recorder.started.tags.get("fault", "none")
    if fault == "none" or recorder.started.source not in RUNTIME_SOURCES:
        return None
    notices = load_trial(recorder.database, recorder.trial_id).notices
    return None if any(notice.topic == "fault" for notice in notices) else fault


def note_fault(recorder: Recorder) -> None:
    recorder.append(Notice("fault", recorder.started.tags["fault"], time=time.time()))


def edit_from_outside(recorder: Recorder) -> None:
    """Changes the revision and not the behaviour, within the agent's own files, so that a new check recovers."""
    from trajstore_replay.log.scope import allowed

    workspace = Path(recorder.started.workspace or "")
    latest_first = reversed(load_trial(recorder.database, recorder.trial_id).snapshots)
    for change in (change for snapshot in latest_first for change in snapshot.changes):
        file = workspace / name_on_disk(change.path)
        if allowed(recorder.started.policy, change.path) and file.is_file() and not file.is_symlink():
            mark = COMMENT_MARKS.get(file.suffix)
            with file.open("ab") as output:
                output.write(f"\n{mark} Changed by another process.\n".encode() if mark else b"\n")
            note_fault(recorder)
            return
