"""A task as it was when the run began: a private copy, its versions, its set-up, and the sandbox of its commands."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from trajstore.execution.bubblewrap import require_bubblewrap
from trajstore.execution.sandbox import Sandbox
from trajstore.harness.isolation.agent_files import with_agent, with_programs
from trajstore.harness.isolation.networked import out_of_sight
from trajstore.harness.isolation.program_files import VisiblePaths, installed_programs, path_folders
from trajstore.harness.isolation.withheld import withheld_paths
from trajstore.harness.setting_up import Installed, set_up
from trajstore.harness.tasks import Task
from trajstore.workspace.folders import NOT_HANDED_OUT, lay_over, scratch_folder
from trajstore.workspace.ignore import literal_rule
from trajstore.workspace.scanning import revision_on_disk
from trajstore_schemas.task import TaskFile


class Confinement(Struct, frozen=True):
    """Where graders and checks run. They run an agent's code, so they get less than the agent does."""

    sandbox: Sandbox
    hide: tuple[Path, ...] = ()


class PreparedTask(Struct, frozen=True):
    spec: TaskFile
    source: Task
    # The initial state with the files that set-up added, and copies of the task's folders where it has them.
    initial: Path
    hidden: Path
    solution: Path
    version: str
    hidden_revision: str
    installed: Installed | None
    confinement: Confinement

    @property
    def grader_version(self) -> str:
        return digest(self.spec.grader, self.spec.grader_seconds, self.spec.setup, self.hidden_revision)

    @property
    def ignored(self) -> tuple[str, ...]:
        """Patterns that keep the set-up's files out of a trial's revision."""
        paths = self.installed.paths if self.installed else ()
        return tuple("/" + literal_rule(path) for path in paths)


class Prepared(Struct, frozen=True):
    """The tasks of one command, with the user's choice of sandbox and what it shows to every agent."""

    tasks: list[PreparedTask]
    sandbox: Sandbox
    view: VisiblePaths
    confinement: Confinement


@contextmanager
def prepare(
    tasks: Sequence[Task],
    sandbox: Sandbox,
    store: Path | None = None,
    *,
    keys: Iterable[str] = (),
    announce: Callable[[str], None] = lambda text: None,
) -> Iterator[Prepared]:
    """`keys` are variables that no grader or check may see. `announce` is told of slow work."""
    if sandbox.kind == "bubblewrap":
        require_bubblewrap("--no-sandbox to run unprotected")
    view = installed_programs(withheld_paths(tasks, store))
    # Such as an interpreter in a virtual environment. An agent runs the checks too, but must not see the grader.
    view = with_programs(view, words=[word for task in tasks for check in task.spec.checks for word in check])
    for_graders = with_programs(view, words=[word for task in tasks for word in task.spec.grader])
    confinement = _confinement(sandbox, for_graders, keys)
    with scratch_folder() as scratch:
        prepared = [
            _prepare(task, scratch / str(number), sandbox, view, confinement, announce)
            for number, task in enumerate(tasks)
        ]
        yield Prepared(prepared, sandbox, view, confinement)


def revision_of(folder: Path) -> str:
    return revision_on_disk(str(folder), "__pycache__/", {})[0]


def task_version(task: Task, initial: Path, hidden: Path) -> str:
    described = task.spec.model_dump_json(exclude={"repo", "initial_revision"}, exclude_defaults=True)
    return digest(described, [revision_of(initial), revision_of(hidden)])


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:12]


def _prepare(
    task: Task, folder: Path, sandbox: Sandbox, view: VisiblePaths, common: Confinement, announce: Callable[[str], None]
) -> PreparedTask:
    initial, hidden, solution = folder / "initial", folder / "hidden", folder / "solution"
    folder.mkdir()
    task.lay_out(initial)
    for source, copy in ((task.hidden, hidden), (task.solution, solution)):
        if source.is_dir():
            _copy_whole(source, copy)
    version, installed = task_version(task, initial, hidden), None
    # The image of the user's own runner holds the dependencies.
    if task.spec.setup and not sandbox.runner:
        shown = with_agent(view, words=[word for command in task.spec.setup for word in command])
        installed = set_up(task, initial, revision_of(initial), sandbox, shown, announce)
        lay_over(installed.files, initial)
    kept = {name: os.environ[name] for name in task.spec.variables if name in os.environ}
    own = replace(
        common.sandbox,
        environment=sandbox.environment or (installed.environment if installed else None),
        variables=kept | common.sandbox.variables,
        network=task.spec.network,
    )
    confinement = Confinement(own, common.hide)
    return PreparedTask(
        task.spec, task, initial, hidden, solution, version, revision_of(hidden), installed, confinement
    )


def _copy_whole(source: Path, copy: Path) -> None:
    """A link that leaves the folder, as to a grader that tasks share, would lead nowhere in the sandbox."""
    lay_over(source, copy)
    for link in [path for path in copy.rglob("*") if path.is_symlink()]:
        target = Path(os.path.realpath(source / link.relative_to(copy)))
        if target.exists() and not target.is_relative_to(source.resolve()):
            link.unlink()
            if target.is_dir():
                shutil.copytree(target, link, symlinks=True, ignore=lambda folder, names: NOT_HANDED_OUT)
            else:
                shutil.copy(target, link)


def _confinement(sandbox: Sandbox, view: VisiblePaths, keys: Iterable[str]) -> Confinement:
    # With no sandbox, and where a task asks for a variable, the key would be inherited.
    blanked = {name: "" for name in keys if name in os.environ}
    confined = replace(
        sandbox,
        mounts=(*view.shown, *sandbox.mounts),
        programs=tuple(filter(view.shows, path_folders())),
        variables={"PYTHONDONTWRITEBYTECODE": "1", **_import_path(sandbox), **sandbox.variables, **blanked},
    )
    return Confinement(confined, out_of_sight(view))


def _import_path(sandbox: Sandbox) -> dict[str, str]:
    path = os.environ.get("PYTHONPATH")
    return {"PYTHONPATH": path} if path and not sandbox.runner else {}
