"""Import, append, verify, size and start-up, beside the peers."""

import io
import json
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from itertools import count
from pathlib import Path

import msgspec
from inspect_ai.log import read_eval_log

from benchmarks import peers
from benchmarks.conversations import record_hashed, whole_events
from benchmarks.measure import BARE_PYTHON, TRAJSTORE, Figure, run_quietly, side_by_side
from trajstore.cli.scan import scan_command
from trajstore.importing.pipeline import import_logs
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore.verification.stores import verify_stores

# A commit for each event waits for the disk each time, so it gets fewer trials.
_TRIALS_COMMITTED_PER_EVENT = 25


def run(workdir: Path, quick: bool, logs: Path) -> list[Figure]:
    repeats = 3 if quick else 7
    fresh = (workdir / f"{number}.db" for number in count())
    imported, hashed = workdir / "imported.db", workdir / "hashed.db"
    _import(imported, logs)
    record_hashed(imported, hashed, workdir / "workspace")
    ours, bare = side_by_side(
        lambda: run_quietly([TRAJSTORE, "--help"]), lambda: run_quietly(BARE_PYTHON), repeats=3 * repeats
    )
    return [
        *_hashed_trials(hashed, fresh, repeats),
        _without_required_checks(imported, workdir, fresh, repeats),
        *_logs(logs, imported, workdir / "peer.eval", fresh, repeats),
        Figure("trajstore --help", "bare Python start", ours / bare, 6, detail=_both(ours, bare)),
    ]


def _hashed_trials(hashed: Path, fresh: Iterator[Path], repeats: int) -> Iterator[Figure]:
    trials = whole_events(hashed)
    plain = [msgspec.to_builtins(events) for events in trials.values()]
    for per_event, limit in ((True, _TRIALS_COMMITTED_PER_EVENT), (False, len(trials))):
        ours, theirs = side_by_side(
            lambda limit=limit, each=per_event: _append(next(fresh), list(trials.items())[:limit], per_event=each),
            lambda limit=limit, each=per_event: peers.eventsourcing_append(next(fresh), plain[:limit], per_event=each),
            repeats=repeats,
        )
        work = f"append, a commit per {'event' if per_event else 'trial'}"
        detail = f"{sum(map(len, plain[:limit])):,} events, {_both(ours, theirs)}"
        yield Figure(work, "eventsourcing", theirs / ours, 2, faster=True, detail=detail)

    peer_db, peer_log = next(fresh), hashed.with_name("peer.eval")
    ids = peers.eventsourcing_append(peer_db, plain, per_event=False)
    with Database(hashed) as database:
        peers.write_inspect_log(peer_log, [load_trial(database, trial) for trial in trials])
    verified = verify_stores([hashed])
    assert verified.integrity.ok and verified.integrity.events == peers.eventsourcing_replay(peer_db, ids)
    ours, *others = side_by_side(
        lambda: verify_stores([hashed]),
        lambda: peers.eventsourcing_replay(peer_db, ids),
        lambda: read_eval_log(str(peer_log)),
        repeats=repeats,
    )
    for name, theirs in zip(("eventsourcing replay", "Inspect read_eval_log"), others, strict=True):
        yield Figure("verify, hashed", name, theirs / ours, 3, faster=True, detail=_both(ours, theirs))


def _without_required_checks(imported: Path, workdir: Path, fresh: Iterator[Path], repeats: int) -> Figure:
    """Then the checks must be found by reading the commands."""
    hashed, peer_db = next(fresh), next(fresh)
    record_hashed(imported, hashed, workdir / "unchecked", checks=())
    plain = [msgspec.to_builtins(events) for events in whole_events(hashed).values()]
    ids = peers.eventsourcing_append(peer_db, plain, per_event=False)
    ours, theirs = side_by_side(
        lambda: verify_stores([hashed]), lambda: peers.eventsourcing_replay(peer_db, ids), repeats=repeats
    )
    work = "verify, hashed, no required checks"
    return Figure(work, "eventsourcing replay", theirs / ours, 2.5, faster=True, detail=_both(ours, theirs))


def _logs(logs: Path, imported: Path, peer_log: Path, fresh: Iterator[Path], repeats: int) -> Iterator[Figure]:
    files = [path for path in sorted(logs.rglob("*")) if path.is_file()]
    importing, again, verifying, scanning, loading = side_by_side(
        lambda: _import(next(fresh), logs),
        lambda: _import(imported, logs),
        lambda: verify_stores([imported]),
        lambda: _scan(imported),
        lambda: list(map(_load, files)),
        repeats=repeats,
    )
    yield Figure("import", "json.load", importing / loading, 5, detail=_both(importing, loading))
    yield Figure("import again", "the first import", again / importing, 0.15, detail=_both(again, importing))
    yield Figure("verify, inferred", "json.load", verifying / loading, 5, detail=_both(verifying, loading))
    yield Figure("scan", "verify, inferred", scanning / verifying, 2, detail=_both(scanning, verifying))
    source = sum(path.stat().st_size for path in files)
    for work, path, target in (("store size", imported, 0.4), ("size of Inspect's .eval", peer_log, None)):
        size = path.stat().st_size
        yield Figure(
            work, "the source files", size / source, target, detail=f"{size / 1e6:.1f} of {source / 1e6:.1f} MB"
        )


def _append(db: Path, trials: list, *, per_event: bool) -> None:
    with Database(db, create=True) as database:
        for stream, events in trials:
            for batch in [[event] for event in events] if per_event else [events]:
                database.append(stream, batch)


def _import(db: Path, logs: Path) -> None:
    with Database(db, create=True) as database:
        import_logs(database, [logs])


def _scan(db: Path) -> None:
    with redirect_stdout(io.StringIO()), suppress(SystemExit):
        scan_command([str(db), "--json"])


def _load(path: Path) -> object:
    """A file that is not one JSON value is read as JSON Lines. What is neither costs the peer only the attempt."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        try:
            return [json.loads(line) for line in file if line.strip()] if path.suffix == ".jsonl" else json.load(file)
        except ValueError:
            return None


def _both(ours: float, theirs: float) -> str:
    return f"{ours * 1000:,.0f} against {theirs * 1000:,.0f} ms"
