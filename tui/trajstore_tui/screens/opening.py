"""Opens the store, and meanwhile stands in for the trials: progress, or why there are none."""

import asyncio
from dataclasses import dataclass
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from trajstore_tui.source import POLL_SECONDS, Opener, Source, SourceError
from trajstore_tui.styled_text import content

_EMPTY = """Fill it from another terminal, and the trials will appear here:

  trajstore import STORE LOGS...   other tools' logs
  trajstore demo STORE             example trials"""


class OpeningScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,escape", "app.quit")]

    @dataclass
    class Opened(Message):
        source: Source

    class Stalled(Message):
        """There is nothing to review, at least for now."""

    def __init__(self, opener: Opener) -> None:
        super().__init__()
        self._opener, self._progress, self._text = opener, "", Static()
        # Why the store could not be opened.
        self.failure: SourceError | None = None

    def compose(self) -> ComposeResult:
        yield self._text

    @work
    async def on_mount(self) -> None:
        opening = asyncio.create_task(asyncio.to_thread(self._opener, self._report))
        try:
            while not (await asyncio.wait([opening], timeout=0.5))[0]:
                self._show("Opening the store", self._progress)
            source = opening.result()
            while await asyncio.to_thread(source.is_empty):
                self.post_message(self.Stalled())
                self._show(f"{source.name} holds no trials yet", _EMPTY)
                await asyncio.sleep(POLL_SECONDS)
                await asyncio.to_thread(source.refresh)
            self.post_message(self.Opened(source))
        except SourceError as error:
            self.fail(error)
        finally:
            opening.cancel()

    def fail(self, error: SourceError) -> None:
        self.failure = error
        self.post_message(self.Stalled())
        self._show("The review cannot begin", str(error))

    def _report(self, done: int, total: int) -> None:
        if not self.is_running:
            raise SourceError("The opening was stopped.")
        self._progress = f"Judging new trials: {done:,} of {total:,}. This is done once."

    def _show(self, heading: str, text: str) -> None:
        self._text.update(content([(heading, "heading"), (f"\n\n{text}\n\n", ""), ("q", "key"), (" quits", "")]))
