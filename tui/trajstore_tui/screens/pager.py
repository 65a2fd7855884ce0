"""Screens that show one long text: a diff, raw events, the help."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from trajstore_replay.labels.taxonomy import DECISIVE_STEP, Taxonomy
from trajstore_tui.keys import KEYS
from trajstore_tui.layout import Block
from trajstore_tui.spans import plain
from trajstore_tui.widgets.key_bar import KeyBar
from trajstore_tui.widgets.step_list import MARKS
from trajstore_tui.widgets.text_view import TextView

CLOSE = Binding("escape,q", "dismiss", show=False)


class Pager(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        CLOSE,
        Binding("question_mark", "dismiss", show=False),
        Binding("space,J", "page(1)", show=False),
        Binding("K", "page(-1)", show=False),
    ]

    def __init__(self, title: str, build: Callable[[], list[Block]]) -> None:
        super().__init__()
        self._build = build
        self.text = TextView()
        self.text.border_title = plain(title)

    def compose(self) -> ComposeResult:
        yield self.text.add_class("pane")
        yield KeyBar([("j", "down"), ("k", "up"), ("space", "page"), ("G", "end"), ("esc", "back")])

    def on_mount(self) -> None:
        self.text.show(self._build)

    async def action_page(self, direction: int) -> None:
        await self.text.action_pages(direction)


def help_page(taxonomy: Taxonomy) -> list[Block]:
    def section(title: str, entries: list[tuple[str, str]], width: int = 9) -> list[Block]:
        return [Block(title, "heading"), *(Block(does, "", f"{key:<{width}}") for key, does in entries), Block("")]

    causes = [
        (str(number) if number < 10 else "L", f"{cause.name}: {cause.description}".rstrip(": "))
        for number, cause in enumerate(taxonomy.causes, 1)
    ]
    return [
        Block("Enter opens a trial, a digit saves its cause at the cursor's step, and Space opens the next.", "strong"),
        Block(""),
        *(Block("Decisive step", "heading"), Block(DECISIVE_STEP), Block("")),
        *section(f"Causes ({taxonomy.name}/{taxonomy.version}) {taxonomy.credit}", causes, 3),
        *(block for title, keys in KEYS.items() for block in section(title, [(key.shown, key.does) for key in keys])),
        *section("Marks in the timeline", list(MARKS.items())),
        *section(
            "The list",
            [
                ("outcome", "an independent grader's word on the work"),
                ("verdict", "whether the agent's evidence holds for its claim. ~ inferred, ! with a violation"),
                ("label", "your cause; (another reviewer's); =a settlement"),
            ],
        ),
    ]
