"""One sitting of a reviewer."""

import getpass
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError, bad_input
from trajstore.review.review_log import ReviewLog
from trajstore.review.taxonomies import find_cause
from trajstore.store.database import Database
from trajstore.store.reading import no_such_trial
from trajstore.store.streams import is_trial, random_id, review_stream
from trajstore.workspace.git import GitError, git_output
from trajstore_replay.labels.current import current_labels, folded
from trajstore_replay.labels.taxonomy import BUILT_IN, Taxonomy, cause_name, extended, in_use
from trajstore_schemas.labels import Cause, CauseAdded, Label, ReviewEvent, TaxonomyUsed, Withdrawn


class ReviewSession:
    """Writes to one random stream of its own, and nothing before the first label. Each write is durable at once.

    With no `taxonomy` it takes the one that the store was last labelled with, else the default.
    """

    def __init__(self, database: Database, reviewer: str, taxonomy: Taxonomy | None = None) -> None:
        if not reviewer.strip():
            raise TrajstoreError("the reviewer's name is empty. Give one with --reviewer.")
        self._database = database
        self._history = ReviewLog(database)
        self.reviewer = self._history.reviewer(reviewer)
        self._base = taxonomy or in_use(self._history.events())[0]
        self._stream = review_stream()
        self._saved: list[Label] = []

    @property
    def taxonomy(self) -> Taxonomy:
        """With the causes that anyone had added by the start of this sitting or its latest write."""
        return extended(self._base, self._history.definitions)

    def label(
        self,
        trial: str,
        cause: str,
        *,
        step: int | None = None,
        more_causes: Iterable[str] = (),
        agent: str | None = None,
        note: str = "",
        settle: bool = False,
        accepted_from: str | None = None,
    ) -> Label:
        """Replaces this reviewer's earlier label of the trial, which is named by its whole id.

        To `settle` replaces anyone's earlier settlement instead, and no first-pass label.
        """
        draft = Label(random_id(), trial, self.reviewer, cause, step, tuple(more_causes), agent, note)
        return self._save(replace(draft, settlement=settle, accepted_from=accepted_from))

    def undo(self) -> Label | None:
        """Withdraws this sitting's latest label or settlement, and returns it. What it replaced stands again."""
        if not self._saved:
            return None
        self._withdraw(self._saved[-1:])
        return self._saved.pop()

    def remove(self, trial: str, *, settlement: bool = False) -> list[Label]:
        """Leaves the trial without a label by this reviewer, or without a settlement. Returns those that stood."""
        like = Label("", trial, self.reviewer, "", settlement=settlement)
        with self._database.transaction():
            self._history.refresh()
            events = self._history.of_trial(trial)
            standing = rivals(like, current_labels(events))
            if standing:
                # The labels that they corrected would stand again, so those go too.
                self._withdraw(rivals(like, (event for event in events if isinstance(event, Label))))
        return standing

    def add_cause(self, name: str, description: str = "") -> Cause:
        """For every reviewer who uses this taxonomy on this store. One that is there already is returned as it is."""
        with bad_input():
            cause = Cause(cause_name(name), description.strip())
        self._history.refresh()
        if cause.name not in self.taxonomy.names:
            added = CauseAdded(self._base.name, cause, self.reviewer, time.time())
            self._database.append(self._stream, [*definition(self._base, self._history), added])
            self._history.refresh()
        return next(known for known in self.taxonomy.causes if known.name == cause.name)

    def _save(self, draft: Label) -> Label:
        if not is_trial(draft.trial) or not self._database.head(draft.trial):
            raise no_such_trial(self._database, draft.trial)
        if draft.step is not None and draft.step < 1:
            raise TrajstoreError(f"there is no step {draft.step}: steps count from 1.")
        # Under the write lock, so that the label corrects whatever stands at that moment.
        with self._database.transaction():
            self._history.refresh()
            taxonomy = self.taxonomy
            cause, *more = dict.fromkeys(find_cause(taxonomy, text) for text in (draft.cause, *draft.more_causes))
            label = replace(
                correcting(draft, rivals(draft, current_labels(self._history.of_trial(draft.trial)))),
                cause=cause,
                more_causes=tuple(more),
                agent=(draft.agent or "").strip() or None,
                taxonomy=taxonomy.tag,
                time=time.time(),
            )
            self._database.append(self._stream, [*definition(self._base, self._history), label])
        self._saved.append(label)
        return label

    def _withdraw(self, labels: Iterable[Label]) -> None:
        events = [Withdrawn(label.id, label.trial, self.reviewer, time.time()) for label in labels]
        self._database.append(self._stream, events)


def rivals(label: Label, others: Iterable[Label]) -> list[Label]:
    """Those of a trial's labels that this one would correct: its reviewer's own, or for a settlement any other."""
    return [
        other
        for other in others
        if other.settlement == label.settlement
        and (label.settlement or folded(other.reviewer) == folded(label.reviewer))
    ]


def correcting(label: Label, earlier: Sequence[Label]) -> Label:
    ids = [other.id for other in earlier]
    return replace(label, replaces=ids[-1] if ids else None, also_replaces=tuple(ids[:-1]))


def definition(taxonomy: Taxonomy, history: ReviewLog) -> list[ReviewEvent]:
    """The event that keeps a team's taxonomy in the store, unless it is there already."""
    causes = tuple(cause for cause in taxonomy.causes if cause.name not in taxonomy.added)
    used = TaxonomyUsed(taxonomy.name, taxonomy.version, causes, taxonomy.credit)
    if taxonomy.name in BUILT_IN or any(replace(event, time=None) == used for event in history.definitions):
        return []
    return [replace(used, time=time.time())]


def default_reviewer() -> str:
    """Git's `user.name`, else the login."""
    with suppress(GitError):
        if name := git_output(".", "config", "user.name", timeout=5).decode(errors="replace").strip():
            return name
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise TrajstoreError("neither git nor the system knows your name. Give one with --reviewer.") from None
