"""What no agent may read: tasks, their repositories, stores, and other trials' folders."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from trajstore.base.system import cache_folder, data_folder
from trajstore.execution.walls import is_within
from trajstore.harness.tasks import EXAMPLE_TASK, Task, task_files
from trajstore.store.opening import SIDE_FILES, application_id
from trajstore.store.schema import APPLICATION_ID
from trajstore.store.store_file import open_store_files

_NOT_SEARCHED = frozenset({"node_modules", "site-packages", "__pycache__"})
_MOST_ENTRIES = 20_000


def withheld_paths(tasks: Sequence[Task], store: Path | None) -> tuple[Path, ...]:
    """With the tasks and stores that lie beside those of the run."""
    folders = [task.folder.resolve() for task in tasks]
    folders += [task.repository.resolve() for task in tasks if task.repository]
    histories = [parent / ".git" for folder in folders for parent in folder.parents]
    answers = [(task.folder / name).resolve() for task in tasks for name in ("hidden", "solution")]
    stores = [store.resolve()] if store else []
    beside = [entry for place in {path.parent for path in folders + stores} for entry in entries_of(place)]
    stores += filter(is_store, beside)
    found = [
        *folders,
        *filter(os.path.exists, histories + answers),
        *filter(is_task, beside),
        *(Path(f"{path}{ending}") for path in stores for ending in ("", *SIDE_FILES)),
        *(Path(path).resolve() for path in (EXAMPLE_TASK, cache_folder(), data_folder())),
    ]
    return tuple(dict.fromkeys(found))


def may_show(path: Path, withheld: Iterable[Path]) -> bool:
    """For a path that the user did not name with --mount."""
    real = Path(os.path.realpath(path))
    if not os.path.exists(real) or any(is_within(real, each) for each in withheld):
        return False
    return not (is_crowded(real) or is_store(real) or real.parts[1] in ("proc", "dev", "sys"))


def is_crowded(folder: Path) -> bool:
    """Whether it is, or holds, the home folder or the folder of all trials' workspaces."""
    return any(place.resolve().is_relative_to(folder) for place in (Path.home(), Path(tempfile.gettempdir())))


def answers_within(folder: Path) -> list[Path] | None:
    """The tasks, stores and git histories in a folder. None if it is too large to search."""
    found, waiting, seen = [], [folder], 0
    while waiting:
        for entry in entries_of(waiting.pop()):
            if (seen := seen + 1) > _MOST_ENTRIES:
                return None
            if entry.is_symlink() or entry.name in _NOT_SEARCHED:
                continue
            if entry.name == ".git" or is_task(entry):
                found.append(entry)
            elif is_store(entry):
                found += [Path(f"{entry}{ending}") for ending in ("", *SIDE_FILES)]
            elif os.path.isdir(entry):
                waiting.append(entry)
    return found


def is_task(folder: Path) -> bool:
    with suppress(OSError):
        return any((folder / name).is_dir() for name in ("hidden", "solution")) and bool(task_files(folder))
    return False


def is_store(file: Path) -> bool:
    with suppress(OSError):
        return file.is_file() and (
            os.path.realpath(file) in open_store_files() or application_id(file) == APPLICATION_ID
        )
    return False


def entries_of(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []
