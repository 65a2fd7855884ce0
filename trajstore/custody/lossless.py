"""A store as JSON Lines that keep its hashes.

A body is kept as a string, so that a tool which reformats the lines cannot change the bytes that were hashed.
"""

import base64
from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from trajstore.custody.copying import blobs_of
from trajstore.store.database import Database
from trajstore.store.positions import in_stored_order
from trajstore.store.reading import Blobs

EXPORT_MARK = "trajstore_export"
EXPORT_VERSION = 1


class ExportLine(msgspec.Struct, omit_defaults=True):
    """An event, a blob, or the closing count."""

    stream: str | None = None
    seq: int | None = None
    hash: str | None = None
    body: str | None = None
    blob: str | None = None
    text: str | None = None
    base64: str | None = None
    events: int | None = None


def write_export(database: Database, file: BinaryIO) -> None:
    """The store must have been verified."""
    file.writelines(msgspec.json.encode(line) + b"\n" for line in _lines(database))


def _lines(database: Database) -> Iterator[object]:
    yield {EXPORT_MARK: EXPORT_VERSION}
    read_blob, written, events = Blobs(database), set(), 0
    for stream in in_stored_order(database):
        rows = database.rows(stream)
        for digest in blobs_of((body for _, body, _ in rows), database, read_blob):
            if digest not in written:
                written.add(digest)
                yield _blob_line(digest, read_blob(digest))
        yield from (ExportLine(stream, seq, stored, body.decode()) for seq, body, stored in rows)
        events += len(rows)
    yield ExportLine(events=events)


def _blob_line(digest: str, content: bytes) -> ExportLine:
    try:
        return ExportLine(blob=digest, text=content.decode())
    except UnicodeDecodeError:
        return ExportLine(blob=digest, base64=base64.b64encode(content).decode())
