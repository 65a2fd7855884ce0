"""The lines under the panes: the open trial's labels, and the causes. Every label is saved from here."""

import asyncio
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace
from rich.cells import cell_len
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widgets import Static

from trajstore_replay.labels.suggestions import as_label
from trajstore_replay.labels.wording import label_words
from trajstore_replay.model.trial import TrialView
from trajstore_replay.text.display import one_line
from trajstore_schemas.afterwards import Suggested
from trajstore_schemas.labels import Label
from trajstore_tui.label_book import LabelBook
from trajstore_tui.screens.dialogs import Picker, Prompt
from trajstore_tui.source import Source, SourceError
from trajstore_tui.styled_text import Span, content
from trajstore_tui.widget_messages import Said, Visit, ask

_MOST_ROWS_OF_CAUSES = 3


class LabelBar(Vertical):
    @dataclass
    class Changed(Message):
        book: LabelBook
        # The label that this reviewer has just saved.
        saved: Label | None = None

    def __init__(self, source: Source) -> None:
        self._line, self._causes = Static(id="labels"), Static(id="causes")
        super().__init__(self._line, self._causes)
        self.source, self.book = source, LabelBook((), source.reviewer, source.blind)
        self._settling, self._reading = False, asyncio.Lock()
        self._trial: TrialView | None = None
        self._step: int | None = None

    def on_resize(self) -> None:
        self._show_causes()

    def aim(self, trial: TrialView | None, step: int | None) -> None:
        """What a cause would now label. `step` is None while no step is on the screen."""
        self._trial, self._step = trial, step
        self._line.update(content(self._label_spans()), layout=False)

    async def reload(self, saved: Label | None = None, *, settling: bool | None = None) -> None:
        def read() -> LabelBook:
            self.source.refresh()
            return LabelBook(self.source.labels(), self.source.reviewer, self.source.blind, self._settling)

        # Without the lock, a slow look could put older labels over one that was just saved.
        async with self._reading:
            self._settling = self._settling if settling is None else settling
            self.book = await asyncio.to_thread(read)
            self._show_causes()
            self.post_message(self.Changed(self.book, saved))

    async def action_cause(self, number: int) -> None:
        names = self.source.taxonomy.names
        if number > len(names):
            self.post_message(Said(f"There is no cause {number}. W adds a new one."))
        elif draft := self._draft():
            await self._save(draft, cause=names[number - 1])

    async def action_accept(self) -> None:
        if not (draft := self._draft()):
            return
        if suggested := self._suggestion():
            await self._save(draft, cause=suggested.cause, step=suggested.step, accepted_from=suggested.model)
        elif self.book.hides(draft.trial):
            self.post_message(Said("Suggestions are hidden until you have saved your label."))
        else:
            self.post_message(Said("No model has suggested a cause here. Run `trajstore label suggest` first."))

    async def action_pick_cause(self) -> None:
        if draft := self._draft():
            causes = self.source.taxonomy.causes
            choices = [*((cause.name, cause.description) for cause in causes), ("new cause…", "Add one of your own.")]
            await ask(
                self,
                Picker(f"Cause at step {draft.step}" if draft.step else "Cause", choices),
                lambda n: self._save(draft, cause=causes[n].name) if n < len(causes) else self.action_new_cause(),
            )

    async def action_further_cause(self) -> None:
        if label := self._saved():
            causes = [cause for cause in self.source.taxonomy.causes if cause.name != label.cause]

            async def toggle(number: int) -> None:
                name = causes[number].name
                others = tuple(cause for cause in label.more_causes if cause != name)
                await self._save(label, more_causes=others if name in label.more_causes else (*others, name))

            choices = [
                (c.name, "✓ Choose it to remove it." if c.name in label.more_causes else c.description) for c in causes
            ]
            await ask(self, Picker(f"Another cause, besides {label.cause}", choices), toggle)

    async def action_agent(self) -> None:
        if (label := self._saved()) and self._trial:
            acting = {step.number: step.agent for step in self._trial.steps if step.agent}
            agents = ", ".join(list(dict.fromkeys(acting.values()))[:12])
            advice = (f"In this trial: {agents}. " if agents else "") + "An empty name removes it."
            likely = label.agent or acting.get(label.step or 0, "")
            prompt = Prompt("Responsible agent", lambda name: self._save(label, agent=name), likely, advice, True)
            await self.app.push_screen(prompt)

    async def action_note(self) -> None:
        if label := self._saved():
            await self.app.push_screen(Prompt("Note", lambda note: self._save(label, note=note), label.note))

    async def action_new_cause(self) -> None:
        async def add(text: str) -> None:
            name, _, description = text.partition(":")
            cause = await asyncio.to_thread(self.source.add_cause, name, description)
            self._show_causes()
            number = self.source.taxonomy.names.index(cause.name) + 1
            self.post_message(
                Said(f"Added {cause.name} for every reviewer. Its key is {number if number < 10 else 'L'}.")
            )

        await self.app.push_screen(Prompt("New cause", add, advice="flaky_test: A test fails now and then by itself."))

    async def action_undo(self) -> None:
        if label := await asyncio.to_thread(self.source.undo):
            await self.reload()
            if not (self._trial and self._trial.id == label.trial):
                self.post_message(Visit(label.trial, label.step or 0))
        self.post_message(Said(f"Undid {label_words(label)}" if label else "There is nothing to undo in this session."))

    def _draft(self) -> Label | None:
        """The label that a cause completes. It is bound to its trial and step now, whatever moves later."""
        if self._trial is None:
            self.post_message(Said("There is no trial here to label."))
            return None
        trial, known = self._trial.id, self.source.taxonomy.names
        earlier = self.book.standing(trial) or Label("", trial, "", "", settlement=self._settling)
        step = earlier.step if self._step is None else self._step or None
        more_causes = tuple(cause for cause in earlier.more_causes if cause in known)
        return replace(earlier, step=step, more_causes=more_causes, accepted_from=None)

    def _suggestion(self) -> Suggested | None:
        """The latest that names a cause of this taxonomy."""
        if self._trial is None or self.book.hides(self._trial.id):
            return None
        suggestions = reversed(self._trial.attached.suggestions.values())
        return next((each for each in suggestions if each.cause in self.source.taxonomy.names), None)

    def _saved(self) -> Label | None:
        label = self.book.standing(self._trial.id) if self._trial else None
        if label is None:
            self.post_message(Said("Save a cause first, with a digit."))
        return label

    async def _save(self, draft: Label, **changes: Any) -> None:
        try:
            label = await asyncio.to_thread(self.source.save, replace(draft, **changes))
        except SourceError as error:
            self.app.bell()
            raise SourceError(f"The label was NOT saved: {error}") from None
        await self.reload(label)

    def _label_spans(self) -> list[Span]:
        if self._trial is None:
            return []
        own, spans = self.book.own(self._trial.id), []
        # The settlement comes first, then one's own label.
        for label in sorted(self.book.shown(self._trial.id), key=lambda each: (not each.settlement, each is not own)):
            who = "settled" if label.settlement else "you" if label is own else label.reviewer
            tone = "claim" if label.settlement or label is own else ""
            spans += [(f"{one_line(who, 24)}: ", "muted"), (one_line(label_words(label)), tone), ("  ", "")]
        if self.source.read_only:
            return [*spans, ("The store is read-only. Copy it to a writable folder to label it.", "warn")]
        if self.book.standing(self._trial.id) is None and (suggested := self._suggestion()):
            words = label_words(replace(as_label(suggested), note=""))
            spans[:0] = [("y", "key"), (" accepts a model's ", "muted"), (f"{words}  ", "")]
        where = f"at step {self._step}" if self._step else "with no step"
        if own is None and not self._settling:
            spans.append((f"A digit saves its cause {where}, as {one_line(self.source.reviewer)}.", "muted"))
        return spans

    def _show_causes(self) -> None:
        rows: list[list[Content]] = [[]]
        for key, name in [*enumerate(self.source.taxonomy.names[:9], 1), ("L", "more")]:
            link = Content(name).stylize(Style.from_meta({"@click": f"app.simulate_key('{key}')"}))
            if sum(each.cell_length + 2 for each in rows[-1]) + cell_len(name) + 4 > self.size.width:
                rows.append([])
            rows[-1].append(content([(f"{key} ", "key")]) + link)
        lines = Content("\n").join(Content("  ").join(row) for row in rows[:_MOST_ROWS_OF_CAUSES])
        if lines != self._causes.content:
            self._causes.update(lines)
