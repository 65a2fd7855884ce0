"""Keys take effect strictly in the order in which they were typed.

Textual hands a key to the focused widget at once and runs its binding later. Typed quickly, the `1` of `/error 1`
would reach the timeline before the search box opened, and save a label.
"""

import asyncio
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import App
from textual.message_pump import MessagePump
from textual.widgets import Input

from trajstore_replay.text.display import printable
from trajstore_tui.source import SourceError

_GLANCE_SECONDS = 0.1
_MOST_GLANCES = 100


class TypeaheadApp(App[None]):
    """Each key's action ends before the next key is looked at. One that waits for a trial keeps later keys waiting."""

    _screen_of_last_key: object = None

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
            if isinstance(event, events.MouseUp) and not event.is_forwarded:
                # A click may choose the trial or the step that the next key labels.
                for widget, _ in list(self.screen.get_widgets_at(event.screen_x, event.screen_y)):
                    await _caught_up(widget)
            return
        if event.key == "ctrl+j":
            # The terminal turns an Enter that is typed before the UI has started into a line feed.
            event = events.Key("enter", "\r")
        if event.key.startswith("alt+") and event.is_printable and not isinstance(self.focused, Input):
            # Esc and a letter that arrive together, as over a slow connection, are read as one key with Alt.
            for key in (events.Key("escape", None), events.Key(event.character or "", event.character)):
                await self.on_event(key)
            return
        if self.holds_back(event):
            return
        await self.ready_for_keys()
        if self.screen is not self._screen_of_last_key:
            # A screen takes the focus a moment after it is shown.
            self._screen_of_last_key = self.screen
            await _caught_up(self.screen)
        bound = self.screen.active_bindings.get(event.key)
        if not (bound and await self.run_action(bound.binding.action, bound.node)):
            await super().on_event(event)
            await _caught_up(self.focused or self.screen)

    def holds_back(self, key: events.Key) -> bool:
        """Whether the app keeps this key for later."""
        return False

    async def ready_for_keys(self) -> None:
        """Keys wait until this returns."""

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        try:
            return await super().run_action(*arguments, **options)
        except SourceError as error:
            complain(self, error)
            return True


def complain(node: MessagePump, problem: object) -> None:
    node.app.notify(printable(str(problem)), severity="error", timeout=15, markup=False)


async def _caught_up(node: MessagePump) -> None:
    reached = asyncio.Event()
    if node.call_later(reached.set):
        for _ in range(_MOST_GLANCES):
            with suppress(TimeoutError):
                await asyncio.wait_for(reached.wait(), _GLANCE_SECONDS)
            # A widget that has been removed never answers.
            if reached.is_set() or not (node.is_running and node.is_attached):
                return
