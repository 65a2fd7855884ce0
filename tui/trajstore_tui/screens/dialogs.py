"""Small questions. Their callbacks run before the next key is taken."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from trajstore_replay.text.display import printable
from trajstore_tui.source import SourceError
from trajstore_tui.spans import Span, content, fit, plain
from trajstore_tui.widgets.row_list import RowList

_CANCEL = Binding("escape,ctrl+c", "dismiss", show=False, priority=True)


class Prompt(ModalScreen[str]):
    """Asks for one line. When `accept` raises SourceError, the prompt stays open with the text and the reason."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept", show=False, priority=True),
        _CANCEL,
    ]

    def __init__(
        self,
        title: str,
        accept: Callable[[str], Awaitable[None]] | None = None,
        value: str = "",
        advice: str = "",
        *,
        selected: bool = False,
    ) -> None:
        super().__init__()
        self._heading, self._accept = title, accept
        self._value, self._value_shown = value, printable(value).replace("\n", " ").replace("\t", " ")
        self._input = Input(self._value_shown, select_on_focus=selected, compact=True)
        self._advice = Static(content([(advice or "Enter accepts. Esc cancels.", "muted")]), markup=False)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = plain(self._heading)
            yield self._input
            yield self._advice

    async def action_accept(self) -> None:
        text = self._value if self._input.value == self._value_shown else self._input.value.strip()
        try:
            if self._accept:
                await self._accept(text)
        except SourceError as error:
            self._advice.update(content([(str(error), "bad")]))
        else:
            self.dismiss(text)


class Picker(ModalScreen[int]):
    """Gives the position of one of the (name, description) choices. Typing narrows them."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", show=False, priority=True),
        _CANCEL,
        Binding("down,tab", "move(1)", show=False),
        Binding("up,shift+tab", "move(-1)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("pageup", "move(-10)", show=False),
    ]

    def __init__(self, title: str, choices: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._heading, self._choices = title, choices
        self._shown = list(range(len(choices)))
        self._name_width = max((cell_len(name) for name, _ in choices), default=0)
        self._input = Input(placeholder="Type to narrow. ↓ ↑ move, Enter chooses, Esc cancels.", compact=True)
        self._list = RowList(self._row)
        self._list.can_focus = False
        self._list.placeholder = "Nothing matches."
        self._typed = ""

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = plain(self._heading)
            yield self._input
            yield self._list

    def on_mount(self) -> None:
        self._list.styles.height = min(len(self._choices), max(self.app.size.height - 8, 3))
        self._list.reset(len(self._shown))

    def on_input_changed(self) -> None:
        self._narrow()

    def action_move(self, rows: int) -> None:
        self._narrow()
        self._list.action_move(rows)

    def action_choose(self) -> None:
        self._narrow()
        if self._shown:
            self.dismiss(self._shown[self._list.cursor])

    def _narrow(self) -> None:
        typed = self._input.value.strip().lower()
        if typed != self._typed:
            self._typed = typed
            names = [name.lower().replace("_", " ") for name, _ in self._choices]
            wanted = typed.replace("_", " ")
            found = [n for n, (_, about) in enumerate(self._choices) if wanted in names[n] or typed in about.lower()]
            self._shown = sorted(found, key=lambda n: (not names[n].startswith(wanted), wanted not in names[n]))
            self._list.reset(len(self._shown))

    def _row(self, index: int, width: int) -> list[Span]:
        name, about = self._choices[self._shown[index]]
        left = min(self._name_width, width * 2 // 3)
        return [(fit(name, left) + "  ", ""), (fit(about, width - left - 2), "muted")]
