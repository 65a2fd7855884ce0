"""Whether hooks are installed, and whether their events arrive."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from trajstore.base.errors import TrajstoreError
from trajstore.integrations.hooks.fault_log import fault_log
from trajstore.integrations.hooks.frozen import frozen_settings, written_settings
from trajstore.integrations.hooks.installing import Scope, installed, settings_path
from trajstore.integrations.hooks.launcher import can_launch, hook_command
from trajstore.project.locating import default_store, project_root
from trajstore.store.database import Database
from trajstore.store.reading import first_events, read_stream
from trajstore_schemas.events import Gap, Notice, Started

_LATEST_FAULTS = 3


class AgentStatus(msgspec.Struct):
    agent: str
    # The settings files that hold our hooks.
    installed: list[str] = []
    gate: bool = False
    trials: int = 0
    last_event: float | None = None
    last_trial: str | None = None
    masked: int = 0
    blocks: int = 0
    gaps: int = 0


class Status(msgspec.Struct):
    store: str
    agents: list[AgentStatus]
    warnings: list[str]
    fault_log: str
    # The latest ones, of any project.
    faults: list[str]


def hook_status(agents: Sequence[str]) -> Status:
    store = default_store()
    status = Status(str(store), [], [], fault_log(), _latest_faults(agents))
    for each, warnings in map(installation, agents):
        status.agents.append(each)
        status.warnings += warnings
    try:
        if store.exists():
            with Database(store) as database:
                for each in status.agents:
                    _count_events(each, database)
        root = project_root(os.getcwd())
        if (frozen := frozen_settings(root)) and frozen != written_settings(root, mask=frozen.mask):
            status.warnings.append("The project's settings changed after `trajstore hook install`. Run it again.")
    except TrajstoreError as error:
        # This is when the user most needs the rest, with the latest faults.
        status.warnings.append(str(error))
    return status


def installation(agent: str) -> tuple[AgentStatus, list[str]]:
    """What the settings files say, with warnings about them."""
    status, warnings = AgentStatus(agent), []
    scopes: list[Scope] = ["project", "local", "user"] if agent == "claude-code" else ["project", "user"]
    for path in dict.fromkeys(settings_path(agent, scope) for scope in scopes):
        try:
            commands = installed(agent, path)
        except TrajstoreError as error:
            warnings.append(str(error))
            continue
        if commands:
            status.installed.append(str(path))
            status.gate |= any("--gate" in command for command in commands)
            if not can_launch() or not set(commands) <= {hook_command(agent, gate=gate) for gate in (False, True)}:
                warnings.append(f"The hooks in {path} may not find trajstore. Run `trajstore hook install` again.")
    return status, warnings


def _count_events(status: AgentStatus, database: Database) -> None:
    recorded = [
        trial_id
        for trial_id, first in first_events(database)
        if isinstance(first, Started) and (first.source, first.agent) == ("hook", status.agent)
    ]
    status.trials = len(recorded)
    for trial_id in recorded:
        for event in read_stream(database, trial_id):
            if (moment := getattr(event, "time", None)) and moment > (status.last_event or 0):
                status.last_event, status.last_trial = moment, trial_id
            status.gaps += isinstance(event, Gap)
            if isinstance(event, Notice):
                status.masked += event.count if event.topic == "masked" else 0
                status.blocks += event.topic == "gate_blocked"


def _latest_faults(agents: Sequence[str]) -> list[str]:
    with suppress(FileNotFoundError):
        lines = Path(fault_log()).read_text("utf-8", "replace").splitlines()
        return [line for line in lines if any(f" {agent} " in line[:40] for agent in agents)][-_LATEST_FAULTS:]
    return []
