"""The one table of keys. The bindings, the footer, the help and the command palette are all made from it."""

from typing import NamedTuple

from textual.binding import Binding, BindingType


class Key(NamedTuple):
    # As Textual spells them, comma-separated.
    keys: str
    shown: str
    # After the name of the widget that does it, if one does. Empty where a list or a text binds the keys itself.
    action: str
    does: str

    @property
    def bound_action(self) -> str:
        return self.action if self.action.startswith("app.") else f"screen.do({self.action!r})"


KEYS = {
    "Move": [
        Key("", "j k ↓ ↑", "", "Down and up. Also PageDown, PageUp and the mouse"),
        Key("", "g G", "", "First and last"),
        Key("enter", "Enter", "open", "Open the trial, then the step, then its detail"),
        Key("escape", "Esc", "back", "Go back, or end the search"),
        Key("right,l,tab", "→ l Tab", "pane(1)", "Next pane"),
        Key("left,h,shift+tab", "← h", "pane(-1)", "Previous pane"),
        Key("J,ctrl+d", "J", "trial.scroll_detail(0.5)", "Scroll the detail down"),
        Key("K,ctrl+u", "K", "trial.scroll_detail(-0.5)", "Scroll the detail up"),
        Key("greater_than_sign", ">", "trial.step(1)", "Next step, from any pane"),
        Key("less_than_sign", "<", "trial.step(-1)", "Previous step, from any pane"),
        Key("full_stop", ".", "trials.visit(1)", "Open the next trial"),
        Key("comma", ",", "trials.visit(-1)", "Open the previous trial"),
    ],
    "Label": [
        Key("", "1 to 9", "", "Save that cause, with the cursor's step as the decisive one"),
        Key("space", "Space", "trials.next_unlabelled", "Open the next trial that you have not labelled"),
        Key("y", "y", "labels.accept", "Accept the model's suggestion as your label"),
        Key("u", "u", "labels.undo", "Undo your last label"),
        Key("L", "L", "labels.pick_cause", "Choose from all causes"),
        Key("plus", "+", "labels.further_cause", "Add or remove another cause"),
        Key("a", "a", "labels.agent", "Name the responsible agent"),
        Key("m", "m", "labels.note", "Write a note"),
        Key("W", "W", "labels.new_cause", "Add a new cause to the taxonomy"),
    ],
    "Jump": [
        Key("colon", ":", "trial.go_to_step", "Go to a step by its number"),
        Key("c", "c", "trial.jump('claim')", "Go to the claim"),
        Key("e", "e", "trial.jump('evidence')", "Go to the claim's evidence"),
        Key("x", "x", "trial.jump('changed')", "Go to the edit that outdated the evidence"),
        Key("right_square_bracket", "]", "trial.seek('error', 1)", "Next error"),
        Key("left_square_bracket", "[", "trial.seek('error', -1)", "Previous error"),
        Key("right_curly_bracket", "}", "trial.seek('file change', 1)", "Next file change"),
        Key("left_curly_bracket", "{", "trial.seek('file change', -1)", "Previous file change"),
        Key("E", "E", "trial.seek('edit of the final diff', 1)", "Next edit of a file in the final diff"),
        Key("right_parenthesis", ")", "trial.seek('failed check', 1)", "Next failed check"),
        Key("left_parenthesis", "(", "trial.seek('failed check', -1)", "Previous failed check"),
        Key("H", "H", "trial.seek('hint', 1)", "Next hint"),
        Key("B", "B", "trial.seek('bisection', 1)", "Go to the step that a bisection found"),
    ],
    "Find": [
        Key("slash", "/", "search", "Search this trial, folded text too (in the list: filter)"),
        Key("n", "n", "trial.match(1)", "Next match"),
        Key("N", "N", "trial.match(-1)", "Previous match"),
        Key("S", "S", "search_all", "Search all trials"),
        Key("f", "f", "trials.filter", "Filter the list"),
        Key("s", "s", "trials.sort", "Sort the list"),
    ],
    "Look": [
        Key("o", "o", "trial.summary", "Switch between the summary and the step"),
        Key("T", "T", "trial.task", "The task's text"),
        Key("d", "d", "trial.final_diff", "The final diff"),
        Key("z", "z", "trial.fold", "Unfold or fold long texts"),
        Key("D", "D", "trial.diff", "Diff since the evidence"),
        Key("b", "b", "trial.files", "Browse the files as of this step"),
        Key("r", "r", "trial.raw", "Raw events of this step"),
        Key("v", "v", "trial.versus", "The same task in another run, side by side"),
        Key("F", "F", "trial.follow", "Follow a trial that is being recorded"),
        Key("w", "w", "triage", "Why trials failed: the groups of triage"),
        Key("A", "A", "survey('agreement')", "Agreement between reviewers"),
        Key("R", "R", "survey('report')", "Report by run"),
        Key("C", "C", "compare", "Compare two runs"),
    ],
    "General": [
        Key("question_mark,f1", "?", "help", "Help"),
        Key("", "Ctrl+P", "", "Command palette"),
        Key("t", "t", "app.toggle_dark", "Switch between light and dark"),
        Key("q", "q", "app.quit", "Quit"),
    ],
}


def commands() -> list[Key]:
    return [key for section in KEYS.values() for key in section if key.action]


def bindings() -> list[BindingType]:
    digits = [Key(str(digit), "", f"labels.cause({digit})", "") for digit in range(1, 10)]
    pages = [Key("pagedown", "", "trial.scroll_detail(1)", ""), Key("pageup", "", "trial.scroll_detail(-1)", "")]
    return [Binding(key.keys, key.bound_action, show=False) for key in (*digits, *pages, *commands())]


def footer(entries: str) -> list[BindingType]:
    """The keys to show while a pane has the focus, given as "? help, Space next"."""
    by_name = {key.shown: key for key in commands()}
    named = [(by_name[name], words) for name, _, words in (entry.partition(" ") for entry in entries.split(", "))]
    return [Binding(key.keys.partition(",")[0], key.bound_action, words, key_display=key.shown) for key, words in named]
