"""A bar of keys that can be clicked. It shows as many as fit, and always the last."""

from collections.abc import Sequence

from rich.cells import cell_len
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.timer import Timer
from textual.widget import Widget

from trajstore_replay.text.display import one_line
from trajstore_tui.spans import Span, content

_FLASH_SECONDS = 4

# (key, what it does)
Entry = tuple[str, str]


class KeyBar(Widget):
    ALLOW_SELECT = False

    def __init__(self, entries: Sequence[Entry] = (), *, rows: int = 1, id: str | None = None) -> None:
        super().__init__(id=id)
        self._entries, self._rows = entries, rows
        self._message = ""
        self._timer: Timer | None = None

    def show(self, entries: Sequence[Entry]) -> None:
        if entries != self._entries:
            self._entries = entries
            self.refresh(layout=self._rows > 1)

    def flash(self, message: str) -> None:
        """Stands in for the keys for a moment. An empty message ends that."""
        if self._timer:
            self._timer.stop()
        if message != self._message:
            self._message = message
            self.refresh()
        self._timer = self.set_timer(_FLASH_SECONDS, lambda: self.flash("")) if message else None

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Content:
        if self._message:
            return content([(one_line(self._message), "warn")])
        spans: list[Span] = []
        for line in self._lines(self.size.width):
            spans += [("\n", "")] * bool(spans)
            for number, (key, words) in enumerate(line):
                spans += [("  " * bool(number) + key, "key"), (f" {one_line(words)}", "")]
        return content(spans)

    def on_click(self, event: events.Click) -> None:
        offset, lines = event.get_content_offset(self), self._lines(self.size.width)
        if offset and offset.y < len(lines) and not self._message:
            for count, (key, _) in enumerate(lines[offset.y], 1):
                if offset.x < _width(lines[offset.y][:count]):
                    [binding] = Binding.make_bindings([("escape" if key == "esc" else key, "")])
                    self.app.simulate_key(binding.key)
                    return

    def _lines(self, width: int) -> list[list[Entry]]:
        lines: list[list[Entry]] = [[]]
        last = list(self._entries[-1:])
        for entry in self._entries[:-1]:
            on_last_row = len(lines) == self._rows
            if _width([*lines[-1], entry, *last * on_last_row]) <= width:
                lines[-1].append(entry)
            elif on_last_row:
                break
            else:
                lines.append([entry])
        if _width(lines[-1] + last) > width and len(lines) < self._rows:
            lines.append([])
        lines[-1] += last
        return lines


def _width(entries: Sequence[Entry]) -> int:
    return sum(cell_len(key) + cell_len(one_line(words)) + 3 for key, words in entries) - 2
