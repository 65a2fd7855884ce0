"""The open trial: its timeline beside the detail of one step, and the keys that move in it."""

import asyncio
from functools import partial
from typing import ClassVar

from textual.binding import BindingType
from textual.containers import Horizontal
from textual.message import Message

from trajstore_replay.log.hashing import short
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.search import search_trial
from trajstore_replay.text.display import counted
from trajstore_tui.background import LatestJob
from trajstore_tui.keys import footer
from trajstore_tui.label_book import LabelBook
from trajstore_tui.layout import TIGHT_ROOM, Block
from trajstore_tui.names import trial_name
from trajstore_tui.pages.changes import changes_since_evidence, final_diff_page, from_replay
from trajstore_tui.pages.overview import overview_page, task_text
from trajstore_tui.pages.step import raw_page, step_page
from trajstore_tui.screens.dialogs import Prompt
from trajstore_tui.screens.file_browser import FilesScreen
from trajstore_tui.screens.pager import Pager
from trajstore_tui.screens.versus import open_versus
from trajstore_tui.source import Source, SourceError, loaded
from trajstore_tui.styled_text import title
from trajstore_tui.widget_messages import Said, ask
from trajstore_tui.widgets.row_list import neighbour
from trajstore_tui.widgets.step_list import StepList, step_result
from trajstore_tui.widgets.text_view import TextView
from trajstore_tui.workbench.landmarks import first_step, step_flags, steps_with

_NO_SUCH_STEP = {
    "claim": "The agent made no claim.",
    "evidence": "No check counts as evidence in this trial.",
    "changed": "No edit outdated the evidence.",
}
_SALVAGE = "The other trials can still be reviewed. `trajstore salvage` copies those that are intact."


class Detail(TextView):
    BINDINGS: ClassVar[list[BindingType]] = footer("? help, Space next, Esc steps, > next step, < previous, / search")


class TrialPane(Horizontal):
    class Changed(Message):
        """It shows another trial or step."""

    class Jumped(Message):
        """A key went to a step, which must then be in view."""

    def __init__(self, source: Source, book: LabelBook) -> None:
        self.steps, self.detail = StepList(), Detail("detail")
        super().__init__(self.steps, self.detail)
        self.source, self.book = source, book
        self.job = LatestJob(self, self._unreadable)
        self.needle, self.following = "", False
        # The detail shows the summary, wherever the cursor is.
        self.shows_summary = True
        # The trial that is open or being loaded, and how much of it there was.
        self._wanted: str | None = None
        self._extent = 0
        self._visited: dict[str, int] = {}

    @property
    def trial(self) -> TrialView:
        assert self.steps.trial, "check_action lets no key through while none is open"
        return self.steps.trial

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.steps.trial is not None

    def load(self, trial_id: str | None, step: int | None = None) -> None:
        """With no `step`, another trial opens on its summary."""
        if trial_id and step is not None:
            self._visited[trial_id] = step
        if trial_id != self._wanted or step is not None:
            self.shows_summary = not step
        if trial_id != self._wanted:
            self._wanted, self._extent, self.following = trial_id, 0, False
            self.job.start(partial(loaded, self.source, trial_id) if trial_id else lambda: None, self._show)
        elif step is not None and not self.job.busy:
            self._go(step)

    async def catch_up(self) -> None:
        """Reads the open trial again if it has grown."""
        before = self.steps.trial
        if before and (extent := await asyncio.to_thread(self.source.extent, before.id)) != self._extent:
            trial = await asyncio.to_thread(loaded, self.source, before.id)
            if self.steps.trial is before and not self.job.busy:
                step = len(trial.steps) if self.following else self.steps.cursor
                self._extent, self.following = extent, self.following and trial.state.ended is None
                self.steps.trial, moved = trial, step != self.steps.cursor
                self.steps.reset(len(trial.steps) + 1, step)
                self.shows_summary = self.shows_summary and not moved
                self.redraw(keep_place=not moved)

    def redraw(self, *, keep_place: bool = False) -> None:
        self.post_message(self.Changed())
        trial, number, book, needle = self.steps.trial, self.steps.cursor, self.book, self.needle
        self.shows_summary = self.shows_summary or not number
        self.set_class(self.shows_summary, "-summary")
        if trial is None:
            return
        if (flags := step_flags(trial, book)) != self.steps.flags:
            self.steps.flags = flags
            self.steps.refresh()
        replay, room = partial(self.source.replay, trial), None if self.detail.unfolded else self.app.size.height - 6
        if self.shows_summary:
            self.detail.next_title = title(trial_name(trial.row), trial.run, needle and f"/{needle}")
            self.detail.show(lambda: overview_page(trial, replay(), book, room), needle, keep_place=keep_place)
        else:
            result = step_result(trial, trial.steps[number - 1])[0]
            self.detail.next_title = title(f"Step {number} of {len(trial.steps)}", needle and f"/{needle}", result)
            tight = room is not None and room < TIGHT_ROOM
            page = partial(step_page, number=number, hints=not book.hides(trial.id), needle=needle, tight=tight)
            self.detail.show(lambda: page(trial, replay()), needle, keep_place=keep_place)

    def action_summary(self, shown: bool | None = None) -> None:
        self.shows_summary = not self.shows_summary if shown is None else shown
        self.redraw()
        if shown is None:
            self.post_message(self.Jumped())

    def on_row_list_moved(self) -> None:
        self.following = self.following and self.steps.cursor == self.steps.count - 1
        self._go(self.steps.cursor)

    async def action_scroll_detail(self, pages: float) -> None:
        await self.detail.action_page(pages)

    def action_fold(self) -> None:
        self.detail.toggle_folds()
        self.redraw(keep_place=True)
        self.post_message(Said("Long texts are shown whole." if self.detail.unfolded else "Long texts are folded."))

    def action_step(self, direction: int) -> None:
        self._jump(self.steps.cursor + direction)

    async def action_go_to_step(self) -> None:
        last = len(self.trial.steps)

        async def go(text: str) -> None:
            if not (text.isdecimal() and len(text) < 10 and int(text) <= last):
                raise SourceError(f"Give a number from 0 (the summary) to {last}.")
            self._jump(int(text))

        await self.app.push_screen(Prompt(f"Go to step (1 to {last})", go))

    def action_jump(self, role: str) -> None:
        self._jump(getattr(self.trial.judgement, f"{role}_step"), _NO_SUCH_STEP[role])

    async def action_seek(self, kind: str, direction: int) -> None:
        if kind == "hint" and self.book.hides(self.trial.id):
            self.post_message(Said("Hints are hidden until you have saved your label."))
            return
        steps = await asyncio.to_thread(steps_with, self.trial, kind, self.source.replay)
        # From the summary, the step under the cursor has not been seen yet.
        here = self.steps.cursor - direction * self.shows_summary
        self._jump(neighbour(steps, max(here, 0), direction), f"This trial has no {kind}.")

    def action_follow(self) -> None:
        if self.trial.state.ended is None:
            self.following = not self.following
            self._jump(self.steps.count if self.following else self.steps.cursor)
        else:
            self.post_message(Said("This trial has ended, so there is nothing to follow."))

    async def action_search(self) -> None:
        async def search(needle: str) -> None:
            self.needle = needle
            self.redraw()
            if needle:
                await self._seek_match(1, self.steps.cursor - 1)

        await ask(
            self,
            Prompt("Search this trial", advice="Plain text, ignoring case. n and N go to the next and previous match."),
            search,
        )

    async def action_match(self, direction: int) -> None:
        if not self.needle:
            self.post_message(Said("Search first, with /."))
        elif not await self.detail.next_match(direction):
            await self._seek_match(direction, self.steps.cursor)

    async def action_task(self) -> None:
        trial = self.trial
        await self.app.push_screen(Pager(f"Task · {trial_name(trial.row)}", lambda: [Block(task_text(trial))], "T"))

    async def action_final_diff(self) -> None:
        trial = self.trial
        await self.app.push_screen(Pager("Final diff", lambda: final_diff_page(trial, self.source.replay(trial)), "d"))

    async def action_diff(self) -> None:
        trial, found = self.trial, self.trial.judgement
        replay = await asyncio.to_thread(self.source.replay, trial)
        since = f"the evidence at step {found.evidence_step}" if found.evidence_step else "the start (no evidence)"
        span = f"{short(found.evidence_revision or trial.timeline.initial)} → {short(trial.timeline.final)}"
        heading = f"Changes since {since} · {from_replay(trial, replay) if replay else f'{span} ({found.basis})'}"
        await self.app.push_screen(Pager(heading, partial(changes_since_evidence, trial, replay), "D"))

    async def action_raw(self) -> None:
        trial, step = self.trial, self.steps.cursor
        heading = f"Raw events of step {step}" if step else "Raw events of the start"
        await self.app.push_screen(Pager(heading, lambda: raw_page(trial, step, self.source.raw_events(trial.id))))

    async def action_files(self) -> None:
        if replay := await asyncio.to_thread(self.source.replay, self.trial):
            await self.app.push_screen(FilesScreen(replay, self.steps.cursor, from_replay(self.trial, replay)))
        elif self.trial.state.hashed:
            await self.app.push_screen(FilesScreen(self.trial, self.steps.cursor, "hashed"))
        else:
            self.post_message(Said("An imported trial has no files until `trajstore replay` has run it."))

    async def action_versus(self) -> None:
        await open_versus(self, self.source, self.trial, self.book)

    def _show(self, trial: TrialView | None) -> None:
        self.steps.trial, step = trial, self._visited.get(trial.id, first_step(trial, self.book)) if trial else 0
        self.steps.reset(len(trial.steps) + 1 if trial else 0, step)
        self.steps.border_title = title(trial_name(trial.row)) if trial else ""
        self.detail.next_title = title()
        self.detail.show(list)
        self.redraw()

    def _go(self, step: int) -> None:
        if self.steps.trial:
            if step != self.steps.cursor:
                self.steps.reset(self.steps.count, step)
            self._visited[self.steps.trial.id], self.shows_summary = self.steps.cursor, False
            self.redraw()

    def _jump(self, step: int | None, otherwise: str = "") -> None:
        if step is not None:
            self._go(step)
        self.post_message(Said(otherwise) if step is None else self.Jumped())

    async def _seek_match(self, direction: int, here: int) -> None:
        steps = sorted(hit.step for hit in await asyncio.to_thread(search_trial, self.trial.state, self.needle))
        step = neighbour(steps, here, direction)
        self._jump(step, f"{self.needle!r} is not in this trial.")
        if step is not None:
            found = (
                f"Found in {counted(len(steps), 'step')}; this is number {steps.index(step) + 1}. n goes to the next."
            )
            self.post_message(Said(found))

    def _unreadable(self, error: SourceError) -> None:
        self._show(None)
        self.detail.show(lambda: [Block(f"This trial cannot be opened: {error}", "bad"), Block(""), Block(_SALVAGE)])
