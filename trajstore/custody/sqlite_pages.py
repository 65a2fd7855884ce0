"""Reads table rows straight from the pages of an SQLite file, for one that SQLite itself refuses.

It needs no header, schema, index or inner page. Whatever it finds is only a candidate until its hash holds.
The layout is that of SQLite's "Database File Format" document.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import BinaryIO

from trajstore.store.schema import PAGE_SIZE

Value = int | bytes | None

_TABLE_LEAF = 0x0D
_LOG_HEADER, _FRAME_HEADER = 32, 24
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_MOST_COLUMNS = 4


def table_rows(path: str) -> Iterator[tuple[int, list[Value]]]:
    """Each row's id and values, text as bytes. Commits in the file's log are included. Neither file is changed."""
    with ExitStack() as files:
        file = files.enter_context(open(path, "rb"))
        log = files.enter_context(open(path + "-wal", "rb")) if os.path.isfile(path + "-wal") else None
        stated = int.from_bytes(file.read(18)[16:])
        # The header may be the damaged part, so the usual size is tried as well.
        for size in {PAGE_SIZE, 65536 if stated == 1 else stated}:
            if size >= 512 and size.bit_count() == 1:
                yield from _Pages(file, log, size).rows()


class _Pages:
    def __init__(self, file: BinaryIO, log: BinaryIO | None, size: int) -> None:
        self._file, self._log, self._size = file, log, size
        self._logged = _committed_frames(log, size) if log else {}
        self._in_file = -(-os.fstat(file.fileno()).st_size // size)

    def rows(self) -> Iterator[tuple[int, list[Value]]]:
        for number in (*range(2, self._in_file + 1), *(page for page in self._logged if page > self._in_file)):
            page = self._page(number)
            if page[0] != _TABLE_LEAF:
                continue
            cells = min(int.from_bytes(page[3:5]), (self._size - 8) // 2)
            for offset in struct.unpack_from(f">{cells}H", page, 8):
                with suppress(IndexError, ValueError):
                    yield self._cell(page, offset)

    def _page(self, number: int) -> bytes:
        source, offset = self._file, (number - 1) * self._size
        if self._log and number in self._logged:
            source, offset = self._log, self._logged[number]
        source.seek(offset)
        return source.read(self._size).ljust(self._size, b"\0")

    def _cell(self, page: bytes, offset: int) -> tuple[int, list[Value]]:
        length, offset = _varint(page, offset)
        rowid, offset = _varint(page, offset)
        most, least = self._size - 35, (self._size - 12) * 32 // 255 - 23
        local = length if length <= most else least + (length - least) % (self._size - 4)
        local = local if local <= most else least
        parts, missing = [page[offset : offset + local]], length - local
        following, met = int.from_bytes(page[offset + local : offset + local + 4]), {0}
        while missing > 0:
            if following in met:
                raise ValueError("the row's overflow pages end early")
            met.add(following)
            overflow = self._page(following)
            parts.append(overflow[4 : 4 + missing])
            following, missing = int.from_bytes(overflow[:4]), missing - len(parts[-1])
        return rowid % 2**63, _record(b"".join(parts))


def _committed_frames(log: BinaryIO, size: int) -> dict[int, int]:
    """Where the log holds the latest committed version of each page."""
    log.seek(0)
    salt = log.read(_LOG_HEADER)[16:24]
    committed: dict[int, int] = {}
    pending: dict[int, int] = {}
    while len(frame := log.read(_FRAME_HEADER + size)) == _FRAME_HEADER + size and frame[8:16] == salt:
        pending[int.from_bytes(frame[:4])] = log.tell() - size
        if any(frame[4:8]):
            committed |= pending
            pending = {}
    return committed


def _record(payload: bytes) -> list[Value]:
    header_end, position = _varint(payload, 0)
    values: list[Value] = []
    start = header_end
    while position < header_end and len(values) <= _MOST_COLUMNS:
        kind, position = _varint(payload, position)
        size = (kind - 12) // 2 if kind >= 12 else _INTEGER_SIZES.get(kind, 0)
        content = payload[start : start + size]
        start += size
        if kind in _INTEGER_SIZES:
            values.append(int.from_bytes(content, signed=True))
        else:
            values.append(content if kind >= 12 else kind - 8 if kind in (8, 9) else None)
    return values


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index in range(position, position + 8):
        value = value << 7 | data[index] & 0x7F
        if data[index] < 0x80:
            return value, index + 1
    return value << 8 | data[position + 8], position + 9
