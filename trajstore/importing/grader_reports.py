"""Attaches graders' reports to trials, whichever came first.

A report names tasks, and seldom its run. Where it could be another run's, it grades nothing and a warning says so.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from trajstore.base.home import without_home
from trajstore.importing.account import Account
from trajstore.importing.grading import add_grade, grades_of, origin_of, withdraw_grade
from trajstore.importing.inventory import Entry, Inventory
from trajstore.importing.report_clues import Patches, path_names
from trajstore.store import streams
from trajstore.store.database import Database
from trajstore_replay.text.display import counted, first_few
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.provenance import Outcome, Reported

_REMEDY = "import the report alone, with --run NAME"
_AMBIGUOUS = f"the report matches several trials or runs, so none was graded; {_REMEDY}"
_FOREIGN = f"the report contradicts the run and may belong to another, so none was graded; {_REMEDY}"
_OVERRULED = "an earlier outcome was replaced by the opposite one"
_WAITING = "no trial matches yet; the results are kept for trials imported later"


class _Arrival(Struct):
    report: Reported
    # The nearest folder that holds both the report and logs of this import.
    folder: Path | None = None
    # The user gave it alone, and named its run.
    assigned: bool = False
    # False for one that the store had already. It speaks only of this import's trials.
    is_new: bool = True
    # It was applied unchecked, and has now come again with logs, so its grades are checked.
    recheck: bool = False


class _Match(Struct):
    arrival: _Arrival
    task: str
    trial: Entry
    outcome: Outcome

    @property
    def evaluation(self) -> tuple[str, str | None]:
        """The reports that stand or fall together for a run. Those of single instances lie side by side."""
        path, outcomes = Path(self.arrival.report.path), self.arrival.report.outcomes
        if len(outcomes) == 1:
            path = path.parent.parent if path.parent.name == self.task else path.parent
        return str(path), self.trial.run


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
        self._rivals, self._patches = cache(self._runs_that_share_tasks), Patches(database)
        self._paths_of: dict[str, set[str]] = defaultdict(set)
        self._graded: set[str] = set()
        # warning -> task -> the report's path
        self._warnings: dict[str, dict[str, str]] = defaultdict(dict)

    def attach(self, reports: list[Reported], run: str | None) -> None:
        """Keeps and attaches this import's reports, after applying the earlier ones to its trials."""
        known: dict[tuple[str, ...], list[Reported]] = defaultdict(list)
        for report in self._ledger.reports:
            known[report.sha256, *sorted(report.outcomes)].append(report)
        arrivals = [self._keep(report, run, known[report.sha256, *sorted(report.outcomes)]) for report in reports]
        # Of the copies of one report, the latest was read best.
        latest = {(*key, copy.runs): copy for key, copies in known.items() for copy in copies}
        for report in (*self._ledger.reports, *reports):
            self._paths_of[origin_of(report)].add(report.path)
        self._inherit()
        # A report that has come again is matched once, by where it lies now.
        again = {(report.sha256, report.path) for report in reports}
        outdated = again | {(copy.sha256, copy.path) for copy in latest.values() if copy.vetted}
        kept = [
            copy for copy in latest.values() if (copy.sha256, copy.path) not in (again if copy.vetted else outdated)
        ]
        self._apply([_Arrival(copy, is_new=False) for copy in sorted(kept, key=lambda copy: copy.time)])
        self._apply(arrivals)
        self._account.graded = len(self._graded)
        for what, tasks in self._warnings.items():
            if tasks:
                examples = first_few(list(tasks), 3)
                place = os.path.commonpath(list(tasks.values()))
                self._account.warnings.append(f"{place}: for {counted(len(tasks), 'task')} ({examples}), {what}")

    def _keep(self, report: Reported, run: str | None, copies: list[Reported]) -> _Arrival:
        folder = next((folder for folder in Path(report.path).parents if folder in self._runs_under), None)
        runs = (run,) if run else tuple(sorted(self._runs_under[folder])) if folder else ()
        # Two runs can have reports of equal bytes, so with no run to go by, only the same file is a copy.
        copy = next((one for one in reversed(copies) if (one.runs == runs if runs else one.path == report.path)), None)
        recheck = bool(copies and folder) and not any(one.vetted for one in copies)
        assigned = bool(run) and not self._runs_under
        vetted = copy is None or copy.vetted or recheck or assigned
        report = replace(report, runs=copy.runs if copy else runs, vetted=vetted)
        if copy is None or (copy.outcomes, copy.vetted) != (report.outcomes, vetted):
            self._database.append(streams.store_stream("report"), [replace(report, path=without_home(report.path))])
        return _Arrival(report, folder, assigned, recheck=recheck)

    def _inherit(self) -> None:
        """A log that was read again, or has grown, keeps the outcome that a report gave it."""
        for entry in self._ledger.live():
            if not entry.seen_at or not entry.supersedes:
                continue
            for grade in self._history(entry.supersedes)[-1:]:
                if grade.from_report and not any(own.from_report for own in grades_of(self._database, entry.id)):
                    outcome = Outcome(grade.passed, grade.grader, grade.score, grade.tests)
                    add_grade(self._database, entry.id, outcome, str(grade.output))

    def _history(self, trials: tuple[str, ...]) -> list[Graded]:
        grades = [grade for trial in trials for grade in grades_of(self._database, trial)]
        return sorted(grades, key=lambda grade: grade.time or 0)

    def _apply(self, arrivals: list[_Arrival]) -> None:
        matches = [match for arrival in arrivals for match in self._matches(arrival)]
        foreign = set(self._disputed(matches))
        other_patches = self._patches.runs_that_differ(
            (outcome.patch, self._candidates(arrival, task))
            for arrival in arrivals
            for task, outcome in arrival.report.outcomes.items()
            if outcome.patch
        )
        for match in matches:
            report, trial = match.arrival.report, match.trial
            # A result that has a patch matches a trial with that patch, or one with none.
            is_sure = match.arrival.assigned or (match.outcome.patch and self._patches.submitted(trial.id))
            if match.evaluation in foreign or (trial.run in other_patches and not is_sure):
                self._warnings[_FOREIGN][match.task] = report.path
                if match.arrival.recheck:
                    withdraw_grade(self._database, trial.id, origin_of(report))
                continue
            before = [grade.passed for grade in grades_of(self._database, trial.id)[-1:]]
            if add_grade(self._database, trial.id, match.outcome, origin_of(report), insist=match.arrival.assigned):
                self._graded.add(trial.id)
                for what in (_AMBIGUOUS, _FOREIGN):
                    if self._warnings[what].get(match.task) == report.path:
                        del self._warnings[what][match.task]
                if match.outcome.passed is not None and before == [not match.outcome.passed]:
                    self._warnings[_OVERRULED][match.task] = report.path

    def _candidates(self, arrival: _Arrival, task: str) -> list[Entry]:
        runs = arrival.report.runs
        trials = [entry for entry in self._by_task.get(task, ()) if not runs or entry.run in runs]
        return trials if arrival.is_new or any(entry.seen_at for entry in trials) else []

    def _matches(self, arrival: _Arrival) -> Iterator[_Match]:
        report, folder = arrival.report, arrival.folder
        for task, outcome in report.outcomes.items():
            trials = self._candidates(arrival, task)
            if not (trials or arrival.is_new):
                continue
            if folder:
                # Two batches can share a run's name. A report belongs to the one that it lies with.
                beside = [entry for entry in trials if entry.seen_at and Path(entry.seen_at).is_relative_to(folder)]
                trials = beside or [entry for entry in trials if not entry.seen_at]
            if not trials:
                self._warnings[_WAITING][task] = report.path
            elif chosen := self._chosen(arrival, trials, outcome):
                yield _Match(arrival, task, chosen, outcome)
            elif arrival.is_new or any(entry.seen_at and not grades_of(self._database, entry.id) for entry in trials):
                self._warnings[_AMBIGUOUS if len(trials) > 1 or not outcome.patch else _FOREIGN][task] = report.path

    def _chosen(self, arrival: _Arrival, trials: list[Entry], outcome: Outcome) -> Entry | None:
        """The one trial that a result is about. None when that is in doubt."""
        report = arrival.report
        if len(trials) == 1 and arrival.assigned:
            return trials[0]
        if outcome.patch:
            submitted = {entry.id: self._patches.submitted(entry.id) for entry in trials}
            if len(same := [entry for entry in trials if submitted[entry.id] == outcome.patch]) == 1:
                return same[0]
            trials = same or [entry for entry in trials if submitted[entry.id] is None]
        rivals = self._rivals(report.runs)
        if len(trials) == 1 and trials[0].run not in rivals:
            return trials[0]
        named = {run for run in rivals if path_names(report.path, run)}
        if len(named) == 1:
            trials = [entry for entry in trials if entry.run in named]
        elif len(self._paths_of[origin_of(report)]) == 1:
            trials = [entry for entry in trials if self._has_had(entry, report)]
        else:
            return None
        return trials[0] if len(trials) == 1 else None

    def _runs_that_share_tasks(self, among: tuple[str, ...]) -> set[str | None]:
        """A report could be of any of these, even where only one of them has a trial of its task."""
        runs = ({entry.run for entry in trials if not among or entry.run in among} for trials in self._by_task.values())
        return {run for sharing in runs if len(sharing) > 1 for run in sharing}

    def _has_had(self, entry: Entry, report: Reported) -> bool:
        return any(grade.output == origin_of(report) for grade in self._history((entry.id, *entry.supersedes)))

    def _disputed(self, matches: list[_Match]) -> Iterator[tuple[str, str | None]]:
        """The evaluations that contradict a trial's grade, or each other. A file that changed is a correction."""
        by_trial: dict[str, list[_Match]] = defaultdict(list)
        for match in matches:
            report = match.arrival.report
            recheck, grades = match.arrival.recheck, grades_of(self._database, match.trial.id)
            if match.arrival.assigned or (not recheck and self._has_had(match.trial, report)):
                continue
            for grade in [grade for grade in grades if not (recheck and grade.from_report)][-1:]:
                if _disagree(grade, match.outcome) and report.path not in self._paths_of.get(str(grade.output), ()):
                    yield match.evaluation
            for other in by_trial[match.trial.id]:
                if _disagree(other.outcome, match.outcome) and other.arrival.report.path != report.path:
                    yield from (other.evaluation, match.evaluation)
            by_trial[match.trial.id].append(match)


def _disagree(known: Graded | Outcome, outcome: Outcome) -> bool:
    if known.passed is None or outcome.passed is None:
        return False
    if known.tests and outcome.tests:
        names = [{test.name for test in tests.failed} for tests in (known.tests, outcome.tests)]
        return known.passed != outcome.passed or names[0] != names[1]
    return known.passed != outcome.passed
