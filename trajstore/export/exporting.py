"""Writes one store, or several as one set, in another form. No secret that `redact` would mask gets out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec

from trajstore.base.errors import TrajstoreError
from trajstore.base.spreadsheet import write_csv
from trajstore.custody.lossless import write_export
from trajstore.custody.merge import add_stores
from trajstore.custody.redact import first_secret, redact
from trajstore.custody.subset import copy_selection
from trajstore.export.atif_writer import to_atif
from trajstore.export.html_writer import trials_as_html
from trajstore.export.markdown_writer import trials_as_markdown
from trajstore.export.table_writers import write_parquet, write_sqlite
from trajstore.query.catalog import Query
from trajstore.query.reader import Reader
from trajstore.query.tables import TABLES
from trajstore.store.database import Database
from trajstore.store.drafts import draft_of, filling
from trajstore.verification.stores import Progress, require_intact
from trajstore_replay.model.trial import TrialView

_LOSSLESS = ("store", "jsonl")
_ENDINGS = {".db": "store", ".sqlite": "store", ".jsonl": "jsonl", ".csv": "csv", ".json": "atif"}
_ENDINGS |= {".md": "markdown", ".html": "html"}


class ExportOrder(msgspec.Struct, frozen=True):
    out: Path
    format: str
    where: Query = ""
    labels: bool = True
    table: str = "trials"
    replace: bool = False
    mask: bool = True
    mask_patterns: Sequence[str] = ()


class _Job(msgspec.Struct):
    request: ExportOrder
    reader: Reader
    chosen: list[str]
    draft: Path
    # The chosen trials and nothing else.
    selection: Database

    def trials(self) -> Iterator[TrialView]:
        for trial in map(self.reader.trial, self.chosen):
            if not self.request.labels:
                trial.labels = []
            yield trial


def format_of(out: Path) -> str:
    if out.suffix.lower() not in _ENDINGS:
        raise TrajstoreError(f"{out}: cannot tell the format from its name. Add --format.")
    return _ENDINGS[out.suffix.lower()]


def export(dbs: Sequence[Path], request: ExportOrder, progress: Progress | None = None) -> int:
    """Returns the number of trials. The sources are verified first."""
    with draft_of(request.out, dbs, replace=request.replace) as draft, ExitStack() as opened:
        for path in dbs:
            require_intact(path, progress)
        reader = opened.enter_context(_one_store(dbs, draft.with_name("union.db")))
        chosen = reader.index(progress).ids(request.where)
        if request.where and not chosen:
            raise TrajstoreError(f"no trial matches, out of {reader.catalog.count():,}. Nothing was written.")
        selection = reader.database
        if request.where or not request.labels:
            selection = opened.enter_context(_selection(reader, chosen, request, draft.with_name("chosen.db")))
        if request.mask and (place := first_secret(selection, request.mask_patterns)):
            if request.format in _LOSSLESS:
                raise TrajstoreError(
                    f"{request.out}: not written: {place} holds a secret, and a lossless export cannot be masked."
                    " Export a copy made by `trajstore redact`, or add --no-mask."
                )
            # Masking comes first: a secret that a summary has cut short would no longer be recognised.
            redact(Path(selection.path), masked := draft.with_name("masked.db"), request.mask_patterns, progress)
            reader = opened.enter_context(Reader(Database(masked, traceless=True)))
            reader.index(progress)
        WRITERS[request.format](_Job(request, reader, chosen, draft, selection))
    return len(chosen)


def _one_store(dbs: Sequence[Path], union: Path) -> Reader:
    if len(dbs) == 1:
        return Reader(Database(dbs[0]))
    with filling(union) as target:
        add_stores(target, dbs)
    return Reader(Database(union, traceless=True))


def _selection(reader: Reader, chosen: list[str], request: ExportOrder, path: Path) -> Database:
    trials = set(chosen)
    # Labels can name an earlier import of a chosen trial, so those come along.
    trials |= {earlier for earlier, latest in reader.catalog.successors().items() if latest in trials}
    with filling(path) as target:
        copy_selection(reader.database, target, trials if request.where else None, labels=request.labels)
    return Database(path)


def _store(job: _Job) -> None:
    with filling(job.draft) as target:
        copy_selection(job.selection, target, None, labels=True)


def _jsonl(job: _Job) -> None:
    with job.draft.open("wb") as file:
        write_export(job.selection, file)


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
    table = TABLES[job.request.table]
    with job.draft.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, list(table.types), table.rows(job.trials()))


def _document(job: _Job, draw: Callable[[Callable[[], Iterable[TrialView]]], Iterable[str]], gap: str) -> None:
    with job.draft.open("w", encoding="utf-8") as file:
        file.writelines(part + gap for part in draw(job.trials) if part)


WRITERS: dict[str, Callable[[_Job], None]] = {
    "store": _store,
    "jsonl": _jsonl,
    "atif": _atif,
    "csv": _csv,
    "parquet": lambda job: write_parquet(job.draft, job.trials),
    "tables": lambda job: write_sqlite(job.draft, job.trials()),
    "markdown": lambda job: _document(job, trials_as_markdown, "\n\n"),
    "html": lambda job: _document(job, trials_as_html, "\n"),
}
