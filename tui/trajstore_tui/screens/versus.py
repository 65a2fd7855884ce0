"""Two trials of one task, step against step."""

import asyncio
from functools import partial
from itertools import zip_longest
from typing import ClassVar

import msgspec
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message_pump import MessagePump

from trajstore_replay.log.describe import relative_path
from trajstore_replay.log.state import Step, TrialState
from trajstore_replay.model.trial import TrialView
from trajstore_replay.text.display import counted
from trajstore_schemas.trial_row import TrialRow
from trajstore_tui.label_book import LabelBook
from trajstore_tui.layout import Block
from trajstore_tui.names import attempt_name, outcome_span, trial_name, verdict_span
from trajstore_tui.pages.overview import overview_page
from trajstore_tui.pages.step import step_page
from trajstore_tui.screens.dialogs import Picker
from trajstore_tui.screens.pager import Overlay
from trajstore_tui.source import Source, loaded
from trajstore_tui.styled_text import Span, fit, title
from trajstore_tui.widget_messages import Said, Visit, ask
from trajstore_tui.widgets.row_list import RowList, neighbour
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


class VersusScreen(Overlay[int]):
    """Gives the step at which to open the second trial."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open the right one"),
        Binding("n", "difference(1)", "next difference"),
        Binding("N", "difference(-1)", show=False),
        Binding("J,ctrl+d", "scroll_both(0.5)", "scroll"),
        Binding("K,ctrl+u", "scroll_both(-0.5)", show=False),
        Binding("z", "fold", "unfold"),
    ]

    def __init__(self, first: TrialView, second: TrialView, differing: list[int], book: LabelBook) -> None:
        self._book = book
        self._sides, self._differing, self._differs = (first, second), differing, set(differing)
        self.steps = RowList(self._row, "pairs")
        self.texts = TextView(), TextView()
        super().__init__(self.steps, Horizontal(*self.texts))

    def on_mount(self) -> None:
        first = self._differing[0] if self._differing else 0
        finding = f"first differing action at step {first}" if first else "the same actions throughout"
        self.steps.border_title = title(f"{trial_name(self._sides[0].row)} · {finding}")
        self.steps.reset(max(len(side.steps) for side in self._sides) + 1, first)
        for text, side in zip(self.texts, self._sides, strict=True):
            text.border_title, text.border_subtitle = (
                title(attempt_name(side.row)),
                title(_ending(side.row, self._book.hides(side.id))),
            )
        self.on_row_list_moved()

    def action_open(self) -> None:
        self.dismiss(self.steps.cursor)

    def action_difference(self, direction: int) -> None:
        self.steps.move_to(neighbour(self._differing, self.steps.cursor, direction) or self.steps.cursor)

    async def action_scroll_both(self, pages: float) -> None:
        for text in self.texts:
            await text.action_page(pages)

    def action_fold(self) -> None:
        for text in self.texts:
            text.toggle_folds()

    def on_row_list_moved(self) -> None:
        for text, side in zip(self.texts, self._sides, strict=True):
            text.show(partial(_page, side, self.steps.cursor, self._book))

    def _row(self, number: int, width: int) -> list[Span]:
        digits = len(str(self.steps.count - 1))
        room = (width - digits - 10) // 2
        left, right = (
            [*step_marks(side, side.steps[number - 1]), (" " + fit(side.step_words[number - 1], room), "")]
            if 0 < number <= len(side.steps)
            else [(" " * (room + 3), "")]
            for side in self._sides
        )
        sign = (" ≠ ", "key") if number in self._differs else (" = " if number else "   ", "muted")
        return [(f"{number or '':>{digits}} ", "muted"), *left, sign, *right]


def _page(side: TrialView, number: int, book: LabelBook) -> list[Block]:
    if number > len(side.steps):
        return [Block("It had ended by this step.", "muted")]
    return step_page(side, None, number, hints=False) if number else overview_page(side, None, book, None)


async def open_versus(node: MessagePump, source: Source, trial: TrialView, book: LabelBook) -> None:
    """Asks which other trial of the task, if there are several."""
    rows = await asyncio.to_thread(source.same_task, trial.row)
    # Another run with another outcome has most to teach.
    rows.sort(key=lambda row: (row.run == trial.run, row.outcome == trial.outcome))

    async def show(chosen: int) -> None:
        other = await asyncio.to_thread(loaded, source, rows[chosen].trial)
        differing = await asyncio.to_thread(differing_steps, trial.state, other.state)
        await ask(
            node, VersusScreen(trial, other, differing, book), lambda step: node.post_message(Visit(other.id, step))
        )

    if not rows:
        node.post_message(Said("The store holds no other trial of this task."))
    elif len(rows) == 1:
        await show(0)
    else:
        choices = [
            (attempt_name(row), f"{_ending(row, book.hides(row.trial))} · {counted(row.steps, 'step')}") for row in rows
        ]
        await ask(node, Picker(f"{trial_name(trial.row)} in", choices), show)


def _ending(row: TrialRow, blind: bool) -> str:
    return f"{outcome_span(row, hide_hints=blind)[0]} · {verdict_span(row)[0]}"
