"""An input file, as format readers see it."""

import io
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from msgspec import Struct, field

from trajstore.formats.builder.contract import Log, LogError
from trajstore.importing.json_values import MAX_VALUE_BYTES, MB, parse, require_small
from trajstore.store.database import open_store_files

HEAD_RECORDS = 50
# After so many unreadable lines in a row, the rest of a file is not taken for a log.
MAX_BAD_LINES = 10_000
_NAMED_BAD_LINES = 5
_PEEK_BYTES = 4 * MB
_ENDINGS = re.compile(r"(\.(gz|bz2|xz|zst|json|jsonl|ndjson|traj|trajectory|eval|txt|log))+$", re.IGNORECASE)
# A line that is a whole object. Pretty-printed documents indent theirs, and lists put commas between them.
_OBJECT_LINE = re.compile(r'^\{ ?".*\}[ \t]*$', re.MULTILINE)
_JSON_START = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|\Z))')
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bzip2", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_SIGNATURES = _COMPRESSIONS | {b"PK\x03\x04": "zip", b"SQLite format 3\0": "sqlite"}


class NotALogError(LogError):
    """The file never was a log, as opposed to a log that is damaged."""


class Findings(Struct):
    """What reading a file, and the files that it names, brought to light."""

    # Used as an ordered set, since a file may be read twice.
    warnings: dict[str, None] = {}
    unknown_records: Counter[str] = field(default_factory=Counter)
    followed: list[Path] = []
    torn: bool = False
    # How far the latest read has come in its file, for the progress bar.
    offset: int = 0


def is_open_store(path: Path) -> bool:
    """Such a file must not be opened: closing it would drop the store's locks."""
    return any(os.path.exists(own) and os.path.samefile(own, path) for own in open_store_files())


def open_log(path: Path, root: Path | None = None, findings: Findings | None = None) -> Log:
    """Paths named inside the log are followed only within `root`, by default the file's folder."""
    return FileLog(path, root or path.parent, findings or Findings())


class FileLog:
    def __init__(self, path: Path, root: Path, findings: Findings) -> None:
        self.path = path
        self._root = root
        self._findings = findings

    @property
    def stem(self) -> str:
        return _ENDINGS.sub("", self.path.name) or self.path.name

    @cached_property
    def container(self) -> str | None:
        with self.path.open("rb") as file:
            start = file.read(16)
        return next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), None)

    @property
    def document(self) -> Any:
        return self._values[0] if self._values is not None and len(self._values) == 1 else None

    @cached_property
    def head(self) -> list[dict[str, Any]]:
        records = self.records() if self._values is not None else self._lines(lambda message: None)
        return [record for record in islice(records, HEAD_RECORDS) if isinstance(record, dict)]

    def records(self) -> Iterator[Any]:
        if self._values is None:
            return self._lines(self.warn)
        return iter(self.document if isinstance(self.document, list) else self._values)

    def members(self) -> dict[str, Callable[[], Any]]:
        return dict(self._members)

    def text(self) -> str:
        with self._opened() as file:
            text = file.read(MAX_VALUE_BYTES + 1)
        require_small(len(text))
        return text

    def follow(self, relative: str) -> Log | None:
        try:
            target = Path(os.path.realpath(self.path.parent / relative.replace("\\", "/")))
            if not target.is_relative_to(os.path.realpath(self._root)) or not target.is_file():
                return None
            if is_open_store(target):
                return None
        except (OSError, ValueError):
            return None
        self._findings.followed.append(target)
        return FileLog(target, self._root, self._findings)

    def warn(self, message: str) -> None:
        self._findings.warnings[f"{self.path}: {message}"] = None

    def unknown_record(self, kind: str) -> None:
        self._findings.unknown_records[kind] += 1

    @cached_property
    def _members(self) -> dict[str, Callable[[], Any]]:
        if self.container != "zip":
            return {}
        from trajstore.importing.unpacking import json_members

        return json_members(self.path)

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        with self.path.open("rb") as file:
            stream, self._findings.offset = file, 0
            if self.container in _COMPRESSIONS.values():
                # Hooks read plain transcripts, and cannot afford to load the decompressors.
                from trajstore.importing.unpacking import Decompressed

                stream = io.BufferedReader(Decompressed(file, str(self.container), self.warn))
            yield io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), errors="replace")

    def _numbered_lines(self) -> Iterator[tuple[int, str]]:
        with self._opened() as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_VALUE_BYTES + 1), ""), 1):
                if not line.isspace():
                    self._findings.offset += len(line)
                    yield number, line

    @cached_property
    def _values(self) -> list[Any] | None:
        """The file's top-level values, or None for JSON Lines, which are streamed."""
        if self.container == "zip":
            return []
        if self.container == "sqlite":
            raise NotALogError("an SQLite file; `trajstore merge` adds one store to another")
        with self._opened() as file:
            text = file.read(_PEEK_BYTES)
        if len(text) == _PEEK_BYTES:
            if self.container:
                from trajstore.importing.unpacking import refuse_if_expansive

                refuse_if_expansive(self.path, self.container)
            if text.isspace() or (_JSON_START.match(text) and self._begins_as_lines()):
                return None
        if not _JSON_START.match(text):
            if _OBJECT_LINE.search(text) and "\0" not in text[:1000].strip("\0"):
                return None
            raise NotALogError("not JSON" if text.strip() else "the file is empty")
        text = self.text() if len(text) == _PEEK_BYTES else text
        try:
            return [parse(text)]
        except ValueError as error:
            return None if _OBJECT_LINE.search(text) or self._begins_as_lines() else _concatenated(text, error)

    def _begins_as_lines(self) -> bool:
        """Whether one of the first lines is a whole value that another follows. One line at a time is held."""
        whole = False
        for _, line in islice(self._numbered_lines(), HEAD_RECORDS):
            if whole and not line.startswith(("]", ",")):
                return True
            whole = line.startswith(("{", "[")) and line.rstrip().endswith(("}", "]"))
        return False

    def _lines(self, warn: Callable[[str], None]) -> Iterator[Any]:
        bad = in_a_row = 0
        for number, line in self._numbered_lines():
            try:
                record = parse(line)
            except ValueError:
                bad, in_a_row, self._findings.torn = bad + 1, in_a_row + 1, True
                if bad <= _NAMED_BAD_LINES:
                    warn(f"line {number} is cut off or is not JSON; it was passed over")
                if in_a_row == MAX_BAD_LINES:
                    raise LogError(f"the {MAX_BAD_LINES:,} lines up to line {number} are not JSON") from None
            else:
                in_a_row = 0
                yield record
        if bad > _NAMED_BAD_LINES:
            warn(f"{bad - _NAMED_BAD_LINES} more lines are not JSON")


def _concatenated(text: str, error: ValueError) -> list[Any]:
    """Pretty-printed values one after another, as `jq .` leaves JSON Lines."""
    decoder, values, position = json.JSONDecoder(strict=False), [], 0
    try:
        while found := re.compile(r"[^\s\0\x1a]").search(text, position):
            value, position = decoder.raw_decode(text, found.start())
            values.append(value)
    except (ValueError, RecursionError):
        raise LogError(f"not valid JSON, or cut off: {error}") from None
    return values
