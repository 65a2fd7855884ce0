"""Where an imported run worked, and which of the paths that it names belong to a revision."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache, partial

from trajstore_replay.log import roles, scope
from trajstore_replay.log.state import TrialState
from trajstore_replay.shell.simple import joined
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Started

_TEMPORARY = deferred(r"/(?:private/)?(?:tmp|var/tmp|var/folders|var/log|var/run|run|dev|proc|sys)(?:/|$)")
_PERSONAL = deferred(r"(?:~|/root|/home/[^/]+|/Users/[^/]+)/\.")
_HOME = deferred(r"/root(?=/|$)|/(?:home|Users)/[^/]+")
_WORKTREE = deferred(r"(?:[^/]+/)?\.?worktrees/[^/]+")
# What tools leave behind.
_BY_PRODUCT = deferred(
    r"(?:^|/)(?:_?build|dist|target|out|obj|htmlcov|\.?coverage[.\w]*|\.next|\.turbo|\.cache)(?:/|$)"
)
# Where benchmarks put the work.
_USUAL_ROOT = deferred(r"(?<![\w./-])/(?:testbed|app|repo|workspace(?:/[\w.-]*\w(?=/|\s|$))?)(?![\w-])")
_CD = deferred(r"\bcd ['\"]?(/[\w./@+-]+)")
# These start every command in a new shell.
_FRESH_SHELL = deferred(r"mini.?swe|codex|gemini.?cli|opencode|qwen.?code|\bcline\b|^(?:pi|amp)\b|^(?:api|suite|run)\b")


class Places:
    def __init__(self, trial: TrialState, goal: str) -> None:
        started = trial.started
        self.policy, self.goal = started.policy, goal
        self.given = started.workspace is not None
        self.root = posixpath.normpath(_forward(started.workspace or _guess_root(trial, goal)))
        self.keeps_cwd = shell_keeps_folder(started)
        self.home = found[0] if (found := _HOME.match(self.root)) else "~"
        # The other copies of the project, by folder: whether it still holds the code without the agent's changes.
        self.copies: dict[str, bool] = {}

    def resolve(self, cwd: str, path: str) -> str:
        return _resolved(self.root, self.home, cwd, path)

    def at(self, cwd: str) -> Callable[[str], str]:
        return partial(_resolved, self.root, self.home, cwd)

    def absolute(self, path: str) -> str:
        return joined(self.root, path)

    def copy_of(self, path: str) -> str | None:
        """The folder of the copy in which the path lies."""
        if "worktrees/" in path and (nested := _WORKTREE.match(path)):
            return nested[0]
        return next((folder for folder in self.copies if (path + "/").startswith(folder + "/")), None)

    def is_temporary(self, path: str) -> bool:
        return bool(_TEMPORARY.match(path) or _PERSONAL.match(path)) or roles.is_cache(path)

    def is_away(self, path: str) -> bool:
        """Whether it is known to lie apart from the workspace. A folder above the workspace does not."""
        if path == ".":
            return False
        if not path.startswith(("/", "~")):
            return self.copy_of(path) is not None
        above = self.root.startswith(path.rstrip("/") + "/")
        return self.is_temporary(path) or self.copy_of(path) is not None or (self.given and not above)

    def in_revision(self, path: str) -> bool:
        if self.copy_of(path) is not None:
            return False
        if not path.startswith(("/", "~")):
            return not roles.is_cache(path) and not scope.ignored(self.policy, path)
        # A task can also be about a file elsewhere, such as a server's configuration.
        return (path in self.goal and "." in path[-6:]) or not (self.given or self.is_temporary(path))


def shell_keeps_folder(started: Started) -> bool:
    """Whether a `cd` lasts from one call to the next."""
    return not _FRESH_SHELL.search(f"{started.source} {started.agent}".lower())


def is_by_product(path: str) -> bool:
    return bool(_BY_PRODUCT.search(path)) or roles.is_leftover(path) or roles.is_cache(path)


@lru_cache(maxsize=1024)
def _resolved(root: str, home: str, cwd: str, path: str) -> str:
    """Relative to the workspace if it lies inside, else absolute."""
    path = home + path[1:] if path[:2] in ("~", "~/") else _forward(path)
    path = joined(root if cwd == "." else joined(root, cwd), path)
    return "." if path == root else path.removeprefix(root.rstrip("/") + "/")


def _forward(path: str) -> str:
    return "/" + path.replace("\\", "/") if path[1:3] in (":\\", ":/") else path


def _guess_root(trial: TrialState, goal: str) -> str:
    texts = []
    for call in trial.calls[:60]:
        for action in call.call.actions:
            if isinstance(action, Shell) and action.cwd and action.cwd.startswith("/"):
                return action.cwd
            texts.append(trial.text(action.command)[:300] if isinstance(action, Shell) else getattr(action, "path", ""))
    text = "\n".join(filter(None, texts))
    for candidates in (_USUAL_ROOT.findall(text), _CD.findall(text), _USUAL_ROOT.findall(goal[:5_000])):
        if roots := Counter(root for root in candidates if not _TEMPORARY.match(root)):
            return str(roots.most_common(1)[0][0])
    paths = [posixpath.dirname(path) for path in texts if path and re.fullmatch(r"/\S+", path)]
    paths = [path for path in paths if not _TEMPORARY.match(path)]
    return posixpath.commonpath(paths) if paths else "/workspace"
