"""`trajstore import`: finds logs, has them prepared, and stores whole trials in batches."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from trajstore.base.errors import TrajstoreError
from trajstore.base.parallel import Workers
from trajstore.importing.account import Account, Skipped
from trajstore.importing.discovery import FoundFile, LogFolder, discover, require_existing
from trajstore.importing.grader_reports import GraderReports
from trajstore.importing.inventory import Entry, Inventory
from trajstore.importing.preparing import FileRead, Options, PreparedTrial, prepare
from trajstore.importing.read_cache import ReadCache
from trajstore.importing.storing import Writer
from trajstore.store.database import Database
from trajstore_replay.text.display import counted
from trajstore_schemas.provenance import Reported

# A transaction ends at whichever comes first. The write lock is not held while files are parsed.
_BATCH_EVENTS = 20_000
_BATCH_SECONDS = 1
# A worker hands back all of a file's trials at once, so larger files are streamed by the parent.
_WORKER_BYTES = 16 << 20
_COMPRESSED_FACTOR = 10
_FILES_PER_TASK = 8

Prepared = Iterable[PreparedTrial | FileRead]


def import_logs(
    database: Database,
    paths: Sequence[Path | LogFolder],
    *,
    run: str | None = None,
    options: Options = Options(),  # noqa: B008
    workers: Workers | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Account:
    """`progress` is told the bytes done and the total."""
    require_existing(paths)
    job = _Import(database, run, options)
    sources = job.changed(discover(paths, job.account.skipped))
    done, total = 0, sum(source.size for source in sources)
    for source, prepared in _prepared(sources, options, workers or Workers()):
        for offset in job.add(source, prepared):
            progress(done + min(offset, source.size), total)
        done += source.size
        progress(done, total)
    return job.finish()


def _prepared(sources: list[FoundFile], options: Options, workers: Workers) -> Iterator[tuple[FoundFile, Prepared]]:
    groups = [sources[start : start + _FILES_PER_TASK] for start in range(0, len(sources), _FILES_PER_TASK)]
    results = workers.map(partial(_prepare_small, options, 0 if workers.serial else _WORKER_BYTES), groups)
    for group, ready in zip(groups, results, strict=True):
        for source, prepared in zip(group, ready, strict=True):
            yield source, prepared or prepare(source, options)


def _prepare_small(options: Options, limit: int, sources: list[FoundFile]) -> list[Prepared | None]:
    def weight(source: FoundFile) -> int:
        return source.size * (1 if source.path.suffix in (".json", ".jsonl", ".traj") else _COMPRESSED_FACTOR)

    return [list(prepare(source, options)) if weight(source) < limit else None for source in sources]


class _Import:
    def __init__(self, database: Database, run: str | None, options: Options) -> None:
        self.account = Account()
        self._database = database
        self._run = run
        self._ledger = Inventory(database)
        self._writer = Writer(database, self._ledger, self.account, run)
        self._batch: list[PreparedTrial] = []
        self._batch_events = 0
        self._batch_began = time.monotonic()
        self._followed: set[str] = set()
        self._masker = options.masker()
        self._cache = ReadCache(database.path, options)
        self._reads: list[tuple[FoundFile, FileRead]] = []
        # By file: the trials that stand for it. By reason: the first file with that gap, and the trials that have it.
        self._trials: dict[str, list[str]] = defaultdict(list)
        self._gaps: dict[str, tuple[Path, int]] = {}
        self._reports: list[Reported] = []
        self._exports: list[Path] = []

    def changed(self, sources: list[FoundFile]) -> list[FoundFile]:
        """Accounts for the files that gave trials of this store and are still as they were. Returns the others."""
        others = []
        for source in sources:
            path = str(source.path)
            if path in self._followed:
                continue
            known = self._cache.unchanged(source)
            entries = [self._ledger.trials.get(trial) for trial in known.trials] if known else []
            if known is None or not all(map(self._stands, entries)):
                others.append(source)
                continue
            for entry in filter(None, entries):
                entry.seen_at = path
            self.account.unchanged += len(entries)
            self._account_for(source, FileRead(known.findings, known.format, trials=len(entries)))
        return [source for source in others if str(source.path) not in self._followed]

    def _stands(self, entry: Entry | None) -> bool:
        return entry is not None and entry.superseded_by is None and self._run in (None, entry.run)

    def add(self, source: FoundFile, prepared: Prepared) -> Iterator[int]:
        """Yields the offset reached in the file whenever a batch has been stored."""
        if str(source.path) in self._followed:
            return
        for item in prepared:
            if isinstance(item, FileRead):
                self._account_for(source, item)
                self._reads.append((source, item))
                continue
            self._batch.append(item)
            self._batch_events += len(item.packed.bodies)
            if self._batch_events > _BATCH_EVENTS or time.monotonic() - self._batch_began > _BATCH_SECONDS:
                self._flush()
                yield item.offset

    def finish(self) -> Account:
        account = self.account
        self._flush()
        self._writer.finish()
        for source, read in self._reads:
            self._cache.note(source, read, self._trials[str(source.path)])
        self._cache.save()
        if self._reports or self._ledger.reports:
            with self._database.transaction():
                GraderReports(self._database, self._ledger, account).attach(self._reports, self._run)
        for path in self._exports:
            self._copy_export(path)
        account.reports = len(self._reports)
        account.skipped = [file for file in account.skipped if file.failed or file.path not in self._followed]
        for reason, (first, trials) in self._gaps.items():
            others = f" (and {counted(trials - 1, 'more trial')})" if trials > 1 else ""
            account.warnings.append(f"{first}{others}: {reason}, so the verdict on any claim is unknown")
        for name, kinds in account.unknown_records.items():
            listed = ", ".join(f"{kind[:60]} ({count})" for kind, count in Counter(kinds).most_common(20))
            account.warnings.append(f"{name}: records of unknown types were skipped: {listed}")
        return account

    def _copy_export(self, path: Path) -> None:
        """An export keeps its hashes, so nothing in it can be renamed or masked."""
        from trajstore.importing.own_exports import import_export

        account = self.account
        try:
            imported, unchanged = import_export(self._database, path, self._masker)
        except TrajstoreError as error:
            account.skipped.append(Skipped(str(path), str(error).removeprefix(f"{path}: ")))
            return
        account.imported += imported
        account.unchanged += unchanged
        if imported:
            account.formats["export"] = account.formats.get("export", 0) + imported
        if self._run:
            account.warnings.append(f"{path}: the trials of an export keep their runs; --run was not applied")

    def _flush(self) -> None:
        if self._batch:
            with self._database.transaction():
                for trial in self._batch:
                    self._trials[trial.path].append(self._writer.store(trial))
        self._batch, self._batch_events, self._batch_began = [], 0, time.monotonic()

    def _account_for(self, source: FoundFile, read: FileRead) -> None:
        account, findings = self.account, read.findings
        account.warnings += findings.warnings
        if read.format and findings.unknown_records:
            known = account.unknown_records.get(read.format, {})
            account.unknown_records[read.format] = dict(Counter(findings.unknown_records) + Counter(known))
        for reason, trials in findings.gaps.items():
            first, so_far = self._gaps.get(reason, (source.path, 0))
            self._gaps[reason] = first, so_far + trials
        if read.is_export:
            self._exports.append(source.path)
        if read.outcomes:
            self._reports.append(Reported(str(source.path), read.sha256, time.time(), read.outcomes))
        if read.trials or not read.problem:
            self._followed.update(findings.followed)
        if read.problem:
            reason = f"read only in part: {read.problem}" if read.trials else read.problem
            account.skipped.append(Skipped(str(source.path), reason, source.named or not read.never_a_log))
