"""The agreement between reviewers, as a page of tables."""

from collections.abc import Mapping, Sequence

from trajstore_replay.labels.agreement import Agreement, Disagreement
from trajstore_replay.present.page import Page, Row, Table, page, percent, row
from trajstore_replay.text.display import counted

DISAGREEMENTS = "Disagreements"


def agreement_page(found: Agreement, causes: Sequence[str], names: Mapping[str, str]) -> Page:
    if not found.n:
        advice = "Give each reviewer the same queue with `trajstore tui DB --sample 50 --blind --reviewer NAME`."
        return page("Agreement", ["No trial has been labelled by two reviewers yet.", advice], [], [])
    figures = [
        row("Cohen's kappa", _figure(found.cohen_kappa), found.cause_n),
        row("Krippendorff's alpha", _figure(found.krippendorff_alpha), found.cause_n),
        row("Same cause", percent(found.cause_exact), found.cause_n),
        row("Same step", percent(found.step_exact), found.step_n),
        row("Step within one", percent(found.step_within_one), found.step_n),
    ]
    pairs = [row(*pair.reviewers, _figure(pair.cohen_kappa), percent(pair.cause_exact), pair.n) for pair in found.pairs]
    # A cause's number is its key.
    ordered = dict.fromkeys([*causes, *found.confusion])
    numbers = {cause: str(number) for number, cause in enumerate(ordered, 1) if cause in found.confusion}
    confusion = [row(f"{numbers[a]} {a}", *(found.confusion[a][b] or "·" for b in numbers)) for a in numbers]
    axes = found.reviewers if len(found.reviewers) == 2 else ("of each pair, the name that sorts first", "the other")
    lead = f"{counted(found.n, 'trial')} labelled by two or more of {', '.join(found.reviewers)}."
    tables = [
        Table("First pass", ("figure", "value", "n"), figures, note="Settling a disagreement changes none of these."),
        Table("Pairs", ("reviewer", "and", "kappa", "same cause", "n"), pairs * (len(pairs) > 1), names=2),
        Table(
            "Confusion",
            ("cause", *numbers.values()),
            confusion,
            note=f"Rows: {axes[0]}. Columns: {axes[1]}.",
        ),
        Table(
            DISAGREEMENTS,
            ("trial", "labels (cause@step)", "settled as"),
            [_disagreement(each, names[each.trial]) for each in found.disagreements],
            names=3,
            note="Enter opens one. There, a digit settles it with that cause at the cursor's step.",
        ),
    ]
    return page("Agreement", [lead], [], tables)


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def _disagreement(found: Disagreement, name: str) -> Row:
    said = ", ".join(f"{label.reviewer}: {label.cause}@{label.step or '-'}" for label in found.labels)
    settled = f"{found.settlement.cause}@{found.settlement.step or '-'}" if found.settlement else "open"
    return Row(row(name, said, settled).cells, trials=(found.trial,))
