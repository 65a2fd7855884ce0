"""Compares what a claim was about with a folder as it is now."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from trajstore.workspace.scanning import recorded_name, revision_on_disk
from trajstore_replay.log.hashing import short
from trajstore_replay.log.state import TrialState
from trajstore_replay.text.display import listing
from trajstore_schemas.judgement import Judgement

_NAMED_PATHS = 5


def against_disk(judgement: Judgement, trial: TrialState, folder: Path, own_files: Iterable[Path] = ()) -> Judgement:
    """A supported claim does not hold for a folder in another state, nor is it known to where nothing was hashed.

    `own_files`, such as the report that the last verification left, are no change to the work.
    """
    if judgement.verdict == "no_claim":
        return judgement
    supported = judgement.verdict == "supported"
    if not trial.hashed:
        reason = f"{judgement.reason}; no file was hashed, so the claim cannot be compared with {folder}"
        return replace(judgement, verdict="unknown" if supported else judgement.verdict, reason=reason)
    own = {recorded_name(os.path.relpath(path.resolve(), folder.resolve())) for path in own_files}
    revision, paths = revision_on_disk(str(folder), trial.text(trial.started.ignore_rules), trial.files_at(), own)
    if not paths:
        return replace(judgement, reason=f"{judgement.reason}; {folder} is at {short(revision)} too")
    named = listing(paths, _NAMED_PATHS)
    reason = f"{judgement.reason}; {folder} is now at {short(revision)}: {named} changed after the trial"
    if supported:
        return replace(judgement, verdict="stale", reason=reason, changed_paths=tuple(paths))
    return replace(judgement, reason=reason)
