"""Where a project's store lies when the user names none. Hooks import this, so it loads little."""

import os
from hashlib import sha256

from trajstore.base.system import data_folder
from trajstore.project.worktrees import main_worktree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

STORE_NAME = "run.db"


def default_store(folder: "str | os.PathLike[str] | None" = None) -> "Path":
    """TRAJSTORE_DB, else the store of the project that holds the folder (default: this one). It may not exist yet."""
    from pathlib import Path

    return Path(store_of(project_root(os.getcwd() if folder is None else folder)))


def store_of(root: str) -> str:
    return os.environ.get("TRAJSTORE_DB") or os.path.join(project_data(root), STORE_NAME)


def project_root(folder: "str | os.PathLike[str]") -> str:
    """The nearest folder, this or above, that is a repository's root or has been recorded. Else this one."""
    start = place = os.path.realpath(folder)
    home = os.path.realpath(os.path.expanduser("~"))
    # A home folder that holds dotfiles in git is not the project of everything below it.
    while place != home and place != (parent := os.path.dirname(place)):
        if os.path.exists(os.path.join(place, ".git")) or os.path.isdir(project_data(place)):
            return place
        place = parent
    return start


def project_data(root: str) -> str:
    """The folder, outside the project, for its store and the state of its hooks. Worktrees share it."""
    root = main_worktree(root)
    digest = sha256(os.fsencode(root)).hexdigest()[:12]
    return os.path.join(data_folder(), "projects", f"{os.path.basename(root)[:40]}-{digest}")
