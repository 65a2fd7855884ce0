"""The checks that a trial's policy names: required ones, or else a project's own check commands."""

import shlex

from trajstore_replay.shell.effects import Effect, Opaque, Run
from trajstore_replay.shell.parsing import Command
from trajstore_replay.shell.programs import normal_form
from trajstore_replay.shell.required import required_check
from trajstore_replay.shell.wrappers import unwrapped
from trajstore_schemas.events import Started


def declared_check(started: Started, command: Command) -> str | None:
    policy = started.policy
    if policy.checks:
        executable = started.environment.executable if started.environment else None
        check = required_check(policy, command.argv, executable)
        check = check or next((check for check in policy.checks if unwrapped(check) == command.argv), None)
        return shlex.join(check) if check else None
    for prefix in filter(None, policy.check_commands):
        wanted = normal_form(unwrapped(prefix))
        if normal_form(command.argv)[: len(wanted)] == wanted:
            return shlex.join(prefix)
    return None


def with_declared(started: Started, command: Command, effects: list[Effect]) -> list[Effect]:
    """A declared check is a run, whatever the tables say of its program."""
    if declared_check(started, command) is None or any(isinstance(effect, Run) for effect in effects):
        return effects
    others = [effect for effect in effects if not isinstance(effect, Opaque)]
    return [Run("unknown", command.argv[0], command.argv[1:]), *others]
