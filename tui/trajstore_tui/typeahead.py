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
from textual.widgets import Footer, Input

from trajstore_tui.source import SourceError
from trajstore_tui.widget_messages import complain

_GLANCE_SECONDS = 0.1
_MOST_GLANCES = 100


class TypeaheadApp(App[None]):
    """A key's action ends, and the messages that it sent are handled, before the next key is looked at."""

    def __init__(self) -> None:
        super().__init__()
        # Kept until there is a screen for them. Were only the later ones taken, a digit could label another trial.
        self.held_keys: list[events.Key] | None = []

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
            return
        if event.key == "ctrl+j":
            # The terminal turns an Enter that is typed before the UI has started into a line feed.
            event = events.Key("enter", "\r")
        if event.key.startswith("alt+") and event.is_printable and not isinstance(self.focused, Input):
            # Esc and a letter that arrive together, as over a slow connection, are read as one key with Alt.
            for key in (events.Key("escape", None), events.Key(event.character or "", event.character)):
                await self.on_event(key)
            return
        if self.held_keys is not None and not _quits(event, self.held_keys):
            self.held_keys.append(event)
            return
        await self.ready_for_keys()
        bound = self.screen.active_bindings.get(event.key)
        if not (bound and await self.run_action(bound.binding.action, bound.node)):
            await super().on_event(event)

    async def ready_for_keys(self) -> None:
        """Keys wait until this returns. A click, too, may choose the step that the next key labels."""
        # Children first, since messages travel up.
        for node in reversed(self.screen.walk_children(with_self=True)):
            if not isinstance(node.parent, Footer):
                await _caught_up(node)

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        try:
            return await super().run_action(*arguments, **options)
        except SourceError as error:
            complain(self, error)
            return True


def _quits(key: events.Key, earlier: list[events.Key]) -> bool:
    """After a digit, `q` waits its turn, so that the label is saved."""
    return key.key in ("ctrl+c", "ctrl+q") or (key.key == "q" and not any(each.key.isdecimal() for each in earlier))


async def _caught_up(node: MessagePump) -> None:
    reached = asyncio.Event()
    if node.call_later(reached.set):
        for _ in range(_MOST_GLANCES):
            with suppress(TimeoutError):
                await asyncio.wait_for(reached.wait(), _GLANCE_SECONDS)
            # A widget that has been removed never answers.
            if reached.is_set() or not (node.is_running and node.is_attached):
                return
