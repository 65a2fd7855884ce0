"""Worktrees that no hook knew of when a call began. One command may make a worktree, change it and test it."""

import os
import tempfile

from msgspec.structs import replace

from trajstore.integrations.hooks.agent_session import AgentSession
from trajstore.integrations.hooks.payload import Payload, call_id, call_of
from trajstore.integrations.hooks.subagents import parent_of
from trajstore.workspace.git import git_output
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Decision

# A file's time can lag behind the clock.
_CLOCK_SECONDS = 0.05


def meet_worktree(conversation: AgentSession, payload: Payload, root: str) -> None:
    """For a call that is about to end. If it made the worktree, it is the first call of that worktree's trial."""
    trials = [trial for trial in conversation.all_running() if call_id(payload) in trial.calls.open]
    first = min(trials, key=lambda trial: bool(trial.calls.open[call_id(payload)].call.within))
    begun = first.calls.open[call_id(payload)].call
    if os.path.getmtime(os.path.join(root, ".git")) < (begun.time or 0) - _CLOCK_SECONDS:
        if git_output(root, "status", "--porcelain") or git_output(root, "reflog", "--grep-reflog=^commit"):
            conversation.trial(root).memo.born_changed = True
        return
    with tempfile.TemporaryDirectory() as folder:
        trial = conversation.trial(root, _as_it_was_made(root, folder))
    # The payload now names the folder in which the command ended.
    began_in = next((action.cwd for action in begun.actions if isinstance(action, Shell)), None) or first.root
    call = call_of(payload, replace(payload, cwd=began_in), root)
    trial.recorder.append(Decision(agent=begun.agent, parent=parent_of(conversation, payload), time=begun.time))
    trial.calls.began_on(None, replace(call, within=first.recorder.trial_id, time=begun.time))


def _as_it_was_made(root: str, folder: str) -> str:
    """Checks the worktree's first commit out under `folder`, without touching the repository."""
    commit = (git_output(root, "rev-list", "--walk-reflogs", "HEAD").decode().split() or ["HEAD"])[-1]
    os.mkdir(files := os.path.join(folder, "files"))
    variables = os.environ | {"GIT_INDEX_FILE": os.path.join(folder, "index"), "GIT_WORK_TREE": files}
    git_output(root, "read-tree", "--no-recurse-submodules", "--reset", "-u", commit, variables=variables)
    return files
