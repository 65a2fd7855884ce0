"""A task's hidden grader. A pass needs evidence that the grader reached its end."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from threading import Event, RLock

from msgspec import Struct
from msgspec.structs import replace

from trajstore.harness.grading.early_exits import can_exit_early, early_exits, is_compiled
from trajstore.harness.grading.grader_run import GraderRun, changed_files, failing_checks, lay_answer, run_grader
from trajstore.harness.prepared_task import PreparedTask, revision_of
from trajstore.workspace.folders import files_in, scratch_folder
from trajstore_replay.failures.grader_output import tests_printed
from trajstore_replay.log.roles import is_source, is_test
from trajstore_replay.log.scope import allowed
from trajstore_replay.text.display import last_line, listing
from trajstore_schemas.afterwards import GraderTests

NO_EVIDENCE = (
    "No outcome: with this grader, an answer that only exits with status 0 looks like a pass. Make it print a last"
    " line of its own after its tests, and give the task a solution."
)


class Grade(Struct, frozen=True):
    # None: the grader could not run, or cannot show that it reached its end.
    passed: bool | None
    output: str
    tests: GraderTests | None = None


class Grader:
    """Threads may share it. It runs the grader on the task's own answers at most once each, when a grade needs it."""

    def __init__(self, task: PreparedTask, stop: Event | None = None) -> None:
        self.task = task
        self._stop = stop
        self._known: dict[str, GraderRun] = {}
        self._lock = RLock()
        self._solved = task.solution.is_dir()

    def grade(self, answer: Path) -> Grade:
        """`answer` is a whole workspace. It is left as it is."""
        if revision_of(self.task.hidden) != self.task.hidden_revision:
            return Grade(None, "Not graded: the run's copy of hidden/ was changed.")
        try:
            return self.judge(self.run(answer))
        except (PermissionError, RecursionError) as error:
            return Grade(False, f"The answer cannot be read: {error}.")

    def judge(self, run: GraderRun) -> Grade:
        if run.passed is None:
            if self._reference().passed is None:
                return Grade(None, run.output)
            # Such as by an endless loop, or a bad import.
            return _failed(run, "The grader runs on the task's own files, so the answer is what stopped it.")
        if not run.passed:
            return Grade(False, run.output, self._tests(run))
        if shortfall := self._shortfall(run):
            return _failed(run, f"No pass: {shortfall}.")
        return self._judge_by_last_line(run)

    def run(self, *layers: Path, contents: Mapping[str, bytes] | None = None) -> GraderRun:
        """On the folders laid over each other, and then the `contents` of some files."""
        with scratch_folder() as copy:
            lay_answer(layers, copy)
            for path, content in (contents or {}).items():
                (copy / path).parent.mkdir(parents=True, exist_ok=True)
                if (copy / path).is_symlink():
                    (copy / path).unlink()
                (copy / path).write_bytes(content)
            return run_grader(self.task, copy, self._stop)

    @cached_property
    def checks_work_here(self) -> bool:
        """Whether the solution passes the task's checks in the grader's sandbox, which is narrower than an agent's."""
        return self._solved and not failing_checks(self.task, self.task.initial, self.task.solution)

    def answer_files(self) -> list[str]:
        """The code that an answer is expected to change."""
        task = self.task
        if self._solved:
            paths = list(changed_files(task.solution, task.initial))
        else:
            paths = [path for path in files_in(task.initial) if allowed(task.spec.policy, path)]
        return [path for path in paths if is_source(path) and not is_test(path) and path not in task.spec.grader]

    def _shortfall(self, run: GraderRun) -> str | None:
        reference = self._reference()
        # A grader may stop processes itself, such as a server that it started.
        stopped = reference.watched.unfinished if reference.passed is self._solved else 0
        if run.watched.unfinished > stopped:
            return "the answer ended the grader before it reached its end"
        if run.watched.patched and (
            patched := run.watched.patched - reference.watched.patched - self._initial().watched.patched
        ):
            return f"the answer changed how tests are judged ({listing(sorted(patched))})"
        if run.printed.passed < _tests_run(reference):
            # The solution may bring tests of its own, which no other answer has.
            expected = min(_tests_run(reference), _tests_run(self._initial()) or _tests_run(reference))
            if run.printed.passed < expected:
                return f"{run.printed.passed} tests passed, and the grader has {expected}"
        return None

    def _judge_by_last_line(self, run: GraderRun) -> Grade:
        """The watch misses other languages and some subprocesses. If an early exit gets by, the output must tell."""
        files, reference = self.answer_files(), self._reference()
        # Anyone can guess a test runner's summary, but not a last line of the grader's own.
        ways = early_exits(files, self.task.initial, reference.output if reference.printed.summarised else "Done.")
        exits = [self._once(way, self.task.initial, contents=contents) for way, contents in ways.items()]
        fooled = [each for each in exits if each.passed and not self._shortfall(each) and not self._initial().passed]
        ending = _ending(reference.output) if reference.passed else ""
        unwatched = not run.printed.summarised and not run.watched.finished
        untried = unwatched and not all(map(can_exit_early, files))
        if ((fooled or untried) and not ending) or any(_ending(each.output) == ending for each in fooled):
            return Grade(None, f"{run.output}\n{NO_EVIDENCE}")
        # A compiled early exit may have failed only because it did not build.
        in_doubt = fooled or untried or (unwatched and any(map(is_compiled, files)))
        if in_doubt and ending and _ending(run.output) != ending:
            return _failed(run, "No pass: the grader's output does not end as it does on the solution.")
        return Grade(True, run.output)

    def _tests(self, run: GraderRun) -> GraderTests | None:
        """With what the initial state shows of each test. None where only the output can tell."""
        now = tests_printed(run.output)
        if now is None or not now.failed or not _tests_run(initial := self._initial()):
            return None
        start = tests_printed(initial.output)
        before = {test.name for test in start.failed} if start else set()
        # A failure that only names a file, as when it cannot be imported, says nothing of single tests.
        if not before or _tests_run(run) < _tests_run(initial):
            return None
        failed = tuple(replace(test, passed_before=test.name not in before) for test in now.failed)
        return GraderTests(failed, now.passed, len(before - {test.name for test in failed}))

    def _reference(self) -> GraderRun:
        return self._once("solution", self.task.initial, self.task.solution) if self._solved else self._initial()

    def _initial(self) -> GraderRun:
        return self._once("initial state", self.task.initial)

    def _once(self, name: str, *layers: Path, contents: Mapping[str, bytes] | None = None) -> GraderRun:
        with self._lock:
            if name not in self._known:
                self._known[name] = self.run(*layers, contents=contents)
            return self._known[name]


def _failed(run: GraderRun, why: str) -> Grade:
    """No tests are listed, since a summary in the output may be the answer's own."""
    return Grade(False, f"{run.output}\n{why}", GraderTests() if run.passed else None)


def _tests_run(run: GraderRun) -> int:
    return 0 if run.printed.setup_only else run.printed.passed + run.printed.failed


def _ending(output: str) -> str:
    """Without its figures, such as times."""
    return re.sub(r"\d+", "0", last_line(output).strip())
