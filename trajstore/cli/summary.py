"""A trial's summary in the terminal."""

import shutil
import textwrap

from trajstore.cli.common import say
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.diffs import signed_lines
from trajstore_replay.present.summary import summary

_COLOURS = {"good": "green", "bad": "red", "doubt": "yellow"}
DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_DIFF_LINES = 40
_DIFF_WIDTH = 240


def print_summary(trial: TrialView, full: bool) -> None:
    found = summary(trial, None) if full else summary(trial)
    indent = max(len(line.topic) for line in found.lines) + 2
    # Piped output keeps one line a fact, for grep.
    width = max(shutil.get_terminal_size((10_000, 0)).columns, 40)
    topic = None
    for line in found.lines:
        heading = ("" if line.topic == topic else line.topic).ljust(indent)
        wrapped = textwrap.fill(line.text, width, initial_indent=heading, subsequent_indent=" " * (indent + 2))
        say(wrapped, _COLOURS.get(line.tone), bold=line.topic == "outcome")
        topic = line.topic
    lines = [line for diff in found.diffs for line in signed_lines(diff.text)]
    for sign, text in lines if full else lines[:_DIFF_LINES]:
        say(f"  {text if full else text[:_DIFF_WIDTH]}", DIFF_COLOURS.get(sign))
    if not full and len(lines) > _DIFF_LINES:
        say(f"  ... {len(lines) - _DIFF_LINES:,} more lines (--full) ...", dim=True)
