"""The sandbox of agents and of set-up commands, which keep the network, the user's variables and their settings."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Event

from trajstore.base.system import kill_marked
from trajstore.execution.bubblewrap import launched, run_within, without_greeting
from trajstore.execution.sandbox import Sandbox
from trajstore.execution.walls import Mount, Walls, hidden, readable, system_mounts, writable
from trajstore.harness.isolation.logins import keeping_logins
from trajstore.harness.isolation.private_home import private_home
from trajstore.harness.isolation.program_files import VisiblePaths
from trajstore.workspace.folders import scratch_folder
from trajstore.workspace.process import Completed, run_bounded

_MARK = "TRAJSTORE_WORKSPACE"


def run_networked(
    sandbox: Sandbox,
    view: VisiblePaths,
    own: Sequence[Mount],
    argv: Sequence[str],
    workspace: Path,
    variables: Mapping[str, str],
    *,
    timeout: float | None,
    stop: Event | None = None,
) -> Completed:
    """It can change only the workspace and what `own` makes writable. `variables` are added to the user's."""
    variables = {**os.environ, **variables, "PWD": str(workspace), _MARK: str(workspace)}
    if sandbox.off:
        try:
            done = run_bounded(launched(argv, workspace), workspace, variables, timeout=timeout, stop=stop)
        finally:
            kill_marked(_MARK, str(workspace))
        return without_greeting(done, "the shell")
    with scratch_folder() as scratch:
        (scratch / "tmp").mkdir()
        home = private_home(scratch / "homes", view, variables["PATH"])
        shown = [*view.shown, *(Path(os.path.abspath(path)) for path in sandbox.mounts)]
        outer = {*shown, *(mount.target for mount in home if mount.access == "read")}
        mounts = [
            *system_mounts(),
            writable(scratch / "tmp", Path("/tmp")),
            *home,
            # Inside another mount the path may lead through a link, on which nothing can be mounted.
            *(readable(path if outer.isdisjoint(path.parents) else path.resolve()) for path in shown),
            *map(hidden, out_of_sight(view)),
            *own,
            writable(workspace),
        ]
        walls = Walls(tuple(mounts), variables, network=True)
        with keeping_logins(home):
            return run_within(walls, argv, workspace, timeout=timeout, stop=stop)


def out_of_sight(view: VisiblePaths) -> tuple[Path, ...]:
    """Other trials' workspaces are in the folder for temporary files."""
    return (*view.withheld, *view.hidden, Path(tempfile.gettempdir()))
