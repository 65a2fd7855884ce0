"""Stream names.

    TRIAL                  a trial's own events
    TRIAL/KIND-RANDOM      what came later about that trial: imports, grades, re-runs
    review/RANDOM          one sitting of a reviewer
    store/KIND-RANDOM      about the store as a whole

Random names let copies of a store merge as a union.
"""

import os

from trajstore_replay.log.hashing import TRIAL_ID_LENGTH

REVIEW = "review/"
STORE = "store/"
# The kind of side stream that holds a model's label.
SUGGESTION = "suggestion"


def random_id() -> str:
    return os.urandom(TRIAL_ID_LENGTH // 2).hex()


def side_stream(trial: str, kind: str) -> str:
    return f"{trial}/{kind}-{os.urandom(6).hex()}"


def review_stream() -> str:
    return REVIEW + random_id()


def store_stream(kind: str) -> str:
    return f"{STORE}{kind}-{random_id()}"


def is_trial(stream: str) -> bool:
    return "/" not in stream


def trial_of(stream: str) -> str | None:
    """The trial that a stream is, or is attached to."""
    return None if stream.startswith((REVIEW, STORE)) else stream.partition("/")[0]
