"""The path at which a log's agent saw the base."""

import os
import re
from collections import Counter
from pathlib import Path

from trajstore_replay.log.state import TrialState
from trajstore_replay.revisions.places import Places

_ABSOLUTE_PATH = re.compile(r"(?<![\w.:/$}~*-])(?:/[\w.@+-]{1,200}){2,30}")
_ELSEWHERE = re.compile(r"/tmp(?:/[^/]*)?$|.*/(?:site-packages|dist-packages|node_modules)\b")
# Harnesses that name these often keep the repository in a folder below.
_VAGUE = (None, "/", "/workspace")
_CALLS_READ = 200


def logged_root(trial: TrialState, base: Path) -> str:
    """Where the log does not state it, the folder below which the calls name most of the base's files."""
    guess = "/" + Places(trial, trial.text(trial.started.goal)).root.lstrip("/")
    if trial.started.workspace not in _VAGUE:
        return guess
    votes: Counter[str] = Counter()
    for action in (action for call in trial.calls[:_CALLS_READ] for action in call.call.actions):
        text = trial.text(getattr(action, "command", None) or getattr(action, "path", None))
        for path in set(_ABSOLUTE_PATH.findall(text[:2000])):
            cuts = (slash.start() for slash in re.finditer("(?<=.)/", path))
            root = next((path[:cut] for cut in cuts if os.path.isfile(f"{base}{path[cut:]}")), None)
            votes.update([root] if root and not _ELSEWHERE.match(root) else [])
    if votes and guess not in votes:
        return votes.most_common(1)[0][0]
    return "/workspace" if guess == "/" else guess
