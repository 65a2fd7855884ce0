"""The main screen. It hands each key to the widget that does it, and passes the widgets' messages on."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer

from trajstore_replay.labels.wording import label_words
from trajstore_replay.present.agreement_page import DISAGREEMENTS
from trajstore_replay.present.search import Hit
from trajstore_tui.keys import bindings
from trajstore_tui.names import outcome_span
from trajstore_tui.screens.dialogs import Prompt
from trajstore_tui.screens.figures import Chosen, TablesScreen
from trajstore_tui.screens.pager import Pager, help_page
from trajstore_tui.screens.search import Search, SearchScreen
from trajstore_tui.source import POLL_SECONDS, Place, Source, SourceError
from trajstore_tui.styled_text import title
from trajstore_tui.widget_messages import Said, Visit, ask, complain
from trajstore_tui.workbench.label_bar import LabelBar
from trajstore_tui.workbench.remark import Remark
from trajstore_tui.workbench.surveys import SURVEYS, Survey, choose_comparison, triage_survey
from trajstore_tui.workbench.trial_list import ChosenTrials, TrialList
from trajstore_tui.workbench.trial_pane import TrialPane


class Workbench(Screen[None]):
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-medium"), (150, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = bindings()

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source, self.labels = source, LabelBar(source)
        self.trials, self.trial = TrialList(source, self.labels.book), TrialPane(source, self.labels.book)
        self.remark = Remark()
        self._panes = [self.trials, self.trial.steps, self.trial.detail]
        # The panes move when the focus does, so that waits until the click is whole.
        for pane in self._panes:
            pane.focus_on_press = False
        self._remembered, self._version = source.place, -1
        self._search: Search | None = None
        # Leads from a selection back to the page that chose it.
        self._way_back: Callable[[], Awaitable[None]] | None = None
        self._left: tuple[str, str | None] = ("", None)

    @property
    def in_list(self) -> bool:
        return self.has_class("in-trials")

    def compose(self) -> ComposeResult:
        yield from (Horizontal(self.trials, self.trial), self.labels)
        yield from (Footer(show_command_palette=False, compact=True), self.remark)

    async def begin(self) -> None:
        place = self.source.place
        if place.theme and place.theme in self.app.available_themes:
            self.app.theme = place.theme
        self._version = await asyncio.to_thread(self.source.refresh)
        await self.labels.reload()
        await self.trials.begin(place)
        resumed = place.trial == self.trials.current
        self.trial.load(self.trials.current, place.step if resumed else None)
        self._enter(self.trial.steps if place.opened and resumed else self.trials)
        if damage := await asyncio.to_thread(self.source.damage):
            complain(self, damage[0][:1].upper() + damage[0][1:])
        self.call_after_refresh(self._keep_up)

    async def ready_for_keys(self) -> None:
        """Only keys that move in the list run ahead of the trial that is loading."""
        await self.trials.whole.wait()
        if not self.in_list:
            await self.trial.job.wait()

    async def catch_up(self) -> None:
        version = await asyncio.to_thread(self.source.refresh)
        if version != self._version and not self.trial.job.busy:
            self._version = version
            await self.labels.reload()
            await self.trials.catch_up()
            await self.trial.catch_up()
            self._follow_cursor()

    async def remember(self) -> None:
        trials, steps = self.trials, self.trial.steps
        step = steps.cursor if steps.trial and steps.trial.id == trials.current and not self.in_list else None
        place = Place(trials.query_text, trials.sort, trials.current, not self.in_list, step, self.app.theme)
        if place != self._remembered and not trials.selection:
            self._remembered = place
            await asyncio.to_thread(self.source.remember, place)

    def on_click(self, event: events.Click) -> None:
        if event.widget in self._panes and event.chain == 1:
            self._enter(event.widget)

    def on_said(self, said: Said) -> None:
        self.remark.say(said.text)

    def on_visit(self, visit: Visit) -> None:
        self.trials.point_at(visit.trial)
        self.trial.load(visit.trial, visit.step)
        self._enter(self.trial.steps)

    def on_row_list_moved(self) -> None:
        self.remark.say()
        self._follow_cursor()

    def on_trial_list_listed(self) -> None:
        self._follow_cursor()
        self._enter(self.trial.steps if self.labels.book.settling and self.trials.ids else self.trials)

    def on_trial_pane_jumped(self) -> None:
        if self.in_list:
            self._enter(self.trial.steps)

    def on_trial_pane_changed(self) -> None:
        trial, book = self.trial.steps.trial, self.labels.book
        mode = "following" if self.trial.following else "settling" * book.settling
        facts = (outcome_span(trial.row, hide_hints=book.hides(trial.id))[0], trial.row.basis) if trial else ()
        self.trial.steps.show_subtitle(title(mode, *facts[:1]))
        self.trial.detail.show_subtitle(title(self.trials.position, *facts[1:]))
        # A step that is not on the screen is not one that the reviewer chose.
        self.labels.aim(trial, None if self.in_list else self.trial.steps.cursor)

    def on_label_bar_changed(self, changed: LabelBar.Changed) -> None:
        self.trial.book = changed.book
        self.trials.show_labels(changed.book)
        self.trial.redraw(keep_place=True)
        if changed.saved:
            left = sum(changed.book.standing(trial) is None for trial in self.trials.ids)
            self.remark.say(f"✓ Saved, {left:,} left (space: next, u: undo): {label_words(changed.saved)}")

    async def action_do(self, action: str) -> None:
        """Waits for the trial under the list's cursor, so that no key acts on another."""
        self.remark.say()
        self.trial.load(self.trials.current)
        await self.trial.job.wait()
        self.on_trial_pane_changed()
        await self.app.run_action(action, self, {"trials": self.trials, "trial": self.trial, "labels": self.labels})

    def action_open(self) -> None:
        if not self.in_list and self.trial.shows_summary and self.trial.steps.cursor:
            self.trial.action_summary(False)
        elif self.trials.current:
            self._enter(self.trial.steps if self.in_list else self.trial.detail)

    async def action_back(self) -> None:
        if self.trial.needle:
            self.trial.needle = ""
            self.trial.redraw(keep_place=True)
        elif self.focused is self.trial.detail:
            self._enter(self.trial.steps)
        elif self._way_back and (self.in_list or self.labels.book.settling):
            await self._way_back()
        else:
            self._enter(self.trials)

    def action_pane(self, direction: int) -> None:
        if self.trials.current:
            here = next((number for number, pane in enumerate(self._panes) if pane is self.focused), 0)
            self._enter(self._panes[max(here + direction, 0) % len(self._panes)])

    async def action_search(self) -> None:
        await self.action_do("trials.filter" if self.in_list else "trial.search")

    async def action_search_all(self) -> None:
        def open_hit(needle: str, hit: Hit) -> None:
            self.trial.needle = needle
            self.on_visit(Visit(hit.trial, hit.step))
            self.remark.say("S and Enter return to the matches.")

        async def search(needle: str) -> None:
            if needle:
                if self._search is None or self._search.needle != needle:
                    self._search = await asyncio.to_thread(Search, self.source, needle)
                await ask(self, SearchScreen(self._search), partial(open_hit, needle))

        last = self._search.needle if self._search else ""
        await ask(self, Prompt("Search all trials", value=last, selected=True), search)

    async def action_help(self) -> None:
        await self.app.push_screen(Pager("Help", partial(help_page, self.source.taxonomy)))

    async def action_survey(self, name: str) -> None:
        await self._survey(SURVEYS[name])

    async def action_triage(self) -> None:
        await self._survey(partial(triage_survey, list(self.trials.ids)))

    async def action_compare(self) -> None:
        await choose_comparison(self, self.source, self._survey)

    async def _survey(self, survey: Survey, line: int | None = None) -> None:
        self.remark.say("Calculating…")
        page = await asyncio.to_thread(survey, self.source, self.labels.book)
        self.remark.say()
        await ask(self, TablesScreen(page, line), partial(self._select, survey))

    async def _select(self, survey: Survey, chosen: Chosen) -> None:
        async def go_back() -> None:
            self.trials.selection = self._way_back = None
            await self.labels.reload(settling=False)
            await self.trials.show_queue(self._left[0], self.trials.sort, self._left[1])
            await self._survey(survey, chosen.line)

        if self._way_back is None:
            self._left = self.trials.query_text, self.trials.current
        settling = chosen.table.title == DISAGREEMENTS
        rows = chosen.table.rows if settling else [chosen.row]
        name = DISAGREEMENTS if settling else f"{chosen.table.title}: {chosen.row.cells[0].partition(': ')[0]}"
        self.trials.selection, self._way_back = (
            ChosenTrials(name, [trial for row in rows for trial in row.trials]),
            go_back,
        )
        await self.labels.reload(settling=settling)
        self.trial.load(None)
        await self.trials.show_queue("", self.trials.sort, chosen.row.trials[0] if settling else None)
        self.remark.say("A digit settles this at the cursor's step. " * settling + "Esc goes back.")

    def _follow_cursor(self) -> None:
        self.trial.load(self.trials.current)
        if self.in_list:
            self.trials.show_title()

    def _enter(self, pane: Widget) -> None:
        """Only the panes that go with this one are shown."""
        self.set_classes({name for name in self.classes if not name.startswith("in-")} | {f"in-{pane.id}"})
        self.set_focus(pane, scroll_visible=False)
        self.trials.show_title()
        if self.in_list and not self.trial.shows_summary:
            self.trial.action_summary(True)
        self.on_trial_pane_changed()

    @work
    async def _keep_up(self) -> None:
        trouble = ""
        while True:
            try:
                await (self.catch_up() if self.trials.whole.is_set() else self.trials.complete())
            except SourceError as error:
                if str(error) != trouble:
                    complain(self, trouble := str(error))
            # Not only on leaving, since a connection can drop.
            await self.remember()
            await asyncio.sleep(POLL_SECONDS)
