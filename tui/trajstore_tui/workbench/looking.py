"""Closer looks at one trial."""

import asyncio

from trajstore_replay.log.hashing import short
from trajstore_replay.present.diffs import diff_files, diff_steps
from trajstore_replay.text.display import counted
from trajstore_tui.layout import Block
from trajstore_tui.opened import Opened, attempt_name, open_trial
from trajstore_tui.pages import diff_blocks, raw_page
from trajstore_tui.screens.dialogs import Picker
from trajstore_tui.screens.files import FilesScreen
from trajstore_tui.screens.pager import Pager, help_page
from trajstore_tui.screens.versus import VersusScreen, differing_steps
from trajstore_tui.workbench.syncing import Syncing


class Looking(Syncing):
    def action_fold(self) -> None:
        self.detail.toggle_folds()
        self.say("Long texts are shown whole." if self.detail.unfolded else "Long texts are folded.")

    async def action_help(self) -> None:
        taxonomy = self.source.taxonomy
        await self.app.push_screen(Pager("Help", lambda: help_page(taxonomy)))

    async def action_diff(self) -> None:
        if opened := await self.current():
            found = opened.judgement
            since = f"the evidence at step {found.evidence_step}" if found.evidence_step else "the start (no evidence)"
            span = f"{short(found.evidence_revision or opened.steps[0].revision)} → {short(opened.steps[-1].revision)}"
            await self.app.push_screen(Pager(f"Changes since {since} · {span} ({found.basis})", lambda: _since(opened)))

    async def action_raw(self) -> None:
        if opened := await self.current():
            step = self.steps.cursor
            title = f"Raw events of step {step}" if step else "Raw events of the start"
            await self.app.push_screen(Pager(title, lambda: raw_page(opened, step, self.source.raw_events(opened.id))))

    async def action_files(self) -> None:
        opened = await self.current()
        if opened and opened.trial.hashed:
            await self.app.push_screen(FilesScreen(opened, self.steps.cursor))
        elif opened:
            self.say("Only a hashed trial holds its files. D shows the logged edits.")

    async def action_versus(self) -> None:
        opened = await self.current()
        if opened is None:
            return
        rows = await asyncio.to_thread(self.source.same_task, opened.row)
        # Another run with another outcome has most to teach.
        rows.sort(key=lambda row: (row.run == opened.row.run, row.outcome == opened.row.outcome))

        async def show(chosen: int) -> None:
            other = await asyncio.to_thread(open_trial, self.source, rows[chosen].trial)
            differing = await asyncio.to_thread(differing_steps, opened.trial, other.trial)
            await self.ask(VersusScreen(opened, other, differing), lambda step: self.go_to(other.id, step))

        if not rows:
            self.say("The store holds no other trial of this task.")
        elif len(rows) == 1:
            await show(0)
        else:
            choices = [
                (attempt_name(row), f"{row.outcome or 'no outcome'}, {row.verdict}, {counted(row.steps, 'step')}")
                for row in rows
            ]
            await self.ask(Picker(f"{opened.name} in", choices), show)


def _since(opened: Opened) -> list[Block]:
    trial, found = opened.trial, opened.judgement
    if trial.hashed and found.evidence_revision:
        diffs = diff_files(trial, trial.files_of(found.evidence_revision), trial.files_at())
    else:
        # An edit can follow the check within one step.
        start = min(found.evidence_step or 0, (found.changed_step or len(opened.steps)) - 1)
        diffs = diff_steps(trial, start, len(trial.steps))
    return list(diff_blocks(diffs, with_steps=True))[1:] or [Block("No file changed.", "muted")]
