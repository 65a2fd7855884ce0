"""The flat tables as an ordinary SQLite file, and as Parquet."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

from trajstore.base.errors import TrajstoreError
from trajstore.base.sqlite_tables import tables_of
from trajstore.query.tables import TABLES
from trajstore.store.schema import TABLES_EXPORT_ID
from trajstore_replay.model.trial import TrialView

_KEYS = {"trials": "trial", "steps": ("trial", "step")}


def write_sqlite(path: Path, trials: Iterable[TrialView]) -> None:
    try:
        with closing(sqlite3.connect(path)) as connection:
            # The file is a draft until it is whole, so it needs no journal.
            connection.executescript(f"PRAGMA journal_mode = OFF; PRAGMA application_id = {TABLES_EXPORT_ID};")
            _create_tables(connection)
            with connection:
                for trial in trials:
                    for name, table in TABLES.items():
                        places = ", ".join("?" * len(table.types))
                        connection.executemany(f"INSERT INTO {name} VALUES ({places})", table.rows([trial]))
    except sqlite3.Error as error:
        raise TrajstoreError(f"{path}: not written: {error}.") from None


def write_parquet(folder: Path, trials: Callable[[], Iterable[TrialView]]) -> None:
    folder.mkdir()
    for name, table in TABLES.items():
        batches = table.to_arrow(trials())
        # Only now is pyarrow known to be there.
        from pyarrow.parquet import ParquetWriter

        path = folder / f"{name}.parquet"
        with path.open("wb") as file, ParquetWriter(file, batches.schema, compression="zstd") as writer:
            for batch in batches:
                writer.write_batch(batch)


def _create_tables(connection: sqlite3.Connection) -> None:
    tables = tables_of(connection)
    for name, table in TABLES.items():
        links = [] if name == "trials" else [("trial", "trials", "trial")]
        made = tables.create_table(name, table.types, pk=_KEYS.get(name), foreign_keys=links)
        if name not in _KEYS:
            made.create_index(["trial", "step"])
