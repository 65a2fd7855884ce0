"""A task's set-up commands. They run once, and what they install is kept in the user's cache for later runs."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import FileLock, cache_folder, write_private
from trajstore.execution.sandbox import Sandbox
from trajstore.execution.walls import writable
from trajstore.harness.isolation.networked import run_networked
from trajstore.harness.isolation.program_files import VisiblePaths
from trajstore.harness.tasks import Task
from trajstore.workspace.folders import NOT_HANDED_OUT, lay_over

_OUTPUT_LINES = 15
_FOLLOW_WORKSPACE = (
    "import os, sys; root = os.environ.get('TRAJSTORE_WORKSPACE');"
    " root and sys.path.insert(sys.path.index({site!r}), os.path.normpath(os.path.join(root, {folder!r})))\n"
)


class Installed(Struct, frozen=True):
    # A virtual environment.
    environment: Path
    # Holds what the commands added to the workspace, such as node_modules, at these paths.
    files: Path
    paths: tuple[str, ...]


def set_up(
    task: Task, initial: Path, revision: str, sandbox: Sandbox, view: VisiblePaths, announce: Callable[[str], None]
) -> Installed:
    # With no sandbox an agent can change the environment, so sandboxed runs never share it.
    identity = json.dumps([task.spec.setup, revision, sys.base_prefix, sys.version, sandbox.off])
    folder = Path(cache_folder()).resolve() / "setups" / sha256(identity.encode()).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    finished = folder / "paths.json"
    with closing(FileLock(f"{folder}.lock", task.spec.setup_seconds * (len(task.spec.setup) + 1))) as lock, lock:
        if not finished.exists():
            announce(f"{task.spec.task_id}: running the set-up commands, once")
            shutil.rmtree(folder, ignore_errors=True)
            lay_over(initial, folder / "workspace")
            _run_commands(task, folder, sandbox, view)
            write_private(finished, json.dumps(_keep_results(folder, initial)).encode())
    return Installed(folder / "env", folder / "files", tuple(json.loads(finished.read_text())))


def _run_commands(task: Task, folder: Path, sandbox: Sandbox, view: VisiblePaths) -> None:
    environment = folder / "env"
    environment.mkdir()
    path = f"{environment}/bin{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    variables = {"PATH": path, "VIRTUAL_ENV": str(environment), "TMPDIR": "/tmp"}
    if not sandbox.off:
        variables["XDG_CACHE_HOME"] = "/tmp/cache"
    for command in ((sys.executable, "-P", "-m", "venv", str(environment)), *task.spec.setup):
        limit = task.spec.setup_seconds
        done = run_networked(
            sandbox, view, [writable(environment)], command, folder / "workspace", variables, timeout=limit
        )
        if done.status != "ok":
            how = f"took over {limit:g} s" if done.status == "timed_out" else f"exited with status {done.exit_code}"
            last_lines = "\n".join(done.output.strip().splitlines()[-_OUTPUT_LINES:])
            raise TrajstoreError(f"{task.file}: setup: `{shlex.join(command)}` {how}.\n{last_lines}")


def _keep_results(folder: Path, initial: Path) -> list[str]:
    workspace = folder / "workspace"
    added = [str(path.relative_to(workspace)) for path in _added(workspace, initial)]
    (folder / "files").mkdir()
    for path in added:
        (folder / "files" / path).parent.mkdir(parents=True, exist_ok=True)
        (workspace / path).rename(folder / "files" / path)
    for site in folder.glob("env/lib/*/site-packages"):
        _follow_workspace(site, workspace)
    # An import must never find this copy of the initial state in place of a trial's work.
    shutil.rmtree(workspace)
    return added


def _added(folder: Path, original: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if not os.path.lexists(original / entry.name):
            yield from [entry] * (entry.name not in NOT_HANDED_OUT)
        elif entry.is_dir() and not entry.is_symlink():
            yield from _added(entry, original / entry.name)


def _follow_workspace(site: Path, workspace: Path) -> None:
    """A project that was installed from the workspace, editable or not, is imported from each trial's own."""
    lines = [line for file in site.glob("*.pth") for line in file.read_text(errors="replace").splitlines()]
    folders = [Path(line) for line in lines if Path(line).is_relative_to(workspace)]
    for record in site.glob("*.dist-info/direct_url.json") if not folders else ():
        url = json.loads(record.read_bytes()).get("url", "")
        if url == workspace.as_uri():
            folders += [workspace, *filter(os.path.isdir, [workspace / "src"])]
    hooks = (_FOLLOW_WORKSPACE.format(site=str(site), folder=str(each.relative_to(workspace))) for each in folders)
    (site / "trajstore-workspace.pth").write_text("".join(hooks))
