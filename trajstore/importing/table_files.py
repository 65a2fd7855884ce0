"""Logs that are tables: SQLite databases and Parquet files."""

import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trajstore.formats.builder.contract import LogError

_ROWS_AT_ONCE = 64


def open_read_only(path: Path) -> sqlite3.Connection:
    """One snapshot, though its agent may be writing. `immutable` keeps SQLite from making a write-ahead log."""
    mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, isolation_level=None)
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.row_factory = sqlite3.Row
    connection.execute("BEGIN")
    return connection


def parquet_rows(path: Path) -> Iterator[Any]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise LogError("reading Parquet needs pyarrow: run pip install '.[parquet]' in a clone of trajstore") from None
    try:
        with parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(_ROWS_AT_ONCE):
                yield from map(_without_nulls, batch.to_pylist())
    except ArrowException as error:
        raise LogError(f"the Parquet file is damaged: {error}") from None


def _without_nulls(value: Any) -> Any:
    """Parquet gives every object of a column all the keys that any of them has."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
