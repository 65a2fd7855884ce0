"""The end of an agent's transcript, as a log that its format can read."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from trajstore.formats.builder.contract import Log
from trajstore.importing.findings import Findings
from trajstore.importing.json_values import parse
from trajstore.importing.log_file import FileLog


class TranscriptTail(FileLog):
    """From the line that begins at or after `offset`. A subagent's file that is older than `since` is left out."""

    def __init__(self, path: Path, offset: int, since: float) -> None:
        super().__init__(path, path.parent, Findings())
        self._offset, self._since = offset, since

    @property
    def document(self) -> Any:
        return None

    @cached_property
    def head(self) -> list[dict[str, Any]]:
        return self.lines[:1]

    @cached_property
    def lines(self) -> list[dict[str, Any]]:
        with self.path.open("rb") as file:
            # Codex names its thread in the first line.
            first = file.readline() if self._offset else b""
            if self._offset > len(first):
                file.seek(self._offset - 1)
                file.readline()
            lines = [first] * (b'"session_meta"' in first[:200]) + file.readlines()
        records = []
        for line in lines:
            with suppress(ValueError):
                records.append(parse(line))
        return [record for record in records if isinstance(record, dict)]

    def records(self) -> Iterator[Any]:
        return iter(self.lines)

    def follow(self, relative: str, *, own: bool = True) -> Log | None:
        with suppress(OSError):
            if relative.endswith(".jsonl") and (self.path.parent / relative).stat().st_mtime < self._since:
                return None
        return super().follow(relative, own=own)
