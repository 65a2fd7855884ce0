"""The review terminal on large stores, trials and outputs, against small ones. Imports are not counted."""

import asyncio
import gc
import statistics
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from random import Random

from textual import events

from benchmarks.measure import Figure
from trajstore.cli.tui_source import ReviewOptions, StoreSource
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Call, Decision, Ended, Result, Started
from trajstore_tui.app import ReviewApp
from trajstore_tui.source import Place

_SIZE = (200, 50)
_LINE = "tests/test_pricing.py::test_case_{:07} PASSED [100%]\n"
# A small trial and a small output still fill the screen, so that both sides draw as much.
_SMALL = 60


def run(workdir: Path, quick: bool) -> list[Figure]:
    trials, repeats = (5_000, 3) if quick else (100_000, 5)
    few, many = _store(workdir / "few.db", trials=10), _store(workdir / "many.db", trials=trials)
    small, long = _store(workdir / "small.db", steps=_SMALL), _store(workdir / "long.db", steps=10_000)
    large = _store(workdir / "large.db", steps=_SMALL, second_output=5_000_000 // len(_LINE.format(0)))
    cases = [
        (f"first paint with {trials:,} trials", "10 trials", _first_paint, (many, few)),
        (f"first paint, resuming at the last of {trials:,} trials", "10 trials", _resumed_paint, (many, few)),
        (f"all {trials:,} trials listed and the first one shown", "10 trials", _ready, (many, few)),
        ("a key on a 10,000-step trial", f"{_SMALL} steps", _keys(["enter", "G"], "kj"), (long, small)),
        ("a key onto a 5 MB output", "3 kB", _keys(["enter", "g", "j"], "jk", timed="j"), (large, small)),
        ("a key in a 5 MB output, unfolded", "3 kB", _keys(["enter", *"gjjz", "enter", "G"], "kj"), (large, small)),
    ]
    figures = []
    for work, against, measure, stores in cases:
        rounds = [[asyncio.run(measure(db)) for db in stores] for _ in range(repeats)]
        ours, base = map(statistics.median, zip(*rounds, strict=True))
        detail = f"{ours * 1000:.0f} ms against {base * 1000:.0f} ms"
        figures.append(Figure(f"UI: {work}", against, ours / base, None if measure is _ready else 2, detail=detail))
    return figures


def _store(db: Path, trials: int = 1, steps: int = 1, second_output: int = _SMALL) -> Path:
    """Already indexed, as a store is from its second opening on."""
    random = Random(0)
    with Database(db, create=True) as database:
        with database.transaction():
            for number in range(trials):
                recorded = [Started(f"task-{number}", f"run-{number % 4}", goal="Repair the fee.")]
                for step in range(1, steps + 1):
                    lines = second_output if step == 2 else _SMALL * (steps > 1)
                    recorded += [
                        Decision(f"Look at part {step}."),
                        Call(str(step), "bash", (Shell(f"cat log-{step}.txt"),)),
                        Result(str(step), output="".join(map(_LINE.format, range(lines))), exit_code=0),
                    ]
                database.append(random.randbytes(16).hex(), [*recorded, Ended("finished")])
        Catalog(database).close()
    return db


class _Watched(ReviewApp):
    first_paint: float | None = None

    def post_display_hook(self) -> None:
        trials = self.workbench and self.workbench.trials
        if self.first_paint is None and not self._batch_count and trials and trials.size and trials.count:
            self.first_paint = time.process_time()


@asynccontextmanager
async def _running(db: Path, reviewer: str = "") -> AsyncIterator[_Watched]:
    """A new reviewer, unless one is named, has no remembered place."""
    with ExitStack() as closing:
        app = _Watched(lambda progress: StoreSource(ReviewOptions(db, reviewer or str(time.time())), closing, progress))
        async with app.run_test(size=_SIZE):
            async with asyncio.timeout(120):
                while app.workbench is None:
                    await asyncio.sleep(0.05)
            await _painted(app)
            yield app


async def _painted(app: ReviewApp) -> None:
    """Until the list, the trial and the step's text have all loaded and been drawn."""
    taken, drawn = asyncio.Event(), asyncio.Event()
    app.call_later(taken.set)
    await taken.wait()
    await app.ready_for_keys()
    await app.workbench.trial.job.wait()
    await app.workbench.trial.detail.job.wait()
    app.workbench.call_after_refresh(drawn.set)
    await drawn.wait()


async def _first_paint(db: Path, reviewer: str = "") -> float:
    gc.collect()
    before = time.process_time()
    async with _running(db, reviewer) as app:
        return app.first_paint - before


async def _resumed_paint(db: Path) -> float:
    with ExitStack() as closing:
        source = StoreSource(ReviewOptions(db, "returning"), closing)
        source.remember(Place(trial=source.queue()[-1]))
    return await _first_paint(db, source.reviewer)


async def _ready(db: Path) -> float:
    gc.collect()
    before = time.process_time()
    async with _running(db):
        return time.process_time() - before


def _keys(setting_up: list[str], cycle: str, timed: str = ""):
    async def press(app: ReviewApp, key: str) -> float:
        before = time.process_time()
        app.post_message(events.Key(key, None))
        await _painted(app)
        return time.process_time() - before

    async def measure(db: Path) -> float:
        async with _running(db) as app:
            for key in setting_up:
                await press(app, key)
            times = [(key, await press(app, key)) for key in cycle * 10]
        return statistics.median(seconds for key, seconds in times if key in (timed or cycle))

    return measure
