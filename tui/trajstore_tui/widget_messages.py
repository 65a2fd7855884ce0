"""What any widget may tell the main screen or the reviewer."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from textual.message import Message
from textual.message_pump import MessagePump
from textual.screen import Screen

from trajstore_replay.text.display import printable
from trajstore_tui.source import SourceError

_Answer = TypeVar("_Answer")


@dataclass
class Said(Message):
    """A remark for the status line."""

    text: str


@dataclass
class Visit(Message):
    """Open this trial. With no `step`, where the reviewer left it, or else at its beginning."""

    trial: str
    step: int | None = None


def complain(node: MessagePump, problem: object) -> None:
    node.app.notify(printable(str(problem)), severity="error", timeout=15, markup=False)


async def ask(
    node: MessagePump, screen: Screen[_Answer], then: Callable[[_Answer], Awaitable[object] | object]
) -> None:
    """Calls `then`, before the next key is taken, unless the screen is cancelled."""

    async def answered(answer: _Answer | None) -> None:
        try:
            if answer is not None and isinstance(result := then(answer), Awaitable):
                await result
        except SourceError as error:
            complain(node, error)

    await node.app.push_screen(screen, answered)
