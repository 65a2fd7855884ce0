"""Small stores to label."""

import sqlite3
from contextlib import closing

import trajstore
from trajstore.query.catalog import Catalog
from trajstore.review.sitting import ReviewSession
from trajstore.store.database import Database


def make_trials(db, count=4, steps=5):
    """Tasks t0, t1, ... Returns the trials' ids."""
    ids = []
    with trajstore.open(db) as store:
        for number in range(count):
            with store.trial(f"t{number}") as trial:
                for step in range(steps):
                    trial.decision(f"Step {step + 1}.")
            ids.append(trial.id)
    return ids


def label(db, reviewer, trial, cause, taxonomy=None, **fields):
    with Database(db, write=True) as database:
        return ReviewSession(database, reviewer, taxonomy).label(trial, cause, **fields)


def labels(db):
    with Database(db) as database, Catalog(database) as catalog:
        return catalog.labels()


def standing(db):
    return sorted((one.reviewer, one.cause) for one in labels(db))


def event_count(db):
    with Database(db) as database:
        return database.query("SELECT count(*) FROM events")[0][0]


def unite(db, other):
    """Adds the streams that only the other copy has."""
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("ATTACH ? AS other", [str(other)])
        connection.execute("INSERT INTO events SELECT * FROM other.events EXCEPT SELECT * FROM main.events")
