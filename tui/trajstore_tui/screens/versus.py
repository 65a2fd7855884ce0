"""Two trials of one task, step against step."""

from functools import partial
from itertools import zip_longest
from typing import ClassVar

import msgspec
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen

from trajstore_replay.log.describe import relative_path
from trajstore_replay.log.state import Step, TrialState
from trajstore_tui.layout import Block
from trajstore_tui.opened import Opened, attempt_name, neighbour
from trajstore_tui.pages import step_page
from trajstore_tui.screens.pager import CLOSE
from trajstore_tui.spans import Span, fit, plain
from trajstore_tui.widgets.key_bar import KeyBar
from trajstore_tui.widgets.row_list import RowList
from trajstore_tui.widgets.step_list import step_marks
from trajstore_tui.widgets.text_view import TextView


def differing_steps(first: TrialState, second: TrialState) -> list[int]:
    """The steps at which the two acted differently. Their words, and where their workspaces lay, do not count."""
    actions = ([_actions(trial, step) for step in trial.steps] for trial in (first, second))
    return [number for number, (one, other) in enumerate(zip_longest(*actions), 1) if one != other]


def _actions(trial: TrialState, step: Step) -> list[object]:
    done: list[object] = []
    for call in step.calls:
        for action in call.call.actions:
            fields = {name: value for name, value in msgspec.to_builtins(action).items() if name != "cwd"}
            if path := fields.get("path"):
                fields["path"] = relative_path(trial, path)
            # An action that holds nothing but its kind leaves the arguments to tell calls apart.
            done.append(fields if len(fields) > 1 else (call.call.tool, call.call.arguments))
        if not call.call.actions:
            done.append((call.call.tool, call.call.arguments))
    return done


class VersusScreen(Screen[int]):
    """Gives the step at which to open the second trial."""

    BINDINGS: ClassVar[list[BindingType]] = [
        CLOSE,
        Binding("enter", "open", show=False),
        Binding("n", "difference(1)", show=False),
        Binding("N", "difference(-1)", show=False),
        Binding("J,ctrl+d", "scroll_both(0.5)", show=False),
        Binding("K,ctrl+u", "scroll_both(-0.5)", show=False),
        Binding("z", "fold", show=False),
    ]

    def __init__(self, first: Opened, second: Opened, differing: list[int]) -> None:
        super().__init__()
        self._sides, self._differing, self._differs = (first, second), differing, set(differing)
        self.steps = RowList(self._row, moved=self._show_step, id="pairs")
        self.texts = TextView(), TextView()

    def compose(self) -> ComposeResult:
        yield self.steps.add_class("pane")
        with Horizontal():
            yield from (text.add_class("pane") for text in self.texts)
        keys = [
            ("n", "next difference"),
            ("J", "scroll"),
            ("z", "unfold"),
            ("enter", "open the right"),
            ("esc", "back"),
        ]
        yield KeyBar(keys)

    def on_mount(self) -> None:
        first = self._differing[0] if self._differing else 0
        finding = f"first differing action at step {first}" if first else "the same actions throughout"
        self.steps.border_title = plain(f"{self._sides[0].name} · {finding}")
        self.steps.reset(max(len(side.steps) for side in self._sides), first)
        for text, side in zip(self.texts, self._sides, strict=True):
            row = side.row
            text.border_title = plain(attempt_name(row))
            text.border_subtitle = plain(f"{row.outcome or 'no outcome'} · {row.verdict}")
        self._show_step()

    def action_open(self) -> None:
        self.dismiss(self.steps.cursor)

    def action_difference(self, direction: int) -> None:
        self.steps.move_to(neighbour(self._differing, self.steps.cursor, direction) or self.steps.cursor)

    async def action_scroll_both(self, pages: float) -> None:
        for text in self.texts:
            await text.action_pages(pages)

    def action_fold(self) -> None:
        for text in self.texts:
            text.toggle_folds()

    def _show_step(self) -> None:
        for text, side in zip(self.texts, self._sides, strict=True):
            text.show(partial(_page, side, self.steps.cursor))

    def _row(self, number: int, width: int) -> list[Span]:
        digits = len(str(self.steps.count - 1))
        room = (width - digits - 10) // 2
        left, right = (
            [*step_marks(side.steps[number]), (" " + fit(side.steps[number].title, room), "")]
            if number < len(side.steps)
            else [(" " * (room + 3), "")]
            for side in self._sides
        )
        sign = (" ≠ ", "key") if number in self._differs else (" = " if number else "   ", "muted")
        return [(f"{number or '':>{digits}} ", "muted"), *left, sign, *right]


def _page(side: Opened, number: int) -> list[Block]:
    return step_page(side, number) if number < len(side.steps) else [Block("It had ended by this step.", "muted")]
