"""Many stores as one set of trials. One store is open at a time, so there can be thousands."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.query.catalog import Catalog, filtered
from trajstore.query.indexing import Progress
from trajstore.query.stored_trial import StoredTrial
from trajstore.store.database import Database
from trajstore.store.reading import intact_events, load_trial
from trajstore.store.streams import REVIEW
from trajstore_replay.labels.current import current_labels
from trajstore_replay.log.attachments import attachments
from trajstore_replay.log.descent import with_latest_imports
from trajstore_schemas.codec import Event
from trajstore_schemas.labels import Label
from trajstore_schemas.trial_row import TrialRow


class Gathered(Struct):
    rows: list[TrialRow]
    labels: list[Label]
    # What is damaged, with its store's name.
    damage: list[str]


def gather(paths: Sequence[Path], where: str = "", progress: Progress | None = None) -> Gathered:
    """A trial that is in several stores counts once, with the grades and labels of all, as if they were merged."""
    rows: dict[str, TrialRow] = {}
    homes: dict[str, list[Path]] = defaultdict(list)
    differing: set[str] = set()
    successors: dict[str, str] = {}
    reviews: list[Event] = []
    damage: list[str] = []
    for done, path in enumerate(paths, 1):
        with Database(path) as database, Catalog(database, progress if len(paths) == 1 else None) as catalog:
            damage += [f"{path}: {reason}" for reason in catalog.damage()]
            if len(paths) == 1:
                return Gathered(catalog.rows(where), catalog.labels(), damage)
            for row in catalog.rows():
                homes[row.trial].append(path)
                if rows.setdefault(row.trial, row) != row:
                    differing.add(row.trial)
            successors |= catalog.successors()
            reviews += intact_events(database, database.streams(REVIEW))
        if progress:
            progress(done, len(paths))
    rows |= {trial: _merged_row(trial, homes[trial]) or rows[trial] for trial in differing}
    labels = with_latest_imports(current_labels(reviews), successors)
    current = [row for trial, row in rows.items() if trial not in successors]
    return Gathered(filtered(current, labels, where) if where else current, labels, damage)


def _merged_row(trial: str, paths: Sequence[Path]) -> TrialRow | None:
    """From the longest intact copy of the trial, and the side events of every copy."""
    side: list[Event] = []
    chains: dict[Path, list[str]] = {}
    for path in sorted(paths):
        with Database(path) as database, suppress(DamagedStoreError):
            side += intact_events(database, database.streams(trial + "/"))
            load_trial(database, trial)
            chains[path] = [stored for _, _, stored in database.rows(trial)]
    longest = max(chains, key=lambda path: len(chains[path]), default=paths[0])
    for path, chain in chains.items():
        if chains[longest][: len(chain)] != chain:
            raise TrajstoreError(f"{path} and {longest} hold different histories of trial {trial}. Leave one out.")
    with Database(longest) as database, suppress(DamagedStoreError):
        merged = StoredTrial(database, trial)
        merged.attached = attachments(side)
        return merged.row
    return None
