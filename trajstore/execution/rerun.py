"""Runs a recorded check again. This is the only code that executes anything found in a store."""

import os
import re
import shlex
import tempfile
import time
from pathlib import Path

from msgspec import Struct

from trajstore.base.errors import TrajstoreError
from trajstore.workspace.checkout import CheckedOut, check_out, require_hashed
from trajstore.workspace.process import run_command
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
    """The check of that step; by default the one that decided the verdict, else the last."""
    require_hashed(trial)
    wanted = step or judge(trial).evidence_step
    checks = [check for check in timeline(trial).checks if wanted in (None, check.step)]
    shell = next((each for check in checks[-1:] for each in check.call.call.actions if isinstance(each, Shell)), None)
    if shell is None or checks[-1].call.before is None:
        place = f"step {step} of trial" if step else "trial"
        raise TrajstoreError(f"{place} {trial.id[:8]} ran no check. `trajstore show` marks the steps that did.")
    check, root = checks[-1], trial.started.workspace or "/"
    cwd = Path(root, shell.cwd or "")
    folder = cwd.relative_to(root) if cwd.is_relative_to(root) and ".." not in cwd.parts else Path()
    command = trial.text(shell.command)
    executable = trial.started.environment.executable if trial.started.environment else None
    if executable and command.startswith(shlex.quote(executable) + " "):
        command = "python" + command.removeprefix(shlex.quote(executable))
    return RecordedCheck(check.call, command, str(folder), check.call.before or "", check.result)


def rerun(trial: TrialState, check: RecordedCheck, timeout: float) -> tuple[Rerun, CheckedOut]:
    with tempfile.TemporaryDirectory(prefix="trajstore-", ignore_cleanup_errors=True) as scratch:
        written = check_out(trial, trial.files_of(check.revision), Path(scratch))
        command = _in_checkout(check.command, trial.started.workspace, scratch)
        done = run_command(_argv_if_plain(command), Path(scratch, check.folder), timeout=timeout)
    result = read_result(done.output, done.exit_code, done.status)
    # Two runs with no result have shown nothing.
    reproduced = result == check.result != "none"
    facts = (check.call.seq, check.command, check.revision, check.result, result, reproduced, written.exact)
    return Rerun(trial.id, *facts, done.exit_code, done.output, time.time()), written


def _in_checkout(command: str, workspace: str | None, checkout: str) -> str:
    """Paths must reach the checkout, not the workspace as it is now. Tools left out of it stay where they are."""

    def moved(match: re.Match[str]) -> str:
        is_tool = "/bin/" in match[1] or "/.bin/" in match[1]
        return match[0] if is_tool and not os.path.lexists(checkout + match[1]) else checkout + match[1]

    return (
        re.sub(rf"(?<![\w./-]){re.escape(workspace)}((?:/[\w./-]*)?)(?![\w.-])", moved, command)
        if workspace
        else command
    )


def _argv_if_plain(command: str) -> str | list[str]:
    """A command that was recorded from an argv is run as one again, so that `python` means the same."""
    try:
        argv = shlex.split(command)
    except ValueError:
        return command
    return argv if argv and shlex.join(argv) == command and "=" not in argv[0] else command
