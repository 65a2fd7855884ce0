"""Pages about many trials. They read every row, so they are built off the UI thread."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable

from msgspec.structs import replace
from textual.message_pump import MessagePump

from trajstore_replay.failures.triage import Group, triage
from trajstore_replay.labels.agreement import agreement
from trajstore_replay.labels.suggestions import model_scores
from trajstore_replay.metrics.compare import build_comparison
from trajstore_replay.metrics.report import build_report
from trajstore_replay.present.agreement_page import agreement_page
from trajstore_replay.present.compare_page import comparison_page
from trajstore_replay.present.page import Page, Row, Table, page, row
from trajstore_replay.present.report_page import report_page
from trajstore_replay.text.display import counted
from trajstore_tui.label_book import LabelBook
from trajstore_tui.names import trial_name
from trajstore_tui.screens.dialogs import Picker
from trajstore_tui.source import Source
from trajstore_tui.widget_messages import Said, ask

Survey = Callable[[Source, LabelBook], Page]

_GROUPINGS = {"failure": "Kind", "hint": "Hint", "error": "Recurring error", "test": "Recurring test"}
_GROUPS_SHOWN = 12


def _agreement(source: Source, book: LabelBook) -> Page:
    labels = book.all_shown()
    found, people = agreement(labels), sorted({label.reviewer for label in labels})
    scores = model_scores([one for one in source.suggestions() if not book.hides(one.trial)], labels, people)
    names = {row.trial: trial_name(row) for row in source.rows([each.trial for each in found.disagreements])}
    return agreement_page(found, scores, source.taxonomy.names, names)


def _report(source: Source, book: LabelBook) -> Page:
    rows, labels = source.rows(), book.all_shown()
    return report_page(build_report(rows, labels), rows, labels)


def triage_survey(trials: list[str], source: Source, book: LabelBook) -> Page:
    found = triage(source.rows(trials))

    def table(title: str, groups: list[Group], *, of_failures: bool = True) -> Table:
        rows = []
        for group in [group for group in groups if not (source.blind and group.by == "hint")][:_GROUPS_SHOWN]:
            in_passes = f"{group.in_passes / found.passes:.0%}" if found.passes and group.in_passes is not None else ""
            share = f"{group.trials / (found.trials if of_failures else found.passes):.0%}"
            cells = row(f"{group.name}: {group.meaning}".removesuffix(": "), group.trials, share, in_passes).cells
            rows.append(Row(cells, trials=tuple(source.queue(group.filter, among=trials))))
        return Table(title, ("", "trials", "share", "of passes" * any(each.cells[3] for each in rows)), rows)

    tables = [table(title, [group for group in found.groups if group.by == by]) for by, title in _GROUPINGS.items()]
    tables.append(table("Passes that are not clean", found.doubtful_passes, of_failures=False))
    # One width for all names keeps the figures in line.
    names = " " * max((len(each.cells[0]) for table in tables for each in table.rows), default=0)
    tables = [replace(table, columns=(names, *table.columns[1:])) for table in tables]
    ungraded = f", {found.ungraded:,} not graded" * bool(found.ungraded)
    return page("Why trials failed", [f"{found.trials:,} failed, {found.passes:,} passed{ungraded}."], [], tables)


SURVEYS: dict[str, Survey] = {"agreement": _agreement, "report": _report}


async def choose_comparison(node: MessagePump, source: Source, then: Callable[[Survey], Awaitable[None]]) -> None:
    rows = await asyncio.to_thread(source.rows)
    sizes = Counter(row.run for row in rows if row.run)
    runs = sorted(sizes)

    def compare(a: str, b: str) -> Awaitable[None]:
        def survey(source: Source, book: LabelBook) -> Page:
            rows_a, rows_b = ([row for row in rows if row.run == run] for run in (a, b))
            found = build_comparison(a, rows_a, b, rows_b, lambda trial: source.trial(trial).state.started)
            return comparison_page(found, rows_a, rows_b)

        return then(survey)

    def picker(title: str, names: list[str]) -> Picker:
        return Picker(title, [(name, counted(sizes[name], "trial")) for name in names])

    def pick_second(first: int) -> Awaitable[None]:
        a, others = runs[first], runs[:first] + runs[first + 1 :]
        if len(others) == 1:
            return compare(a, others[0])
        return ask(node, picker(f"Compare {a} with run B", others), lambda second: compare(a, others[second]))

    if len(runs) < 2:
        node.post_message(Said(f"A comparison takes two named runs, and this store has {len(runs)}."))
    else:
        await ask(node, picker("Run A, the baseline", runs), pick_second)
