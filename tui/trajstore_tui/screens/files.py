"""A hashed trial's files as of any step."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen

from trajstore_replay.log.hashing import short
from trajstore_replay.log.state import TrialState
from trajstore_schemas.events import Change
from trajstore_tui.layout import Block
from trajstore_tui.opened import Opened, neighbour
from trajstore_tui.screens.pager import CLOSE
from trajstore_tui.spans import Span, fit, plain
from trajstore_tui.widgets.key_bar import KeyBar
from trajstore_tui.widgets.row_list import RowList
from trajstore_tui.widgets.text_view import TextView


class FilesScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        CLOSE,
        Binding("enter,tab,left,right,h,l", "switch_pane", show=False),
        Binding("right_curly_bracket", "revision(1)", show=False),
        Binding("left_curly_bracket", "revision(-1)", show=False),
        Binding("J", "scroll_file(0.5)", show=False),
        Binding("K", "scroll_file(-0.5)", show=False),
    ]

    def __init__(self, opened: Opened, step: int) -> None:
        super().__init__()
        self._opened, self._step = opened, step
        self._files: list[Change] = []
        self._changed: set[str] = set()
        self.names = RowList(self._row, moved=self._show_file, id="files")
        self.names.placeholder = "No files."
        self.text = TextView()

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield self.names.add_class("pane")
            yield self.text.add_class("pane")
        yield KeyBar([("tab", "other pane"), ("J", "scroll"), ("{", "earlier"), ("}", "later"), ("esc", "back")])

    def on_mount(self) -> None:
        self._show_step(None)

    def action_switch_pane(self) -> None:
        self.set_focus(self.text if self.focused is self.names else self.names)

    def action_revision(self, direction: int) -> None:
        self._step = neighbour([0, *self._opened.changes], self._step, direction) or 0
        self._show_step(self._files[self.names.cursor].path if self._files else None)

    async def action_scroll_file(self, pages: float) -> None:
        await self.text.action_pages(pages)

    def _show_step(self, path: str | None) -> None:
        opened, step = self._opened, self._step
        self._changed = {path for number in opened.changes if number <= step for path in opened.steps[number].changed}
        # What the agent changed comes first.
        self._files = sorted(opened.trial.files_at(step).values(), key=lambda f: (f.path not in self._changed, f.path))
        when = f"after step {step}" if step else "at the start"
        self.names.border_title = plain(f"Files {when}")
        self.names.border_subtitle = plain(short(opened.steps[step].revision))
        self.names.reset(len(self._files), next((n for n, file in enumerate(self._files) if file.path == path), 0))
        self._show_file()

    def _show_file(self) -> None:
        file = self._files[self.names.cursor] if self._files else None
        self.text.border_title = plain(file.path + " (secrets masked)" * bool(file.masked) if file else "")
        self.text.show(lambda: [_file_block(self._opened.trial, file)] if file else [])

    def _row(self, index: int, width: int) -> list[Span]:
        path = self._files[index].path
        return [("✎ " if path in self._changed else "  ", "warn"), (fit(path, width - 2, keep_end=True), "")]


def _file_block(trial: TrialState, file: Change) -> Block:
    data = trial.content(file)
    if data is None:
        return Block(f"The content was not stored: {file.withheld}.", "muted")
    if b"\0" in data[:8000]:
        return Block(f"A binary file of {len(data):,} bytes.", "muted")
    text = data.decode("utf-8-sig", errors="backslashreplace")
    return Block(f"A link to {text}", "muted") if file.mode == "link" else Block(text, "file", path=file.path)
