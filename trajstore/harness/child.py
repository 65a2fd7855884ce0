"""The process of a Python callable or of the built-in loop, so that a timeout can end either like any command.

Its arguments are the setup as JSON, and the folder that a callable's name is relative to.
"""

import asyncio
import inspect
import os
import re
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from trajstore.api.writing import current, named_trial
from trajstore.base.errors import TrajstoreError
from trajstore.harness.agents import DEFAULT_PROMPT, key_variable, secrets_of
from trajstore.harness.runtime import Runtime
from trajstore.harness.tools import TOOLS
from trajstore.recording.budget import BudgetExhaustedError
from trajstore.recording.starting import join_trial
from trajstore.recording.trial import Trial, end_trial
from trajstore_schemas.experiment import Setup


def main() -> None:
    setup, base = Setup.model_validate_json(sys.argv[1]), Path(sys.argv[2])
    if setup.agent is None:
        _run_loop(setup)
        return
    place, _, name = setup.agent.rpartition(":")
    file = base / place
    sys.path.insert(0, str(file.parent if place.endswith(".py") else base))
    agent = getattr(import_module(file.stem if place.endswith(".py") else place), name)
    inspect.signature(agent).bind("trial", "goal")
    if sys.argv[3:] == ["load-only"]:
        return
    with suppress(BudgetExhaustedError):
        result = agent(current(), os.environ["TRAJSTORE_GOAL"])
        if inspect.iscoroutine(result):
            asyncio.run(result)


def _run_loop(setup: Setup) -> None:
    from trajstore.harness.model_policy import ModelPolicy

    database, trial_id = named_trial()
    with database:
        recorder = join_trial(database, trial_id, patterns=list(map(re.escape, secrets_of(setup))))
        # Checks run the model's code, which must not find the key.
        key = os.environ.pop(key_variable(setup), "").strip()
        trial, policy = Trial(recorder), recorder.started.policy
        tools = [name for name in setup.tools or TOOLS if policy.checks or name != "run_checks"]
        system, task = DEFAULT_PROMPT if setup.prompt is None else setup.prompt, os.environ["TRAJSTORE_GOAL"]
        if policy.allowed_files is not None:
            task += f"\nYou may write: {', '.join(policy.allowed_files) or 'no file'}."
        if policy.max_decisions is not None:
            task += f"\nYou have {policy.max_decisions} replies, the claim included."
        trial.message(system, "system")
        trial.message(task)
        opening = [{"role": "system", "content": system}, {"role": "user", "content": task}]
        try:
            Runtime(recorder, tools, gate=setup.gate).run(ModelPolicy(recorder, setup, key, tools, opening))
        except TrajstoreError as error:
            end_trial(recorder, "error", str(error))


if __name__ == "__main__":
    main()
