"""What lists and texts share: the keys that move, and drawing one row of spans."""

from collections.abc import Iterable
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style as RichStyle
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style

from trajstore_tui.styled_text import TONES, Span


class LineView(ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_MAXIMIZE = False
    ALLOW_SELECT = False

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("home,g", "edge(0)", show=False),
        Binding("end,G", "edge(1)", show=False),
    ]

    focus_on_press = True

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id, classes="pane")
        self._tone_styles: dict[tuple[str, str], RichStyle] = {}

    @property
    def row_width(self) -> int:
        return self.scrollable_content_region.width

    def show_subtitle(self, subtitle: Content) -> None:
        """Setting one draws the whole view again, even if it is the same."""
        if subtitle.markup != (self.border_subtitle or ""):
            self.border_subtitle = subtitle

    def focus_on_click(self) -> bool:
        return self.focus_on_press

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._tone_styles = {}

    def strip(self, spans: Iterable[Span], backdrop: str = "", fill: str = "") -> Strip:
        """The spans must be printable. `backdrop` is a style under all of them, and `fill` the tone after them."""
        segments = [Segment(text, self._style(tone, backdrop)) for text, tone in spans]
        return Strip(segments).adjust_cell_length(self.row_width, self._style(fill, backdrop))

    def _style(self, tone: str, backdrop: str) -> RichStyle:
        """Highlighted syntax gives a style in place of a tone."""
        if (tone, backdrop) not in self._tone_styles:
            style = self.visual_style + Style.parse(backdrop) + Style.parse(TONES.get(tone, tone))
            self._tone_styles[tone, backdrop] = style.rich_style
        return self._tone_styles[tone, backdrop]
