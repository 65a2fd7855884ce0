"""Which trials of the store a prepared trial is, has grown from, or is an older copy of."""

from trajstore.base.home import without_home
from trajstore.importing.inventory import Entry, Inventory
from trajstore.importing.lineage import START, agrees, differs_in_masking, fingerprints
from trajstore.importing.preparing import PART_DIGITS, PreparedTrial
from trajstore.store.database import Database
from trajstore.store.reading import load_trial, read_stream
from trajstore_replay.log.hashing import session_trial_id
from trajstore_schemas.codec import decode
from trajstore_schemas.events import Ended

# The statuses of a log that lacks its ending, and those of one that may have more to come.
_CUT_SHORT = ("unknown", "interrupted")
_UNFINISHED = (*_CUT_SHORT, "ended")
# Generated logs can all share one session and time. A log that has grown is among the latest.
_RELATED = 20


class Identifier:
    def __init__(self, database: Database, ledger: Inventory) -> None:
        self._database = database
        self._ledger = ledger

    def same_trial(self, trial: PreparedTrial) -> Entry | None:
        trials, started = self._ledger.trials, trial.started
        if trial.id not in trials and self._database.head(trial.id):
            # Another import stored it a moment ago.
            trials[trial.id] = Entry(trial.id, trial.run, trial.task, started.attempt)
        recorded_live = started.session and trials.get(
            session_trial_id(started.source, started.session.removeprefix("0x"))
        )
        whole = self._ledger.by_part.get(trial.sha256[:PART_DIGITS])
        return trials.get(trial.id) or recorded_live or whole

    def earlier_imports(self, trial: PreparedTrial) -> list[Entry]:
        """The same file read with other settings, the same log when it was shorter, and parts imported alone."""
        ledger, place = self._ledger, without_home(trial.path)
        found = self.parts_imported_alone(trial)
        found += self._same_file(trial) or self._read_otherwise(trial)
        # With no goal, the first two fingerprints are one.
        for fingerprint, steps in {mark: at - START for at, mark in enumerate(trial.fingerprints)}.items():
            entry = ledger.by_tip.get(fingerprint)
            if entry and self._is_same_log(entry, steps, trial) and self._grew(entry, trial):
                found.append(entry)
        if trial.started.session and trial.started.time:
            # Some logs are not written in order, so their steps so far need not be the first ones.
            begun = filter(None, map(ledger.by_start.get, trial.fingerprints[: START + 1]))
            found += [one for one in begun if one.path == place and one not in found and self._grew(one, trial)]
        return list({current.id: current for current in map(ledger.current, found)}.values())

    def parts_imported_alone(self, trial: PreparedTrial) -> list[Entry]:
        return [entry for part in trial.parts for entry in self._ledger.by_file.get(part, {}).values()]

    def _same_file(self, trial: PreparedTrial) -> list[Entry]:
        """Another release can find other trials in a file, so a session counts for more than a position."""
        session, time = trial.started.session, trial.started.time
        entry = self._ledger.by_file.get(trial.sha256[:PART_DIGITS], {}).get(trial.position)
        if entry and (not (entry.session and session) or entry.session == session):
            return [entry]
        related = self._ledger.by_session.get((session, time), ())
        return [one for one in related if one.sha256 == trial.sha256 and not one.seen_at][-1:]

    def _read_otherwise(self, trial: PreparedTrial) -> list[Entry]:
        """A log that has grown, and whose earlier import differs too: by its masking, or by an older reader."""
        started, ledger = trial.started, self._ledger
        here = ledger.by_place.get((without_home(trial.path), trial.position))
        related = ledger.by_session.get((started.session, started.time), [])[-_RELATED:]
        found = []
        for entry in {one.id: one for one in (*related, *filter(None, [here]))}.values():
            if entry.superseded_by or not entry.path or entry.sha256 == trial.sha256 or entry.task != trial.task:
                continue
            if entry is here and entry.source != started.source:
                stored = load_trial(self._database, entry.id)
                same = bool(started.goal) and str(started.goal) in stored.text(stored.started.goal)
            elif entry is here and entry in related:
                same = True
            else:
                may_grow = entry in related or (entry is here and not self._finished(entry))
                same = may_grow and differs_in_masking(self._bodies(entry), trial.packed.bodies)
            found += [entry] * same
        return found

    def _grew(self, entry: Entry, trial: PreparedTrial) -> bool:
        if entry.superseded_by or entry.sha256 == trial.sha256:
            return False
        return agrees(self._bodies(entry), trial.packed.bodies)

    def _is_same_log(self, entry: Entry, steps: int, trial: PreparedTrial) -> bool:
        """Equal first steps are not enough: two attempts at a task can begin alike."""
        longer = START + steps < len(trial.fingerprints) - 1
        if trial.started.session and (trial.started.time or longer or self.ending(entry).status in _CUT_SHORT):
            return True
        if entry.task != trial.task:
            return False
        same_place = entry.path == without_home(trial.path)
        if same_place and self._ledger.by_file[entry.sha256[:PART_DIGITS]].get(trial.position) is entry:
            return not self._finished(entry) or not longer
        return steps > 0 and longer and bool(trial.started.time) and not self._finished(entry)

    def _finished(self, entry: Entry) -> bool:
        return self.ending(entry).status not in _UNFINISHED

    def ending(self, entry: Entry) -> Ended:
        row = self._database.latest(entry.id, "ended")
        ended = decode(row[1]) if row else None
        return ended if isinstance(ended, Ended) else Ended("unknown")

    def _bodies(self, entry: Entry) -> list[bytes]:
        return [body for _, body, _ in self._database.rows(entry.id)]

    def fuller_import(self, trial: PreparedTrial, earlier: list[Entry]) -> Entry | None:
        """An older copy of a log does not undo a newer one."""
        ledger, extent = self._ledger, (len(trial.packed.bodies), trial.status not in _CUT_SHORT)
        parts = {entry.id for entry in self.parts_imported_alone(trial)}
        for entry in earlier:
            if entry.sha256 == trial.sha256:
                # The same file, and then with more of the files that belong to it.
                if entry.files > trial.files and self._extent(entry) >= extent:
                    return entry
            elif entry.id not in parts and self._extent(entry) > extent:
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
        return (self._database.head(entry.id) or (0,))[0], self.ending(entry).status not in _CUT_SHORT
