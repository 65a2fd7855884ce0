"""Commands and file changes as Codex reports them after the fact, in rollouts and in exec streams."""

import re
import shlex
from contextlib import suppress
from typing import Any

from trajstore.formats.builder.tool_output import ToolOutput, ended_with
from trajstore.formats.builder.toolmap import actions_of
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_int,
    as_name,
    first_of,
    local_path,
    objects,
    text_of,
    usage_under,
)
from trajstore_schemas.actions import Action, Delete, Edit, Other, Write
from trajstore_schemas.base import Usage
from trajstore_schemas.events import ResultStatus

_STATUSES: dict[str, ResultStatus] = {"completed": "ok", "failed": "error", "declined": "refused"}
_SHELL_WRAPPER = re.compile(r"(?:\S*/)?(?:ba|z|da)?sh -l?c ")


def command_actions(item: Json) -> tuple[Action, ...]:
    command = item.get("command")
    if isinstance(command, str) and _SHELL_WRAPPER.match(command):
        with suppress(ValueError):
            command = words if len(words := shlex.split(command)) == 3 else command
    return actions_of("shell", {"command": command, "cwd": local_path(first_of(item, "cwd", "workdir"))})


def change_actions(item: Json) -> tuple[Action, ...]:
    """A rollout maps each path to its change. A stream lists only paths and kinds."""
    changes = as_dict(item.get("changes")) or {
        str(change.get("path")): change for change in objects(item.get("changes"))
    }
    return tuple(action for path in sorted(changes) for action in _change(path, as_dict(changes[path]))) or (Other(),)


def _change(path: str, change: Json) -> tuple[Action, ...]:
    kind = first_of(change, "type", "kind")
    if kind == "add":
        return (Write(path, text_of(change["content"]) if "content" in change else None),)
    if kind == "delete":
        return (Delete(path),)
    if moved := as_name(change.get("move_path")):
        return Delete(path), Write(moved)
    if diff := text_of(change.get("unified_diff")):
        return actions_of("apply_patch", f"*** Update File: {path}\n{diff[max(diff.find('@@'), 0) :]}")
    return (Edit(path),)


def reading_of(item: Json) -> ToolOutput:
    output = text_of(first_of(item, "aggregated_output", "stdout", "result"))
    if "aggregated_output" not in item:
        output += text_of(item.get("stderr") or as_dict(item.get("error")).get("message"))
    status, exit_code = _STATUSES.get(str(item.get("status"))), as_int(item.get("exit_code"))
    if status == "refused" or exit_code is None:
        return ToolOutput(output, status)
    return (
        ToolOutput(output, "timed_out")
        if exit_code == 124 and "timed out" in output[:200]
        else ended_with(output, exit_code)
    )


def usage_in(tokens: Any) -> Usage | None:
    """Codex's input count includes the cache."""
    return usage_under(tokens, "input_tokens", "output_tokens", "cached_input_tokens")
