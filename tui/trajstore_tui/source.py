"""All that the UI needs of a store. Every method may block, so it is called off the UI thread."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from trajstore_replay.labels.taxonomy import Taxonomy
from trajstore_replay.model.trial import TrialView
from trajstore_schemas.afterwards import Suggested
from trajstore_schemas.labels import Cause, Label
from trajstore_schemas.trial_row import TrialRow

POLL_SECONDS = 1


class SourceError(Exception):
    """Its message is for the reviewer. Reading a trial's texts can raise it too."""


class Place(Struct, frozen=True):
    """Where the reviewer is."""

    query: str = ""
    sort: str = ""
    trial: str | None = None
    # In the trial, not in the list.
    opened: bool = False
    # None: its summary.
    step: int | None = None
    theme: str | None = None


class Source(Protocol):
    name: str
    reviewer: str
    read_only: bool
    # Hints, suggestions and others' labels are hidden until one's own is saved.
    blind: bool
    # Where to begin.
    place: Place

    @property
    def taxonomy(self) -> Taxonomy: ...

    def refresh(self) -> int:
        """Takes in what has been stored meanwhile. The number changes whenever the store has grown."""

    def damage(self) -> list[str]: ...

    def is_empty(self) -> bool: ...

    def queue(
        self, query: str = "", sort: str = "", *, among: Sequence[str] | None = None, limit: int | None = None
    ) -> list[str]:
        """The ids that the filter keeps: of those given, else of the sample under review, else of all."""

    def rows(self, trial_ids: Sequence[str] | None = None) -> list[TrialRow]:
        """Of these trials, or of all."""

    def same_task(self, row: TrialRow) -> list[TrialRow]:
        """The other trials of its task."""

    def trial(self, trial_id: str) -> TrialView: ...

    def replay(self, trial: TrialView) -> TrialView | None:
        """An imported trial's latest replay, which holds its files."""

    def extent(self, trial_id: str) -> int:
        """It grows whenever an event is added to the trial or attached to it."""

    def raw_events(self, trial_id: str) -> list[bytes]: ...

    def labels(self) -> list[Label]:
        """Those that stood at the last refresh, oldest first."""

    def suggestions(self) -> list[Suggested]: ...

    def save(self, draft: Label) -> Label:
        """Durable once it returns. The draft's id, reviewer, taxonomy and time are filled in."""

    def undo(self) -> Label | None: ...

    def add_cause(self, name: str, description: str) -> Cause: ...

    def remember(self, place: Place) -> None: ...


# Takes `progress(done, total)`, which it calls while it indexes trials.
Opener = Callable[[Callable[[int, int], None]], Source]


def loaded(source: Source, trial_id: str) -> TrialView:
    """The trial, with all that the screens ask of it worked out, so that drawing it never waits."""
    trial = source.trial(trial_id)
    _ = trial.judgement, trial.hint_details, trial.step_words, [step.revision for step in trial.steps[:1]]
    return trial
