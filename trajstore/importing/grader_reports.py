"""Attaches graders' reports to trials, whichever came first."""

import os
import time
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from trajstore.importing.account import Account
from trajstore.importing.inventory import Entry, Inventory
from trajstore.store import streams
from trajstore.store.database import Database
from trajstore.store.reading import read_streams
from trajstore_replay.text.display import counted
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.provenance import Outcome, Reported


def add_grade(database: Database, trial: str, outcome: Outcome, origin: str, *, is_new: bool = False) -> bool:
    """False when the trial has had this very grade, or when "cannot tell" would replace a known outcome."""
    grade = Graded(trial, outcome.passed, outcome.grader, outcome.score, output=origin)
    earlier = [] if is_new else _grades(database, trial)
    if any(replace(known, time=None) == grade for known in earlier) or (earlier and grade.passed is None):
        return False
    database.append(streams.side_stream(trial, "grade"), [replace(grade, time=time.time())])
    return True


def _grades(database: Database, trial: str) -> list[Graded]:
    grades = [event for event in read_streams(database, trial + "/") if isinstance(event, Graded)]
    return sorted(grades, key=lambda grade: grade.time or 0)


class GraderReports:
    """Runs after all trials of an import are stored, inside a transaction."""

    def __init__(self, database: Database, ledger: Inventory, account: Account) -> None:
        self._database = database
        self._ledger = ledger
        self._account = account
        self._by_task: dict[str, list[Entry]] = defaultdict(list)
        # The runs of this import's trials, under each folder that holds any.
        self._runs_under: dict[Path, set[str]] = defaultdict(set)
        places = set()
        for entry in ledger.live():
            if entry.task is not None:
                self._by_task[entry.task].append(entry)
                if entry.seen_at and entry.run:
                    places.add((os.path.dirname(entry.seen_at), entry.run))
        for place, run in places:
            for folder in (Path(place), *Path(place).parents):
                self._runs_under[folder].add(run)
        self._graded: set[str] = set()
        self._waiting: dict[str, str] = {}
        self._ambiguous: dict[str, str] = {}
        self._overruled: dict[str, str] = {}

    def attach(self, reports: list[Reported], run: str | None) -> None:
        """Keeps and attaches this import's reports, after the earlier ones have had their say on its trials."""
        known: dict[tuple[str, ...], list[Reported]] = defaultdict(list)
        for report in self._ledger.reports:
            known[report.sha256, *report.outcomes].append(report)
            self._attach(report, None, is_new=False)
        for report in reports:
            folder = next((folder for folder in Path(report.path).parents if folder in self._runs_under), None)
            runs = (run,) if run else tuple(sorted(self._runs_under[folder])) if folder else ()
            copies = known[report.sha256, *sorted(report.outcomes)]
            kept = next((copy for copy in reversed(copies) if not runs or copy.runs == runs), None)
            if kept is None:
                kept = replace(report, runs=runs)
                self._database.append(streams.store_stream("report"), [kept])
            self._attach(replace(kept, path=report.path), folder, is_new=True)
        self._account.graded = len(self._graded)
        self._warn(self._ambiguous, "several trials match, so none was graded; import the report again with --run NAME")
        self._warn(self._overruled, "an earlier outcome was replaced by the opposite one")
        self._warn(self._waiting, "no trial matches yet; the results are kept for trials imported later")

    def _attach(self, report: Reported, folder: Path | None, is_new: bool) -> None:
        origin = f"from the report with SHA-256 {report.sha256}"
        for task, outcome in report.outcomes.items():
            trials = [entry for entry in self._by_task.get(task, ()) if not report.runs or entry.run in report.runs]
            if not is_new and not any(entry.seen_at for entry in trials):
                continue
            if folder:
                # Two batches can share a run's name. A report belongs to the one that it lies with.
                beside = [entry for entry in trials if entry.seen_at and Path(entry.seen_at).is_relative_to(folder)]
                trials = beside or [entry for entry in trials if not entry.seen_at]
            grades = {entry.id: _grades(self._database, entry.id) for entry in trials}
            if not folder and any(grade.output == origin for had in grades.values() for grade in had):
                continue
            if not trials:
                self._waiting[task] = report.path
            elif len(trials) > 1:
                self._ambiguous[task] = report.path
            elif add_grade(self._database, trials[0].id, outcome, origin):
                self._graded.add(trials[0].id)
                if (had := grades[trials[0].id]) and had[-1].passed not in (None, outcome.passed):
                    self._overruled[task] = report.path

    def _warn(self, tasks: dict[str, str], what: str) -> None:
        if tasks:
            examples = ", ".join(list(tasks)[:3]) + (", ..." if len(tasks) > 3 else "")
            place = os.path.commonpath(list(tasks.values()))
            self._account.warnings.append(f"{place}: for {counted(len(tasks), 'task')} ({examples}), {what}")
