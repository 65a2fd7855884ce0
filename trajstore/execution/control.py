"""Runs a recorded check without the agent's change, and with its tests."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from msgspec import Struct

from trajstore.execution.installed import installed_copies
from trajstore.execution.replaying.sandbox_files import EditError, EnclosedFiles
from trajstore.execution.rerun import RecordedCheck, run_in
from trajstore.execution.sandbox import Sandbox
from trajstore.execution.true_content import check_out_to_run
from trajstore.workspace.checkout import differing_paths
from trajstore.workspace.folders import scratch_folder
from trajstore.workspace.scanning import name_on_disk
from trajstore_replay.log.roles import holds_tests, is_source, is_test, is_throwaway, looks_like_scratch, name_of
from trajstore_replay.log.state import TrialState
from trajstore_replay.results.printed import read_result
from trajstore_replay.text.display import listing
from trajstore_schemas.afterwards import Rerun
from trajstore_schemas.events import Change

_PLACE = "/workspace"


class Control(Struct, frozen=True):
    # None: the control cannot tell.
    passes: bool | None
    explanation: str
    taken_out: tuple[str, ...] = ()


def run_control(trial: TrialState, check: RecordedCheck, with_change: Rerun, sandbox: Sandbox) -> Control:
    """A pass counts only once nothing is left that could have supplied the change."""
    if with_change.result != "passed":
        return Control(None, "the check does not pass with the change, so a control would show nothing")
    tests = agents_tests(trial, check)
    control = _run_with(trial, check, tests, sandbox)
    doubtful = sorted(path for path in tests if _may_be_the_work(path, check.command))
    if control.passes and doubtful:
        control = _run_with(trial, check, tests.difference(doubtful), sandbox)
        if not control.passes:
            return Control(None, f"the result depends on {listing(doubtful)}, which may be a test or the change")
    copies = installed_copies(trial, control.taken_out, sandbox) if control.passes else {}
    if copies and _run_with(trial, check, tests, sandbox, broken=copies.values()).passes:
        return Control(None, f"the check may use the installed copy of {listing(list(copies))}, not the workspace's")
    return control


def agents_tests(trial: TrialState, check: RecordedCheck) -> set[str]:
    """The test files that it changed, and the scripts that it wrote to try its work. Not a script that is the work."""
    initial, tested = trial.files_at(0), trial.files_of(check.revision)
    afterwards = trial.files_of(check.call.after or check.revision)
    changed = {*differing_paths(initial, tested), *differing_paths(tested, afterwards)}
    tests = {path for path in changed if is_test(path) or (path not in initial and is_throwaway(path))}
    new = changed - tests - initial.keys()
    scripts = {path for path in new if _is_named(path, check.command) and looks_like_scratch(path)}
    other_work = any(is_source(path) for path in changed - tests - scripts)
    return tests | scripts if other_work else tests


def with_paths_of(files: Mapping[str, Change], other: Mapping[str, Change], paths: set[str]) -> dict[str, Change]:
    """These paths are as in `other`. A file in the way of one gives way."""
    taken = {path: other[path] for path in paths & other.keys()}
    gone = paths | {str(folder) for path in taken for folder in PurePosixPath(path).parents}
    below = tuple(f"{path}/" for path in taken)
    return {path: file for path, file in files.items() if path not in gone and not path.startswith(below)} | taken


def _is_named(path: str, command: str) -> bool:
    return name_of(path) in map(name_of, re.findall(r"[^\s'\";&|<>()]+", command))


def _may_be_the_work(path: str, command: str) -> bool:
    """As django/test/client.py or shop/debugger.py can be, whatever their names suggest."""
    among_tests = is_test(path.partition("/")[0] + "/") or name_of(path) == "conftest.py"
    return is_source(path) and not (among_tests or holds_tests(path) or _is_named(path, command))


def _run_with(
    trial: TrialState, check: RecordedCheck, kept: set[str], sandbox: Sandbox, broken: Iterable[str] = ()
) -> Control:
    """On the initial files, but for the `kept` paths. The `broken` modules cannot be imported."""
    initial, tested = trial.files_at(0), trial.files_of(check.revision)
    files = with_paths_of(initial, tested, kept)
    taken_out = differing_paths(files, tested)
    edited = {*taken_out, *differing_paths(tested, trial.files_of(check.call.after or check.revision))} - kept
    code = sorted(path for path in edited if path in initial or is_source(path))
    with scratch_folder() as scratch:
        workspace = scratch / "workspace"
        check_out_to_run(trial, files, workspace, check.command)
        on_disk = EnclosedFiles({_PLACE: workspace})
        for path in broken:
            with suppress(EditError, OSError):
                on_disk.write(_located(path), b"raise ImportError\n")
        before = {path: on_disk.entry(_located(path)) for path in code}
        done = run_in(workspace, trial, check, sandbox)
        remade = [path for path in code if on_disk.entry(_located(path)) != before[path]]
    if remade:
        return Control(None, f"the same command also edits {listing(remade)}, so the change cannot be removed")
    without = f"without the changes to {listing(taken_out)}" if taken_out else "on the initial code"
    if done.exit_code is None:
        return Control(None, f"{without}, the check had to be stopped", taken_out)
    passes = read_result(done.output, done.exit_code, done.status) == "passed"
    return Control(passes, f"the check {'also passes' if passes else 'does not pass'} {without}", taken_out)


def _located(path: str) -> str:
    return f"{_PLACE}/{name_on_disk(path)}"
