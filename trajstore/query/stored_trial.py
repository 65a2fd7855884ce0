"""The read model's trial, fed from a store."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import cached_property, partial

from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.query.plugins import plugin_hints
from trajstore.query.prices import estimate_cost
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial
from trajstore_replay.detectors.hint import Hint
from trajstore_replay.log.state import TrialState
from trajstore_replay.model.trial import TrialView
from trajstore_replay.text.display import counted
from trajstore_schemas.labels import Label
from trajstore_schemas.trial_row import TrialRow


class StoredTrial(TrialView):
    """It reads as it is asked, so the store must stay open."""

    def __init__(
        self, database: Database, trial_id: str, labels: Callable[[], list[Label]] = list, row: TrialRow | None = None
    ) -> None:
        state, attached = partial(load_trial, database, trial_id), partial(load_attachments, database, trial_id)
        super().__init__(trial_id, state, attached, labels, row)

    @cached_property
    def row(self) -> TrialRow:
        row = super().row
        return self._row or replace(row, cost_estimate_usd=estimate_cost(self.state, row))

    @cached_property
    def hint_details(self) -> list[Hint]:
        found = self._built_in_hints()
        # A detector that asks for the row or the hints must not wait for its own answer.
        so_far = copy(self)
        so_far.hint_details = found
        return sorted([*found, *plugin_hints(so_far)], key=lambda hint: hint.step)

    def files(self, step: int | None = None) -> Mapping[str, bytes]:
        """A hashed trial's files after a step: 0 is the start, None the end. Withheld files are left out."""
        if not self.state.hashed and self.attached.replays:
            replay = self.attached.replays[-1].replay
            raise TrajstoreError(f"trial {self.id[:8]} was imported. Its files are in its replay: get({replay!r}).")
        if not self.state.hashed:
            raise TrajstoreError(f"trial {self.id[:8]} holds no files: it was imported, or recorded with no workspace.")
        require_step(self.state, step)
        return _Files(self.state, step)


def require_step(trial: TrialState, *steps: int | None) -> None:
    for step in steps:
        if step is not None and not 0 <= step <= len(trial.steps):
            raise TrajstoreError(
                f"there is no step {step}: trial {trial.id[:8]} has {counted(len(trial.steps), 'step')}."
            )


class _Files(Mapping[str, bytes]):
    def __init__(self, trial: TrialState, step: int | None) -> None:
        self._trial = trial
        self._files = {path: file for path, file in sorted(trial.files_at(step).items()) if not file.withheld}

    def __getitem__(self, path: str) -> bytes:
        return self._trial.content(self._files[path]) or b""

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __repr__(self) -> str:
        return f"<files {list(self._files)}>"
