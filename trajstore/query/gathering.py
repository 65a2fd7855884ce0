"""Many stores as one set of trials. One store is open at a time, so there can be thousands."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.query.catalog import Catalog, filtered
from trajstore.query.indexing import Progress
from trajstore.store.database import Database
from trajstore.store.reading import intact_events, load_trial
from trajstore.store.streams import REVIEW
from trajstore_replay.labels.current import current_labels
from trajstore_replay.log.attachments import attachments
from trajstore_replay.log.descent import with_latest_imports
from trajstore_replay.model.trial import TrialView
from trajstore_schemas.codec import Event
from trajstore_schemas.labels import Label
from trajstore_schemas.summary import TrialRow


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
    rows |= _merged_rows({trial: homes[trial] for trial in differing})
    labels = with_latest_imports(current_labels(reviews), successors)
    current = [row for trial, row in rows.items() if trial not in successors]
    return Gathered(filtered(current, labels, where) if where else current, labels, damage)


def _merged_rows(homes: Mapping[str, Sequence[Path]]) -> dict[str, TrialRow]:
    """From the longest intact copy of each trial, and the side events of every copy."""
    side: dict[str, list[Event]] = defaultdict(list)
    heads: dict[str, list[tuple[int, str, Path]]] = defaultdict(list)
    for path, database, trial in _visit(homes):
        side[trial] += intact_events(database, database.streams(trial + "/"))
        with suppress(DamagedStoreError):
            load_trial(database, trial)
            stored = database.rows(trial)
            heads[trial].append((len(stored), stored[-1][2], path))
    rows = {}
    for _, database, trial in _visit({trial: [max(found)[2]] for trial, found in heads.items()}):
        stored = database.rows(trial)
        for length, head, path in heads[trial]:
            if stored[length - 1][2] != head:
                raise TrajstoreError(
                    f"{path} and {database.name} hold different histories of trial {trial}. Leave one of them out."
                )
        with suppress(DamagedStoreError):
            rows[trial] = TrialView(trial, partial(load_trial, database, trial), partial(attachments, side[trial])).row
    return rows


def _visit(homes: Mapping[str, Sequence[Path]]) -> Iterator[tuple[Path, Database, str]]:
    trials_of = defaultdict(list)
    for trial, paths in homes.items():
        for path in paths:
            trials_of[path].append(trial)
    for path in sorted(trials_of):
        with Database(path) as database:
            for trial in trials_of[path]:
                yield path, database, trial
