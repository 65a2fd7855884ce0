"""What the UI reads and labels through: the store's read model and one review sitting."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import cache_folder, write_private
from trajstore.query.reader import Reader
from trajstore.review.review_log import ReviewLog
from trajstore.review.sitting import ReviewSession
from trajstore.review.suggesting.stored import stored_suggestions
from trajstore.review.taxonomies import store_taxonomies
from trajstore.store.database import Database
from trajstore.store.opening import is_writable
from trajstore.store.positions import last_position
from trajstore_replay.labels.sampling import sample
from trajstore_replay.labels.taxonomy import Taxonomy
from trajstore_replay.model.trial import TrialView
from trajstore_replay.text.filters import NONE, QueryError, parse_query
from trajstore_schemas.afterwards import Suggested
from trajstore_schemas.labels import Cause, Label
from trajstore_schemas.trial_row import TrialRow
from trajstore_tui.source import Place, SourceError

_NO_REPLAYS = "-source:replay"


class ReviewOptions(msgspec.Struct, frozen=True):
    """What was asked for on the command line."""

    db: Path
    reviewer: str
    taxonomy: str | None = None
    blind: bool = False
    sample: int | None = None
    seed: int = 0
    # These take the place of what was remembered.
    where: str | None = None
    sort: str | None = None
    trial: str | None = None


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (TrajstoreError, QueryError) as error:
        raise SourceError(str(error)) from error


class StoreSource:
    """Implements `trajstore_tui.source.Source`. `closing` closes what it opens."""

    @_explained()
    def __init__(
        self, options: ReviewOptions, closing: ExitStack, progress: Callable[[int, int], None] | None = None
    ) -> None:
        path = os.path.realpath(options.db)
        self.name, self.blind = options.db.name, options.blind
        self.read_only = not is_writable(path)
        self._reader = closing.enter_context(Reader(Database(options.db, write=not self.read_only)))
        self._database, self._catalog = self._reader.database, self._reader.index(progress)
        taxonomy = store_taxonomies(ReviewLog(self._database), options.taxonomy)[0] if options.taxonomy else None
        self._session = ReviewSession(self._database, options.reviewer, taxonomy)
        self.reviewer, self._replay = self._session.reviewer, lru_cache(maxsize=2)(self.trial)
        self._sample: list[str] | None = None
        if options.sample:
            # Labels come and go, so a sample that depended on them would differ between reviewers.
            steady = [word for word in _words(options.where or "") if not _is_about_labels(word)]
            self._sample = sample(self._catalog.ids(steady), options.sample, options.seed)
            if not self._sample:
                steady = [word for word in steady if word != _NO_REPLAYS]
                # No filter that is typed later could fill an empty sample.
                raise SourceError(
                    f"{self.name}: no trial {f'matches {shlex.join(steady)}' if steady else 'is stored'}, so there is "
                    "nothing to sample. `trajstore ls` shows what the store holds; only graded trials have an outcome."
                )
        key = repr((path, self.reviewer, options.blind, options.sample, options.seed))
        self._place_file = Path(cache_folder(), "places", sha256(key.encode()).hexdigest()[:24] + ".json")
        self.place = self._starting_place(options)

    @property
    def taxonomy(self) -> Taxonomy:
        return self._session.taxonomy

    @_explained()
    def refresh(self) -> int:
        # The catalog cannot tell: another process may have brought its file up to date.
        version = last_position(self._database)
        self._catalog.refresh()
        return version

    def damage(self) -> list[str]:
        return self._catalog.damage()

    def is_empty(self) -> bool:
        return not self._catalog.rows(limit=1)

    @_explained()
    def queue(
        self, query: str = "", sort: str = "", *, among: Sequence[str] | None = None, limit: int | None = None
    ) -> list[str]:
        """In a blind review or a sample, `unlabelled` means by this reviewer."""
        words = _words(query)
        if self.blind and any(term.field == "hint" for term in parse_query(words)):
            raise SourceError("hint: would show hints, and this review is blind.")
        personal = [word for word in words if _is_about_labels(word)] if self.blind or self._sample else []
        words = [word for word in words if word not in personal]
        conditions = []
        for word, term in zip(personal, parse_query(personal), strict=True):
            if term.values == (NONE,):
                conditions.append(term.negated)
            elif self.blind:
                raise SourceError(f"{word} would show others' labels, and this review is blind.")
            else:
                words.append(word)
        among = self._sample if among is None else among
        if limit and among is None and not conditions:
            return [row.trial for row in self._catalog.rows(words, sort, limit=limit)]
        ids = self._catalog.ids(words, sort)
        if among is not None:
            order, kept = (ids, set(among)) if sort else (list(dict.fromkeys(among)), set(ids))
            ids = [trial for trial in order if trial in kept]
        if conditions:
            own = {label.trial for label in self.labels() if label.reviewer == self.reviewer and not label.settlement}
            ids = [trial for trial in ids if all((trial in own) == labelled for labelled in conditions)]
        return ids[:limit]

    def rows(self, trial_ids: Sequence[str] | None = None) -> list[TrialRow]:
        if trial_ids is None:
            return self._catalog.rows()
        return [self._catalog.row(trial) or TrialRow(trial) for trial in trial_ids]

    def same_task(self, row: TrialRow) -> list[TrialRow]:
        if not row.task:
            return []
        # The filter has no way to name a task that holds a comma, so it only narrows the search.
        near = self._catalog.rows([f"task:{row.task.replace(',', '*')}*"])
        return [other for other in near if other.task == row.task and other.trial != row.trial]

    @_explained()
    def trial(self, trial_id: str) -> TrialView:
        """Its events are read now, and its texts later, so that all damage is met as a SourceError."""
        trial = self._reader.trial(trial_id)
        trial.state.read_blob, _ = _explained()(trial.state.read_blob), trial.attached
        return trial

    def replay(self, trial: TrialView) -> TrialView | None:
        # An export can hold a trial without its replay.
        held = (each.replay for each in reversed(trial.attached.replays) if self._catalog.row(each.replay))
        return next(map(self._replay, held), None)

    @_explained()
    def extent(self, trial_id: str) -> int:
        return sum(head[0] for head in map(self._database.head, self._database.streams(trial_id)) if head)

    @_explained()
    def raw_events(self, trial_id: str) -> list[bytes]:
        return [body for _, body, _ in self._database.rows(trial_id)]

    def labels(self) -> list[Label]:
        return self._catalog.labels()

    def suggestions(self) -> list[Suggested]:
        return stored_suggestions(self._catalog)

    @_explained()
    def save(self, draft: Label) -> Label:
        self._require_writable()
        kept = {name: getattr(draft, name) for name in ("step", "more_causes", "agent", "note", "accepted_from")}
        return self._session.label(draft.trial, draft.cause, settle=draft.settlement, **kept)

    @_explained()
    def undo(self) -> Label | None:
        return self._session.undo()

    @_explained()
    def add_cause(self, name: str, description: str) -> Cause:
        self._require_writable()
        return self._session.add_cause(name, description)

    def remember(self, place: Place) -> None:
        with suppress(OSError, UnicodeError):
            write_private(self._place_file, msgspec.json.encode(place))

    def _starting_place(self, options: ReviewOptions) -> Place:
        try:
            place = msgspec.json.decode(self._place_file.read_bytes(), type=Place)
        except (OSError, ValueError):
            place = Place()
        if options.trial:
            place = Place(trial=self._catalog.resolve(options.trial), opened=True, theme=place.theme)
        if options.where is not None and options.where != place.query:
            place = replace(place, query=options.where) if options.trial else Place(options.where, theme=place.theme)
        return place if options.sort is None else replace(place, sort=options.sort)

    def _require_writable(self) -> None:
        if self.read_only:
            raise SourceError(f"{self.name} is read-only. Copy it to a writable folder.")


def _words(query: str) -> list[str]:
    # Parsed first for its clearer message about an open quote.
    parse_query(query)
    words = [word for word in shlex.split(query) if word]
    # A replay is reviewed through its original.
    asks_for_them = any(term.field in ("origin", "source", "trial") and not term.negated for term in parse_query(words))
    return words if asks_for_them else [*words, _NO_REPLAYS]


def _is_about_labels(word: str) -> bool:
    return parse_query([word])[0].field in ("cause", "reviewer")
