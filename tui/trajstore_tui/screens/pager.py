"""Screens that show one long text: a diff, raw events, the help."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer

from trajstore_replay.labels.taxonomy import DECISIVE_STEP, Taxonomy
from trajstore_tui.keys import KEYS
from trajstore_tui.layout import Block
from trajstore_tui.styled_text import title
from trajstore_tui.widgets.step_list import MARKS
from trajstore_tui.widgets.text_view import TextView

_Answer = TypeVar("_Answer")


class Overlay(Screen[_Answer]):
    """A screen that Esc leaves. Its footer shows its bindings."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "back")]

    def __init__(self, *widgets: Widget) -> None:
        super().__init__()
        self._widgets = widgets

    def compose(self) -> ComposeResult:
        yield from (*self._widgets, Footer(show_command_palette=False, compact=True))


class Pager(Overlay[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,J", "focused.page(1)", "page down"),
        Binding("K", "focused.page(-1)", "page up"),
    ]

    def __init__(self, heading: str, build: Callable[[], list[Block]], key: str = "question_mark") -> None:
        """The `key` that opened it closes it too."""
        self._build, self.text = build, TextView()
        self.text.border_title = title(heading)
        super().__init__(self.text)
        self._bindings.bind(key, "dismiss", show=False)

    def on_mount(self) -> None:
        self.text.show(self._build)


def help_page(taxonomy: Taxonomy) -> list[Block]:
    def section(name: str, entries: list[tuple[str, str]], width: int = 9) -> list[Block]:
        return [Block(name, "heading"), *(Block(does, "", f"{key:<{width}}") for key, does in entries), Block("")]

    causes = [
        (str(number) if number < 10 else "L", f"{cause.name}: {cause.description}".rstrip(": "))
        for number, cause in enumerate(taxonomy.causes, 1)
    ]
    return [
        Block("Enter opens a trial, a digit saves its cause at the cursor's step, and Space opens the next.", "strong"),
        Block(""),
        *(Block("Decisive step", "heading"), Block(DECISIVE_STEP), Block("")),
        *section(f"Causes ({taxonomy.name}/{taxonomy.version}) {taxonomy.credit}", causes, 3),
        *(block for name, keys in KEYS.items() for block in section(name, [(key.shown, key.does) for key in keys])),
        *section("Marks in the timeline", list(MARKS.items())),
        *section(
            "The list",
            [
                ("outcome", "the grader's result, and the kind of failure. * a pass with a serious hint"),
                ("verdict", "whether the agent's evidence holds. ~ inferred, * limited by a note, ! a violation"),
                ("label", "your cause; (another reviewer's); =a settlement"),
            ],
        ),
    ]
