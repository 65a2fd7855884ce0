"""Writes one store, or several as one set, in another form."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

import msgspec

from trajstore.base.errors import TrajstoreError
from trajstore.base.spreadsheet import write_csv
from trajstore.custody.lossless import write_export
from trajstore.custody.merge import add_stores
from trajstore.custody.subset import copy_selection
from trajstore.export.atif_writer import to_atif
from trajstore.query.catalog import Catalog, Query
from trajstore.query.tables import TABLES, FlatTable, Row
from trajstore.store.database import Database
from trajstore.store.drafts import draft_of, filling
from trajstore.store.reading import load_trial
from trajstore.verification.stores import Progress, require_intact

_ENDINGS = {".db": "store", ".sqlite": "store", ".jsonl": "jsonl", ".csv": "csv", ".json": "atif"}
_PARQUET_ROWS = 10_000


class ExportOrder(msgspec.Struct, frozen=True):
    out: Path
    format: str
    where: Query = ""
    labels: bool = True
    table: str = "trials"
    replace: bool = False


class _Job(msgspec.Struct):
    request: ExportOrder
    catalog: Catalog
    trials: list[str]
    draft: Path

    def rows(self, name: str) -> Iterator[Row]:
        rows = TABLES[name].rows(self.catalog, self.trials)
        if self.request.labels or name == "steps":
            return rows
        # A trial's last column is its cause.
        return iter(()) if name == "labels" else ((*row[:-1], None) for row in rows)


def format_of(out: Path) -> str:
    if out.suffix.lower() not in _ENDINGS:
        raise TrajstoreError(f"{out}: its name does not tell the format. Add --format.")
    return _ENDINGS[out.suffix.lower()]


def export(dbs: Sequence[Path], request: ExportOrder, progress: Progress | None = None) -> int:
    """Returns the number of trials. The sources are verified first."""
    with draft_of(request.out, dbs, replace=request.replace) as draft:
        for path in dbs:
            require_intact(path, progress)
        with _one_store(dbs, draft.with_name("union.db"), progress) as catalog:
            trials = catalog.ids(request.where)
            if request.where and not trials:
                raise TrajstoreError(f"no trial matches, out of {catalog.count():,}. Nothing was written.")
            _WRITERS[request.format](_Job(request, catalog, trials, draft))
    return len(trials)


@contextmanager
def _one_store(dbs: Sequence[Path], union: Path, progress: Progress | None) -> Iterator[Catalog]:
    many = len(dbs) > 1
    if many:
        with filling(union) as target:
            add_stores(target, dbs)
    with Database(union if many else dbs[0]) as database, Catalog(database, progress, cached=not many) as catalog:
        yield catalog


def _store(job: _Job, path: Path | None = None) -> None:
    chosen = set(job.trials)
    # Labels can name an earlier import of a chosen trial, so those come along.
    chosen |= {earlier for earlier, latest in job.catalog.successors().items() if latest in chosen}
    with filling(path or job.draft) as target:
        copy_selection(job.catalog.database, target, chosen if job.request.where else None, labels=job.request.labels)


def _jsonl(job: _Job) -> None:
    with ExitStack() as stack:
        database = job.catalog.database
        if job.request.where or not job.request.labels:
            _store(job, job.draft.with_name("chosen.db"))
            database = stack.enter_context(Database(job.draft.with_name("chosen.db")))
        write_export(database, stack.enter_context(job.draft.open("wb")))


def _atif(job: _Job) -> None:
    """A folder with a file for each trial; or one file, if the name says so."""
    ending = job.request.out.suffix.lower()
    if ending == ".json" and len(job.trials) != 1:
        raise TrajstoreError(
            f"{job.request.out}: an ATIF file holds one trial, and there are {len(job.trials):,}."
            " Name a folder or a .jsonl file, or choose one with --where trial:ID."
        )
    one_file = ending in (".json", ".jsonl")
    job.draft.touch() if one_file else job.draft.mkdir()
    for number, row in enumerate(filter(None, map(job.catalog.row, job.trials)), 1):
        labels = job.catalog.labels(row.trial) if job.request.labels else []
        text = msgspec.json.encode(to_atif(load_trial(job.catalog.database, row.trial), row, labels))
        # A store from elsewhere can name its trials anyhow.
        name = row.trial if row.trial.isascii() and row.trial.isalnum() else f"trial-{number}"
        with (job.draft if one_file else job.draft / f"{name}.json").open("ab") as file:
            file.write((text if ending == ".jsonl" else msgspec.json.format(text)) + b"\n")


def _csv(job: _Job) -> None:
    with job.draft.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, list(TABLES[job.request.table].columns), job.rows(job.request.table))


def _parquet(job: _Job) -> None:
    job.draft.mkdir()
    for name, table in TABLES.items():
        _write_parquet(job.draft / f"{name}.parquet", table, job.rows(name))


def _write_parquet(path: Path, table: FlatTable, rows: Iterator[Row]) -> None:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetWriter
    except ImportError:
        raise TrajstoreError("Parquet needs pyarrow: run pip install '.[parquet]' in a clone of trajstore.") from None
    types = {"TEXT": "string", "INTEGER": "int64", "REAL": "float64", "BOOLEAN": "bool"}
    schema = pyarrow.schema([(name, types[kind]) for name, kind in table.columns.items()])
    with path.open("wb") as file, ParquetWriter(file, schema, compression="zstd") as writer:
        while batch := list(islice(rows, _PARQUET_ROWS)):
            writer.write_table(pyarrow.table(list(map(list, zip(*batch, strict=True))), schema=schema))


_WRITERS: dict[str, Callable[[_Job], None]] = {
    "store": _store,
    "jsonl": _jsonl,
    "atif": _atif,
    "csv": _csv,
    "parquet": _parquet,
}
