"""Tells compressed files and zips by their first bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from trajstore.formats.builder.contract import LogError

GZIP, BZIP2, XZ, ZSTD = b"\x1f\x8b", b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"


def is_compressed(path: Path) -> bool:
    with opened(path) as file:
        return file.read(8).startswith((GZIP, BZIP2, XZ, ZSTD))


def is_zip(path: Path) -> bool:
    with opened(path) as file:
        return file.read(4) == b"PK\x03\x04"


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise LogError(f"cannot be read: {error.strerror}") from None
