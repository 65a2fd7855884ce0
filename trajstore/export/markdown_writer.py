"""Trials as GitHub-flavoured Markdown. A log's text is escaped or fenced, so none of it acts as markup."""

import re
from collections.abc import Callable, Iterable, Iterator
from html import escape
from itertools import groupby

from trajstore.reporting.markdown import escaped, table_of
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.summary import SummaryLine
from trajstore_replay.present.trial_document import Passage, trial_document
from trajstore_replay.present.trial_list import trial_table

# Code or a list inside prose keeps its layout only in a fence.
_LAID_OUT = re.compile(r"^(?:[ \t]+\S|```)", re.MULTILINE)
_BEGINS_A_BLOCK = re.compile(r"^(\d*)([-+=.)])", re.MULTILINE)


def trials_as_markdown(trials: Callable[[], Iterable[TrialView]]) -> Iterator[str]:
    """Yields it block by block."""
    if len(rows := [trial.row for trial in trials()]) != 1:
        index = trial_table(rows)
        yield from ("# Trials", table_of(index), escaped(index.note))
    for trial in trials():
        document = trial_document(trial)
        yield from (f"## {escaped(document.name)}", escaped(document.facts), _lines(document.summary))
        yield from map(_passage, document.tests)
        yield from ["### Final diff"] * bool(document.diffs)
        yield from map(_passage, document.diffs)
        yield from ["### Labels", _lines(document.labels)] * bool(document.labels)
        yield from ["### Task"] * bool(document.goal)
        yield from map(_passage, document.goal)
        yield from ["### Steps"] * bool(document.steps)
        for step in document.steps:
            yield f"#### Step {step.number}: {escaped(step.heading)}"
            yield from map(_passage, step.passages)


def _lines(lines: list[SummaryLine]) -> str:
    return "\n".join(
        f"- **{topic}:** " + "  \n  ".join(_prose(line.text) for line in group)
        for topic, group in groupby(lines, key=lambda line: line.topic)
    )


def _passage(passage: Passage) -> str:
    if passage.style == "prose" and not _LAID_OUT.search(passage.text):
        body = "\n".join(f"> {line}  " for line in _prose(passage.text).split("\n"))
    else:
        fence = "`" * (max(map(len, re.findall("```+", passage.text)), default=2) + 1)
        body = f"{fence}{'diff' if passage.style == 'diff' else 'text'}\n{passage.text}\n{fence}"
    if not passage.folded:
        return f"**{escaped(passage.title)}:**\n\n" * passage.titled + body
    # Inside an HTML block a backslash escapes nothing, and <code> keeps GitHub from linking names.
    return f"<details><summary><code>{escape(passage.title)}</code></summary>\n\n{body}\n\n</details>"


def _prose(text: str) -> str:
    return _BEGINS_A_BLOCK.sub(r"\1\\\2", escaped(text))
