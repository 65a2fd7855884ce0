"""`trajstore task`."""

from pathlib import Path

import click

from trajstore.cli.common import PATH, emit_json, json_option, print_table, progress, quoted, say, tasks_argument, warn
from trajstore.cli.sandbox import mount_option, no_sandbox_option
from trajstore.execution.sandbox import Sandbox
from trajstore.harness.grading.proving import Proof, prove
from trajstore.harness.prepared_task import prepare
from trajstore.harness.tasks import load_tasks, write_example

_OUTPUT_LINES = 8


@click.group("task", epilog="\b\nExample:\n  trajstore task init shipping && trajstore task check shipping")
def task_command() -> None:
    """Write an example task, or test a task's grader."""


@task_command.command("init", epilog="\b\nExample:\n  trajstore task init tasks/shipping")
@click.argument("folder", metavar="[DIR]", type=PATH, default="shipping-01")
@json_option
def init_command(folder: Path, as_json: bool) -> None:
    """Write a working example task into a new or empty folder (default: shipping-01)."""
    write_example(folder)
    if as_json:
        emit_json({"task": folder / "task.json"})
        return
    say(f"Wrote {folder / 'task.json'}, with buggy-fixture/, solution/, wrong/ and hidden/ beside it.")
    say(f"Next: {quoted('trajstore', 'task', 'check', folder)}", dim=True)


@task_command.command("check", epilog="\b\nExamples:\n  trajstore task check shipping\n  trajstore task check tasks/")
@tasks_argument
@mount_option
@no_sandbox_option
@json_option
def check_command(paths: tuple[Path, ...], mounts: tuple[Path, ...], no_sandbox: bool, as_json: bool) -> None:
    """Test a task's grader, twice on each answer.

    Exits with 1 unless it passes the solution and fails every other answer. TASK is a task file or folder.
    """
    tasks, proofs = load_tasks(paths), list[Proof]()
    sandbox = Sandbox(mounts=mounts, off=no_sandbox)
    with prepare(tasks, sandbox, announce=warn) as prepared, progress("Checking") as update:
        for task in prepared.tasks:
            update(len(proofs), len(tasks))
            proofs.append(prove(task))
    ok = all(proof.ok for proof in proofs)
    if as_json:
        emit_json({"ok": ok, "tasks": proofs})
    else:
        _print_proofs(proofs)
    raise SystemExit(0 if ok else 1)


def _print_proofs(proofs: list[Proof]) -> None:
    rows = [(proof.task, case.answer, case.expected, *case.results) for proof in proofs for case in proof.cases]
    print_table(("task", "answer", "expected", "first", "second"), rows)
    for proof in proofs:
        for problem in proof.problems:
            say(f"{proof.task}: {problem}.", "red")
        surprise = next((case for case in proof.cases if not case.ok and case.output.strip()), None)
        if surprise is not None:
            say(f"  The grader's last lines on {surprise.answer}:", dim=True)
            for line in surprise.output.strip().splitlines()[-_OUTPUT_LINES:]:
                say(f"    {line[:300]}", dim=True)
    say(f"Graders that passed: {sum(proof.ok for proof in proofs)} of {len(proofs)}.", bold=True)
