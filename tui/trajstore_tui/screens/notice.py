"""What stands in for the trials: progress, or why there are none."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Static

from trajstore_tui.spans import content


class NoticeScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,escape", "app.quit", show=False)]

    def __init__(self) -> None:
        super().__init__()
        self._text = Static(markup=False)

    def compose(self) -> ComposeResult:
        yield self._text

    def show(self, heading: str, text: str) -> None:
        self._text.update(content([(heading, "heading"), (f"\n\n{text}\n\n", ""), ("q", "key"), (" quits", "")]))
