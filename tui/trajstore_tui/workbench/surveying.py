"""Views over many trials: the agreement, the report and a comparison."""

import asyncio
from collections import Counter
from collections.abc import Callable

from trajstore_replay.labels.agreement import agreement
from trajstore_replay.metrics.compare import build_comparison
from trajstore_replay.metrics.report import build_report
from trajstore_replay.present.compare_page import comparison_page
from trajstore_replay.present.page import Page
from trajstore_replay.present.report_page import report_page
from trajstore_replay.text.display import counted
from trajstore_tui.agreement_page import DISAGREEMENTS, agreement_page
from trajstore_tui.opened import trial_name
from trajstore_tui.screens.dialogs import Picker
from trajstore_tui.screens.tables import Chosen, TablesScreen
from trajstore_tui.workbench.panes import Selection
from trajstore_tui.workbench.syncing import Syncing


class Surveying(Syncing):
    # The filter and the trial that a selection took the place of.
    _left: tuple[str, str | None] = ("", None)

    async def action_agreement(self) -> None:
        def build() -> Page:
            found = agreement(self.book.all_shown())
            rows = self.source.rows([each.trial for each in found.disagreements])
            return agreement_page(found, self.source.taxonomy.names, {row.trial: trial_name(row) for row in rows})

        await self._survey(build)

    async def action_report(self) -> None:
        def build() -> Page:
            rows, labels = self.source.rows(), self.book.all_shown()
            return report_page(build_report(rows, labels), rows, labels)

        await self._survey(build)

    async def action_compare(self) -> None:
        rows = await asyncio.to_thread(self.source.rows)
        sizes = Counter(row.run for row in rows if row.run)
        runs = sorted(sizes)

        async def compare(a: str, b: str) -> None:
            rows_a, rows_b = ([row for row in rows if row.run == run] for run in (a, b))

            def build() -> Page:
                found = build_comparison(a, rows_a, b, rows_b, lambda trial: self.source.trial(trial).started)
                return comparison_page(found, rows_a, rows_b)

            await self._survey(build)

        def picker(title: str, names: list[str]) -> Picker:
            return Picker(title, [(name, counted(sizes[name], "trial")) for name in names])

        async def pick_second(first: int) -> None:
            a, others = runs[first], runs[:first] + runs[first + 1 :]
            if len(others) == 1:
                await compare(a, others[0])
            else:
                await self.ask(picker(f"Compare {a} with run B", others), lambda second: compare(a, others[second]))

        if len(runs) < 2:
            self.say(f"A comparison takes two named runs, and this store has {len(runs)}.")
        else:
            await self.ask(picker("Run A, the baseline", runs), pick_second)

    async def _survey(self, build: Callable[[], Page], line: int | None = None) -> None:
        async def select(chosen: Chosen) -> None:
            async def go_back() -> None:
                self.selection = None
                await self.show_list(self._left[0], self.sort, self._left[1])
                self.enter(self.trials)
                await self._survey(build, chosen.line)

            if self.selection is None:
                self._left = self.query_text, self.trials.current
            settling = chosen.table.title == DISAGREEMENTS
            rows = chosen.table.rows if settling else [chosen.row]
            title = DISAGREEMENTS if settling else f"{chosen.table.title}: {chosen.row.cells[0]}"
            self.selection = Selection(title, [trial for row in rows for trial in row.trials], go_back, settling)
            await self.show_list("", self.sort, chosen.row.trials[0] if settling else None)
            await self.current()
            self.enter(self.steps if settling else self.trials)
            self.show_status()
            self.say("A digit settles this at the cursor's step. Esc goes back." if settling else "Esc goes back.")

        self.say("Working it out…")
        try:
            page = await asyncio.to_thread(build)
        finally:
            self.say("")
        await self.ask(TablesScreen(page, line), select)
