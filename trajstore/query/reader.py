"""A store to read: the way to its trials for the commands, the exports, the UI and `trajstore.read`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Self

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.query.catalog import Catalog, resolve_trial
from trajstore.query.indexing import Progress
from trajstore.query.stored_trial import StoredTrial
from trajstore.query.tables import TABLES
from trajstore.store.database import Database
from trajstore.store.opening import file_stamp
from trajstore.store.positions import last_position, streams_after, supersessions
from trajstore.store.reading import intact_events, read_streams
from trajstore.store.streams import REVIEW, is_trial
from trajstore_replay.labels.current import current_labels
from trajstore_replay.log.descent import with_latest_imports
from trajstore_replay.text.filters import as_query
from trajstore_schemas.labels import Label

if TYPE_CHECKING:
    import pyarrow


class Reader:
    """Closing it closes the database too. Nothing is judged or indexed until something needs it.

    A `strict` one raises where damage would leave out a trial or a label. Commands go on, and name the damage last.
    """

    def __init__(self, database: Database, *, strict: bool = False) -> None:
        self.database, self._strict = database, strict
        self._catalog: Catalog | None = None
        # The store's file and last position when they were read, and the labels by trial.
        self._labels: tuple[object, dict[str, list[Label]]] = (None, {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if self._catalog:
            self._catalog.close()
        self.database.close()

    @property
    def catalog(self) -> Catalog:
        return self._catalog or self.index()

    def index(self, progress: Progress | None = None) -> Catalog:
        """The catalog, brought up to date."""
        if self._catalog:
            self._catalog.refresh(progress)
        self._catalog = self._catalog or Catalog(self.database, progress)
        return self._catalog

    def trials(self, *filters: str, sort: str = "") -> Iterator[StoredTrial]:
        """The trials that the filters of `ls` keep, one at a time, in its order."""
        if not (any(filters) or sort or self._catalog):
            replaced = supersessions(self.database)
            stored = filter(is_trial, streams_after(self.database, 0))
            return (self.trial(trial) for trial in stored if trial not in replaced)
        chosen = self.index().ids(as_query(filters), sort)
        if self._strict and any(filters) and (damage := self.catalog.damage()):
            raise DamagedStoreError(f"{self.database.name}: a filter could miss trials, since {damage[0]}")
        return map(self.trial, chosen)

    def get(self, trial: str) -> StoredTrial:
        """By its id, a unique prefix of that, or a task that has one trial."""
        if self._catalog:
            self.index()
        return self.trial(resolve_trial(self.database, trial, self.index))

    def table(self, name: str, *filters: str) -> "pyarrow.Table":
        """Trials, steps, calls, hints or labels, of the trials that the filters keep. Needs the `parquet` extra."""
        if name not in TABLES:
            raise TrajstoreError(f"there is no table {name!r}. The tables are: {', '.join(TABLES)}.")
        if name == "trials":
            self.index()
        return TABLES[name].to_arrow(self.trials(*filters)).read_all()

    def trial(self, trial_id: str) -> StoredTrial:
        """By its whole id. Its row comes from the catalog, if that has been opened."""
        row = self._catalog.row(trial_id) if self._catalog else None
        return StoredTrial(self.database, trial_id, partial(self._labels_of, trial_id), row)

    def _labels_of(self, trial_id: str) -> list[Label]:
        database = self.database
        if self._labels[0] != (position := (file_stamp(database.path)[0], last_position(database))):
            labels = current_labels(
                read_streams(database, REVIEW) if self._strict else intact_events(database, database.streams(REVIEW))
            )
            by_trial = defaultdict(list)
            for label in with_latest_imports(labels, supersessions(database) if labels else {}):
                by_trial[label.trial].append(label)
            self._labels = position, by_trial
        return list(self._labels[1].get(trial_id, ()))
