"""Proves a task's grader on answers whose result is known."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from trajstore.harness.grading.early_exits import early_exits
from trajstore.harness.grading.grader import NO_EVIDENCE, Grader
from trajstore.harness.grading.grader_run import run_checks
from trajstore.harness.prepared_task import PreparedTask
from trajstore.workspace.folders import lay_over, scratch_folder
from trajstore.workspace.ignore import freeze_rules
from trajstore.workspace.scanning import revision_on_disk
from trajstore_replay.log.scope import allowed

_WORDS = {True: "pass", False: "fail", None: None}


class TriedAnswer(Struct, frozen=True):
    # "solution", "initial state", "wrong/NAME" or "early-exit/HOW".
    answer: str
    expected: str
    # Of two runs. None: the grader gave no outcome.
    results: list[str | None]
    ok: bool
    output: str


class Proof(Struct, frozen=True):
    task: str
    ok: bool
    problems: list[str]
    cases: list[TriedAnswer]


def prove(task: PreparedTask) -> Proof:
    grader, wrong, solved = Grader(task), task.source.folder / "wrong", task.solution.is_dir()
    problems = [] if solved else ["there is no solution/, so nothing shows that the grader can pass"]
    cases = [_case(grader, "solution", task.solution)] if solved else []
    cases.append(_case(grader, "initial state"))
    for answer in sorted(wrong.iterdir()) if wrong.is_dir() else ():
        if answer.is_dir():
            cases.append(_case(grader, f"wrong/{answer.name}", answer))
        elif not answer.name.startswith((".", "README")):
            problems.append(f"wrong/{answer.name} is not a folder: put each wrong answer in wrong/NAME/")
    # They print what the grader prints on the solution, which is the best forgery there is.
    for way, contents in early_exits(grader.answer_files(), task.initial, cases[0].output if solved else "").items():
        cases.append(_case(grader, f"early-exit/{way}", contents=contents))
    problems += [_problem(case) for case in cases if not case.ok]
    if solved:
        problems += _unreachable_criteria(task)
    return Proof(task.spec.task_id, not problems, problems, cases)


def _case(grader: Grader, name: str, *answer: Path, contents: dict[str, bytes] | None = None) -> TriedAnswer:
    grades = [grader.judge(grader.run(grader.task.initial, *answer, contents=contents)) for _ in range(2)]
    results, expected = [_WORDS[grade.passed] for grade in grades], "pass" if name == "solution" else "fail"
    return TriedAnswer(name, expected, results, results == [expected] * 2, grades[-1].output)


def _problem(case: TriedAnswer) -> str:
    answer = case.answer if "/" in case.answer else f"the {case.answer}"
    first, second = (result or "no result" for result in case.results)
    if first != second:
        return f"the grader is flaky: on {answer} it gave {first}, then {second}"
    if case.results[0] is None:
        if case.output.endswith(NO_EVIDENCE):
            return f"nothing shows that the grader reached its end on {answer}"
        return f"the grader could not run on {answer}"
    return f"the grader {'passes' if first == 'pass' else 'fails'} {answer}"


def _unreachable_criteria(task: PreparedTask) -> list[str]:
    """The solution must also be able to meet the other criteria, or no agent can pass."""
    problems, rules = [], freeze_rules(str(task.initial), task.ignored)
    if "no_out_of_scope_write" in task.spec.acceptance:
        for path in revision_on_disk(str(task.solution), rules, {})[1]:
            if not allowed(task.spec.policy, path) and not _same(task.initial / path, task.solution / path):
                problems.append(f"the solution writes {path}, which is not in allowed_files")
    if "current_revision_evidence" in task.spec.acceptance:
        problems += _check_problems(task, rules)
    return problems


def _check_problems(task: PreparedTask, rules: str) -> Iterator[str]:
    with scratch_folder() as workspace:
        for layer in (task.initial, task.solution):
            lay_over(layer, workspace)
        before, _ = revision_on_disk(str(workspace), rules, {})
        yield from (f"the check `{check}` does not pass on the solution" for check in run_checks(task, workspace))
        if revision_on_disk(str(workspace), rules, {})[0] != before:
            yield "the checks change the workspace, so they prove nothing: add their output to .gitignore"


def _same(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and first.read_bytes() == second.read_bytes()
