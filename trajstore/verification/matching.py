"""Compares a hashed trial's revisions with a commit's files."""

from msgspec import Struct

from trajstore.verification.commit_tree import CommitTree
from trajstore.workspace.ignore import IgnoreRules
from trajstore_replay.log.roles import is_document
from trajstore_replay.log.state import SnapshotState, TrialState
from trajstore_replay.model.trial import TrialView
from trajstore_replay.verdict.restating import claiming_files
from trajstore_schemas.events import Change

# They set up the recording, and are no part of what was checked.
_OWN_SETTINGS = (".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", "trajstore.toml")


class Match(Struct):
    trial: TrialView
    # The trial's revision that is nearest to the commit, and the paths in which the two differ.
    nearest: SnapshotState
    differing: list[str]
    # The commit's files, each in the trial's own version where it had an equal one.
    files: dict[str, Change]
    # The trial's files that are never committed.
    beside: frozenset[str]

    @property
    def distance(self) -> int:
        """How many of the commit's files, other than documents, the trial did not have as they are."""
        return sum(path in self.files and not is_document(path) for path in self.differing)


def match_of(tree: CommitTree, trial: TrialView) -> Match:
    state, files = trial.state, dict(tree.files)
    # What the trial was told to leave out is no part of any of its revisions.
    if left_out := state.started.policy.ignore:
        rules = IgnoreRules(left_out)
        files = {path: file for path, file in files.items() if not rules.ignores_below(path)}
    extra = {change.path for snapshot in state.snapshots for change in snapshot.changes} - files.keys()
    beside = {path for path in extra if path in _OWN_SETTINGS} | (
        tree.ignored_by_the_user(sorted(extra)) if extra else set()
    )
    differing, nearest = set(files), None
    for snapshot in state.snapshots:
        for change in snapshot.changes:
            if tree.holds(state, change) or change.path in beside or (not change.digest and change.path not in files):
                differing.discard(change.path)
            else:
                differing.add(change.path)
        if nearest is None or len(differing) <= len(nearest[1]):
            nearest = snapshot, sorted(differing)
    assert nearest is not None
    had = state.files_of(nearest[0].revision)
    files |= {path: file for path, file in had.items() if path in beside or tree.holds(state, file)}
    return Match(trial, *nearest, files, frozenset(beside))


def restated(tree: CommitTree, match: Match) -> TrialState:
    """With the agent's own words about those files, since notes such as `partial_run` depend on them."""
    state, line = match.trial.state, match.trial.timeline
    later = [claim for claim in line.claims if claim.step >= match.nearest.step]
    about = [claim for claim in later if line.revision_at(claim.step) == match.nearest.revision] or later[:1]
    stored = (change for snapshot in state.snapshots for change in snapshot.changes if not change.withheld)
    in_store = {change.masked or change.digest for change in stored}

    def read_blob(digest: str) -> bytes:
        content = None if digest in in_store else tree.content(digest)
        return state.read_blob(digest) if content is None else content

    return claiming_files(state, match.files, about[-1].text if about else "", read_blob)
