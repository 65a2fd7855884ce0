"""Compressed files and zips, with the limits on what they may expand to."""

import bz2
import gzip
import io
import lzma
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from trajstore.formats.builder.contract import LogError
from trajstore.importing.json_values import MB, parse, require_small

# A compressed file may grow to this many times its size, and always to the floor.
MAX_EXPANSION = 200
EXPANSION_FLOOR = 256 * MB

_ZIP_ZSTD = 93
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
}
_DAMAGE = (
    OSError,
    NotImplementedError,
    UnicodeDecodeError,
    zlib.error,
    lzma.LZMAError,
    zstandard.ZstdError,
    zipfile.BadZipFile,
    struct.error,
)


class _ExpansionError(LogError):
    pass


class Decompressed(io.RawIOBase):
    def __init__(self, file: BinaryIO, method: str, warn: Callable[[str], None]) -> None:
        self._stream, self._warn = _DECOMPRESSORS[method](file), warn
        self._packed, self._unpacked = os.fstat(file.fileno()).st_size, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            with _explaining_damage():
                # One read at a time, so that what precedes a cut is not lost with it.
                data = self._stream.read1(min(len(buffer), MB))
        except EOFError:
            self._warn("the compressed data is cut off; what precedes the cut was read")
            return 0
        self._unpacked += len(data)
        _require_modest(self._packed, self._unpacked)
        buffer[: len(data)] = data
        return len(data)


def refuse_if_expansive(path: Path, method: str) -> None:
    """Decompressing alone is much quicker than parsing up to the limit. Other faults are left for the real read."""
    try:
        with path.open("rb") as file, Decompressed(file, method, lambda message: None) as stream:
            while stream.read(MB):
                pass
    except LogError as error:
        if isinstance(error, _ExpansionError):
            raise


def _require_modest(packed: int, unpacked: int) -> None:
    if unpacked > max(EXPANSION_FLOOR, MAX_EXPANSION * packed):
        raise _ExpansionError(f"expands to over {MAX_EXPANSION} times its size; if it is a real log, unpack it first")


def json_members(path: Path) -> dict[str, Callable[[], Any]]:
    with _explaining_damage(), zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    _require_modest(path.stat().st_size, sum(entry.file_size for entry in entries))
    return {entry.filename: partial(_member, path, entry) for entry in entries if entry.filename.endswith(".json")}


def _member(path: Path, entry: zipfile.ZipInfo) -> Any:
    try:
        return parse(_read_entry(path, entry))
    except ValueError as error:
        raise LogError(f"the entry {entry.filename} is not valid JSON: {error}") from None


def _read_entry(path: Path, entry: zipfile.ZipInfo) -> bytes:
    """Reads the raw entry, since `zipfile` knows no zstd before Python 3.14."""
    require_small(entry.file_size)
    with _explaining_damage(), path.open("rb") as file:
        file.seek(entry.header_offset + 26)
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
        data = file.read(entry.compress_size)
        if entry.compress_type == zipfile.ZIP_DEFLATED:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, entry.file_size + 1)
        elif entry.compress_type == _ZIP_ZSTD:
            data = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(entry.file_size + 1)
    if zlib.crc32(data) != entry.CRC:
        raise LogError(f"the entry {entry.filename} is damaged, encrypted or compressed in an unknown way")
    return data


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None)
        raise LogError(f"cannot be read: {cause}" if cause else f"the compressed data is damaged ({error})") from None
