"""Reads a lossless export back, with the same hashes."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from trajstore.base.errors import TrajstoreError
from trajstore.custody.copying import Copier
from trajstore.custody.lossless import EXPORT_MARK, EXPORT_VERSION, ExportLine
from trajstore.formats.builder.contract import LogError
from trajstore.importing.log_file import open_log
from trajstore.store.database import Database
from trajstore.store.drafts import filling, folder_beside
from trajstore.store.packing import Packed, compress
from trajstore.store.positions import in_stored_order
from trajstore.verification.stores import verify_stores
from trajstore_replay.log.hashing import blob_hash
from trajstore_replay.text.secrets import Masker
from trajstore_schemas.codec import UnknownEvent, decode


def is_export(first_record: object) -> bool:
    return isinstance(first_record, dict) and EXPORT_MARK in first_record


def import_export(database: Database, path: Path, masker: Masker | None = None) -> tuple[int, int]:
    """Returns how many trials were imported and how many were unchanged. On a TrajstoreError nothing was stored."""
    with folder_beside(Path(database.path)) as folder:
        with filling(folder / "export.db") as scratch:
            try:
                _load(scratch, path, masker)
            except ValueError as error:
                raise _unusable(path, str(error)) from None
        if problems := verify_stores([Path(scratch.path)]).integrity.problems:
            raise _unusable(path, f"{problems[0].stream}: {problems[0].problem}")
        with Database(scratch.path) as source, database.transaction():
            source.name = str(path)
            copier = Copier(source, database)
            for stream in in_stored_order(source):
                copier.copy(stream)
    return copier.copied.added + copier.copied.extended, copier.copied.unchanged


def _load(scratch: Database, path: Path, masker: Masker | None) -> None:
    """Raises ValueError for an export that was cut or changed. Several exports may follow one another."""
    unclosed, events = True, 0
    for number, record in enumerate(_records(path), 1):
        if is_export(record):
            if record[EXPORT_MARK] != EXPORT_VERSION:
                raise TrajstoreError(f"{path}: its version is newer than this release reads. Upgrade trajstore.")
            if unclosed and events:
                raise ValueError(f"it is cut off before record {number}")
            unclosed, events = True, 0
            continue
        line = msgspec.convert(record, ExportLine)
        if masker and _holds_secret(line, masker):
            raise TrajstoreError(
                f"{path}: record {number} holds a secret, and an export cannot be masked without changing its hashes."
                " Import it with --no-mask, then use `trajstore redact`."
            )
        if line.blob is not None:
            content = line.text.encode() if line.text is not None else base64.b64decode(line.base64 or "")
            if blob_hash(content) != line.blob:
                raise ValueError(f"the blob in record {number} does not match its hash")
            scratch.put_blobs({line.blob: compress(content)})
        elif line.events is not None:
            if line.events != events:
                raise ValueError(f"it holds {events:,} of its {line.events:,} events")
            unclosed = False
        else:
            _load_event(scratch, line, number)
            unclosed, events = True, events + 1
    if unclosed:
        raise ValueError("its end is cut off")


def _holds_secret(line: ExportLine, masker: Masker) -> bool:
    if line.body is None:
        return bool(line.text and masker.text(line.text)[1])
    event = decode(line.body.encode())
    return not isinstance(event, UnknownEvent) and bool(masker.event(event)[1])


def _load_event(scratch: Database, line: ExportLine, number: int) -> None:
    if line.stream is None or line.body is None or line.seq is None or not 0 <= line.seq < 2**62:
        raise ValueError(f"record {number} is neither an event nor a blob")
    head = scratch.head(line.stream)
    if line.seq == (head[0] if head else 0):
        scratch.append_packed(line.stream, Packed([line.body.encode()], {}))
    stored = scratch.row(line.stream, line.seq)
    if stored is None or stored[2] != line.hash:
        raise ValueError(f"the event in record {number} does not match its hash, or one before it is missing")


def _records(path: Path) -> Iterator[Any]:
    try:
        yield from open_log(path).records()
    except LogError as error:
        raise ValueError(str(error)) from None


def _unusable(path: Path, cause: str) -> TrajstoreError:
    return TrajstoreError(f"{path}: the export is damaged: {cause}. Nothing of it was imported; export it again.")
