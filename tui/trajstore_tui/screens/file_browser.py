"""A hashed trial's files as of any step."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from trajstore_replay.log.hashing import short
from trajstore_replay.log.state import TrialState
from trajstore_replay.model.trial import TrialView
from trajstore_replay.text.display import looks_binary
from trajstore_schemas.events import Change
from trajstore_tui.layout import Block
from trajstore_tui.screens.pager import Overlay
from trajstore_tui.styled_text import Span, fit, title
from trajstore_tui.widgets.row_list import RowList, neighbour
from trajstore_tui.widgets.text_view import TextView


class FilesScreen(Overlay[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,tab,left,right,h,l", "switch_pane", "other pane", key_display="tab"),
        Binding("right_curly_bracket", "revision(1)", "later"),
        Binding("left_curly_bracket", "revision(-1)", "earlier"),
        Binding("J", "scroll_file(0.5)", "scroll"),
        Binding("K", "scroll_file(-0.5)", show=False),
    ]

    def __init__(self, trial: TrialView, step: int, origin: str) -> None:
        self._trial, self._step = trial, step
        self._files: list[Change] = []
        self._changed: set[str] = set()
        self.names = RowList(self._row, "files")
        self.names.placeholder = "No files."
        self.text = TextView()
        self.text.border_subtitle = title(origin)
        super().__init__(Horizontal(self.names, self.text))

    def on_mount(self) -> None:
        self._show_step(None)

    def action_switch_pane(self) -> None:
        self.set_focus(self.text if self.focused is self.names else self.names)

    def action_revision(self, direction: int) -> None:
        changes = [step.number for step in self._trial.steps if step.changed_paths]
        self._step = neighbour([0, *changes], self._step, direction) or 0
        self._show_step(self._files[self.names.cursor].path if self._files else None)

    async def action_scroll_file(self, pages: float) -> None:
        await self.text.action_page(pages)

    def _show_step(self, path: str | None) -> None:
        trial, step = self._trial, self._step
        self._changed = {path for each in trial.steps[:step] for path in each.changed_paths}
        # What the agent changed comes first.
        self._files = sorted(trial.state.files_at(step).values(), key=lambda f: (f.path not in self._changed, f.path))
        when = f"after step {step}" if step else "at the start"
        self.names.border_title = title(f"Files {when}")
        self.names.border_subtitle = title(short(trial.timeline.revision_at(step)))
        self.names.reset(len(self._files), next((n for n, file in enumerate(self._files) if file.path == path), 0))
        self.on_row_list_moved()

    def on_row_list_moved(self) -> None:
        file = self._files[self.names.cursor] if self._files else None
        self.text.border_title = title(file.path + " (secrets masked)" * bool(file.masked) if file else "")
        self.text.show(lambda: [_file_block(self._trial.state, file)] if file else [])

    def _row(self, index: int, width: int) -> list[Span]:
        path = self._files[index].path
        return [("✎ " if path in self._changed else "  ", "warn"), (fit(path, width - 2, keep_end=True), "")]


def _file_block(trial: TrialState, file: Change) -> Block:
    data = trial.content(file)
    if data is None:
        return Block(f"The content was not stored: {file.withheld}.", "muted")
    if looks_binary(data):
        return Block(f"A binary file of {len(data):,} bytes.", "muted")
    text = data.decode("utf-8-sig", errors="backslashreplace")
    return Block(f"A link to {text}", "muted") if file.mode == "link" else Block(text, "file", path=file.path)
