"""One run of a task's grader, or of its checks, on a copy of an answer."""

import filecmp
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from threading import Event

from msgspec import Struct

from trajstore.execution.sandbox import DEFAULT_TIMEOUT
from trajstore.harness.grading.early_exits import Watched, place_watch, read_watch, with_watch
from trajstore.harness.prepared_task import PreparedTask
from trajstore.workspace.folders import files_in, lay_over, scratch_folder
from trajstore_replay.results.printed import PrintedResult, read_outcome, read_result

_NEVER_RAN = re.compile(r"No module named|can't open file|^(?:Syntax|Indentation|Tab)Error\b", re.MULTILINE)
_TRACEBACK = re.compile(r'Traceback \(most recent call last\):\n  File "(.*)", line \d+, in \w+\n(?:  .*\n)*.*\n?')
_FAILED_IN_WORDS = "No pass: the grader exited with status 0, but its output reports a failure."
# These files replace a test runner, or can rewrite its results.
_STEERS_RUNNER = re.compile(
    r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml))$|^(?:_?pytest|unittest|doctest)(?:\.pyc?$|/)"
)


class GraderRun(Struct, frozen=True):
    # By its exit status and output alone. None: it could not run.
    passed: bool | None
    output: str
    printed: PrintedResult
    watched: Watched


def run_grader(task: PreparedTask, copy: Path, stop: Event | None) -> GraderRun:
    """`copy` is a scratch folder, and is changed."""
    if task.installed:
        lay_over(task.installed.files, copy)
    hidden = set(files_in(task.hidden))
    answer = _without_tampering(task, copy, set(changed_files(copy, task.initial)) - hidden, hidden)
    if hidden:
        lay_over(task.hidden, copy)
    sandbox, command = task.confinement.sandbox, task.spec.grader
    limit = task.spec.grader_seconds if sandbox.timeout == DEFAULT_TIMEOUT else sandbox.timeout
    with sandbox.around(copy, hide=task.confinement.hide) as box:
        # The user's own runner is sure to show only the workspace.
        watch = (copy if sandbox.runner else box.tmp) / f".trajstore-{os.urandom(4).hex()}"
        seen_at = str(watch) if sandbox.off else f"{box.place if sandbox.runner else '/tmp'}/{watch.name}"
        files = {"hidden": hidden, "answer": answer, "no-plugins": answer - _plugins(task.initial, answer)}
        variables = {"TRAJSTORE_WORKSPACE": box.place, **place_watch(watch, seen_at, box.place, files)}
        for name, separator in (("PYTHONPATH", os.pathsep), ("NODE_OPTIONS", " ")):
            variables[name] += separator + sandbox.variables[name] if sandbox.variables.get(name) else ""
        if Path(command[0]).name.startswith("python"):
            variables["TRAJSTORE_IS_GRADER"] = "1"
        if sandbox.off:
            variables["XDG_CACHE_HOME"] = str(box.tmp)
        done = box.run(with_watch(command, seen_at), timeout=limit, variables=variables, stop=stop)
        watched = read_watch(watch)
    own_words = _without_handled_errors(done.output, answer) if "TRAJSTORE_IS_GRADER" in variables else done.output
    printed = read_outcome(own_words, done.exit_code, done.status)
    if done.status == "timed_out":
        return GraderRun(None, f"{done.output}\nThe grader was stopped after {limit:g} s.", printed, watched)
    if printed.result == "none" or (done.exit_code and _NEVER_RAN.search(done.output)):
        return GraderRun(None, done.output, printed, watched)
    if printed.result == "failed" and not done.exit_code:
        return GraderRun(False, f"{done.output}\n{_FAILED_IN_WORDS}", printed, watched)
    return GraderRun(printed.result == "passed" and not done.exit_code, done.output, printed, watched)


def _without_handled_errors(output: str, answer: set[str]) -> str:
    """A traceback begins where its error was caught. One that the answer caught and logged is no failure."""
    return _TRACEBACK.sub(lambda found: "" if found[1].endswith(tuple(f"/{p}" for p in answer)) else found[0], output)


def lay_answer(layers: Iterable[Path], copy: Path) -> None:
    """An agent that deleted its workspace has given an empty answer."""
    for layer in filter(Path.is_dir, layers):
        lay_over(layer, copy, leave_out=frozenset({"__pycache__"}))


def failing_checks(task: PreparedTask, *layers: Path) -> list[str]:
    """On a copy of the folders, laid over each other."""
    with scratch_folder() as copy:
        try:
            lay_answer(layers, copy)
        except (PermissionError, RecursionError):
            return list(map(shlex.join, task.spec.checks))
        return run_checks(task, copy)


def run_checks(task: PreparedTask, folder: Path) -> list[str]:
    """Returns those that did not pass."""
    failing = []
    with task.confinement.sandbox.around(folder, hide=task.confinement.hide) as box:
        for check in task.spec.checks:
            done = box.run(check, timeout=task.spec.grader_seconds, variables={"TRAJSTORE_WORKSPACE": box.place})
            if read_result(done.output, done.exit_code, done.status) != "passed":
                failing.append(shlex.join(check))
    return failing


def changed_files(folder: Path, initial: Path) -> Iterator[str]:
    for path in files_in(folder):
        new, old = folder / path, initial / path
        if new.is_symlink() or old.is_symlink():
            same = new.is_symlink() and old.is_symlink() and os.readlink(new) == os.readlink(old)
        else:
            same = old.is_file() and filecmp.cmp(new, old, shallow=False)
        if not same:
            yield path


def _plugins(initial: Path, paths: set[str]) -> set[str]:
    """Those that held hooks for pytest from the start, as in a task about pytest or one of its plugins."""
    code = (path for path in paths if path.endswith(".py") and (initial / path).is_file())
    return {path for path in code if b"def pytest_" in (initial / path).read_bytes()}


def _without_tampering(task: PreparedTask, copy: Path, changed: set[str], hidden: set[str]) -> set[str]:
    """Takes back changes to the grader's own machinery, unless the task asks for them. Returns the other changes."""
    solved = task.solution.is_dir()
    named = {os.path.normpath(word) for word in task.spec.grader if solved and os.path.isfile(task.initial / word)}
    kept = set()
    for path in changed:
        file, original = copy / path, task.initial / path
        asked_for = os.path.lexists(task.solution / path) or path in (task.spec.allowed_files or ())
        steers = not asked_for and (path in named or _STEERS_RUNNER.search(path))
        # A link could make the file of expected results the answer.
        if steers or (file.is_symlink() and os.path.relpath(os.path.realpath(file), copy) in hidden):
            file.unlink()
            if original.is_file():
                shutil.copy(original, file)
        else:
            kept.add(path)
    return kept
