"""Small questions. Their callbacks run before the next key is taken."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from trajstore_replay.text.display import one_line, printable
from trajstore_tui.source import SourceError
from trajstore_tui.styled_text import content, fit, title

_CANCEL = Binding("escape,ctrl+c", "dismiss", priority=True)


class Prompt(ModalScreen[str]):
    """Asks for one line. When `accept` raises SourceError, the prompt stays open with the text and the reason."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "accept", priority=True), _CANCEL]

    def __init__(
        self,
        heading: str,
        accept: Callable[[str], Awaitable[None]] | None = None,
        value: str = "",
        advice: str = "",
        selected: bool = False,
    ) -> None:
        super().__init__()
        self._heading, self._accept = heading, accept
        self._value, self._value_shown = value, printable(value).replace("\n", " ").replace("\t", " ")
        self._input = Input(self._value_shown, select_on_focus=selected, compact=True)
        self._advice = Static(content([(advice or "Enter accepts. Esc cancels.", "muted")]), markup=False)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = title(self._heading)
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
        Binding("enter", "choose", priority=True),
        _CANCEL,
        Binding("down,tab", "list('cursor_down')"),
        Binding("up,shift+tab", "list('cursor_up')"),
        Binding("pagedown", "list('page_down')"),
        Binding("pageup", "list('page_up')"),
    ]

    def __init__(self, heading: str, choices: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._heading, self._choices, self._list = heading, choices, OptionList(compact=True)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = title(self._heading)
            yield Input(placeholder="Type to filter. ↓ ↑ move, Enter chooses, Esc cancels.", compact=True)
            yield self._list

    def on_mount(self) -> None:
        self._narrow("")

    def on_input_changed(self, changed: Input.Changed) -> None:
        self._narrow(changed.value.strip().lower().replace("_", " "))

    def on_option_list_option_selected(self) -> None:
        self.action_choose()

    async def action_list(self, action: str) -> None:
        await self._list.run_action(action)

    def action_choose(self) -> None:
        if option := self._list.highlighted_option:
            self.dismiss(int(option.id or 0))

    def _narrow(self, typed: str) -> None:
        names = [name.lower().replace("_", " ") for name, _ in self._choices]
        width = min(max(map(cell_len, names), default=0), 48)
        found = [n for n, (_, about) in enumerate(self._choices) if typed in names[n] or typed in about.lower()]
        found.sort(key=lambda n: (not names[n].startswith(typed), typed not in names[n]))
        rows = [(fit(name, width) + "  ", one_line(about)) for name, about in self._choices]
        self._list.set_options(Option(content([(rows[n][0], ""), (rows[n][1], "muted")]), str(n)) for n in found)
        self._list.action_first()
