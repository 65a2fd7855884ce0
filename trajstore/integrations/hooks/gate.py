"""Asks the gate about a stop, and records its answer."""

import time

from trajstore.recording.recorder import Recorder
from trajstore.store.reading import Blobs, fold_events, read_stream
from trajstore_replay.verdict.gate import answer_to_stop
from trajstore_schemas.events import Message


def objection(recorder: Recorder) -> str | None:
    """The message that blocks the stop just recorded, if any."""
    events = read_stream(recorder.database, recorder.trial_id)
    trial = fold_events(recorder.trial_id, events, Blobs(recorder.database))
    if answer := answer_to_stop(trial, events, time.time()):
        recorder.append(*answer)
    return next((trial.text(event.text) for event in answer if isinstance(event, Message)), None)
