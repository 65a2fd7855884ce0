"""The agreement between reviewers, as a page of tables."""

from collections.abc import Mapping, Sequence

from trajstore_replay.labels.agreement import Agreement, Disagreement, Score
from trajstore_replay.labels.wording import signed_words
from trajstore_replay.present.page import UNKNOWN, Page, Row, Table, page, percent, row
from trajstore_replay.text.display import counted

DISAGREEMENTS = "Disagreements"


def agreement_page(
    found: Agreement, scores: Sequence[Score], causes: Sequence[str], names: Mapping[str, str], most: int | None = None
) -> Page:
    """`causes` are numbered in their order. `names` are the trials'. At `most` so many disagreements are listed."""
    left_out = [f"The figures leave out {counted(found.accepted, 'label')} accepted from a model."] * bool(
        found.accepted
    )
    if not found.n:
        advice = "Give each reviewer the same queue with `trajstore tui DB --sample 50 --blind --reviewer NAME`."
        lead = ["No trial has been labelled by two reviewers yet.", *left_out, advice]
        return page("Agreement", lead, [], [*_scores(scores), _disagreements(found.disagreements, names, most)])
    trials, steps = counted(found.cause_n, "trial"), counted(found.step_n, "pair") + " of labels"
    figures = [
        row("Cohen's kappa" + " (mean of pairs)" * (len(found.pairs) > 1), _figure(found.cohen_kappa), trials),
        row("Krippendorff's alpha", _figure(found.krippendorff_alpha), trials),
        row("Same cause", percent(found.cause_exact), trials),
        row("Same step", percent(found.step_exact), steps),
        row("Step within one", percent(found.step_within_one), steps),
    ]
    undefined = "Kappa and alpha are not defined while only one cause is in use." * (len(found.confusion) == 1)
    pairs = [row(*pair.reviewers, _figure(pair.cohen_kappa), percent(pair.cause_exact), pair.n) for pair in found.pairs]
    tables = [
        Table("First pass", ("measure", "value", "over"), figures, note=undefined),
        Table("Pairs", ("reviewer", "and", "kappa", "same cause", "n"), pairs * (len(pairs) > 1), names=2),
        _confusion(found, causes),
        *_scores(scores),
        _disagreements(found.disagreements, names, most),
    ]
    lead = [f"{counted(found.n, 'trial')} labelled by two or more of {', '.join(found.reviewers)}.", *left_out]
    return page("Agreement", lead, [], tables)


def _figure(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.2f}"


def _confusion(found: Agreement, causes: Sequence[str]) -> Table:
    ordered = dict.fromkeys([*causes, *found.confusion])
    numbers = {cause: str(number) for number, cause in enumerate(ordered, 1) if cause in found.confusion}
    rows = [row(f"{numbers[a]} {a}", *(found.confusion[a][b] for b in numbers)) for a in numbers]
    down, across = found.reviewers if len(found.reviewers) == 2 else ("each pair's first name", "its second")
    return Table("Confusion", ("cause", *numbers.values()), rows, note=f"Rows: {down}. Columns: {across}.")


def _scores(scores: Sequence[Score]) -> list[Table]:
    people, models = ([one for one in scores if one.model == model] for model in (False, True))
    return [
        Table(
            "Exact matches",
            ("reviewer", "with", "n", "missing", "cause", "step", "agent"),
            [row(s.reviewer, s.reference, s.n, s.missing, *map(percent, (s.cause, s.step, s.agent))) for s in people],
            names=2,
        ),
        Table(
            "Models against people",
            ("model", "with", "n", "cause", "step", "step ±1", "abstained", "accepted"),
            [
                row(
                    s.reviewer,
                    s.reference,
                    s.n,
                    *map(percent, (s.cause, s.step, s.step_within_one)),
                    s.abstained,
                    s.accepted,
                )
                for s in models
            ],
            names=2,
            note="The n trials leave out those where the model abstained, or the person accepted a suggestion.",
        ),
    ]


def _disagreements(found: Sequence[Disagreement], names: Mapping[str, str], most: int | None) -> Table:
    rows = []
    for one in found[:most]:
        said, settled = "; ".join(map(signed_words, one.labels)), one.settlement and signed_words(one.settlement)
        rows.append(Row(row(names.get(one.trial, one.trial[:8]), said, settled or "open").cells, trials=(one.trial,)))
    note = f"{counted(len(found), 'disagreement')}, {sum(bool(one.settlement) for one in found):,} settled."
    more = f" These are the first {most}; --json lists all." * (len(rows) < len(found))
    return Table(DISAGREEMENTS, ("trial", "labels", "settled as"), rows, names=3, note=note + more)
