"""The process of a Python callable or of the built-in loop, so that a timeout can end either like any command.

Its arguments are the setup as JSON, the folder that a callable's name is relative to, and the loop's orders file.
"""

import asyncio
import inspect
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from trajstore.api.writing import current
from trajstore.recording.budget import BudgetExhaustedError
from trajstore_schemas.experiment import Setup


def main() -> None:
    setup, base = Setup.model_validate_json(sys.argv[1]), Path(sys.argv[2])
    if setup.agent is None:
        from trajstore.harness.loop import run_loop_trial

        run_loop_trial(setup, Path(sys.argv[3]))
        return
    place, _, name = setup.agent.rpartition(":")
    # The folders that a relative path passes through may not exist in the sandbox.
    file = Path(os.path.abspath(base / place))
    sys.path.insert(0, str(file.parent if place.endswith(".py") else base))
    agent = getattr(import_module(file.stem if place.endswith(".py") else place), name)
    inspect.signature(agent).bind("trial", "goal")
    if sys.argv[3:] == ["load-only"]:
        return
    with suppress(BudgetExhaustedError):
        result = agent(current(), os.environ["TRAJSTORE_GOAL"])
        if inspect.iscoroutine(result):
            asyncio.run(result)


if __name__ == "__main__":
    main()
