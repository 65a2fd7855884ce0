"""The processes that the harness starts. They use the library as an agent and a reader would."""

import os
import resource
import sys
from itertools import count
from pathlib import Path

import trajstore
from trajstore.base.errors import TrajstoreError

_STEPS = 20


def words(trial: str, step: int) -> str:
    """Every third text is long enough to be a blob."""
    return f"Step {step} of {trial}. " * (1 if step % 3 else 200)


def write(db: str, steps: int | None) -> None:
    """Acknowledges each step on standard output once the call that recorded it has returned."""
    with trajstore.open(db) as store:
        for number in count():
            if steps is not None and number * _STEPS >= steps:
                return
            with store.trial("faults") as trial:
                for step in range(1, _STEPS + 1):
                    trial.decision(words(trial.id, step))
                    os.write(1, f"{trial.id} {step}\n".encode())


def read(db: str) -> None:
    """Verifies and lists in a loop, with the store held open between rounds as the UI holds it."""
    from trajstore.query.catalog import Catalog
    from trajstore.store.database import Database
    from trajstore.verification.stores import verify_stores

    for _ in count():
        with Database(db) as database, Catalog(database) as catalog:
            for _ in range(3):
                problems = verify_stores([Path(db)]).integrity.problems
                catalog.refresh()
                if problems or catalog.damage():
                    raise TrajstoreError(f"the reader met damage: {problems or catalog.damage()}")
                os.write(1, b"verified\n")


def main(role: str, db: str, number: str = "") -> None:
    if role == "fill":
        # No file may grow past this size. The system then fails writes as it does on a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(number), int(number)))
    os.write(1, b"ready\n")
    if role == "create":
        sys.stdin.read()
    try:
        read(db) if role == "read" else write(db, _STEPS if role == "create" else None)
    except TrajstoreError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
