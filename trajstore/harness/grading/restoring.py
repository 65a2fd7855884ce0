"""A stored trial's workspace at a step, completed from its task."""

import os
import shutil
from pathlib import Path

from trajstore.execution.true_content import unmasked
from trajstore.harness.prepared_task import PreparedTask
from trajstore.workspace.checkout import check_out
from trajstore.workspace.folders import files_in
from trajstore.workspace.scanning import name_on_disk, recorded_name, revision_on_disk
from trajstore_replay.log.state import TrialState


def restore(trial: TrialState, step: int | None, task: PreparedTask | None, folder: Path) -> None:
    """What a store does not hold (ignored and large files, and secrets) comes from the task's initial state."""
    files, first = trial.files_at(step), trial.files_at(0)
    written = check_out(trial, files, folder)
    if task is None:
        return
    recorded = set(revision_on_disk(str(task.initial), trial.text(trial.started.ignore_rules), {})[1])
    ignored = [path for path in files_in(task.initial) if recorded_name(path) not in recorded]
    for name in [*ignored, *(name_on_disk(path) for path in written.withheld if first.get(path) == files[path])]:
        _copy_in(task.initial, name, folder)
    for path in written.masked:
        if path in first and files[path].mode != "link":
            _unmask(folder / name_on_disk(path), trial.content(first[path]) or b"", task.initial / name_on_disk(path))


def differences(trial: TrialState, step: int | None, folder: Path) -> list[str]:
    """The paths in which a folder differs from the trial's revision at that step."""
    return revision_on_disk(str(folder), trial.text(trial.started.ignore_rules), trial.files_at(step))[1]


def _copy_in(initial: Path, name: str, folder: Path) -> None:
    source, target = initial / name, folder / name
    # The trial may have put a link or a file where the folder was.
    above = (each for each in target.parents if each.is_relative_to(folder) and os.path.lexists(each))
    free = not os.path.lexists(target) and all(each.is_dir() and not each.is_symlink() for each in above)
    if free and os.path.lexists(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target, follow_symlinks=False)


def _unmask(file: Path, masked_at_first: bytes, original: Path) -> None:
    """Puts back the lines that were masked from the start. `differences` then tells whether that was all."""
    if not original.is_file() or original.is_symlink():
        return
    content, plain = file.read_bytes(), original.read_bytes()
    file.write_bytes(plain if content == masked_at_first else unmasked(content, masked_at_first, plain))
