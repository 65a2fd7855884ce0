"""`trajstore regrade`."""

import shlex
from pathlib import Path

import click

from trajstore.base.errors import TrajstoreError
from trajstore.cli.common import (
    emit_json,
    json_option,
    print_table,
    progress,
    say,
    store_argument,
    tasks_argument,
    warn,
)
from trajstore.cli.sandbox import confirm, sandbox_options
from trajstore.execution.sandbox import Sandbox
from trajstore.harness.grading.regrading import Regraded, can_be_regraded, regrade
from trajstore.harness.prepared_task import prepare
from trajstore.harness.tasks import load_tasks
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore_replay.text.display import counted, listing, one_line

_EPILOG = """\b
Example:
  trajstore regrade run.db tasks/ --yes

Exit status: 0 if every trial got a new grade, 1 if some did not, 2 if nothing was run.
"""


@click.command("regrade", epilog=_EPILOG)
@store_argument
@tasks_argument
@json_option
@sandbox_options
def regrade_command(db: Path, paths: tuple[Path, ...], as_json: bool, sandbox: Sandbox, yes: bool) -> None:
    """Run each task's current grader on the final files of its stored trials.

    The new grades are added to the store and take precedence. The old ones stay on record.
    """
    tasks = {task.spec.task_id: task for task in load_tasks(paths)}
    with Database(db, write=True) as database:
        with Catalog(database) as catalog:
            named = [row for row in catalog.rows() if row.task in tasks]
        rows = list(filter(can_be_regraded, named))
        if imported := sum(row.basis != "hashed" for row in named):
            warn(f"Skipping {counted(imported, 'trial')} with no files. Run `trajstore replay` on them first.")
        if not rows:
            raise TrajstoreError(f"{db}: no finished trial has stored files for {listing(list(tasks))}.")
        used = [task for name, task in tasks.items() if any(row.task == name for row in rows)]
        confirm(sandbox, yes, [(f"The grader of {task.spec.task_id}:", shlex.join(task.spec.grader)) for task in used])
        results = list[Regraded]()
        with prepare(used, sandbox, db, announce=warn) as prepared, progress("Grading") as update:
            for result in regrade(database, rows, prepared.tasks):
                results.append(result)
                update(len(results), len(rows))
    failures = [result for result in results if result.problem]
    if as_json:
        emit_json(results)
    else:
        print_table(("trial", "task", "before", "after"), [(r.trial[:8], r.task, r.before, r.after) for r in results])
        changed = sum(result.after not in (None, result.before) for result in results)
        say(f"{counted(len(results) - len(failures), 'trial')} regraded, {changed} with a new outcome.", bold=True)
    for result in failures:
        warn(f"{result.trial[:8]} keeps its old grade. {one_line(result.problem or '')}")
    raise SystemExit(1 if failures else 0)
