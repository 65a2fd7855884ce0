"""Compares a replay's final files with what the log itself shows of them."""

from collections.abc import Mapping, Sequence

from trajstore.execution.replaying.player import Played
from trajstore.execution.replaying.submitted_diff import Contents, SubmittedDiff
from trajstore.execution.replaying.unified_diff import read_unified_diff
from trajstore.workspace.checkout import differing_paths
from trajstore.workspace.scanning import recorded_name
from trajstore_replay.log.state import CallState, TrialState
from trajstore_schemas.actions import Submit
from trajstore_schemas.afterwards import Fidelity
from trajstore_schemas.events import Change

# Their harnesses submit every change. Elsewhere the agent, or whoever published the log, may have chosen the files.
_WHOLE_DIFFS = ("swe-agent", "openhands")


class FileComparison:
    """Hashes or a submitted diff can confirm a replay. A read or an edit shows less, and can only refute it."""

    def __init__(self, trial: TrialState, root: str, contents: Contents, files: Mapping[str, Change]) -> None:
        """Make it before the first call runs. `files` follows the workspace."""
        self._trial, self._contents, self._files, self._base = trial, contents, files, dict(files)
        diff = trial.text(trial.ended.submission) if trial.ended and not trial.hashed else ""
        self._submitted = SubmittedDiff(diff, root, contents)
        # The base's files that the diff would name if they had changed.
        self._covered = set(files) if trial.started.source in _WHOLE_DIFFS else set()
        # The digest that each file had when the log contradicted it.
        self._contradicted: dict[str, str | None] = {}
        self.misfits = differing_paths(trial.files_at(0), files) if trial.hashed else self._submitted.misfits

    def follow(self, call: CallState, played: Played) -> None:
        for path in played.contradicted:
            # An ignored file is no part of a revision.
            if recorded_name(path) in self._files or self._contents(path) is None:
                self._contradicted[recorded_name(path)] = self._digest(recorded_name(path))
        if played.done and any(isinstance(action, Submit) for action in call.call.actions):
            printed = {recorded_name(file.old_path) for file in read_unified_diff(played.done.output) if file.old_path}
            self._covered |= printed & self._base.keys()

    def result(self) -> tuple[Fidelity, Sequence[str]]:
        """With the paths that differ."""
        differing: Sequence[str]
        if self._trial.hashed:
            differing = differing_paths(self._trial.files_at(), self._files)
        elif self._submitted.shows_files:
            unnamed = self._covered.difference(map(recorded_name, self._submitted.paths))
            changed = (path for path in unnamed if self._digest(path) != self._base[path].digest)
            differing = sorted([*self._submitted.differing(), *changed])
        else:
            differing = sorted(path for path, digest in self._contradicted.items() if self._digest(path) == digest)
            return "diverged" if differing else "unconfirmed", differing
        return "diverged" if differing else "exact", differing

    def _digest(self, path: str) -> str | None:
        return self._files[path].digest if path in self._files else None
