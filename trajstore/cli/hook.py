"""`trajstore hook`."""

import os
import time

import click

from trajstore.base.errors import TrajstoreError
from trajstore.cli.common import emit_json, json_option, say, warn
from trajstore.integrations.hooks import AGENTS
from trajstore.integrations.hooks.entry import run_hook
from trajstore.integrations.hooks.frozen import freeze_settings, written_settings
from trajstore.integrations.hooks.installing import Scope, install, settings_path, uninstall
from trajstore.integrations.hooks.status import AgentStatus, hook_status, installation
from trajstore.project.locating import default_store, project_root
from trajstore.project.worktrees import main_worktree, worktrees_of
from trajstore_replay.text.display import counted

_EPILOG = """\b
Examples:
  trajstore hook install claude-code --gate
  trajstore hook status
  trajstore hook uninstall claude-code
"""
_APPROVE_IN_CODEX = (
    "Codex silently skips hooks that you have not approved. Start `codex` in this project, trust the folder,"
    " and approve them under /hooks. For one unattended run: `codex exec --dangerously-bypass-hook-trust`."
)

_AGENT = click.Choice(AGENTS)
_user_option = click.option("--user", is_flag=True, help="Use your user settings, which apply to every project.")
_local_option = click.option("--local", is_flag=True, help="Use Claude Code's uncommitted settings.local.json.")
_gate_option = click.option("--gate", is_flag=True, help="Block a claim that is stale, contradicted or unsupported.")


@click.group("hook", epilog=_EPILOG)
def hook_command() -> None:
    """Record Claude Code or Codex as it works, and gate its claims."""


@hook_command.command("install", epilog=_EPILOG)
@click.argument("agent", type=_AGENT)
@_gate_option
@_user_option
@_local_option
@click.option("--no-mask", is_flag=True, help="Do not mask this project's secrets.")
@json_option
def install_command(agent: str, gate: bool, user: bool, local: bool, no_mask: bool, as_json: bool) -> None:
    """Add the hooks to the agent's settings for this project.

    Run it again after changing the project's trajstore settings.
    """
    if user and no_mask:
        raise TrajstoreError("--no-mask is for one project. Leave out --user.")
    path, root = settings_path(agent, _scope(user, local)), project_root(os.getcwd())
    settings = None if user else written_settings(root, mask=not no_mask)
    changed = install(agent, path, gate=gate)
    if settings is not None:
        freeze_settings(root, settings)
    if as_json:
        emit_json({"agent": agent, "settings": path, "changed": changed, "gate": gate, "store": default_store()})
    else:
        say(f"{'Installed' if changed else 'Already installed'} in {path}, with the gate {'on' if gate else 'off'}.")
        say("Each project gets a store of its own." if user else f"Conversations are recorded in {default_store()}")
        say("Next: restart the agent and give it a prompt, then run `trajstore hook status`.", dim=True)
    if agent == "codex":
        (warn if as_json else say)(_APPROVE_IN_CODEX)


@hook_command.command("uninstall", epilog=_EPILOG)
@click.argument("agent", type=_AGENT)
@_user_option
@_local_option
@json_option
def uninstall_command(agent: str, user: bool, local: bool, as_json: bool) -> None:
    """Remove the hooks from the settings. Recorded trials are kept."""
    path = settings_path(agent, _scope(user, local))
    changed = uninstall(agent, path)
    remaining = {name: installation(name)[0].installed for name in AGENTS}
    root = project_root(os.getcwd())
    # Other worktrees share the frozen settings, and may still have hooks.
    is_alone = len(worktrees_of(main_worktree(root))) < 2
    if (
        is_alone
        and not user
        and all(file == str(settings_path(name, "user")) for name in AGENTS for file in remaining[name])
    ):
        freeze_settings(root, None)
    if as_json:
        emit_json({"agent": agent, "settings": path, "changed": changed})
        return
    say(f"Removed from {path}." if changed else f"{path} holds no trajstore hooks.")
    for other in remaining[agent]:
        say(f"They are still in {other}; --user and --local choose the file.")


@hook_command.command("status", epilog=_EPILOG)
@click.argument("agent", type=_AGENT, required=False)
@json_option
def status_command(agent: str | None, as_json: bool) -> None:
    """Show where the hooks are installed, and whether events arrive."""
    status = hook_status([agent] if agent else AGENTS)
    if as_json:
        emit_json(status)
        return
    for each in status.agents:
        _print_agent(each)
    say(f"Store: {status.store}")
    for warning in status.warnings:
        say(warning, "yellow")
    if status.faults:
        say(f"The latest faults, of any project, in {status.fault_log}:", "yellow")
        for fault in status.faults:
            say(f"  {fault}")


@hook_command.command("run", epilog=_EPILOG)
@click.argument("agent", type=_AGENT)
@_gate_option
def run_command(agent: str, gate: bool) -> None:
    """Record one hook event from standard input. The agent calls this."""
    raise SystemExit(run_hook([agent, *(["--gate"] if gate else [])]))


def _scope(user: bool, local: bool) -> Scope:
    if user and local:
        raise TrajstoreError("--user and --local name different files. Give one of them.")
    return "user" if user else "local" if local else "project"


def _print_agent(status: AgentStatus) -> None:
    place = f"installed in {' and '.join(status.installed)}, gate {'on' if status.gate else 'off'}"
    say(f"{status.agent}: {place if status.installed else 'not installed'}", bold=True)
    if status.last_event is not None:
        moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(status.last_event))
        say(f"  Events arrive: the last at {moment}, in trial {(status.last_trial or '')[:8]}.", "green")
        counts = [counted(status.trials, "trial"), counted(status.blocks, "block"), counted(status.gaps, "gap")]
        say(f"  {', '.join(counts)}, {counted(status.masked, 'secret')} masked.")
    elif status.installed:
        say("  No event has arrived yet. Restart the agent and give it a prompt.", "yellow")
        if status.agent == "codex":
            say(f"  {_APPROVE_IN_CODEX}")
