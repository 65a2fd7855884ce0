"""Trial rows for tests of the figures."""

from itertools import count

from trajstore_replay.metrics.compare import build_comparison
from trajstore_replay.metrics.report import build_report
from trajstore_schemas.events import Started
from trajstore_schemas.trial_row import TrialRow

_OUTCOMES = {"P": "pass", "F": "fail", "?": None}
_numbers = count()


def trial(outcome="P", task="t", run="A", **fields):
    return TrialRow(f"trial{next(_numbers)}", run, task, outcome=_OUTCOMES[outcome], **{"status": "ended", **fields})


def trials(tasks, run="A", **fields):
    """ "PF PP" is two tasks, with two attempts each."""
    return [trial(mark, f"t{number}", run, **fields) for number, marks in enumerate(tasks.split()) for mark in marks]


def report_of(rows, labels=(), **options):
    (run,) = build_report(rows, labels, **options).runs
    return run


def compared(a, b, seed=0):
    return build_comparison("A", a, "B", b, lambda trial_id: Started(), seed)
