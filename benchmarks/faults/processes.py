"""Faults of the processes that write: kills, a full disk, Ctrl-C, and a race to create the store."""

import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks.faults import Outcome
from benchmarks.faults.children import words
from benchmarks.scale import write_small_logs
from trajstore.base.errors import TrajstoreError
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore.verification.stores import verify_stores

_AT_ONCE = 8
_KILLS_PER_STORE = 100
_LONGEST_LIFE = 0.3
_LOGS = 600
_PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}


def kills(folder: Path, count: int, chance: random.Random) -> Outcome:
    """Eight writers at a time are each killed at a random moment of their work; one in four, of their start."""
    outcome = Outcome()
    for first in range(0, count, _KILLS_PER_STORE):
        db = folder / f"kills-{first}.db"
        lives = [chance.uniform(0, _LONGEST_LIFE) for _ in range(min(_KILLS_PER_STORE, count - first))]
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            ending = [threads.submit(_killed, db, life, number % 4 > 0) for number, life in enumerate(lives)]
            while not db.exists() and not all(future.done() for future in ending):
                time.sleep(0.01)
            reader = _start("read", db)
        passes, errors = _kill(reader, 0, True)
        outcome.require(not errors, f"the reader failed: {errors}")
        outcome.counts.update({"kills": len(lives), "verifications beside the writers": passes.count("verified")})
        for _, errors in (future.result() for future in ending):
            outcome.require(not errors, f"a writer failed: {errors}")
        _check(db, [future.result()[0] for future in ending], outcome)
    return outcome


def full_disks(folder: Path, count: int, chance: random.Random) -> Outcome:
    """A writer records until its files reach a random size. Every other one begins with no store."""
    outcome = Outcome()
    for number in range(count):
        db = folder / f"full-{number}.db"
        earlier = [_start("create", db).communicate()[0].decode()] if number % 2 == 0 else []
        acknowledged, errors = map(bytes.decode, _start("fill", db, int(2 ** chance.uniform(12, 21))).communicate())
        clear = errors.startswith(f"error: {db}") and "damaged" not in errors and errors.count("\n") == 1
        outcome.require(clear, f"a full disk gave no clear error: {errors}")
        outcome.counts["full disks"] += 1
        # Once there is room again, the store takes more.
        _check(db, [*earlier, acknowledged, _start("create", db).communicate()[0].decode()], outcome)
    return outcome


def creations(folder: Path, count: int, chance: random.Random) -> Outcome:
    """Eight processes are let go at once on a store that does not exist."""
    outcome = Outcome()
    for number in range(count):
        db = folder / f"new-{number}.db"
        racers = [_start("create", db, wait=False) for _ in range(_AT_ONCE)]
        for racer in racers:
            racer.stdout.readline()
        for racer in chance.sample(racers, len(racers)):
            racer.stdin.close()
            racer.stdin = None
        results = [racer.communicate() for racer in racers]
        outcome.require(not any(racer.returncode for racer in racers), f"a creator failed: {[r[1] for r in results]}")
        outcome.require(not Path(f"{db}-wal").exists(), f"{db.name}: the closed store is not one file")
        outcome.counts["races"] += 1
        _check(db, [output.decode() for output, _ in results], outcome)
    return outcome


def interrupts(folder: Path, count: int, chance: random.Random) -> Outcome:
    """Ctrl-C at a random moment of an import, every other time with --jobs 2. A second import then completes it."""
    outcome, logs = Outcome(), folder / "logs"
    write_small_logs(logs, _LOGS)
    began = time.monotonic()
    _import(folder / "whole.db", logs).communicate()
    seconds, expected = time.monotonic() - began, verify_stores([folder / "whole.db"]).trials
    for number in range(count):
        db = folder / f"interrupted-{number}.db"
        earlier = _start("create", db).communicate()[0].decode()
        importer = _import(db, logs, "--jobs", str(1 + number % 2))
        while not Path(f"{db}-wal").exists() and importer.poll() is None:
            time.sleep(0.002)
        time.sleep(chance.uniform(0, seconds * 0.7))
        with suppress(ProcessLookupError):
            # As a terminal does: to the importer and its workers, which are a process group of their own.
            os.killpg(importer.pid, signal.SIGINT)
        errors = importer.communicate()[1].decode()
        outcome.require("Traceback" not in errors, f"Ctrl-C gave a traceback: {errors[-1500:]}")
        outcome.counts["interrupted" if importer.returncode == 130 else "already done"] += 1
        _check(db, [earlier], outcome)
        _import(db, logs).communicate()
        imported = [trial for trial in verify_stores([db]).trials if trial.task != "faults"]
        outcome.require(imported == expected, f"{db.name}: importing again did not give the whole")
    return outcome


def _import(db: Path, logs: Path, *options: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "trajstore", "import", db, logs, *options]
    # A shell's background job ignores Ctrl-C, and so would its children.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(command, start_new_session=True, **_PIPES)
    finally:
        signal.signal(signal.SIGINT, before)


def _start(role: str, *arguments: object, wait: bool = True) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "benchmarks.faults.children", role, *map(str, arguments)]
    child = subprocess.Popen(command, cwd=Path(__file__).parents[2], **_PIPES)
    if wait:
        child.stdout.readline()
    return child


def _kill(child: subprocess.Popen[bytes], life: float, at_work: bool) -> tuple[str, str]:
    """With `at_work`, its life is counted from its first acknowledgement."""
    first = child.stdout.readline() if at_work else b""
    time.sleep(life)
    child.kill()
    output, errors = child.communicate()
    return (first + output).decode(), errors.decode()


def _killed(db: Path, life: float, at_work: bool) -> tuple[str, str]:
    return _kill(_start("write", db), life, at_work)


def _check(db: Path, outputs: Iterable[str], outcome: Outcome) -> None:
    """The store verifies, and holds every step that a writer acknowledged, word for word."""
    latest = {trial: int(step) for output in outputs for trial, step in map(str.split, output.splitlines())}
    outcome.counts["acknowledged events"] += sum(latest.values())
    try:
        problems = verify_stores([db]).integrity.problems
        outcome.require(not problems, f"{db.name} does not verify: {problems[:3]}")
        with Database(db) as database:
            for trial_id, steps in latest.items():
                trial = load_trial(database, trial_id)
                stored = [trial.text(step.decision.text) for step in trial.steps[:steps]]
                expected = [words(trial_id, step) for step in range(1, steps + 1)]
                outcome.require(stored == expected, f"{db.name}: {trial_id} lost an acknowledged event")
    except TrajstoreError as error:
        outcome.failures.append(str(error))
