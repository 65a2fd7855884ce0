"""Runs a recorded check again, and as a control without the agent's change."""

import posixpath
import re
import time
from pathlib import PurePosixPath

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.execution.replaying.player import command_of
from trajstore.execution.sandbox import Sandbox
from trajstore.execution.true_content import check_out_to_run
from trajstore.workspace.checkout import CheckedOut, differing_paths
from trajstore.workspace.folders import scratch_folder
from trajstore.workspace.process import Completed
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.log.roles import is_source, is_test, is_throwaway, looks_like_scratch, name_of
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.results.printed import read_result
from trajstore_replay.text.display import listing
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.actions import Shell
from trajstore_schemas.afterwards import Rerun
from trajstore_schemas.events import Change
from trajstore_schemas.judgement import CheckResult


class RecordedCheck(Struct, frozen=True):
    call: CallState
    command: str
    # Relative to the workspace.
    folder: str
    revision: str
    result: CheckResult


class Control(Struct, frozen=True):
    # None: the control cannot tell.
    passes: bool | None
    explanation: str
    taken_out: tuple[str, ...] = ()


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
    done, written = _run_on(trial, trial.files_of(check.revision), check, sandbox)
    result = read_result(done.output, done.exit_code, done.status)
    # Two runs with no result have shown nothing.
    reproduced = result == check.result != "none"
    facts = (check.call.seq, check.command, check.revision, check.result, result, reproduced, written.exact)
    return Rerun(trial.id, *facts, done.exit_code, done.output, time.time(), check.call.step), written


def run_control(trial: TrialState, check: RecordedCheck, with_change: Rerun, sandbox: Sandbox) -> Control:
    """Runs the check on the initial files, with the agent's tests."""
    if with_change.result != "passed":
        return Control(None, "the check does not pass with the change, so a control would show nothing")
    initial, tested = trial.files_at(0), trial.files_of(check.revision)
    afterwards = trial.files_of(check.call.after or check.revision)
    own_edits = differing_paths(tested, afterwards)
    kept = _tests_among({*differing_paths(initial, tested), *own_edits}, initial, check.command)
    if remade := [path for path in own_edits if path not in kept and (path in initial or is_source(path))]:
        return Control(None, f"the same command also edits {listing(remade)}, so the change cannot be taken out")
    files = {path: file for path, file in initial.items() if path not in kept}
    files |= {path: tested[path] for path in kept & tested.keys()}
    taken_out = differing_paths(files, tested)
    done, _ = _run_on(trial, files, check, sandbox)
    without = f"without the changes to {listing(taken_out)}" if taken_out else "on the initial code"
    if done.exit_code is None:
        return Control(None, f"{without}, the check had to be stopped", taken_out)
    passes = read_result(done.output, done.exit_code, done.status) == "passed"
    return Control(passes, f"the check {'also passes' if passes else 'does not pass'} {without}", taken_out)


def _tests_among(changed: set[str], initial: dict[str, Change], command: str) -> set[str]:
    """Test files, and the scripts that the agent wrote to try its work. A script that is the work is not one."""
    tests = {path for path in changed if is_test(path) or (path not in initial and is_throwaway(path))}
    words = set(map(name_of, re.findall(r"[^\s'\";&|<>()]+", command)))
    scripts = {path for path in changed - tests - initial.keys() if name_of(path) in words and looks_like_scratch(path)}
    other_work = any(is_source(path) for path in changed - tests - scripts)
    return tests | scripts if other_work else tests


def _run_on(
    trial: TrialState, files: dict[str, Change], check: RecordedCheck, sandbox: Sandbox
) -> tuple[Completed, CheckedOut]:
    with scratch_folder() as scratch:
        written = check_out_to_run(trial, files, scratch / "workspace")
        with sandbox.around(scratch / "workspace", trial.started.workspace) as enclosure:
            return enclosure.run(check.command, check.folder), written
