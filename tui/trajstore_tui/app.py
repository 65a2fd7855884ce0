"""Opens the store and wires the screens together."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from textual import events
from textual.app import SystemCommand
from textual.screen import Screen

from trajstore_tui.keys import commands
from trajstore_tui.screens.notice import NoticeScreen
from trajstore_tui.source import Opener, Source, SourceError
from trajstore_tui.typeahead import TypeaheadApp
from trajstore_tui.workbench.screen import Workbench
from trajstore_tui.workbench.syncing import POLL_SECONDS

# An opening that takes longer shows its progress.
_QUICK_OPENING_SECONDS = 1
_FAILED = "The review cannot begin"
_EMPTY = """Fill it from another terminal, and the trials will appear here:

  trajstore import STORE LOGS...   other tools' logs
  trajstore demo STORE             example trials"""


class ReviewApp(TypeaheadApp):
    TITLE = "trajstore"
    CSS_PATH = Path(__file__).with_suffix(".tcss")

    def __init__(self, opener: Opener) -> None:
        super().__init__()
        # The stock light theme's yellows are too pale to read.
        light = self.available_themes["textual-light"]
        self.register_theme(
            replace(light, background="#fafafa", warning="#b36b00", accent="#b34d00", success="#1a8a44")
        )
        self._opener = opener
        self._progress = ""
        self._closing_down = False
        # Typed while the store opens. None once it has opened or failed to.
        self._early_keys: list[events.Key] | None = []
        self.workbench: Workbench | None = None
        # Why the store could not be opened.
        self.failure: SourceError | None = None

    async def on_mount(self) -> None:
        opening = asyncio.create_task(asyncio.to_thread(self._open))
        await asyncio.wait([opening], timeout=_QUICK_OPENING_SECONDS)
        source = opening.result() if opening.done() else None
        is_empty = await asyncio.to_thread(source.is_empty) if source else True
        if source and not is_empty:
            await self._review(source)
        else:
            notice = NoticeScreen()
            await self.push_screen(notice)
            self.run_worker(partial(self._wait, opening, notice))  # type: ignore[arg-type]

    def holds_back(self, key: events.Key) -> bool:
        """Were only the later keys of a burst taken, its digit could label another trial or step."""
        if self._early_keys is None or key.key in ("ctrl+c", "ctrl+q"):
            return False
        if key.key == "q" and not any(early.key.isdecimal() for early in self._early_keys):
            return False
        self._early_keys.append(key)
        return True

    async def ready_for_keys(self) -> None:
        if self.workbench:
            await self.workbench.wholly_listed.wait()

    def on_unmount(self) -> None:
        self._closing_down = True

    async def action_quit(self) -> None:
        if self.workbench:
            await asyncio.to_thread(self.workbench.source.remember, self.workbench.place)
        self.exit()

    async def action_help_quit(self) -> None:  # type: ignore[override]
        """Ctrl+C quits, as it does elsewhere. Every label is already stored."""
        await self.action_quit()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if screen is self.workbench:
            for key in commands():
                yield SystemCommand(
                    key.does, f"Key: {key.shown}".replace("[", r"\["), partial(self.run_action, key.action, screen)
                )
        yield SystemCommand("Theme", "Choose from all themes", self.action_change_theme)

    def _open(self) -> Source | None:
        def progress(done: int, total: int) -> None:
            if self._closing_down:
                raise SourceError("The opening was stopped.")
            self._progress = f"Judging new trials: {done:,} of {total:,}. This is done once."

        try:
            return self._opener(progress)
        except SourceError as error:
            self.failure = None if self._closing_down else error
            return None

    async def _wait(self, opening: "asyncio.Task[Source | None]", notice: NoticeScreen) -> None:
        while not opening.done():
            notice.show("Opening the store", self._progress)
            await asyncio.wait([opening], timeout=0.2)
        try:
            if source := opening.result():
                while await asyncio.to_thread(source.is_empty):
                    self._early_keys = None
                    notice.show(f"{source.name} holds no trials yet", _EMPTY)
                    await asyncio.sleep(POLL_SECONDS)
                    await asyncio.to_thread(source.refresh)
                self.call_later(self._review, source)
        except SourceError as error:
            self.failure = error
        if self.failure:
            self._early_keys = None
            notice.show(_FAILED, str(self.failure))

    async def _review(self, source: Source) -> None:
        if source.place.theme in self.available_themes:
            self.theme = source.place.theme or self.theme
        self.workbench = Workbench(source)
        early_keys, self._early_keys = self._early_keys or [], None
        await self.push_screen(self.workbench)
        try:
            await self.workbench.begin()
        except SourceError as error:
            self.failure, self.workbench, notice = error, None, NoticeScreen()
            await self.push_screen(notice)
            notice.show(_FAILED, str(error))
        else:
            for key in early_keys:
                await self.on_event(key)
