"""The options, and the question, that every command which runs something from a store shares."""

import functools
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import interrupt_on_termination
from trajstore.cli.common import FOLDER, warn
from trajstore.execution.sandbox import DEFAULT_TIMEOUT, Sandbox

_WHERE = {
    "bubblewrap": "in the sandbox",
    "runner": "through --sandbox-cmd",
    "none": "with no sandbox, with your own permissions",
}

mount_option = click.option(
    "--mount",
    "mounts",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="PATH",
    help="Mount this path in the sandbox, read-only. Repeatable.",
)
no_sandbox_option = click.option("--no-sandbox", is_flag=True, help="Run with no sandbox, with your own permissions.")

_OPTIONS = (
    click.option(
        "--env",
        "environment",
        type=FOLDER,
        metavar="DIR",
        help="The Python environment to put first on the PATH.  [default: trajstore's own]",
    ),
    mount_option,
    click.option("--setenv", multiple=True, metavar="NAME=VALUE", help="Set a variable for the commands. Repeatable."),
    click.option("--sandbox-cmd", metavar="CMD", help="Run each command through your own runner, such as a container."),
    no_sandbox_option,
    click.option(
        "--timeout",
        type=click.FloatRange(min=0, min_open=True, max=10**7),
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help=f"The time limit of each command.  [default: {DEFAULT_TIMEOUT:g}]",
    ),
    click.option("--yes", "-y", is_flag=True, help="Run without asking."),
)


def sandbox_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put it directly above the function, which is given `sandbox` and `yes`."""

    @functools.wraps(command)
    def with_sandbox(
        environment: Path | None,
        mounts: tuple[Path, ...],
        setenv: tuple[str, ...],
        sandbox_cmd: str | None,
        no_sandbox: bool,
        timeout: float,
        **others: Any,
    ) -> None:
        if sandbox_cmd is not None and (no_sandbox or environment or mounts):
            raise click.UsageError("--sandbox-cmd cannot be combined with --no-sandbox, --env or --mount.")
        if environment and not (environment / "bin").is_dir():
            raise click.UsageError(f"--env: {environment} has no bin folder. Name a virtual or conda environment.")
        interrupt_on_termination()
        sandbox = Sandbox(environment, mounts, _variables(setenv), _runner(sandbox_cmd), no_sandbox, timeout)
        command(sandbox=sandbox, **others)

    decorated: Callable[..., None] = with_sandbox
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def confirm(sandbox: Sandbox, yes: bool, commands: Iterable[tuple[str, str]]) -> None:
    """Refuses if there is no sandbox. Unless `yes`, shows each command whole under its heading, and asks."""
    sandbox.require()
    if yes:
        return
    for heading, command in commands:
        warn(" ".join(heading.split()))
        # The bar keeps a command's lines from passing for ours.
        warn("\n".join(f"  | {line}" for line in command.rstrip("\n").split("\n")))
    print(f"Run this {_WHERE[sandbox.kind]}? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (sys.stdin and sys.stdin.isatty() and answer):
        warn("")
    if answer.strip().lower() not in ("y", "yes"):
        raise TrajstoreError("nothing was run. Answer y, or pass --yes.")


def _variables(settings: Iterable[str]) -> dict[str, str]:
    variables = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals or not name.isidentifier():
            raise click.UsageError(f"--setenv takes NAME=VALUE, not {setting!r}.")
        variables[name] = value
    return variables


def _runner(text: str | None) -> tuple[str, ...]:
    try:
        words = shlex.split(text or "")
    except ValueError as error:
        raise click.UsageError(f"--sandbox-cmd: {error}.") from None
    if text is not None and not words:
        raise click.UsageError("--sandbox-cmd is empty.")
    return tuple(words)
