"""Compressed files and zips, with the limits on what they may expand to."""

import bz2
import gzip
import lzma
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import zstandard

from trajstore.formats.builder.contract import LogError
from trajstore.importing.json_values import MAX_VALUE_BYTES, MB, parse, too_large
from trajstore.importing.signatures import BZIP2, GZIP, XZ, ZSTD

# A compressed file may grow to this many times its size, and always to the floor.
MAX_EXPANSION = 200
EXPANSION_FLOOR = 256 * MB

_ZIP_ZSTD = 93
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    GZIP: gzip.open,
    BZIP2: bz2.open,
    XZ: lzma.open,
    ZSTD: lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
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
    def __str__(self) -> str:
        return f"expands to over {MAX_EXPANSION} times its size; if it is a real log, unpack it first"


def decompressed(path: Path, warn: Callable[[str], None], reached: Callable[[int], None]) -> Iterator[bytes]:
    with _explaining_damage(), path.open("rb") as file:
        magic = file.peek(8)
        decompress = next(opener for start, opener in _DECOMPRESSORS.items() if magic.startswith(start))
        room = _expansion_limit(path)
        with decompress(file) as stream:
            try:
                # One read at a time, so that what precedes a cut is not lost with it.
                while chunk := stream.read1(MB):
                    room -= len(chunk)
                    if room < 0:
                        raise _ExpansionError
                    reached(file.tell())
                    yield chunk
            except EOFError:
                warn("the compressed data is cut off; what precedes the cut was read")


def _expansion_limit(path: Path) -> int:
    return max(EXPANSION_FLOOR, MAX_EXPANSION * path.stat().st_size)


def refuse_if_expansive(path: Path) -> None:
    """Decompressing alone is much quicker than parsing up to the limit. Other faults are left for the real read."""
    try:
        for _ in decompressed(path, lambda message: None, lambda offset: None):
            pass
    except _ExpansionError:
        raise
    except LogError:
        return


def json_members(path: Path) -> dict[str, Callable[[], Any]]:
    with _explaining_damage(), zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    if sum(entry.file_size for entry in entries) > _expansion_limit(path):
        raise _ExpansionError
    return {entry.filename: partial(_member, path, entry) for entry in entries if entry.filename.endswith(".json")}


def _member(path: Path, entry: zipfile.ZipInfo) -> Any:
    try:
        return parse(_read_entry(path, entry))
    except ValueError as error:
        raise LogError(f"the entry {entry.filename} is not valid JSON: {error}") from None


def _read_entry(path: Path, entry: zipfile.ZipInfo) -> bytes:
    """Reads the raw entry, since `zipfile` knows no zstd before Python 3.14."""
    if entry.file_size > MAX_VALUE_BYTES:
        raise too_large()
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
