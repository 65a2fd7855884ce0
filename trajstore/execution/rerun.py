"""Runs a recorded check again."""

import posixpath
import time
from pathlib import Path, PurePosixPath

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.execution.replaying.player import command_of
from trajstore.execution.sandbox import Sandbox
from trajstore.execution.true_content import check_out_to_run
from trajstore.workspace.checkout import CheckedOut
from trajstore.workspace.folders import scratch_folder
from trajstore.workspace.process import Completed
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.results.printed import read_result
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.actions import Shell
from trajstore_schemas.afterwards import Rerun
from trajstore_schemas.judgement import CheckResult


class RecordedCheck(Struct, frozen=True):
    call: CallState
    command: str
    # Relative to the workspace.
    folder: str
    revision: str
    result: CheckResult


def recorded_check(trial: TrialState, step: int | None) -> RecordedCheck:
    """The check of that step of a hashed trial; by default the one that decided the verdict, else the last."""
    line = timeline(trial)
    wanted = step or judge(trial, line=line).evidence_step
    checks = [check for check in line.checks if wanted in (None, check.step)]
    shell = next((each for check in checks[-1:] for each in check.call.call.actions if isinstance(each, Shell)), None)
    if shell is None or checks[-1].call.before is None:
        place = f"step {step} of trial" if step else "trial"
        raise TrajstoreError(f"{place} {trial.id[:8]} ran no check. `trajstore show` marks the steps that did.")
    check, root = checks[-1], trial.started.workspace or "/"
    cwd = PurePosixPath(posixpath.normpath(posixpath.join(root, shell.cwd or "")))
    folder = str(cwd.relative_to(root)) if cwd.is_relative_to(root) else ""
    return RecordedCheck(check.call, command_of(trial, shell), folder, check.call.before or "", check.result)


def rerun(trial: TrialState, check: RecordedCheck, sandbox: Sandbox) -> tuple[Rerun, CheckedOut]:
    with scratch_folder() as scratch:
        written = check_out_to_run(trial, trial.files_of(check.revision), scratch / "workspace", check.command)
        done = run_in(scratch / "workspace", trial, check, sandbox)
    result = read_result(done.output, done.exit_code, done.status)
    # Two runs with no result have shown nothing.
    reproduced = result == check.result != "none"
    facts = (check.call.seq, check.command, check.revision, check.result, result, reproduced, written.exact)
    return Rerun(trial.id, *facts, done.exit_code, done.output, time.time(), check.call.step), written


def run_in(workspace: Path, trial: TrialState, check: RecordedCheck, sandbox: Sandbox) -> Completed:
    with sandbox.around(workspace, trial.started.workspace) as enclosure:
        return enclosure.run(check.command, check.folder)
