"""What an import did with everything that it was given."""

from msgspec import Struct


class Skipped(Struct, frozen=True):
    path: str
    reason: str
    # False for a file in a folder that never was a log, such as a README.
    failed: bool = True


class FoundLogs(Struct, frozen=True):
    """What `--local` found in one agent's folder."""

    agent: str
    folder: str
    files: int


class Account(Struct):
    # Counts of trials.
    imported: int = 0
    unchanged: int = 0
    skipped: list[Skipped] = []
    warnings: list[str] = []
    # Earlier imports that a new trial takes the place of.
    superseded: int = 0
    # Trials that a grader's report gave an outcome, and the reports read.
    graded: int = 0
    reports: int = 0
    masked: int = 0
    # Imported trials, by format and by run.
    formats: dict[str, int] = {}
    runs: dict[str, int] = {}
    # format -> record type -> count
    unknown_records: dict[str, dict[str, int]] = {}
    found: list[FoundLogs] = []

    @property
    def ok(self) -> bool:
        """Something was read, and no log was left unread."""
        return bool(self.imported or self.unchanged or self.reports) and not any(file.failed for file in self.skipped)
