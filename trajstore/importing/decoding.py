"""From a file as people save it to JSON values: encodings, line ends and limits."""

import codecs
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from trajstore.importing.json_values import MAX_VALUE_BYTES, MB, too_large
from trajstore.importing.signatures import is_compressed, opened


def chunks_of(path: Path, warn: Callable[[str], None], reached: Callable[[int], None]) -> Iterator[bytes]:
    """The file's text, decompressed, as UTF-8 with no byte order mark. `reached` is told the offset in the file."""
    chunks = _bytes_of(path, warn, reached)
    first = next(chunks, b"")
    encoding = json.detect_encoding(first)
    if encoding.startswith("utf-8"):
        yield first.removeprefix(codecs.BOM_UTF8)
        yield from chunks
    else:
        yield from (text.encode() for text in codecs.iterdecode(chain([first], chunks), encoding, "replace"))


def _bytes_of(path: Path, warn: Callable[[str], None], reached: Callable[[int], None]) -> Iterator[bytes]:
    if is_compressed(path):
        # Hooks read plain transcripts, and cannot afford to load the decompressors.
        from trajstore.importing.unpacking import decompressed

        yield from decompressed(path, warn, reached)
        return
    with opened(path) as file:
        while chunk := file.read(MB):
            reached(file.tell())
            yield chunk


def joined(chunks: Iterable[bytes]) -> bytes:
    parts, size = [], 0
    for chunk in chunks:
        size += len(chunk)
        if size > MAX_VALUE_BYTES:
            raise too_large()
        parts.append(chunk)
    return b"".join(parts)


def lines_of(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, numbered from 1. Only LF, CRLF and CR end a line."""
    number, size = 0, 0
    unfinished: list[bytes] = []
    for chunk in chain(chunks, [b"\n"]):
        # A last CR may be half of a CRLF, so it waits for the next chunk.
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
        if end:
            block = b"".join([*unfinished, chunk[:end]])
            unfinished, size = [], 0
            if block.isspace():
                number += block.count(b"\n") + block.count(b"\r") - block.count(b"\r\n")
            else:
                lines = block.splitlines()
                yield from ((at, line) for at, line in enumerate(lines, number + 1) if line and not line.isspace())
                number += len(lines)
        unfinished.append(chunk[end:])
        size += len(chunk) - end
        if size > MAX_VALUE_BYTES:
            raise too_large()
