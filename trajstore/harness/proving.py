"""Proves a task's grader on answers whose result is known."""

import shlex
from pathlib import Path

from msgspec import Struct

from trajstore.harness.folders import lay_over, scratch_folder
from trajstore.harness.grading import run_grader, run_grader_alone
from trajstore.harness.tasks import Task
from trajstore.workspace.ignore import freeze_rules
from trajstore.workspace.process import run_command
from trajstore.workspace.scanning import revision_on_disk
from trajstore_replay.log.scope import allowed
from trajstore_replay.results.printed import read_result

_WORDS = {True: "pass", False: "fail", None: None}


class Case(Struct, frozen=True):
    # "solution", "initial state" or "wrong/NAME".
    answer: str
    expected: str
    # Of two runs. None: the grader could not run.
    results: list[str | None]
    ok: bool
    output: str


class Proof(Struct, frozen=True):
    task: str
    ok: bool
    problems: list[str]
    cases: list[Case]


def prove(task: Task) -> Proof:
    solution, wrong = task.solution, task.folder / "wrong"
    answers: dict[str, Path | None] = {"solution": solution} if solution.is_dir() else {}
    answers["initial state"] = None
    problems = [] if solution.is_dir() else ["there is no solution/, so nothing shows that the grader can pass"]
    for answer in sorted(wrong.iterdir()) if wrong.is_dir() else ():
        if answer.is_dir():
            answers[f"wrong/{answer.name}"] = answer
        elif not answer.name.startswith((".", "README")):
            problems.append(f"wrong/{answer.name} is not a folder: each wrong answer lies in wrong/NAME/")
    with scratch_folder() as scratch:
        initial = scratch / "initial"
        task.lay_out(initial)
        cases = [_case(task, initial, name, answer) for name, answer in answers.items()]
        problems += [_problem(case) for case in cases if not case.ok]
        if solution.is_dir():
            problems += _unreachable_criteria(task, initial, solution)
    return Proof(task.spec.task_id, not problems, problems, cases)


def _case(task: Task, initial: Path, name: str, answer: Path | None) -> Case:
    results, output = [], ""
    for _ in range(2):
        with scratch_folder() as copy:
            for layer in filter(None, (initial, answer)):
                lay_over(layer, copy)
            passed, output = (run_grader_alone if name == "solution" else run_grader)(task, copy)
        results.append(_WORDS[passed])
    expected = "pass" if name == "solution" else "fail"
    return Case(name, expected, results, results == [expected] * 2, output)


def _problem(case: Case) -> str:
    answer = case.answer if "/" in case.answer else f"the {case.answer}"
    first, second = (result or "no result" for result in case.results)
    if first != second:
        return f"the grader is flaky: on {answer} it gave {first}, then {second}"
    if case.results[0] is None:
        return f"the grader could not run on {answer}"
    return f"the grader {'passes' if first == 'pass' else 'fails'} {answer}"


def _unreachable_criteria(task: Task, workspace: Path, solution: Path) -> list[str]:
    """The solution must also be able to meet the other criteria, or no agent can pass."""
    problems, rules = [], freeze_rules(str(workspace))
    if "no_out_of_scope_write" in task.spec.acceptance:
        for path in revision_on_disk(str(solution), rules, {})[1]:
            if not allowed(task.spec.policy, path) and not _same(workspace / path, solution / path):
                problems.append(f"the solution writes {path}, which is not in allowed_files")
    if "current_revision_evidence" in task.spec.acceptance:
        lay_over(solution, workspace)
        before, _ = revision_on_disk(str(workspace), rules, {})
        for check in task.spec.checks:
            done = run_command(check, workspace, timeout=task.spec.grader_seconds, fresh_folder=True)
            if read_result(done.output, done.exit_code, done.status) != "passed":
                problems.append(f"the check `{shlex.join(check)}` does not pass on the solution")
        if revision_on_disk(str(workspace), rules, {})[0] != before:
            problems.append("the checks change the workspace, so they prove nothing: name their output in .gitignore")
    return problems


def _same(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and first.read_bytes() == second.read_bytes()
