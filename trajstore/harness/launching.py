"""Starts an agent's process for one trial."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from threading import Event

import msgspec
from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import shell_argv
from trajstore.execution.sandbox import Sandbox
from trajstore.execution.walls import readable, writable
from trajstore.harness.agents import Agent
from trajstore.harness.chat_history import ChatMessage
from trajstore.harness.isolation.agent_files import with_agent
from trajstore.harness.isolation.networked import run_networked
from trajstore.harness.isolation.program_files import VisiblePaths
from trajstore.harness.prepared_task import Confinement, Prepared
from trajstore.harness.trial_store import store_beside
from trajstore.recording.recorder import Recorder
from trajstore.workspace.folders import scratch_folder, write_launcher
from trajstore.workspace.process import Completed, run_bounded
from trajstore_replay.text.display import last_line

_LOADING_SECONDS = 300
_STARTS_WITH_PYTHON = re.compile(r"\s*(?:\w+=\S*\s+)*(python3?)\s")


class Launch(Struct, frozen=True):
    """What all trials of one task have in common."""

    agent: Agent
    # The user's choice, and what it shows to the agent.
    sandbox: Sandbox
    view: VisiblePaths
    # Of the checks that the built-in loop runs. Its environment is the one that the task's set-up made.
    confinement: Confinement
    initial: Path
    goal: str
    # A fork's conversation so far, and what its agent is told on top of that.
    conversation: list[ChatMessage] | None = None
    message: str | None = None


class LoopOrders(Struct, frozen=True):
    confinement: Confinement
    goal: str
    conversation: list[ChatMessage] | None
    message: str | None


def view_for(agent: Agent, prepared: Prepared) -> VisiblePaths:
    """What the sandbox shows to this agent. A function that cannot be loaded there is refused before any trial."""
    view = with_agent(prepared.view, *agent.files)
    if agent.setup.agent is not None:
        with scratch_folder() as folder:
            argv, variables = [*agent.command, "load-only"], {"TMPDIR": str(folder), "XDG_CACHE_HOME": str(folder)}
            done = run_networked(prepared.sandbox, view, [], argv, folder, variables, timeout=_LOADING_SECONDS)
        if done.status != "ok":
            cause = last_line(done.output) or "loading it did not finish"
            unseen = "" if prepared.sandbox.off else " If it lacks a file in the sandbox, show that with --mount."
            raise TrajstoreError(f"agent {agent.setup.agent!r} must be a function of (trial, goal): {cause}.{unseen}")
    return view


def run_program(launch: Launch, recorder: Recorder, workspace: Path, stop: Event) -> Completed:
    """A command or a Python function, in the sandbox."""
    scratch, store, environment = workspace.parent, store_beside(workspace), launch.confinement.sandbox.environment
    python = str(environment / "bin/python") if environment else sys.executable
    for name in ("bin", "cache", "tmp"):
        (scratch / name).mkdir()
    write_launcher(scratch / "bin/python", python)
    write_launcher(scratch / "bin/trajstore", sys.executable, "-P", "-m", "trajstore")
    path = [scratch / "bin", *([environment / "bin"] if environment else []), os.environ.get("PATH", os.defpath)]
    variables = {
        "TRAJSTORE_DB": str(store),
        "TRAJSTORE_TRIAL": recorder.trial_id,
        "TRAJSTORE_GOAL": "\n\n".join(filter(None, (launch.goal, launch.message))),
        "TRAJSTORE_SETTINGS": json.dumps(launch.agent.setup.settings),
        "TRAJSTORE_PYTHON": python,
        "PATH": os.pathsep.join(map(str, [*path, os.path.dirname(sys.executable)])),
        "TMPDIR": str(scratch / "tmp"),
        "XDG_CACHE_HOME": str(scratch / "cache"),
    }
    if launch.conversation is not None:
        (scratch / "cache/conversation.json").write_text(json.dumps(launch.conversation))
        variables["TRAJSTORE_CONVERSATION"] = str(scratch / "cache/conversation.json")
    if launch.message:
        variables["TRAJSTORE_MESSAGE"] = launch.message
    own = [readable(scratch / "bin"), *map(writable, (store.parent, scratch / "cache", scratch / "tmp"))]
    own += [readable(environment)] if environment else []
    argv, limit = _argv(launch.agent.command, environment), recorder.started.policy.max_seconds
    return run_networked(launch.sandbox, launch.view, own, argv, workspace, variables, timeout=limit, stop=stop)


def run_loop(launch: Launch, recorder: Recorder, workspace: Path, stop: Event) -> Completed:
    """The loop is our own code, and holds the key. It stays outside the sandbox, and runs the model's code inside."""
    scratch, orders = workspace.parent, LoopOrders(launch.confinement, launch.goal, launch.conversation, launch.message)
    (scratch / "orders.json").write_bytes(msgspec.json.encode(orders, enc_hook=str))
    variables = {"TRAJSTORE_DB": recorder.database.path, "TRAJSTORE_TRIAL": recorder.trial_id, "TMPDIR": str(scratch)}
    argv, limit = [*launch.agent.command, "orders.json"], recorder.started.policy.max_seconds
    # Not in the workspace, where a relative PYTHONPATH would import what the model wrote.
    return run_bounded(argv, scratch, os.environ | variables, timeout=limit, stop=stop)


def _argv(command: str | list[str], environment: Path | None) -> list[str]:
    """An agent's own Python script needs the user's libraries, not those of the task."""
    if not isinstance(command, str):
        return command
    if environment and (found := _STARTS_WITH_PYTHON.match(command)):
        own = sys.executable if found[1] == "python" else shutil.which(found[1]) or sys.executable
        command = command[: found.start(1)] + shlex.quote(own) + command[found.end(1) :]
    return shell_argv(command)
