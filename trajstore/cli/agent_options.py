"""The options that set an agent up, for `run` and `fork`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from trajstore.base.errors import TrajstoreError
from trajstore.base.userfiles import read_text, validate
from trajstore.cli.common import PATH
from trajstore.cli.model_settings import model_setting
from trajstore.cli.sandbox import mount_option, no_sandbox_option
from trajstore_schemas.experiment import Setup

parallel_option = click.option(
    "--jobs", "-j", type=click.IntRange(1, 256), default=1, metavar="N", help="Run N trials in parallel."
)
retry_option = click.option(
    "--retry-errors", is_flag=True, help="Repeat the trials that ended in `error`. Reports list them as retried."
)

_OPTIONS = (
    click.option("--agent-cmd", metavar="CMD", help="Use this shell command as the agent."),
    click.option("--agent", metavar="MODULE:FUNCTION", help="Use this Python function of (trial, goal) as the agent."),
    click.option("--model", metavar="NAME", help="Use the built-in tool loop as the agent, with this model."),
    click.option("--run", metavar="NAME", help="The run's name.  [default: made from the agent's setup]"),
    parallel_option,
    retry_option,
    mount_option,
    no_sandbox_option,
    click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A setting of the agent. Repeatable."),
    click.option(
        "--timeout", type=float, metavar="SECONDS", help="A trial's time limit.  [default: the task's, or 3600]"
    ),
    click.option("--max-decisions", type=int, metavar="N", help="A trial's step limit.  [default: the task's]"),
    click.option("--max-cost", type=float, metavar="USD", help="A trial's cost limit.  [default: the task's]"),
    click.option("--endpoint", metavar="URL", help="Loop: the base URL of an OpenAI-compatible API."),
    click.option("--api-key-env", metavar="NAME", help="Loop: the variable with the key.  [default: OPENAI_API_KEY]"),
    click.option("--prompt-file", type=PATH, metavar="FILE", help="Loop: the system prompt."),
    click.option("--tool", "tools", multiple=True, metavar="NAME", help="Loop: offer only these tools. Repeatable."),
    click.option("--gate", is_flag=True, help="Loop: after a rejected claim, let the model try again."),
    click.option("--price-in", type=float, metavar="USD", help="Loop: the price of a million input tokens."),
    click.option("--price-out", type=float, metavar="USD", help="Loop: the price of a million output tokens."),
)


def agent_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command takes `run`, `jobs`, `retry_errors`, `mounts` and `no_sandbox`, and hands the rest to `setup_of`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def setup_of(
    settings: tuple[str, ...],
    timeout: float | None,
    max_decisions: int | None,
    max_cost: float | None,
    prompt_file: Path | None,
    tools: tuple[str, ...],
    **given: Any,
) -> Setup:
    given["budget"] = {"max_seconds": timeout, "max_decisions": max_decisions, "max_cost_usd": max_cost}
    given.update(settings=dict(map(model_setting, settings)), tools=tools or None)
    given["prompt"] = None if prompt_file is None else read_text(prompt_file)
    setup = validate(Path("options"), given, Setup)
    if fault := setup.fault():
        for key in ("agent_cmd", "agent", "model", "endpoint", "api_key_env", "gate", "price_in", "price_out"):
            fault = " ".join(
                f"--{word.replace('_', '-')}" if word.rstrip(",") == key else word for word in fault.split()
            )
        raise TrajstoreError(f"{fault}.")
    return setup
