"""A remark that covers the footer for a moment."""

from textual.widgets import Static

from trajstore_replay.text.display import one_line
from trajstore_tui.styled_text import content

_SECONDS = 4


class Remark(Static):
    def on_mount(self) -> None:
        self._timer = self.set_interval(_SECONDS, self.say)

    def say(self, text: str = "") -> None:
        self._timer.reset()
        if text or self.visible:
            self.visible = bool(text)
            self.update(content([(one_line(text), "warn")]), layout=False)
