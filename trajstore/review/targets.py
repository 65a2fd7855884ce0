"""The trial and the step that a person names for a label."""

import re

from trajstore.base.errors import TrajstoreError
from trajstore.query.catalog import Catalog
from trajstore_replay.text.display import counted


class Targets:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._successors = catalog.successors()

    def trial(self, name: str, step: int | None = None) -> str:
        """The id of the trial's latest import. Raises TrajstoreError if there is no such trial or step."""
        trial = self._resolve(name)
        trial = self._successors.get(trial, trial)
        row = self._catalog.row(trial)
        if step is not None and row and row.status != "damaged" and not 1 <= step <= row.steps:
            raise TrajstoreError(f"no step {step}: trial {trial[:8]} has {counted(row.steps, 'step')}, counted from 1.")
        return trial

    def _resolve(self, name: str) -> str:
        try:
            return self._catalog.resolve(name)
        except TrajstoreError:
            if re.fullmatch(r"\d[.,]\d+E\+\d+", name, re.IGNORECASE):
                raise TrajstoreError(
                    f"no trial {name!r}: a spreadsheet converted the id to a number. Open that column as text."
                ) from None
            if re.fullmatch(r"[0-9A-F]{8,}", name) and not name.isdigit():
                return self._catalog.resolve(name.lower())
            raise
