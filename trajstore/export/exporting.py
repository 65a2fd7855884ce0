"""Writes one store, or several as one set, in another form."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec

from trajstore.base.errors import TrajstoreError
from trajstore.base.spreadsheet import write_csv
from trajstore.custody.lossless import write_export
from trajstore.custody.merge import add_stores
from trajstore.custody.subset import copy_selection
from trajstore.export.atif_writer import to_atif
from trajstore.query.catalog import Query
from trajstore.query.reader import Reader
from trajstore.query.tables import TABLES
from trajstore.store.database import Database
from trajstore.store.drafts import draft_of, filling
from trajstore.verification.stores import Progress, require_intact
from trajstore_replay.model.trial import TrialView

_ENDINGS = {".db": "store", ".sqlite": "store", ".jsonl": "jsonl", ".csv": "csv", ".json": "atif"}


class ExportOrder(msgspec.Struct, frozen=True):
    out: Path
    format: str
    where: Query = ""
    labels: bool = True
    table: str = "trials"
    replace: bool = False


class _Job(msgspec.Struct):
    request: ExportOrder
    reader: Reader
    chosen: list[str]
    draft: Path

    def trials(self) -> Iterator[TrialView]:
        for trial in map(self.reader.trial, self.chosen):
            if not self.request.labels:
                trial.labels = []
            yield trial


def format_of(out: Path) -> str:
    if out.suffix.lower() not in _ENDINGS:
        raise TrajstoreError(f"{out}: its name does not tell the format. Add --format.")
    return _ENDINGS[out.suffix.lower()]


def export(dbs: Sequence[Path], request: ExportOrder, progress: Progress | None = None) -> int:
    """Returns the number of trials. The sources are verified first."""
    with draft_of(request.out, dbs, replace=request.replace) as draft:
        for path in dbs:
            require_intact(path, progress)
        with _one_store(dbs, draft.with_name("union.db")) as reader:
            chosen = reader.index(progress).ids(request.where)
            if request.where and not chosen:
                raise TrajstoreError(f"no trial matches, out of {reader.catalog.count():,}. Nothing was written.")
            _WRITERS[request.format](_Job(request, reader, chosen, draft))
    return len(chosen)


def _one_store(dbs: Sequence[Path], union: Path) -> Reader:
    if len(dbs) == 1:
        return Reader(Database(dbs[0]))
    with filling(union) as target:
        add_stores(target, dbs)
    return Reader(Database(union, traceless=True))


def _store(job: _Job, path: Path | None = None) -> None:
    chosen = set(job.chosen)
    # Labels can name an earlier import of a chosen trial, so those come along.
    chosen |= {earlier for earlier, latest in job.reader.catalog.successors().items() if latest in chosen}
    with filling(path or job.draft) as target:
        copy_selection(job.reader.database, target, chosen if job.request.where else None, labels=job.request.labels)


def _jsonl(job: _Job) -> None:
    with ExitStack() as stack:
        database = job.reader.database
        if job.request.where or not job.request.labels:
            _store(job, job.draft.with_name("chosen.db"))
            database = stack.enter_context(Database(job.draft.with_name("chosen.db")))
        write_export(database, stack.enter_context(job.draft.open("wb")))


def _atif(job: _Job) -> None:
    """A folder with a file for each trial; or one file, if the name says so."""
    ending = job.request.out.suffix.lower()
    if ending == ".json" and len(job.chosen) != 1:
        raise TrajstoreError(
            f"{job.request.out}: an ATIF file holds one trial, and there are {len(job.chosen):,}."
            " Name a folder or a .jsonl file, or choose one with --where trial:ID."
        )
    one_file = ending in (".json", ".jsonl")
    job.draft.touch() if one_file else job.draft.mkdir()
    for number, trial in enumerate(job.trials(), 1):
        text = msgspec.json.encode(to_atif(trial.state, trial.row, trial.labels))
        # A store from elsewhere can name its trials anyhow.
        name = trial.id if trial.id.isascii() and trial.id.isalnum() else f"trial-{number}"
        with (job.draft if one_file else job.draft / f"{name}.json").open("ab") as file:
            file.write((text if ending == ".jsonl" else msgspec.json.format(text)) + b"\n")


def _csv(job: _Job) -> None:
    with job.draft.open("w", encoding="utf-8", newline="") as file:
        table = TABLES[job.request.table]
        write_csv(file, list(table.types), table.rows(job.trials()))


def _parquet(job: _Job) -> None:
    job.draft.mkdir()
    for name, table in TABLES.items():
        batches = table.to_arrow(job.trials())
        from pyarrow.parquet import ParquetWriter

        path = job.draft / f"{name}.parquet"
        with path.open("wb") as file, ParquetWriter(file, batches.schema, compression="zstd") as writer:
            for batch in batches:
                writer.write_batch(batch)


_WRITERS: dict[str, Callable[[_Job], None]] = {
    "store": _store,
    "jsonl": _jsonl,
    "atif": _atif,
    "csv": _csv,
    "parquet": _parquet,
}
