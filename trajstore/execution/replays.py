"""Finds the files of a trial: its own, or those of its latest replay."""

from trajstore.base.errors import TrajstoreError
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial
from trajstore_replay.log.descent import REPLAY_OF
from trajstore_replay.log.state import TrialState
from trajstore_schemas.afterwards import Replayed


def latest_replay(database: Database, trial_id: str) -> Replayed | None:
    """An export of some trials can hold an original without its replay."""
    replays = load_attachments(database, trial_id).replays
    return next((replayed for replayed in reversed(replays) if database.head(replayed.replay)), None)


def with_files(database: Database, trial_id: str) -> tuple[TrialState, Replayed | None]:
    """The trial itself if it is hashed. Else its latest replay, with the event that tells how faithful that is."""
    trial = load_trial(database, trial_id)
    if trial.hashed:
        return trial, None
    replayed = latest_replay(database, trial_id)
    if replayed is None:
        raise TrajstoreError(
            f"trial {trial.id[:8]} holds no files: it was imported, or recorded with no workspace."
            " `trajstore replay` recreates them, and `trajstore diff` shows its logged edits."
        )
    return load_trial(database, replayed.replay), replayed


def origin_of(database: Database, trial: TrialState) -> Replayed | None:
    """The event that made this trial, if it is a replay whose original is in the store."""
    original = trial.started.tags.get(REPLAY_OF)
    replays = load_attachments(database, original).replays if original else []
    return next((replayed for replayed in replays if replayed.replay == trial.id), None)
