"""Runs the real app on a real store, and reads its screen as text."""

import asyncio
from contextlib import ExitStack, asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from trajstore.cli.tui_source import ReviewOptions, StoreSource
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore.store.streams import random_id
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Call, Decision, Ended, Result, Started
from trajstore_tui.app import ReviewApp
from trajstore_tui.background import LatestJob

NAMED = {"enter", "escape", "tab", "space", "backspace", "up", "down", "left", "right", "pagedown", "pageup"}


class Terminal:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def bench(self):
        return self.app.workbench

    @property
    def place(self):
        """The open trial's task, and the cursor's step."""
        return self.bench.trial.trial.task, self.bench.trial.steps.cursor

    @property
    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()) + "\n"

    async def type(self, *keys):
        """All at once, as a paste or a slow connection delivers them. A word that names no key is spelt out."""
        for word in keys:
            if word in NAMED or word.startswith("ctrl+"):
                self.app.post_message(events.Key(word, " " if word == "space" else None))
            else:
                for character in word:
                    self.app.post_message(events.Key(_character_to_key(character), character))
        await self.settle()

    async def settle(self):
        """Until every key has been taken, and what it asked for has been loaded and drawn."""
        for _ in range(2):
            await self._reached(self.app.call_later)
            if self.app.return_code is not None:
                return
            await self.app.ready_for_keys()
            for node in self.app.screen.walk_children(with_self=True):
                for job in vars(node).values():
                    if isinstance(job, LatestJob):
                        await job.wait()
            await self._reached(self.app.screen.call_after_refresh)
        await self.pilot.pause(0)

    async def _reached(self, call):
        reached = asyncio.Event()
        if call(reached.set):
            async with asyncio.timeout(60):
                while not reached.is_set() and self.app.return_code is None:
                    await asyncio.sleep(0.002)

    async def sees(self, text):
        await self.until(lambda: text in self.text, f"{text!r} never appeared")

    async def until(self, holds, otherwise="it never happened"):
        for _ in range(1200):
            if holds():
                return
            await self.pilot.pause(0.05)
        raise AssertionError(f"{otherwise} in:\n{self.text}")


@asynccontextmanager
async def terminal(db, size=(80, 24), reviewer="first", source=StoreSource, wait=True, **options):
    with ExitStack() as closing:
        app = ReviewApp(lambda progress: source(ReviewOptions(db, reviewer, **options), closing, progress))
        async with app.run_test(size=size, notifications=True) as pilot:
            opened = Terminal(app, pilot)
            if wait:
                await opened.until(lambda: app.workbench or app.opening.failure or "holds no trials" in opened.text)
                await opened.settle()
            yield opened


def stored_labels(db):
    """(task, reviewer, cause, step) of each label that stands."""
    with Database(db) as database, Catalog(database) as catalog:
        return [(catalog.row(each.trial).task, each.reviewer, each.cause, each.step) for each in catalog.labels()]


def add_trial(db, task, *events, ended=True, **started):
    """A trial of exactly these events, as an importer would store it. Returns its id."""
    trial = random_id()
    with Database(db, create=True) as database:
        database.append(trial, [Started(task, **started), *events, *[Ended("finished")] * ended])
    return trial


def shell_step(command, output="", exit_code=0, words="", **decision):
    return [
        Decision(words, **decision),
        Call(command, "bash", (Shell(command),), agent=decision.get("agent")),
        Result(command, "error" if exit_code else "ok", output, exit_code),
    ]
