"""One trial of a run: a fresh folder, the agent's process, the trial's end and its grade."""

import time
from contextlib import suppress
from pathlib import Path
from threading import Event

from trajstore.base.errors import TrajstoreError
from trajstore.harness import guards
from trajstore.harness.agents import Agent
from trajstore.harness.fresh_start import start_in_fresh_folder
from trajstore.harness.grading.grader import Grader
from trajstore.harness.grading.trials import grade_trial
from trajstore.harness.launching import Launch, run_loop, run_program
from trajstore.harness.trial_store import following, hand_out, store_beside, take_over
from trajstore.recording.budget import ran_out
from trajstore.recording.recorder import Recorder
from trajstore.recording.trial import end_trial
from trajstore.store.database import Database
from trajstore.store.reading import has_ended, load_trial
from trajstore.workspace.folders import scratch_folder
from trajstore.workspace.process import Completed
from trajstore_replay.metrics.totals import WHOLE_AGENT
from trajstore_replay.text.display import last_line
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Call, Decision, Gap, Message, Result, Started


def run_attempt(database: Database, launch: Launch, started: Started, grader: Grader | None, stop: Event) -> str:
    """Returns the trial's id. Setting `stop` ends the trial as interrupted."""
    agent = launch.agent
    with scratch_folder() as scratch:
        workspace = scratch / "workspace"
        recorder = start_in_fresh_folder(database, started, launch.initial, workspace, agent.secrets)
        began = time.time()
        try:
            if agent.setup.model is None:
                done, spoilt = _run_with_own_store(launch, recorder, workspace, stop)
            else:
                done, spoilt = run_loop(launch, recorder, workspace, stop), None
        except BaseException as error:
            if not has_ended(database, recorder.trial_id):
                end_trial(recorder, "interrupted", str(error) or "the run was interrupted")
            raise
        if spoilt:
            recorder.append(Gap(spoilt, time.time()))
            end_trial(recorder, "error", spoilt)
        # The built-in loop ends its own trial.
        elif not has_ended(database, recorder.trial_id):
            _record_process(recorder, agent, done, began)
            end_trial(recorder, *_ending(recorder, done))
        if grader is not None:
            grade_trial(recorder, grader, workspace)
    return recorder.trial_id


def _run_with_own_store(
    launch: Launch, recorder: Recorder, workspace: Path, stop: Event
) -> tuple[Completed, str | None]:
    """Also returns why the agent's record was refused, if it was."""
    handed_out = recorder.database, recorder.trial_id, store_beside(workspace)
    hand_out(*handed_out)
    try:
        with following(*handed_out):
            done = run_program(launch, recorder, workspace, stop)
    except KeyboardInterrupt:
        with suppress(TrajstoreError):
            take_over(*handed_out)
        raise
    try:
        take_over(*handed_out)
    except TrajstoreError as error:
        return done, f"the agent damaged the record of its trial: {error}"
    return done, None


def _record_process(recorder: Recorder, agent: Agent, done: Completed, began: float) -> None:
    """An agent that recorded nothing becomes one call. Around any other, such a call would overlap its checks."""
    trial = load_trial(recorder.database, recorder.trial_id)
    if trial.steps or agent.setup.agent_cmd is None:
        if done.output:
            recorder.append(Message("harness", f"The agent's process printed:\n{done.output}", time=time.time()))
        return
    call = Call(WHOLE_AGENT, "agent", (Shell(agent.setup.agent_cmd),), time=began)
    recorder.append(Decision(time=began), call)
    result = Result(WHOLE_AGENT, done.status, done.output, done.exit_code, time=time.time())
    recorder.record(result, call=WHOLE_AGENT, rehash=True)


def _ending(recorder: Recorder, done: Completed) -> tuple[str, str]:
    if done.status == "timed_out":
        return "timed_out", f"the agent was stopped after {recorder.started.policy.max_seconds:g} s"
    status, reason = guards.settle(recorder)
    trial = load_trial(recorder.database, recorder.trial_id)
    # A script whose last command was turned down passes that exit status on, and has not crashed.
    turned_down = ran_out(trial) or (status != "success" and trial.steps and trial.steps[-1].claim)
    if done.exit_code and not turned_down:
        return "error", f"the agent exited with status {done.exit_code}: {last_line(done.output)}".removesuffix(": ")
    return status, reason
