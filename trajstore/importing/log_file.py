"""An input file, as format readers see it."""

import io
import json
import os
import re
import sqlite3
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from trajstore.formats.builder.contract import Log, LogError, NotALogError
from trajstore.formats.builder.values import json_text
from trajstore.importing.file_states import FileState, provable_state_of
from trajstore.importing.findings import Findings, holds_usage
from trajstore.importing.json_values import MAX_VALUE_BYTES, MB, legible, parse, require_small
from trajstore.importing.table_files import open_read_only, parquet_rows
from trajstore.store.store_file import open_store_files

HEAD_RECORDS = 50
# After so many unreadable lines in a row, the rest of a file is not taken for a log.
MAX_BAD_LINES = 10_000
_NAMED_BAD_LINES = 5
_PEEK_BYTES = 4 * MB
_ENDINGS = re.compile(r"(\.(gz|bz2|xz|zst|json|jsonl|ndjson|traj|trajectory|eval|parquet|txt|log))+$", re.IGNORECASE)
# A line that is a whole object. Pretty-printed documents indent theirs, and lists put commas between them.
_OBJECT_LINE = re.compile(r'^\{ ?".*\}[ \t]*$', re.MULTILINE)
_JSON_START = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|\Z))')
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bzip2", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_SIGNATURES = _COMPRESSIONS | {b"PK\x03\x04": "zip", b"SQLite format 3\0": "sqlite", b"PAR1": "parquet"}


def is_open_store(path: Path) -> bool:
    """Such a file must not be opened: closing it would drop the store's locks."""
    return path.exists() and any(os.path.exists(own) and os.path.samefile(own, path) for own in open_store_files())


def open_log(path: Path, root: Path | None = None, findings: Findings | None = None) -> Log:
    """Paths named inside the log are followed only within `root`, by default the file's folder."""
    return FileLog(path, root or path.parent, findings or Findings())


def search(folder: str, pattern: str) -> list[str]:
    """`**` does not follow links."""
    start = len(os.path.join(folder, "")) if folder != "." else 0
    try:
        return sorted(str(path)[start:] for path in Path(folder).glob(pattern))
    except (OSError, ValueError):
        return []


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
        records = self._lines(quietly=True) if self._values is None and self.container != "parquet" else self.records()
        return [record for record in islice(records, HEAD_RECORDS) if isinstance(record, dict)]

    def records(self) -> Iterator[Any]:
        if self._values is None:
            return parquet_rows(self.path) if self.container == "parquet" else self._lines()
        return iter(self.document if isinstance(self.document, list) else self._values)

    def members(self) -> dict[str, Callable[[], Any]]:
        return dict(self._members)

    def rows(self, sql: str, *parameters: Any) -> list[dict[str, Any]]:
        try:
            return list(map(dict, self._connection.execute(sql, parameters)))
        except sqlite3.Error as error:
            raise LogError(f"the SQLite file cannot be read: {error}") from None

    def text(self) -> str:
        with self._opened() as file:
            text = file.read(MAX_VALUE_BYTES + 1)
        require_small(len(text))
        return legible(text)

    def follow(self, relative: str, *, own: bool = True) -> Log | None:
        try:
            named = os.path.join(self.path.parent, relative.replace("\\", "/"))
            target = Path(os.path.realpath(named))
            if not target.is_relative_to(os.path.realpath(self._root)) or is_open_store(target):
                return None
            if not target.is_file():
                self._findings.consulted.update({} if target.exists() else {named: FileState()})
                return None
            self._findings.consulted[named] = provable_state_of(named)
        except (OSError, ValueError):
            return None
        self._findings.followed += [str(target)] * own
        return FileLog(target, self._root, self._findings)

    def glob(self, pattern: str) -> list[str]:
        folder = str(self.path.parent)
        # Only the imported folder is searched.
        if not Path(os.path.normpath(os.path.join(folder, pattern))).is_relative_to(self._root):
            return []
        self._findings.searches.append((folder, pattern, found := search(folder, pattern)))
        return found

    def warn(self, message: str) -> None:
        self._findings.warnings[f"{self.path}: {message}"] = None

    def unknown_record(self, kind: str, record: Any = None) -> None:
        findings, text = self._findings, json_text(record)
        findings.unknown_records[kind] = findings.unknown_records.get(kind, 0) + 1
        findings.drop(text, f"a record of the unknown type {kind[:60]!r} was skipped")
        if holds_usage(text):
            self.warn(f"a record of the unknown type {kind[:60]!r} holds token counts, which were not counted")

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        journal = f"{self.path}-wal"
        self._findings.consulted[journal] = provable_state_of(journal)
        self._findings.followed += [journal, f"{self.path}-shm"]
        connection = open_read_only(self.path)
        weakref.finalize(self, connection.close)
        return connection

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
            encoding = json.detect_encoding(stream.peek(4))
            yield io.TextIOWrapper(stream, encoding, "surrogateescape" if "utf-8" in encoding else "replace")

    def _numbered_lines(self) -> Iterator[tuple[int, str]]:
        with self._opened() as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_VALUE_BYTES + 1), ""), 1):
                if not line.isspace():
                    self._findings.offset += len(line)
                    yield number, legible(line)

    @cached_property
    def _values(self) -> list[Any] | None:
        """The file's top-level values, or None for JSON Lines, which are streamed."""
        if self.container in ("zip", "sqlite", "parquet"):
            return None if self.container == "parquet" else []
        if self.container is None and self.path.suffix == ".json" and self.path.stat().st_size < _PEEK_BYTES:
            # Most logs are one small document, which the parser reads a quarter faster from its bytes.
            with suppress(ValueError):
                return [parse(self.path.read_bytes())]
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
        text = self.text() if len(text) == _PEEK_BYTES else legible(text)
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

    def _lines(self, quietly: bool = False) -> Iterator[Any]:
        bad = in_a_row = 0
        for number, line in self._numbered_lines():
            try:
                record = parse(line)
            except ValueError:
                bad, in_a_row, self._findings.torn = bad + 1, in_a_row + 1, True
                if not quietly:
                    self._findings.drop(line, "a line of the log is torn")
                    if bad <= _NAMED_BAD_LINES:
                        self.warn(f"line {number} is cut off or is not JSON; it was skipped")
                if in_a_row == MAX_BAD_LINES:
                    raise LogError(f"the {MAX_BAD_LINES:,} lines up to line {number} are not JSON") from None
            else:
                in_a_row = 0
                self._findings.lines += not quietly
                yield record
        if bad > _NAMED_BAD_LINES and not quietly:
            self.warn(f"{bad - _NAMED_BAD_LINES} more lines are not JSON")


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
