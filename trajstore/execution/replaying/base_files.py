"""The files that a replay starts from, laid out as a git repository of one commit."""

import os
import shutil
from pathlib import Path

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.store.store_file import open_store_files
from trajstore.workspace.checkout import check_out
from trajstore.workspace.folders import NOT_HANDED_OUT, lay_over
from trajstore.workspace.git import GitError, git_output
from trajstore.workspace.ignore import freeze_rules
from trajstore.workspace.scanning import revision_on_disk
from trajstore_replay.log.state import TrialState

_SETTINGS = "[user]\n\tname = replay\n\temail = replay@localhost\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"


class Base(Struct, frozen=True):
    """With no folder, a hashed trial starts from its own first revision, and any other from nothing."""

    folder: Path | None = None
    # None: the folder's files as they are.
    commit: str | None = None
    # Equal for equal files.
    identity: str = ""


def find_base(folder: Path | None, revision: str | None) -> Base:
    """A git repository stands for its HEAD, unless a revision is named."""
    if folder is None and revision is None:
        return Base()
    folder = (folder or Path()).resolve()
    if not (folder / ".git").exists() and not ((folder / "objects").is_dir() and (folder / "HEAD").is_file()):
        if revision is not None:
            raise TrajstoreError(f"{folder}: not the top of a git repository, so it has no commit {revision}.")
        return Base(folder, None, revision_on_disk(str(folder), freeze_rules(str(folder)), {})[0])
    wanted = revision or "HEAD"
    try:
        commit = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{wanted}^{{commit}}").decode().strip()
    except GitError as error:
        raise TrajstoreError(f"no commit {wanted} was found. {error}") from None
    return Base(folder, commit, commit)


def lay_out(base: Base, trial: TrialState, workspace: Path) -> None:
    """Agents run `git diff`, `stash` and `checkout`, and must not see what came after the base.

    This is the only time that we run git in a workspace: afterwards its settings could name any program.
    """
    if base.folder and base.commit:
        _copy_commit(base.folder, base.commit, workspace)
        return
    if base.folder:
        lay_over(base.folder, workspace, NOT_HANDED_OUT | set(map(os.path.basename, open_store_files())))
    elif trial.hashed:
        check_out(trial, trial.files_at(0), workspace)
    if any(workspace.iterdir()) and shutil.which("git"):
        _start_repository(workspace)
        _git(workspace, "add", "--all", own=True)
        _git(workspace, "commit", "--quiet", "--allow-empty", "--message=Base", own=True)


def _copy_commit(repository: Path, commit: str, workspace: Path) -> None:
    # An agent that tried something on a branch goes back to its own by name.
    branch = os.fsdecode(_git(repository, "branch", "--show-current")).strip() or "main"
    _start_repository(workspace, f"--initial-branch={branch}", *["--object-format=sha256"] * (len(commit) == 64))
    request = f"--shallow {commit}\n{commit}\n".encode()
    pack = _git(repository, "pack-objects", "--revs", "--stdout", "--window=0", "--compression=0", "-q", given=request)
    _git(workspace, "index-pack", "--stdin", given=pack, own=True)
    (workspace / ".git/shallow").write_text(commit + "\n")
    _git(workspace, "reset", "--quiet", "--hard", commit, own=True)


def _start_repository(workspace: Path, *options: str) -> None:
    _git(workspace, "-c", "init.defaultBranch=main", "init", "--quiet", "--template=", *options, own=True)
    with (workspace / ".git/config").open("a") as settings:
        settings.write(_SETTINGS)
    (workspace / ".git/info").mkdir()
    (workspace / ".git/info/exclude").write_text("__pycache__/\n.pytest_cache/\n.venv/\n")


def _git(folder: Path, *words: str, given: bytes = b"", own: bool = False) -> bytes:
    """In a repository of our `own`, none of the user's settings apply: no hooks, filters or line end conversions."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    if own:
        variables |= {"GIT_CONFIG_NOSYSTEM": "1", "HOME": os.devnull, "XDG_CONFIG_HOME": os.devnull}
    return git_output(folder, *words, given=given, variables=variables)
