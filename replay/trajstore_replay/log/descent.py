"""Trials that come from another trial: the next import of a log that grew, a replay, a fork."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from trajstore_schemas.labels import Label

# The tags by which a trial names its original.
REPLAY_OF = "replay_of"
FORKED_FROM = "forked_from"
FORK_STEP = "fork_step"


def latest_import(trial_id: str, successors: Mapping[str, str]) -> str:
    for _ in range(len(successors)):
        if trial_id not in successors:
            break
        trial_id = successors[trial_id]
    return trial_id


def with_latest_imports(labels: Iterable[Label], successors: Mapping[str, str]) -> list[Label]:
    """A superseded trial's labels move to the trial that took its place."""
    return [replace(label, trial=latest_import(label.trial, successors)) for label in labels]
