"""Decides whether a prepared trial is new, grown or already there, and stores it with its side streams."""

import time
from collections import Counter
from sys import intern

from msgspec.structs import asdict, replace

from trajstore.formats.builder.values import total_usage
from trajstore.importing.account import Account
from trajstore.importing.grading import add_grade
from trajstore.importing.inventory import Entry, Inventory
from trajstore.importing.lineage import START, agrees, fingerprints, reply_key
from trajstore.importing.preparing import PART_DIGITS, PreparedTrial
from trajstore.store import streams
from trajstore.store.database import Database
from trajstore.store.packing import pack
from trajstore.store.reading import read_stream
from trajstore_replay.log.hashing import session_trial_id
from trajstore_replay.text.display import counted
from trajstore_schemas.base import Usage
from trajstore_schemas.codec import decode
from trajstore_schemas.events import Decision, Ended
from trajstore_schemas.labels import Label
from trajstore_schemas.provenance import Imported

# The statuses of a log that lacks its ending, and those of one that may have more to come.
_CUT_SHORT = ("unknown", "interrupted")
_UNFINISHED = (*_CUT_SHORT, "ended")


class Writer:
    def __init__(self, database: Database, ledger: Inventory, account: Account, run: str | None) -> None:
        self._database = database
        self._ledger = ledger
        self._account = account
        self._run = run
        self._moved: Counter[str | None] = Counter()
        self._outdated = 0

    def store(self, trial: PreparedTrial) -> None:
        """Call it inside a transaction."""
        known = self._same_trial(trial)
        earlier = [] if known else self._earlier_imports(trial)
        known = known or self._fuller_import(trial, earlier)
        if known is None:
            entry = self._add(trial, earlier)
        else:
            entry = self._ledger.current(known)
            self._account.unchanged += 1
            self._outdated += entry is not known and entry.sha256 == trial.sha256
            if entry.id == trial.id and entry.task != trial.task:
                self._account.warnings.append(f"{trial.path}: the same log is already there as task {entry.task!r}")
            if self._run and entry.run != self._run:
                self._move(entry, trial)
        entry.seen_at = intern(trial.path)
        if trial.outcome and (known is None or entry.id == trial.id):
            add_grade(self._database, entry.id, trial.outcome, "", is_new=known is None)
        if trial.labels and not any(self._database.head(_label_stream(one)) for one in (entry.id, *entry.supersedes)):
            labels = [
                Label(f"{entry.id}-{number}", entry.id, **asdict(label)) for number, label in enumerate(trial.labels)
            ]
            self._database.append(_label_stream(entry.id), labels)

    def finish(self) -> None:
        if self._outdated:
            self._account.warnings.append(
                f"for {counted(self._outdated, 'trial')}, a later import with other settings or more files stands;"
                " to go back, import into a new store"
            )
        for run, count in self._moved.items():
            self._account.warnings.append(
                f"{counted(count, 'trial')} already in the store moved from run {run!r} to {self._run!r}:"
                " a trial belongs to one run"
            )

    def _same_trial(self, trial: PreparedTrial) -> Entry | None:
        trials, started = self._ledger.trials, trial.started
        if trial.id not in trials and self._database.head(trial.id):
            # Another import stored it a moment ago.
            trials[trial.id] = Entry(trial.id, self._run or trial.run, trial.task, started.attempt)
        recorded_live = started.session and trials.get(session_trial_id(started.source, started.session))
        whole = self._ledger.by_part.get(trial.sha256[:PART_DIGITS])
        return trials.get(trial.id) or recorded_live or whole

    def _earlier_imports(self, trial: PreparedTrial) -> list[Entry]:
        """The same file read with other settings, the same log when it was shorter, and parts imported alone."""
        ledger = self._ledger
        found = self._parts_imported_alone(trial)
        if same_file := ledger.by_file.get(trial.sha256[:PART_DIGITS], {}).get(trial.position):
            found.append(same_file)
        # With no goal, the first two fingerprints are one.
        for fingerprint, steps in {mark: at - START for at, mark in enumerate(trial.fingerprints)}.items():
            entry = ledger.by_tip.get(fingerprint)
            if entry and self._is_same_log(entry, steps, trial) and self._grew(entry, trial):
                found.append(entry)
        if trial.started.session and trial.started.time:
            # Some logs are not written in order, so their steps so far need not be the first ones.
            begun = filter(None, map(ledger.by_start.get, trial.fingerprints[: START + 1]))
            found += [one for one in begun if one.path == trial.path and one not in found and self._grew(one, trial)]
        return list({current.id: current for current in map(ledger.current, found)}.values())

    def _parts_imported_alone(self, trial: PreparedTrial) -> list[Entry]:
        return [entry for part in trial.parts for entry in self._ledger.by_file.get(part, {}).values()]

    def _grew(self, entry: Entry, trial: PreparedTrial) -> bool:
        if entry.superseded_by or entry.sha256 == trial.sha256:
            return False
        return agrees(self._bodies(entry), trial.packed.bodies)

    def _is_same_log(self, entry: Entry, steps: int, trial: PreparedTrial) -> bool:
        """Equal first steps are not enough: two attempts at a task can begin alike."""
        longer = START + steps < len(trial.fingerprints) - 1
        if trial.started.session and (trial.started.time or longer or self._ending(entry).status in _CUT_SHORT):
            return True
        if entry.task != trial.task:
            return False
        same_place = entry.path == trial.path
        if same_place and self._ledger.by_file[entry.sha256[:PART_DIGITS]].get(trial.position) is entry:
            return not self._finished(entry) or not longer
        return steps > 0 and longer and bool(trial.started.time) and not self._finished(entry)

    def _finished(self, entry: Entry) -> bool:
        return self._ending(entry).status not in _UNFINISHED

    def _ending(self, entry: Entry) -> Ended:
        row = self._database.latest(entry.id, "ended")
        ended = decode(row[1]) if row else None
        return ended if isinstance(ended, Ended) else Ended("unknown")

    def _bodies(self, entry: Entry) -> list[bytes]:
        return [body for _, body, _ in self._database.rows(entry.id)]

    def _fuller_import(self, trial: PreparedTrial, earlier: list[Entry]) -> Entry | None:
        """An older copy of a log does not undo a newer one."""
        ledger, extent = self._ledger, (len(trial.packed.bodies), trial.status not in _CUT_SHORT)
        parts = {entry.id for entry in self._parts_imported_alone(trial)}
        for entry in earlier:
            if entry.id not in parts and self._extent(entry) > extent:
                return entry
        recognisable = trial.started.session or (trial.started.time and trial.status in _UNFINISHED)
        sibling = ledger.by_start.get(trial.fingerprints[START]) if recognisable else None
        if sibling is None or sibling.sha256 == trial.sha256 or self._extent(sibling) <= extent:
            return None
        bodies = self._bodies(sibling)
        stored = fingerprints(read_stream(self._database, sibling.id), bodies)
        return sibling if trial.fingerprints[-1] in stored and agrees(trial.packed.bodies, bodies) else None

    def _extent(self, entry: Entry) -> tuple[int, bool]:
        """How much of its run a trial tells: its length, and whether it has the ending."""
        return (self._database.head(entry.id) or (0,))[0], self._ending(entry).status not in _CUT_SHORT

    def _add(self, trial: PreparedTrial, earlier: list[Entry]) -> Entry:
        started, ledger, account = trial.started, self._ledger, self._account
        parts = {entry.id for entry in self._parts_imported_alone(trial)}
        # A log that has grown keeps the place that it was given.
        before = next((entry for entry in earlier if entry.task == trial.task and entry.id not in parts), None)
        run = self._run or (before and before.run) or trial.run
        attempt = started.attempt
        if attempt is None:
            attempt = before.attempt if before and before.run == run else ledger.next_attempt(run, trial.task)
        superseded = tuple(sorted({one for entry in earlier for one in (entry.id, *entry.supersedes)}))
        imported = Imported(
            trial.id,
            trial.path,
            trial.sha256,
            time.time(),
            run=None if run == started.run else run,
            task=None if started.task else trial.task,
            attempt=None if attempt == started.attempt else attempt,
            supersedes=superseded,
            counted_elsewhere=self._counted_elsewhere(trial, superseded),
            position=trial.position,
            parts=trial.parts,
            lineage=(trial.fingerprints[START], trial.fingerprints[-1]),
        )
        self._database.append_packed(trial.id, trial.packed)
        self._database.append_packed(streams.side_stream(trial.id, "import"), pack([imported]))
        entry = ledger.trials[trial.id] = Entry(trial.id, started.run, started.task, started.attempt)
        ledger.note(imported)
        account.imported += 1
        account.superseded += len(earlier)
        account.masked += trial.masked
        account.formats[trial.format] = account.formats.get(trial.format, 0) + 1
        account.runs[run] = account.runs.get(run, 0) + 1
        return entry

    def _counted_elsewhere(self, trial: PreparedTrial, superseded: tuple[str, ...]) -> Usage | None:
        if not trial.replies:
            return None
        ledger = self._ledger
        owners = {key: ledger.reply_owners.setdefault(key, trial.id) for key in trial.replies}
        others = {
            key: other
            for key, owner in owners.items()
            if owner != trial.id and (other := ledger.current(ledger.trials[owner])).id not in superseded
        }
        if trial.last_reply not in others or trial.usage is None:
            repeated = total_usage(trial.replies[key] for key in others)
            if repeated is None or repeated.cost_usd is not None:
                return repeated
            return replace(repeated, cost_usd=self._inherited_cost(trial, {other.id for other in others.values()}))
        # Another trial tells this one to its end, so the totals are repeated too: the cost, only if it has one.
        theirs = self._ending(others[trial.last_reply]).usage
        return trial.usage if theirs and theirs.cost_usd is not None else replace(trial.usage, cost_usd=None)

    def _inherited_cost(self, trial: PreparedTrial, others: set[str]) -> float | None:
        """A running total of cost includes that of each trial which this one repeats to its end."""
        total, costs = trial.usage and trial.usage.cost_usd, []
        for other in others if total else ():
            *events, ended = read_stream(self._database, other)
            last = next((one for one in reversed(events) if isinstance(one, Decision) and one.parent is None), None)
            cost = ended.usage.cost_usd if isinstance(ended, Ended) and ended.usage else None
            if cost and total and cost <= total and last and reply_key(last.reply or "", last.time) in trial.replies:
                costs.append(cost)
        return max(costs, default=None)

    def _move(self, entry: Entry, trial: PreparedTrial) -> None:
        assert self._run is not None
        self._moved[entry.run] += 1
        attempt = self._ledger.next_attempt(self._run, entry.task) if trial.started.attempt is None else None
        moved = Imported(
            entry.id, trial.path, trial.sha256, time.time(), self._run, None, attempt, position=trial.position
        )
        self._database.append(streams.side_stream(entry.id, "import"), [moved])
        self._ledger.note(moved)


def _label_stream(trial: str) -> str:
    """The same in every store, so that merging does not repeat the labels."""
    return f"{streams.REVIEW}published-{trial}"
