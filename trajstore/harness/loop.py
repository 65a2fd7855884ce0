"""One trial of the built-in loop."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from trajstore.api.writing import named_trial
from trajstore.base.errors import TrajstoreError
from trajstore.harness.agents import DEFAULT_PROMPT, key_variable, secrets_of
from trajstore.harness.chat_history import ChatMessage
from trajstore.harness.launching import LoopOrders
from trajstore.harness.model_policy import ModelPolicy
from trajstore.harness.runtime import Runtime
from trajstore.harness.tools import TOOLS
from trajstore.recording.starting import join_trial
from trajstore.recording.trial import Trial, end_trial
from trajstore.workspace.process import Completed
from trajstore_schemas.experiment import Setup
from trajstore_schemas.policy import Policy

_NEW_TOOLS = "Go on from here with the tools that you have now. Paths are relative to the workspace."
_AT_ONCE_SECONDS = 0.001


def run_loop_trial(setup: Setup, orders_file: Path) -> None:
    orders = msgspec.json.decode(orders_file.read_bytes(), type=LoopOrders, dec_hook=lambda kind, value: kind(value))
    database, trial_id = named_trial()
    with database:
        recorder = join_trial(database, trial_id, patterns=secrets_of(setup))
        key = os.environ.pop(key_variable(setup), "").strip()
        policy, workspace = recorder.started.policy, recorder.started.workspace or ""
        tools = [name for name in setup.tools or TOOLS if policy.checks or name != "run_checks"]
        system = {"role": "system", "content": DEFAULT_PROMPT if setup.prompt is None else setup.prompt}
        earlier = orders.conversation or []
        said = [{"role": "user", "content": text} for text in _opening_words(orders, policy, earlier)]
        for message in (system, *earlier[:1], *said):
            Trial(recorder).message(message["content"], "system" if message is system else "user")
        with orders.confinement.sandbox.around(Path(workspace), workspace, orders.confinement.hide) as box:

            def run_check(command: Sequence[str], folder: str, timeout: float, **unused: object) -> Completed:
                return box.run(
                    command, timeout=timeout or _AT_ONCE_SECONDS, variables={"TRAJSTORE_WORKSPACE": box.place}
                )

            runtime = Runtime(recorder, tools, gate=setup.gate, run_check=run_check)
            try:
                runtime.run(ModelPolicy(recorder, setup, key, tools, [system, *earlier, *said]))
            except TrajstoreError as error:
                end_trial(recorder, "error", str(error))


def _opening_words(orders: LoopOrders, policy: Policy, earlier: list[ChatMessage]) -> list[str]:
    if earlier:
        used = {call["function"]["name"] for message in earlier for call in message.get("tool_calls", ())}
        words = [_NEW_TOOLS] if used - TOOLS.keys() else []
        words += [orders.message] if orders.message else []
        # Some endpoints refuse a conversation that ends with their own reply.
        return words or ["Go on."] * (earlier[-1]["role"] == "assistant")
    task = orders.goal
    if policy.allowed_files is not None:
        task += f"\nYou may write: {', '.join(policy.allowed_files) or 'no file'}."
    if policy.max_decisions is not None:
        task += f"\nYou have {policy.max_decisions} replies, the claim included."
    return [task]
