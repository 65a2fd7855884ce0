"""Small real trials for tests."""

import sqlite3
from contextlib import closing

import trajstore

CHECK = ["python", "checks.py"]


def make_workspace(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pricing.py").write_text("def fee(total):\n    return 0 if total > 100 else 10\n")
    (folder / "checks.py").write_text("from pricing import fee\nassert fee(100) == 0\nprint('1 passed')\n")
    return folder


def edit(trial, path, old, new):
    trial.decision(f"Edit {path.name}.", tokens_in=100, tokens_out=10, cost_usd=0.01)
    with trial.tool("edit", {"path": path.name, "old": old, "new": new}) as call:
        path.write_text(path.read_text().replace(old, new))
        call.result("ok")


def record(db, workspace, task="shipping", *, stale=False, passed=None, **options):
    """Edit (step 1), check (2), edit again if `stale`, claim. Returns the trial's id."""
    make_workspace(workspace)
    with trajstore.open(db) as store, store.trial(task, workspace=workspace, checks=[CHECK], **options) as trial:
        edit(trial, workspace / "pricing.py", "> 100", ">= 100")
        trial.decision("Run the checks.")
        trial.run(CHECK)
        if stale:
            edit(trial, workspace / "pricing.py", "else 10", "else 12")
        trial.claim("The checks pass.")
        if passed is not None:
            trial.grade(passed=passed)
    return trial.id


def tamper(db, sql, *parameters):
    """Changes a store as someone would who drops its guards, and then puts them back."""
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        triggers = connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
        for name, _ in triggers:
            connection.execute(f"DROP TRIGGER {name}")
        assert connection.execute(sql, parameters).rowcount
        for _, definition in triggers:
            connection.execute(definition)
