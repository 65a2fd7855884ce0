"""Moving among panes, trials and steps; searching, filtering and sorting."""

import asyncio
from functools import partial

from trajstore_replay.present.search import Hit, search_trial
from trajstore_replay.text.display import counted
from trajstore_replay.text.filters import SORT_FIELDS
from trajstore_tui.opened import neighbour
from trajstore_tui.screens.dialogs import Picker, Prompt
from trajstore_tui.screens.search import Search, SearchScreen
from trajstore_tui.source import SourceError
from trajstore_tui.workbench.syncing import Syncing

_FILTER_ADVICE = (
    "outcome:fail  verdict:stale,unknown  run:B  task:django*  -status:error  steps>20  cost<0.5"
    "  note:tests_edited  unlabelled  cause:retrieval  reviewer:NAME  WORD"
)
_NO_SUCH_STEP = {
    "claim": "The agent made no claim.",
    "evidence": "No check stands as evidence in this trial.",
    "changed": "No edit outdated the evidence.",
}


class Moving(Syncing):
    _last_search: Search | None = None

    async def action_open(self) -> None:
        if self.trials.current:
            await self.current()
            self.enter(self.steps if self.in_list else self.detail)

    async def action_back(self) -> None:
        if self.needle:
            self.needle = ""
            self.show_detail(keep_place=True)
        elif self.focused is self.detail:
            self.enter(self.steps)
        elif self.selection and (self.in_list or self.settling):
            await self.selection.go_back()
        else:
            self.enter(self.trials)

    async def action_pane(self, direction: int) -> None:
        if self.trials.current:
            await self.current()
            panes = [self.trials, self.steps, self.detail]
            here = next((number for number, pane in enumerate(panes) if pane is self.focused), 0)
            self.enter(panes[max(here + direction, 0) % len(panes)])

    async def action_scroll_detail(self, pages: float) -> None:
        await self.current()
        await self.detail.action_pages(pages)

    async def action_step(self, direction: int) -> None:
        if await self.current():
            await self._move(self.steps.cursor + direction, "")

    async def action_trial(self, direction: int) -> None:
        index = self.trials.cursor + direction
        if 0 <= index < self.trials.count:
            await self.go_to(self.trials.ids[index])
        else:
            self.say(f"This is the {'last' if direction > 0 else 'first'} trial of the list.")

    async def action_go_to_step(self) -> None:
        if opened := await self.current():
            last = len(opened.steps) - 1

            async def go(text: str) -> None:
                if not (text.isdecimal() and len(text) < 10 and int(text) <= last):
                    raise SourceError(f"Give a number from 0 (the task) to {last}.")
                await self.go_to(opened.id, int(text))

            await self.app.push_screen(Prompt(f"Go to step (1 to {last})", go))

    async def action_jump(self, role: str) -> None:
        if opened := await self.current():
            await self._move(getattr(opened.judgement, f"{role}_step"), _NO_SUCH_STEP[role])

    async def action_seek(self, kind: str, direction: int) -> None:
        if opened := await self.current():
            if kind == "hint" and self.book.hides(opened.id):
                self.say("Hints are hidden until you have saved your label.")
                return
            steps = {"error": opened.errors, "file change": opened.changes, "hint": [h.step for h in opened.hints]}
            await self._move(neighbour(steps[kind], self.steps.cursor, direction), f"This trial has no {kind}.")

    async def action_search(self) -> None:
        async def search(needle: str) -> None:
            self.needle = needle
            self.show_detail()
            if needle:
                await self._seek_match(1, self.steps.cursor - 1)

        if self.in_list:
            await self.action_filter()
        else:
            await self.ask(
                Prompt("Search this trial", advice="Plain text, in any letter case. n and N move on."), search
            )

    async def action_match(self, direction: int) -> None:
        await self.current()
        if not self.needle:
            self.say("Search first, with /.")
        elif not await self.detail.next_match(direction):
            await self._seek_match(direction, self.steps.cursor)

    async def action_search_all(self) -> None:
        async def open_hit(hit: Hit) -> None:
            self.needle = self._last_search.needle if self._last_search else ""
            await self.go_to(hit.trial, hit.step)
            self.show_detail()
            self.say("S and Enter return to the matches.")

        async def search(needle: str) -> None:
            if needle:
                if self._last_search is None or self._last_search.needle != needle:
                    trials = await asyncio.to_thread(partial(self.source.queue, sampled=False))
                    self._last_search = Search(self.source, needle, trials)
                await self.ask(SearchScreen(self._last_search), open_hit)

        last = self._last_search.needle if self._last_search else ""
        await self.ask(Prompt("Search all trials", value=last, selected=True), search)

    async def action_filter(self) -> None:
        async def apply(query: str) -> None:
            await self.show_list(query, self.sort)
            self.enter(self.trials)

        await self.app.push_screen(
            Prompt("Filter", apply, self.query_text + " " * bool(self.query_text), _FILTER_ADVICE)
        )

    async def action_sort(self) -> None:
        fields = [field for field in SORT_FIELDS if field != "trial"]
        choices = [(field, "choose it again to reverse" * (field == self.sort.lstrip("-"))) for field in fields]

        async def apply(chosen: int) -> None:
            field = ["", *fields][chosen]
            await self.show_list(self.query_text, f"-{field}" if field and field == self.sort else field)
            self.enter(self.trials)

        await self.ask(Picker("Sort by", [("unsorted", "as stored, or as sampled"), *choices]), apply)

    async def _move(self, step: int | None, otherwise: str) -> None:
        if step is None:
            self.say(otherwise)
            return
        self.steps.move_to(step)
        if self.in_list:
            self.enter(self.steps)

    async def _seek_match(self, direction: int, here: int) -> None:
        if opened := await self.current():
            steps = sorted(hit.step for hit in await asyncio.to_thread(search_trial, opened.trial, self.needle))
            step = neighbour(steps, here, direction)
            await self._move(step, f"{self.needle!r} is not in this trial.")
            if step is not None:
                self.show_detail()
                self.say(f"Found in {counted(len(steps), 'step')}; this is number {steps.index(step) + 1}. n goes on.")
