"""The Python API for reading."""

import os

# Loaded the usual way, since the caller may use it with pandas too.
import sqlite_utils  # noqa: F401

from trajstore.query.reader import Reader
from trajstore.query.stored_trial import StoredTrial
from trajstore.store.database import Database
from trajstore_replay.model.steps import CallView, StepView

__all__ = ["CallView", "Reader", "StepView", "StoredTrial", "read"]


def read(path: str | os.PathLike[str]) -> Reader:
    """Opens a store for reading. No file is created or changed, neither beside the store nor in the cache."""
    return Reader(Database(path, traceless=True), strict=True)
