"""One trial of a run: a fresh folder, the agent's process, the trial's end and its grade."""

import json
import os
import shlex
import sys
import time
from pathlib import Path
from threading import Event

from trajstore.base.system import kill_marked
from trajstore.harness import guards
from trajstore.harness.agents import Agent
from trajstore.harness.folders import scratch_folder
from trajstore.harness.fresh_start import start_in_fresh_folder
from trajstore.harness.grading import grade_trial
from trajstore.harness.tasks import Task
from trajstore.recording.budget import ran_out
from trajstore.recording.recorder import Recorder
from trajstore.recording.trial import end_trial
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore.workspace.process import Completed, run_command
from trajstore_replay.metrics.totals import WHOLE_AGENT
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Call, Decision, Message, Result, Started


def run_attempt(database: Database, agent: Agent, task: Task, started: Started, initial: Path, stop: Event) -> str:
    """Returns the trial's id. Setting `stop` ends the trial as interrupted."""
    with scratch_folder() as scratch:
        workspace = scratch / "workspace"
        recorder = start_in_fresh_folder(database, started, initial, workspace, agent.secrets)
        began = time.time()
        try:
            done = _run_agent(scratch, recorder, agent, task, stop)
        except KeyboardInterrupt:
            if not database.latest(recorder.trial_id, "ended"):
                end_trial(recorder, "interrupted", "the run was interrupted")
            raise
        # The built-in loop ends its own trial.
        if not database.latest(recorder.trial_id, "ended"):
            _record_process(recorder, agent, done, began)
            end_trial(recorder, *_ending(recorder, done))
        grade_trial(recorder, task, workspace, stop)
    return recorder.trial_id


def end_processes_of(trial_id: str) -> None:
    """What `exec` or `trial.run` left in the background is in no group of the agent's."""
    kill_marked("TRAJSTORE_TRIAL", trial_id)


def _run_agent(scratch: Path, recorder: Recorder, agent: Agent, task: Task, stop: Event) -> Completed:
    environment, limit = _environment(scratch, recorder, agent, task), recorder.started.policy.max_seconds
    try:
        workspace = scratch / "workspace"
        return run_command(agent.command, workspace, timeout=limit, env=environment, stop=stop, fresh_folder=True)
    finally:
        end_processes_of(recorder.trial_id)


def _environment(scratch: Path, recorder: Recorder, agent: Agent, task: Task) -> dict[str, str]:
    for name in ("bin", "cache", "tmp"):
        (scratch / name).mkdir()
    # Scripts, not links: a link to a virtual environment's interpreter would leave the environment.
    for name, words in (("python", []), ("trajstore", ["-P", "-m", "trajstore"])):
        launcher = scratch / "bin" / name
        launcher.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join([sys.executable, *words])} "$@"\n'))
        launcher.chmod(0o755)
    return {
        "TRAJSTORE_DB": recorder.database.path,
        "TRAJSTORE_TRIAL": recorder.trial_id,
        "TRAJSTORE_GOAL": task.spec.goal,
        "TRAJSTORE_SETTINGS": json.dumps(agent.setup.settings),
        "PATH": os.pathsep.join([str(scratch / "bin"), os.environ.get("PATH", os.defpath)]),
        "PWD": str(scratch / "workspace"),
        "TMPDIR": str(scratch / "tmp"),
        "XDG_CACHE_HOME": str(scratch / "cache"),
    }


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
    recorder.observe(lambda revision: [result], call=WHOLE_AGENT, rehash=True)


def _ending(recorder: Recorder, done: Completed) -> tuple[str, str]:
    if done.status == "timed_out":
        return "timed_out", f"the agent was stopped after {recorder.started.policy.max_seconds:g} s"
    status, reason = guards.settle(recorder)
    trial = load_trial(recorder.database, recorder.trial_id)
    # A script whose last command was turned down passes that exit status on, and has not crashed.
    turned_down = ran_out(trial) or (status != "success" and trial.steps and trial.steps[-1].claim)
    if done.exit_code and not turned_down:
        last_line = done.output.strip().rpartition("\n")[2]
        return "error", f"the agent exited with status {done.exit_code}: {last_line}".removesuffix(": ")
    return status, reason
