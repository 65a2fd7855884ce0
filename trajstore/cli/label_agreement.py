"""How `trajstore label agreement` shows its result."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from trajstore.cli.common import print_table, say
from trajstore.review.label_files import as_rows
from trajstore_replay.labels.agreement import Agreement, Score
from trajstore_replay.text.display import counted
from trajstore_schemas.labels import Label

_DISAGREEMENTS_SHOWN = 40


def agreement_as_json(result: Agreement, scores: Sequence[Score]) -> dict[str, Any]:
    disagreements = [
        asdict(found)
        | {"labels": as_rows(found.labels), "settlement": found.settlement and as_rows([found.settlement])[0]}
        for found in result.disagreements
    ]
    return asdict(result) | {"disagreements": disagreements, "scores": scores}


def print_agreement(result: Agreement, scores: Sequence[Score]) -> None:
    if not result.n:
        say("No trial has labels by two reviewers yet, so there is nothing to compare.")
        return
    say(f"{counted(result.n, 'trial')} labelled by two or more of: {', '.join(result.reviewers)}\n")
    causes, steps = counted(result.cause_n, "trial"), counted(result.step_n, "pair") + " of labels"
    print_table(
        ("measure", "value", "over"),
        [
            ("Cohen's kappa" + " (mean of pairs)" * (len(result.pairs) > 1), _figure(result.cohen_kappa), causes),
            ("Krippendorff's alpha", _figure(result.krippendorff_alpha), causes),
            ("same cause", _percent(result.cause_exact), causes),
            ("same step", _percent(result.step_exact), steps),
            ("step within one", _percent(result.step_within_one), steps),
        ],
        right=("value",),
    )
    if len(result.confusion) == 1:
        say("Kappa and alpha are not defined while only one cause is in use.")
    if len(result.pairs) > 1:
        say()
        print_table(
            ("reviewer", "with", "n", "kappa", "same cause"),
            [(*pair.reviewers, pair.n, _figure(pair.cohen_kappa), _percent(pair.cause_exact)) for pair in result.pairs],
            right=("n", "kappa", "same cause"),
        )
    _print_confusion(result)
    _print_scores(scores)
    _print_disagreements(result)


def in_words(label: Label) -> str:
    return f"{label.cause}{f' at step {label.step}' if label.step else ''} ({label.reviewer})"


def _print_confusion(result: Agreement) -> None:
    if not result.pairs:
        return
    down, across = result.pairs[0].reviewers if len(result.pairs) == 1 else ("each pair's first", "its second")
    say(f"\nCauses: {down} down, {across} across", bold=True)
    numbers = [str(number) for number in range(1, len(result.confusion) + 1)]
    rows = [(number, cause, *row.values()) for number, (cause, row) in enumerate(result.confusion.items(), 1)]
    print_table(("#", "cause", *numbers), rows, right=numbers)


def _print_scores(scores: Sequence[Score]) -> None:
    if scores:
        say(f"\nExact matches with {scores[0].reference}", bold=True)
        header = ("reviewer", "n", "missing", "cause", "step", "agent")
        rows = [(s.reviewer, s.n, s.missing, *map(_percent, (s.cause, s.step, s.agent))) for s in scores]
        print_table(header, rows, right=header[1:])


def _print_disagreements(result: Agreement) -> None:
    if not result.disagreements:
        return
    found = sorted(result.disagreements, key=lambda one: (bool(one.settlement), not one.causes_differ))
    say(f"\n{counted(len(found), 'disagreement')}, {sum(bool(one.settlement) for one in found):,} settled", bold=True)
    rows = [
        (one.trial[:8], "; ".join(map(in_words, one.labels)), one.settlement and in_words(one.settlement))
        for one in found[:_DISAGREEMENTS_SHOWN]
    ]
    print_table(("trial", "labels", "settled as"), rows)
    if len(found) > len(rows):
        say(f"... and {len(found) - len(rows):,} more, which --json lists.")


def _figure(value: float | None) -> str | None:
    return None if value is None else f"{value:.2f}"


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.0%}"
