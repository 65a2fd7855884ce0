"""What shows which run a grader's report is about: the patches that it graded, and its path."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from trajstore.formats.swe_bench import patch_fingerprint
from trajstore.importing.inventory import Entry
from trajstore.store.database import Database
from trajstore.store.reading import load_trial


class Patches:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.submitted = cache(self._submitted)

    def runs_that_differ(self, graded: Iterable[tuple[str, list[Entry]]]) -> set[str | None]:
        """Those that mostly submitted other patches. Each graded patch comes with the trials that it could be of."""
        alike: dict[tuple[str | None, str | None], bool] = defaultdict(bool)
        for patch, trials in graded:
            same = [entry for entry in trials if self.submitted(entry.id) == patch]
            for entry in same or [entry for entry in trials if self.submitted(entry.id)]:
                alike[entry.run, entry.task] |= bool(same)
        votes = Counter((run, is_same) for (run, _), is_same in alike.items())
        return {run for run, _ in votes if votes[run, False] > votes[run, True]}

    def _submitted(self, trial_id: str) -> str | None:
        trial = load_trial(self._database, trial_id)
        return patch_fingerprint(trial.text(trial.ended.submission)) if trial.ended else None


def path_names(path: str, run: str | None) -> bool:
    """SWE-bench writes MODEL.RUN.json and RUN/MODEL/INSTANCE/report.json, with `__` for a `/` in the model's name."""
    parts = (run or "").lower().split("/")
    names = {"__".join(parts[start:]) for start in range(len(parts))} - {""}
    *folders, file = Path(path.lower()).parts
    return any(name in folders or file.startswith(f"{name}.") or f".{name}." in file for name in names)
