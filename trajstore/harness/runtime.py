"""The agent runtime: asks a policy for one decision after another, and carries out what the guards allow."""

import json
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from msgspec import Struct

from trajstore.harness import guards
from trajstore.harness.tools import TOOLS
from trajstore.recording.budget import BudgetExhaustedError, require_budget
from trajstore.recording.recorder import Recorder
from trajstore.recording.trial import Trial, end_trial, run_recorded
from trajstore.workspace.process import Completed, run_command
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Decision

_CHECK_SECONDS = 600
_NO_WORD = {
    "timed_out": "It timed out.",
    "cancel_asked": "The call was cancelled. It is not known whether it has stopped.",
    "unknown": "",
}


class Request(Struct, frozen=True):
    tool: str
    # JSON, as the policy wrote it, so possibly malformed.
    arguments: str = "{}"


class Reply(Struct, frozen=True):
    """One decision. With no requests, the policy has stopped."""

    text: str = ""
    requests: Sequence[Request] = ()
    usage: Usage | None = None
    reasoning: str = ""


# Is given one answer for each request of its last reply (after a reply with none: the runtime's objection).
Decide = Callable[[Sequence[str]], Reply]


class Runtime:
    """With `gate`, what would end the trial as rejected is handed back to the policy, while the budget lasts."""

    def __init__(
        self,
        recorder: Recorder,
        tools: Collection[str] = TOOLS,
        *,
        gate: bool = False,
        run_check: Callable[..., Completed] = run_command,
    ) -> None:
        self._run_check = run_check
        self._recorder = recorder
        self._trial = Trial(recorder)
        self._workspace = recorder.started.workspace or ""
        self._policy = recorder.started.policy
        self._tools = tools
        self._gate = gate
        self._ending: tuple[str, str] | None = None

    def run(self, decide: Decide) -> None:
        """Returns when the trial has ended."""
        answers: list[str] = []
        while self._ending is None:
            try:
                require_budget(self._recorder)
            except BudgetExhaustedError as error:
                self._ending = "budget_exhausted", str(error)
            else:
                answers = self._step(decide(answers))
        end_trial(self._recorder, *self._ending)

    def _step(self, reply: Reply) -> list[str]:
        self._recorder.record(Decision(reply.text, reply.reasoning, reply.usage, time=time.time()))
        if not reply.requests:
            return [self._stop()]
        alone = len(reply.requests) == 1
        return [self._answer(request, alone) for request in reply.requests if self._ending is None]

    def _answer(self, request: Request, alone: bool) -> str:
        try:
            arguments = self._arguments(request, alone)
        except ValueError as error:
            with self._trial.tool(request.tool, request.arguments) as call:
                call.result("error", str(error))
            return str(error)
        if request.tool == "claim":
            self._trial.claim(arguments["text"])
            return self._stop()
        if request.tool == "run_checks":
            runs = (
                run_recorded(self._recorder, each, timeout=_CHECK_SECONDS, run=self._run_check)
                for each in self._policy.checks
            )
            return "\n".join(map(told, runs))
        with self._trial.tool(request.tool, arguments) as call:
            done = self._use_file_tool(request.tool, arguments)
            call.result(done.status, done.output)
        return _NO_WORD["cancel_asked"] if call.status == "cancel_asked" else done.output

    def _arguments(self, request: Request, alone: bool) -> dict[str, str]:
        if request.tool not in self._tools:
            raise ValueError(f"There is no tool {request.tool!r}. The tools are: {', '.join(self._tools)}.")
        if request.tool == "claim" and not alone:
            raise ValueError("Call claim alone, after you have seen the results of the other calls.")
        try:
            given = json.loads(request.arguments.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise ValueError(f"The arguments are not valid JSON: {error}.") from None
        wanted = TOOLS[request.tool].parameters
        if not isinstance(given, dict) or not all(isinstance(given.get(name), str) for name in wanted):
            raise ValueError(f"{request.tool} takes a JSON object with these strings: {', '.join(wanted) or 'none'}.")
        if "path" in wanted and "\0" in given["path"]:
            raise ValueError("The path holds a null character.")
        return {name: given[name].encode(errors="replace").decode() for name in wanted}

    def _use_file_tool(self, name: str, arguments: dict[str, str]) -> Completed:
        tool, path = TOOLS[name], arguments.get("path", ".")
        if guards.leaves_workspace(self._workspace, path):
            refusal = f"{path} is outside the workspace, so the call was not executed."
            if not self._gate:
                self._ending = "rejected", refusal
            return Completed("refused", None, refusal)
        if tool.writes and not guards.may_write(self._policy, self._workspace, path):
            files = ", ".join(self._policy.allowed_files or ("nothing",))
            return Completed("refused", None, f"{path} was not written. You may write: {files}.")
        assert tool.carry_out is not None
        try:
            return Completed("ok", None, tool.carry_out(Path(self._workspace), **arguments))
        except OSError as error:
            return Completed("error", None, f"{path}: {error.strerror}.")
        except ValueError as error:
            return Completed("error", None, str(error))

    def _stop(self) -> str:
        status, reason = guards.settle(self._recorder)
        if not (self._gate and status in ("rejected", "finished")):
            self._ending = status, reason
            return reason
        objection = f"The work is not accepted: {reason}"
        self._trial.message(objection, "harness")
        return objection


def told(done: Completed) -> str:
    """A result in the words that the policy gets."""
    if done.status in _NO_WORD:
        return done.output + _NO_WORD[done.status]
    return done.output if done.exit_code is None else f"{done.output}\nExit status {done.exit_code}."
