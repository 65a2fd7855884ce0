"""Trials as one HTML file with no script. A log's text is always escaped, and is never part of a link or an id."""

from collections.abc import Callable, Iterable, Iterator
from html import escape
from itertools import groupby

from trajstore.reporting.html import PAGE_END, page_start
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.diffs import signed_lines
from trajstore_replay.present.summary import SummaryLine
from trajstore_replay.present.trial_document import Passage, title_of, trial_document
from trajstore_replay.present.trial_list import trial_table
from trajstore_replay.text.display import counted
from trajstore_schemas.trial_row import TrialRow

_STYLE = """
:root { --good: #1a7f37; --bad: #c4252f; --doubt: #8a5c00; --link: #0b62c4; --added: #dcf7e3; --removed: #ffe4e1 }
@media (prefers-color-scheme: dark) { :root { --good: #56d364; --bad: #ff7b72; --doubt: #e3b341; --link: #6cb2ff;
  --added: #14351f; --removed: #47191c } }
a { color: var(--link); text-decoration: none } a:hover { text-decoration: underline }
h1 + p { font-size: 1rem; font-weight: 400 } h2, h3, h4, dd, summary { overflow-wrap: anywhere }
h2 { font-size: 1.3rem; margin-top: 1rem } h2 a { float: right; font-size: .87rem; font-weight: 400 }
h3 { font-size: 1.05rem; margin: 1.4rem 0 .4rem } h4 { font-size: 1rem; margin: 0 0 .3rem }
article { border-top: 2px solid var(--line); margin-top: 2.5rem } th, td { text-align: left }
td.task, td.run { white-space: normal; overflow-wrap: anywhere } td.task { min-width: 12.5rem }
.good { color: var(--good) } .bad { color: var(--bad) } .doubt { color: var(--doubt) }
dl { display: grid; grid-template-columns: 6.5rem minmax(0, 1fr); gap: .2rem .8rem; margin: .6rem 0 }
dt { grid-column: 1; color: var(--soft) } dd { grid-column: 2; margin: 0 } dd a { white-space: nowrap }
section { border-left: 3px solid var(--line); padding: .1rem 0 .1rem .8rem; margin: 1rem 0; scroll-margin-top: 1rem }
section:target { border-color: var(--link) } section:target h4 { background: var(--warn) }
pre { white-space: pre-wrap; overflow-wrap: anywhere; margin: .3rem 0; tab-size: 4 } pre.prose { font: inherit }
pre.code, pre.diff { font: 13px/1.45 ui-monospace, monospace; background: var(--track); padding: .5rem .6rem;
  border-radius: 4px }
ins, del { text-decoration: none; display: inline-block; width: 100% }
ins { background: var(--added) } del { background: var(--removed) }
details > pre.prose { border-left: 3px solid var(--link); padding-left: .6rem; margin-bottom: .7rem }
summary { cursor: pointer; color: var(--soft); font-size: .87rem }
@media (max-width: 40rem) { dl { display: block } dt { margin-top: .4rem; font-size: .87rem } .wide { display: none }
  th, td { padding-right: .5rem; font-size: .87rem }
  td.task { min-width: 0 } pre.code, pre.diff { white-space: pre; overflow-x: auto }
  ins, del { width: auto; min-width: 100% } }
"""
_INDEX = ("task", "trial", "run", "outcome", "failure", "verdict", "basis", "steps", "cost")
_ON_A_PHONE = ("task", "outcome", "verdict")


def trials_as_html(trials: Callable[[], Iterable[TrialView]]) -> Iterator[str]:
    """Yields it piece by piece."""
    rows = [trial.row for trial in trials()]
    title = counted(len(rows), "trial")
    anchors = [_anchor(row.trial, number) for number, row in enumerate(rows, 1)]
    yield f'{page_start(title, _STYLE)}\n<h1 id="index">{title}</h1>'
    yield from _index(rows, anchors, map(title_of, trials()))
    for anchor, trial in zip(anchors, trials(), strict=True):
        document = trial_document(trial)
        yield f'<article id="{anchor}"><h2><a href="#index">index</a>{escape(document.name)}</h2>'
        yield f'<p class="note">{escape(document.facts)}</p>{_lines(document.summary, anchor)}'
        yield from map(_passage, document.tests)
        yield _titled("Final diff", "".join(map(_passage, document.diffs)))
        yield _titled("Labels", _lines(document.labels, anchor))
        yield _titled("Task", "".join(map(_passage, document.goal)))
        yield "<h3>Steps</h3>" * bool(document.steps)
        for step in document.steps:
            place, tone = f"{anchor}-step-{step.number}", "bad" if step.went_wrong else "plain"
            heading = f'<a href="#{place}">Step {step.number}</a> <span class="{tone}">{escape(step.heading)}</span>'
            yield f'<section id="{place}"><h4>{heading}</h4>{"".join(map(_passage, step.passages))}</section>'
        yield "</article>"
    yield PAGE_END


def _anchor(trial_id: str, number: int) -> str:
    """A store from elsewhere can name its trials anyhow."""
    return f"trial-{trial_id}" if trial_id.isascii() and trial_id.isalnum() else f"number-{number}"


def _index(rows: list[TrialRow], anchors: list[str], titles: Iterable[str]) -> Iterator[str]:
    table = trial_table(rows)
    columns = [name for name in _INDEX if name != "run" or len({row.run for row in rows}) > 1]

    def line(tag: str, cells: dict[str, str]) -> str:
        parts = []
        for name in columns:
            classes = name + " wide" * (name not in _ON_A_PHONE) + " doubt" * cells[name].endswith("*")
            parts.append(f'<{tag} class="{classes}">{cells[name]}</{tag}>')
        return f"<tr>{''.join(parts)}</tr>"

    yield f'<nav class="scroll"><table>{line("th", {name: name for name in _INDEX})}'
    for anchor, title, row in zip(anchors, titles, table.rows, strict=True):
        cells = dict(zip(table.columns, map(escape, row.cells), strict=True))
        outcome = '<span class="bad">fail</span>' if cells["outcome"] == "fail" else cells["outcome"]
        yield line("td", cells | {"task": f'<a href="#{anchor}">{escape(title)}</a>', "outcome": outcome})
    yield f'</table></nav><p class="note">{escape(table.note)}</p>'


def _titled(title: str, content: str) -> str:
    return content and f"<h3>{title}</h3>{content}"


def _lines(lines: list[SummaryLine], anchor: str) -> str:
    parts = []
    for topic, group in groupby(lines, key=lambda line: line.topic):
        parts.append(f"<dt>{topic}</dt>")
        for line in group:
            link = f' <a href="#{anchor}-step-{line.step}">step {line.step}</a>' if line.step else ""
            parts.append(f'<dd class="{line.tone}">{escape(line.text)}{link}</dd>')
    return f"<dl>{''.join(parts)}</dl>" if parts else ""


def _passage(passage: Passage) -> str:
    text = escape(passage.text)
    if passage.style == "diff":
        text = "\n".join(_diff_line(sign, line) for sign, line in signed_lines(text))
    body = f'<pre class="{passage.style}">{text}</pre>'
    if passage.folded or passage.titled:
        return f"<details{' open' * (not passage.folded)}><summary>{escape(passage.title)}</summary>{body}</details>"
    return body


def _diff_line(sign: str, line: str) -> str:
    tag = {"+": "ins", "-": "del"}.get(sign)
    return f"<{tag}>{line}</{tag}>" if tag else line
