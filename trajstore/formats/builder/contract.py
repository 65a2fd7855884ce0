"""What a format's reader is given, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from trajstore_schemas.events import TrialEvent
from trajstore_schemas.provenance import Outcome as Outcome

T = TypeVar("T")


class LogError(Exception):
    """The file cannot be read as a log. The message gives the cause; the importer adds the file's name."""


class NotALogError(LogError):
    """The file never was a log, as opposed to a log that is damaged."""


class Log(Protocol):
    """One input file, already decompressed and decoded."""

    @property
    def path(self) -> Path: ...

    @property
    def stem(self) -> str:
        """The file's name without endings such as `.traj.json.gz`."""

    @property
    def document(self) -> Any:
        """The file's one JSON value. None for JSON Lines of several records, and for a zip."""

    @property
    def head(self) -> list[dict[str, Any]]:
        """For detection: the first objects among `records()`."""

    @property
    def container(self) -> str | None:
        """By the file's first bytes: "zip", "sqlite", "parquet", a compression's name, or None."""

    def records(self) -> Iterator[Any]:
        """A list's items, a lone object, Parquet rows or JSON lines. A torn line is warned of and passed over."""

    def members(self) -> dict[str, Callable[[], Any]]:
        """A zip's JSON entries by name, each read when called."""

    def rows(self, sql: str, *parameters: Any) -> list[dict[str, Any]]:
        """Queries an SQLite file, without changing it."""

    def text(self) -> str:
        """The whole file, for one that is not JSON."""

    def follow(self, relative: str, *, own: bool = True) -> "Log | None":
        """Another file, relative to this one's folder. None when it is missing or outside the imported folder.

        With `own`, it is a part of this run, and is not imported by itself.
        """

    def glob(self, pattern: str) -> list[str]:
        """Sorted names for `follow`. A repeated import reads the log again when they, or the files followed, change."""

    def warn(self, message: str) -> None: ...

    def unknown_record(self, kind: str, record: Any = None) -> None:
        """Reports a record that the reader passes over. If it looks like a call, the next trial gets a gap."""


class PublishedLabel(Struct, frozen=True):
    """A label that the log's authors shipped with it."""

    reviewer: str
    cause: str
    step: int | None = None
    agent: str | None = None
    note: str = ""


class ParsedTrial(Struct):
    """One run, as a reader yields it."""

    # From Started to Ended, with plain strings. Nothing here may depend on the file's name or place.
    events: list[TrialEvent]
    outcome: Outcome | None = None
    labels: list[PublishedLabel] = []
    # What only the names of files and folders tell. They apply where Started has none.
    task_from_path: str | None = None
    run_from_path: str | None = None


class ParsedGrade(Struct, frozen=True):
    """A grader's word on a task, from a report that holds no trial."""

    task: str
    outcome: Outcome


class Format(Struct, frozen=True):
    """`detect` says whether a file is in the format, and `read` yields its trials."""

    name: str
    detect: Callable[[Log], bool]
    read: Callable[[Log], Iterable[ParsedTrial | ParsedGrade]]


def each_trial(items: Iterable[T], read: Callable[[T], ParsedTrial | None]) -> Iterator[ParsedTrial]:
    """Reads a file of many trials, so that a malformed one costs only itself. The error comes after the last."""
    first, failures = "", 0
    for number, item in enumerate(items, 1):
        try:
            trial = read(item)
        except Exception as error:
            cause = error if isinstance(error, LogError) else f"{type(error).__name__}: {error}"
            first, failures = first or f"its trial {number} could not be read ({cause})", failures + 1
        else:
            if trial is not None:
                yield trial
    if failures:
        raise LogError(first + (f", and neither could {failures - 1:,} more" if failures > 1 else ""))
