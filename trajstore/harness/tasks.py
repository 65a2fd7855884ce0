"""Finding and loading tasks, and laying out their initial state."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.base.userfiles import load_model
from trajstore.workspace.folders import lay_over, require_empty, scratch_folder
from trajstore.workspace.git import GitError, git_output
from trajstore_schemas.task import TaskFile

EXAMPLE_TASK = Path(__file__).with_name("example-task")

_FILE_NAMES = ("task.json", "task.toml", "task.yaml", "task.yml")
_ANSWERS = ("solution", "wrong", "hidden")


class Task(Struct, frozen=True):
    file: Path
    spec: TaskFile

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def hidden(self) -> Path:
        return self.folder / "hidden"

    @property
    def solution(self) -> Path:
        return self.folder / "solution"

    @property
    def repository(self) -> Path | None:
        return None if self.spec.repo is None else self.folder / os.path.expanduser(self.spec.repo)

    def lay_out(self, target: Path) -> None:
        """Writes the initial state into a new folder."""
        repo = self.repository
        if repo is None:
            lay_over(self.folder / self.spec.initial_revision, target)
            return
        target.mkdir()
        # An index of its own leaves the repository untouched; `git archive` would drop export-ignored files.
        with scratch_folder() as scratch:
            variables = os.environ | {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_WORK_TREE": str(target)}
            try:
                for words in (
                    ["read-tree", "--end-of-options", self.spec.initial_revision],
                    ["checkout-index", "--all"],
                ):
                    git_output(repo, "-c", "core.sparseCheckout=false", *words, variables=variables, timeout=None)
            except GitError as error:
                raise TrajstoreError(f"{self.file}: repo and initial_revision: {error}") from None
        self._withhold_own_folder(repo, target)

    def _withhold_own_folder(self, repo: Path, target: Path) -> None:
        """A task that is committed to the repository that it is about must not hand out its answers."""
        if self.folder.resolve().is_relative_to(repo.resolve()):
            for name in _ANSWERS:
                shutil.rmtree(target / self.folder.resolve().relative_to(repo.resolve()) / name, ignore_errors=True)


def load_task(path: Path) -> Task:
    """`path` is the task's file or its folder."""
    files = task_files(path) if path.is_dir() else [path]
    if len(files) != 1:
        found = f"holds both {files[0].name} and {files[1].name}. Name one" if files else "holds no task.json"
        raise TrajstoreError(f"{path}: {found}." + " `trajstore task init` writes an example." * (not files))
    task = Task(files[0], load_model(files[0], TaskFile))
    if task.spec.repo is None:
        initial = (task.folder / task.spec.initial_revision).resolve()
        if not initial.is_dir():
            raise TrajstoreError(
                f"{task.file}: initial_revision: no folder {task.spec.initial_revision!r} is next to the file."
                " For a git revision, also give `repo`."
            )
        for name in _ANSWERS:
            if (task.folder / name).exists() and (task.folder / name).resolve().is_relative_to(initial):
                raise TrajstoreError(
                    f"{task.file}: initial_revision: it would hand {name}/ to the agent. Give it a folder of its own."
                )
    return task


def load_tasks(paths: Sequence[Path]) -> list[Task]:
    """A path may also be a folder of task folders."""
    tasks: dict[str, Task] = {}
    for path in paths:
        inside = sorted(filter(task_files, path.iterdir())) if path.is_dir() and not task_files(path) else []
        for task in map(load_task, inside or [path]):
            first = tasks.setdefault(task.spec.task_id, task)
            if not first.file.samefile(task.file):
                raise TrajstoreError(f"{task.file}: task_id: {task.spec.task_id!r} is also the id of {first.file}.")
    return list(tasks.values())


def write_example(folder: Path) -> None:
    require_empty(folder)
    lay_over(EXAMPLE_TASK, folder)


def task_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.name.lower() in _FILE_NAMES) if folder.is_dir() else []
