"""Small stores for the tests of copying."""

import trajstore
from trajstore.store.database import Database
from trajstore.store.packing import Packed, compress
from trajstore.store.streams import review_stream
from trajstore_replay.log.hashing import blob_hash
from trajstore_schemas.labels import Label


def talk(db, task, text="Look around.", *, passed=None, end=True):
    """A trial with no workspace, a long output and a grade. Returns its id."""
    with trajstore.open(db, mask=False) as store:
        trial = store.trial(task, run="base")
        trial.decision(text, tokens_in=10, tokens_out=2, cost_usd=0.5)
        with trial.tool("read", {"path": "notes.txt"}) as call:
            call.result(f"{task} says hello. " * 60)
        if passed is not None:
            trial.grade(passed=passed)
        if end:
            with trial:
                pass
    return trial.id


def add(db, stream, *events):
    with Database(db, write=True) as database:
        database.append(stream, events)


def label(db, *trials, reviewer="ann", note=""):
    stream = review_stream()
    add(db, stream, *(Label(f"{reviewer}-{trial}", trial, reviewer, "execution", 1, note=note) for trial in trials))
    return stream


def add_future_event(db, stream, text):
    """An event of a kind that this release does not know, with a blob. Returns the blob's hash."""
    digest = blob_hash(text.encode())
    body = f'{{"kind":"hologram","about":"{text}", "frames":{{"blob":"{digest}"}}}}'.encode()
    with Database(db, write=True) as database:
        database.append_packed(stream, Packed([body], {digest: compress(text.encode())}))
    return digest


def contents(db):
    with Database(db) as database:
        events = database.query("SELECT stream, seq, body, hash FROM events ORDER BY stream, seq")
        return events, database.query("SELECT hash FROM blobs ORDER BY hash")
