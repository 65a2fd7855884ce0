"""A trial that is being recorded."""

import os
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from threading import Event
from types import TracebackType
from typing import Any, Literal, Self

import msgspec

from trajstore.base.errors import TrajstoreError
from trajstore.formats.builder.toolmap import actions_of
from trajstore.recording.budget import require_amounts, require_budget
from trajstore.recording.injected_faults import edit_from_outside, note_fault, pending_fault
from trajstore.recording.recorder import Recorder
from trajstore.recording.tool_call import ToolCall, finish_in_thread
from trajstore.store.reading import has_ended, load_trial
from trajstore.store.streams import side_stream
from trajstore.workspace.process import Completed, run_command
from trajstore_schemas.actions import Shell
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, Claim, Decision, Ended, Message
from trajstore_schemas.judgement import Judgement, Verdict

STATUS_OF_VERDICT: dict[Verdict, str] = {
    "supported": "success",
    "no_claim": "finished",
    "unknown": "unknown",
    "stale": "rejected",
    "contradicted": "rejected",
    "unsupported": "rejected",
}


class Trial:
    """Safe to use from several threads and tasks. Every method has stored its events by the time it returns."""

    def __init__(self, recorder: Recorder, *, joined: bool = False) -> None:
        self.id = recorder.trial_id
        self.workspace = recorder.started.workspace
        self._recorder = recorder
        self._joined = joined

    def message(self, text: str, role: Literal["system", "user", "harness"] = "user") -> None:
        """Records something that the agent was told."""
        self._recorder.append(Message(role, text, time=time.time()))

    def decision(
        self,
        text: str = "",
        *,
        reasoning: str = "",
        tokens_in: int | None = None,
        tokens_out: int | None = None,
        tokens_cached: int | None = None,
        cost_usd: float | None = None,
        agent: str | None = None,
        parent: str | None = None,
        model: str | None = None,
    ) -> None:
        """Opens a step. A subagent gives its name as `agent`, and as `parent` the id of the call that started it."""
        require_amounts(tokens_in=tokens_in, tokens_out=tokens_out, tokens_cached=tokens_cached, cost_usd=cost_usd)
        require_budget(self._recorder)
        usage = Usage(tokens_in, tokens_out, tokens_cached, cost_usd)
        known = None if usage == Usage() else usage
        self._recorder.record(Decision(text, reasoning, known, agent, parent, model, time=time.time()))

    def tool(self, name: str, arguments: Mapping[str, Any] | str = "", *, agent: str | None = None) -> ToolCall:
        """Wraps a call that you carry out yourself. Calls may overlap."""
        try:
            text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments, enc_hook=str).decode()
        except (TypeError, ValueError):
            text = ascii(arguments)
        return ToolCall(self._recorder, Call(_call_id(), name, actions_of(name, arguments), text, agent))

    def run(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        agent: str | None = None,
    ) -> Completed:
        """Runs an argv, or a string through the shell, in the workspace. A check's result becomes evidence."""
        return run_recorded(self._recorder, _as_text(command), timeout=timeout, env=env, agent=agent)

    async def arun(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        agent: str | None = None,
    ) -> Completed:
        """`run`, without blocking the event loop. Cancelling it ends the command."""
        stop = Event()

        def run() -> Completed:
            try:
                return run_recorded(self._recorder, _as_text(command), timeout=timeout, env=env, agent=agent, stop=stop)
            except KeyboardInterrupt:
                return Completed("cancel_confirmed", None, "")

        return await finish_in_thread(run, on_cancel=stop.set)

    def claim(self, text: str = "") -> Judgement:
        """Records that the agent says it is done, and judges that as `trajstore verify` would."""
        require_budget(self._recorder, claiming=True)
        self._recorder.observe(lambda revision: [Claim(text, revision, time.time())], rehash=True)
        return judge_so_far(self._recorder)

    def grade(self, passed: bool | None, *, grader: str = "", score: float | None = None, output: str = "") -> None:
        """Records an independent grader's word, before or after the trial's end. None: it could not tell."""
        self._refuse_under_run()
        grade = Graded(
            self.id, None if passed is None else bool(passed), grader, score, output=output, time=time.time()
        )
        store_grade(self._recorder, grade)

    def end(self, status: str | None = None, detail: str = "") -> None:
        """Leaving the `with` block does this. The status follows from the verdict unless it is given."""
        self._refuse_under_run()
        end_trial(self._recorder, status, detail)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        # A joined trial is ended by whoever started it.
        if self._joined or has_ended(self._recorder.database, self.id):
            return
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.end()
            return
        from traceback import format_exception

        try:
            self.end("error", "".join(format_exception(error)))
        except TrajstoreError as failure:
            error.add_note(f"trajstore could not end the trial: {failure}")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        import asyncio

        await asyncio.to_thread(self.__exit__, kind, error, traceback)

    def _refuse_under_run(self) -> None:
        """An agent that chose its own status or grade could pass, or leave the denominator."""
        if self._recorder.started.source == "run":
            raise TrajstoreError("`trajstore run` ends and grades this trial itself. Make the claim, then just stop.")


def end_trial(recorder: Recorder, status: str | None = None, detail: str = "") -> None:
    recorder.observe(rehash=True)
    if status is None:
        judgement = judge_so_far(recorder)
        status = STATUS_OF_VERDICT[judgement.verdict]
        if judgement.violations and status == "success":
            status = "rejected"
    recorder.record(Ended(status, detail, time=time.time()))


def store_grade(recorder: Recorder, grade: Graded) -> None:
    recorder.database.append(side_stream(recorder.trial_id, "grade"), [recorder.masked(grade)])


def judge_so_far(recorder: Recorder) -> Judgement:
    """The judgement of a trial as if it ended now."""
    from trajstore_replay.verdict.judge import judge

    state = load_trial(recorder.database, recorder.trial_id)
    state.ended = state.ended or Ended("running", time=time.time())
    return judge(state)


def run_recorded(
    recorder: Recorder,
    command: str | Sequence[str],
    *,
    cwd: str | None = None,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    agent: str | None = None,
    inherit_stdin: bool = False,
    stop: Event | None = None,
    run: Callable[..., Completed] = run_command,
) -> Completed:
    """Runs a command as one call, in the workspace unless `cwd` is given.

    It returns what the agent may know, which after an injected fault can be no exit code and no output.
    """
    if not command:
        raise TrajstoreError("the command is empty.")
    text = command if isinstance(command, str) else shlex.join(command)
    with ToolCall(recorder, Call(_call_id(), "run", (Shell(text, cwd),), agent=agent)) as call:
        fault = pending_fault(recorder) if call.check else None
        folder, limit = cwd or recorder.started.workspace, 0 if fault == "timeout" else timeout
        try:
            done = run(command, folder, timeout=limit, env=env, inherit_stdin=inherit_stdin, stop=stop)
        except KeyboardInterrupt:
            call.result("cancel_confirmed")
            raise
        if fault == "timeout" or (fault == "empty_output" and _passed(done)):
            done = Completed("timed_out" if fault == "timeout" else "unknown", None, "")
            note_fault(recorder)
        call.result(done.status, done.output, exit_code=done.exit_code)
    if fault == "outside_edit" and _passed(done):
        edit_from_outside(recorder)
    return Completed("cancel_asked", None, "") if call.status == "cancel_asked" else done


def _as_text(command: str | Sequence[str | os.PathLike[str]]) -> str | list[str]:
    return command if isinstance(command, str) else [os.fspath(word) for word in command]


def _passed(done: Completed) -> bool:
    from trajstore_replay.results.printed import read_result

    return read_result(done.output, done.exit_code, done.status) == "passed"


def _call_id() -> str:
    return os.urandom(4).hex()
