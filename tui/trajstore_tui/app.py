"""Wires the screens together."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import SystemCommand
from textual.screen import Screen

from trajstore_tui.keys import commands
from trajstore_tui.screens.opening import OpeningScreen
from trajstore_tui.source import Opener, SourceError
from trajstore_tui.typeahead import TypeaheadApp
from trajstore_tui.workbench.screen import Workbench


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
        self.opening = OpeningScreen(opener)
        self.workbench: Workbench | None = None

    def get_default_screen(self) -> Screen[None]:
        return self.opening

    def on_opening_screen_stalled(self) -> None:
        self.held_keys = None

    async def on_opening_screen_opened(self, opened: OpeningScreen.Opened) -> None:
        early_keys, self.held_keys = self.held_keys or [], None
        self.workbench = Workbench(opened.source)
        await self.push_screen(self.workbench)
        try:
            await self.workbench.begin()
        except SourceError as error:
            self.workbench = None
            await self.pop_screen()
            self.opening.fail(error)
        else:
            for key in early_keys:
                await self.on_event(key)

    async def ready_for_keys(self) -> None:
        await super().ready_for_keys()
        if self.workbench:
            await self.workbench.ready_for_keys()

    async def action_quit(self) -> None:
        if self.workbench:
            await self.workbench.remember()
        self.exit()

    async def action_help_quit(self) -> None:  # type: ignore[override]
        """Ctrl+C quits, as it does elsewhere. Every label is already stored."""
        await self.action_quit()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if screen is self.workbench:
            for key in commands():
                run = partial(self.run_action, key.bound_action, screen)
                yield SystemCommand(key.does, f"Key: {key.shown}".replace("[", r"\["), run)
        yield SystemCommand("Theme", "Choose from all themes", self.action_change_theme)
