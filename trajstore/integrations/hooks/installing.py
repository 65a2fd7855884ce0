"""Adding our hooks to an agent's settings file, and taking them out again."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from trajstore.base.errors import TrajstoreError
from trajstore.base.userfiles import read_text
from trajstore.integrations.hooks.launcher import hook_command, write_launcher
from trajstore.project.locating import project_root

Scope = Literal["project", "local", "user"]
Json = dict[str, Any]

_COMMON = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "SubagentStop", "Stop", "SessionEnd")
_EVENTS = {"claude-code": (*_COMMON, "PostToolUseFailure", "PostToolBatch", "StopFailure"), "codex": _COMMON}
# The folder, the variable that moves the user's, and the file.
_PLACES = {
    "claude-code": (".claude", "CLAUDE_CONFIG_DIR", "settings.json"),
    "codex": (".codex", "CODEX_HOME", "hooks.json"),
}
_TIMEOUT_SECONDS = 120
# Codex warns of any more.
_CODEX_END_SECONDS = 3


def settings_path(agent: str, scope: Scope) -> Path:
    folder, variable, name = _PLACES[agent]
    if scope == "user":
        return Path(os.environ.get(variable) or Path.home() / folder) / name
    if scope == "local":
        if agent != "claude-code":
            raise TrajstoreError(f"{agent} has no local settings file. Leave out --local.")
        name = "settings.local.json"
    here = Path.cwd()
    return (here if (here / folder).is_dir() else Path(project_root(here))) / folder / name


def install(agent: str, path: Path, *, gate: bool) -> bool:
    """Returns whether the file changed."""
    text, settings = _load(path)
    hooks = settings.setdefault("hooks", {})
    command = hook_command(agent, gate=gate)
    write_launcher()
    for event in _EVENTS[agent]:
        timeout = _CODEX_END_SECONDS if (agent, event) == ("codex", "SessionEnd") else _TIMEOUT_SECONDS
        ours = {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
        groups = hooks.get(event, [])
        # Codex ties its approval to a hook's position, so one that is right stays where it is.
        if ours not in groups or len(_commands(groups, agent)) > 1:
            hooks[event] = [*_without_ours(groups, agent), ours]
    return _save(path, text, settings)


def uninstall(agent: str, path: Path) -> bool:
    """Returns whether there was anything to remove. A file that held nothing else is removed too."""
    if not installed(agent, path):
        return False
    text, settings = _load(path)
    hooks = settings["hooks"]
    for event in [event for event, groups in hooks.items() if _commands(groups, agent)]:
        hooks[event] = _without_ours(hooks[event], agent)
        if not hooks[event]:
            del hooks[event]
    if not hooks:
        del settings["hooks"]
    if settings or path.is_symlink():
        return _save(path, text, settings)
    path.unlink()
    with suppress(OSError):
        path.parent.rmdir()
    return True


def installed(agent: str, path: Path) -> list[str]:
    """Our commands in the file."""
    return [command for groups in _load(path)[1].get("hooks", {}).values() for command in _commands(groups, agent)]


def _is_ours(hook: Any, agent: str) -> bool:
    command = hook.get("command") if isinstance(hook, dict) else None
    return isinstance(command, str) and bool(re.search(rf"\btrajstore['\"]? hook run (--gate )?{agent}\b", command))


def _hooks_of(group: Any) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _commands(groups: list[Any], agent: str) -> list[str]:
    return [hook["command"] for group in groups for hook in _hooks_of(group) if _is_ours(hook, agent)]


def _without_ours(groups: list[Any], agent: str) -> list[Any]:
    kept = []
    for group in groups:
        others = [hook for hook in _hooks_of(group) if not _is_ours(hook, agent)]
        if len(others) == len(_hooks_of(group)):
            kept.append(group)
        elif others:
            kept.append({**group, "hooks": others})
    return kept


def _load(path: Path) -> tuple[str, Json]:
    text = read_text(path) if path.exists() else ""
    try:
        settings = json.loads(text) if text.strip() else {}
        # A number such as 1e999 would be written back as Infinity, which the agent cannot read.
        json.dumps(settings, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise TrajstoreError(f"{path}: not valid JSON ({error}). Fix it first; nothing was changed.") from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not all(isinstance(groups, list) for groups in hooks.values()):
        raise TrajstoreError(
            f'{path}: expected an object whose "hooks" maps each event to a list. Fix it first; nothing was changed.'
        )
    return text, settings


def _save(path: Path, old: str, settings: Json) -> bool:
    """Keeps the file's indent, line ends and permissions, and a link to it."""
    if old.strip() and json.loads(old) == settings:
        return False
    indent = re.search(r"^[ \t]+(?=\S)", old, re.MULTILINE)
    text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False)
    text += "\n" if old.endswith("\n") or not old.strip() else ""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{target.name}.{os.getpid()}")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        draft.write_text(text, "utf-8", "backslashreplace", newline="\r\n" if "\r\n" in old else "\n")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return True
