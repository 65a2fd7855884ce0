"""Pages about many trials. They read every row, so they are built off the UI thread."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable

from textual.message_pump import MessagePump

from trajstore_replay.labels.agreement import agreement
from trajstore_replay.metrics.compare import build_comparison
from trajstore_replay.metrics.report import build_report
from trajstore_replay.present.agreement_page import agreement_page
from trajstore_replay.present.compare_page import comparison_page
from trajstore_replay.present.page import Page
from trajstore_replay.present.report_page import report_page
from trajstore_replay.text.display import counted
from trajstore_tui.label_book import LabelBook
from trajstore_tui.messages import Said, ask
from trajstore_tui.names import trial_name
from trajstore_tui.screens.dialogs import Picker
from trajstore_tui.source import Source

Survey = Callable[[Source, LabelBook], Page]


def _agreement(source: Source, book: LabelBook) -> Page:
    found = agreement(book.all_shown())
    names = {row.trial: trial_name(row) for row in source.rows([each.trial for each in found.disagreements])}
    return agreement_page(found, (), source.taxonomy.names, names)


def _report(source: Source, book: LabelBook) -> Page:
    rows, labels = source.rows(), book.all_shown()
    return report_page(build_report(rows, labels), rows, labels)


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
