"""Finds a project's code that is also installed in the Python environment, where no revision changes it."""

import posixpath
import sys
from collections.abc import Container, Iterable
from pathlib import PurePosixPath

from trajstore.execution.sandbox import Sandbox
from trajstore.workspace.folders import scratch_folder
from trajstore_replay.log.roles import is_test
from trajstore_replay.log.state import TrialState

_PROBE = """import importlib.util, sys
for name in sys.argv[1:]:
    if getattr(importlib.util.find_spec(name), "has_location", False):
        print("installed: " + name)
"""


def installed_copies(trial: TrialState, changed: Iterable[str], sandbox: Sandbox) -> dict[str, str]:
    """The packages of these paths that Python finds without the workspace, each with the file that an import runs."""
    files = trial.files_at(0).keys() | trial.files_at().keys()
    packages = dict(_package_of(path, files) for path in changed if path.endswith(".py") and not is_test(path))
    names = [name for name in packages if name.isidentifier() and name not in sys.stdlib_module_names]
    if not names:
        return {}
    with scratch_folder() as empty, sandbox.around(empty, trial.started.workspace) as enclosure:
        lines = enclosure.run(["python", "-c", _PROBE, *names]).output.splitlines()
    return {name: packages[name] for name in sorted(names) if f"installed: {name}" in lines}


def _package_of(path: str, files: Container[str]) -> tuple[str, str]:
    for folder in reversed(PurePosixPath(path).parents[:-1]):
        if (entry := posixpath.join(folder, "__init__.py")) in files:
            return folder.name, entry
    return PurePosixPath(path).stem, path
