"""How far reviewers agree, on their first-pass labels. A figure that is not defined is None."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

from msgspec import Struct

from trajstore_replay.labels.current import first_pass, has_cause, resulting_causes
from trajstore_schemas.labels import Label

# Two reviewers' labels of one trial, in the order of their names.
_Pair = tuple[Label, Label]


class PairAgreement(Struct, frozen=True):
    reviewers: tuple[str, str]
    # The trials for which both named a cause.
    n: int
    cohen_kappa: float | None
    cause_exact: float | None


class Disagreement(Struct, frozen=True):
    """The causes differ, or the decisive steps do."""

    trial: str
    labels: tuple[Label, ...]
    causes_differ: bool
    settlement: Label | None


class Agreement(Struct, frozen=True):
    # The trials that two or more reviewers labelled.
    n: int
    # With more than two reviewers: the mean over pairs of them, weighted by the trials that each pair shares.
    cohen_kappa: float | None
    krippendorff_alpha: float | None
    step_exact: float | None
    step_within_one: float | None
    # The pairs of labels in which both name a step.
    step_n: int
    cause_exact: float | None
    # The trials for which two or more named a cause. Kappa and alpha rest on these.
    cause_n: int
    reviewers: tuple[str, ...]
    pairs: tuple[PairAgreement, ...]
    # confusion[a][b]: how often the reviewer whose name sorts first said a, and the other said b. It is square.
    confusion: dict[str, dict[str, int]]
    disagreements: tuple[Disagreement, ...]
    # The labels that no figure counts, since they were accepted from a model. They can still be in a disagreement.
    accepted: int = 0


class Score(Struct, frozen=True):
    """Exact matches with a reference, each as a share of the shared trials for which the reference gives a value."""

    reviewer: str
    reference: str
    n: int
    # The reference's trials that the reviewer did not label.
    missing: int
    cause: float | None
    step: float | None
    agent: float | None
    step_within_one: float | None = None
    # The reviewer is a model. It abstained on some of the `missing`.
    model: bool = False
    abstained: int = 0
    # The trials that no figure counts, since either label was accepted from a model.
    accepted: int = 0


def agreement(labels: Iterable[Label], reviewers: Collection[str] = ()) -> Agreement:
    """From the labels that stand: of the reviewers named, or of all."""
    labels = list(labels)
    chosen = first_pass(label for label in labels if not reviewers or label.reviewer in reviewers)
    shared = [[unit[name] for name in sorted(unit)] for _, unit in sorted(chosen.items()) if len(unit) > 1]
    # People who accept one suggestion would agree for that reason alone.
    units = [own for unit in shared if len(own := [label for label in unit if not label.accepted_from]) > 1]
    both = [pair for unit in units for pair in combinations(unit, 2)]
    with_causes = [(a, b) for a, b in both if has_cause(a) and has_cause(b)]
    causes = [found for unit in units if len(found := [label.cause for label in unit if has_cause(label)]) > 1]
    distances = [abs(a.step - b.step) for a, b in both if a.step is not None and b.step is not None]
    pairs = _pairs(with_causes)
    kappas = [(pair.cohen_kappa, pair.n) for pair in pairs if pair.cohen_kappa is not None]
    return Agreement(
        n=len(units),
        cohen_kappa=sum(kappa * n for kappa, n in kappas) / sum(n for _, n in kappas) if kappas else None,
        krippendorff_alpha=krippendorff_alpha(causes),
        step_exact=_share([distance == 0 for distance in distances]),
        step_within_one=_share([distance <= 1 for distance in distances]),
        step_n=len(distances),
        cause_exact=_share([a.cause == b.cause for a, b in with_causes]),
        cause_n=len(causes),
        reviewers=tuple(sorted({label.reviewer for unit in units for label in unit})),
        pairs=pairs,
        confusion=_confusion(with_causes),
        disagreements=_disagreements(shared, labels),
        accepted=sum(bool(label.accepted_from) for unit in shared for label in unit),
    )


def score(labels: Iterable[Label], reviewer: str, reference: str) -> Score:
    units = [unit for unit in first_pass(labels).values() if reference in unit]
    shared = [(unit[reviewer], unit[reference]) for unit in units if reviewer in unit]
    pairs = [(given, right) for given, right in shared if not (given.accepted_from or right.accepted_from)]
    return Score(
        reviewer,
        reference,
        n=len(pairs),
        missing=len(units) - len(shared),
        accepted=len(shared) - len(pairs),
        cause=_share([given.cause == right.cause for given, right in pairs if has_cause(right)]),
        step=_share([given.step == right.step for given, right in pairs if right.step is not None]),
        agent=_share([given.agent == right.agent for given, right in pairs if right.agent]),
        step_within_one=_share([bool(a.step and abs(a.step - b.step) <= 1) for a, b in pairs if b.step is not None]),
    )


def cohen_kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Not defined when both always gave one and the same answer."""
    first, second = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    by_chance = len(pairs) ** 2 - sum(count * second[value] for value, count in first.items())
    return 1 - len(pairs) * sum(a != b for a, b in pairs) / by_chance if by_chance else None


def krippendorff_alpha(units: Iterable[Sequence[str]]) -> float | None:
    """For nominal values. A unit holds the values that one item was given, by any number of reviewers."""
    totals: Counter[str] = Counter()
    observed = 0.0
    for unit in units:
        if len(unit) > 1:
            totals.update(unit)
            observed += _unlike_pairs(Counter(unit)) / (len(unit) - 1)
    by_chance = _unlike_pairs(totals)
    return 1 - (totals.total() - 1) * observed / by_chance if by_chance else None


def _unlike_pairs(counts: Counter[str]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())


def _share(hits: Sequence[bool]) -> float | None:
    return sum(hits) / len(hits) if hits else None


def _pairs(both: list[_Pair]) -> tuple[PairAgreement, ...]:
    answers: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for a, b in both:
        answers.setdefault((a.reviewer, b.reviewer), []).append((a.cause, b.cause))
    return tuple(
        PairAgreement(names, len(causes), cohen_kappa(causes), _share([a == b for a, b in causes]))
        for names, causes in sorted(answers.items())
    )


def _confusion(both: list[_Pair]) -> dict[str, dict[str, int]]:
    counts = Counter((a.cause, b.cause) for a, b in both)
    causes = sorted({cause for pair in counts for cause in pair})
    return {a: {b: counts[a, b] for b in causes} for a in causes}


def _disagreements(units: list[list[Label]], labels: list[Label]) -> tuple[Disagreement, ...]:
    settled = resulting_causes(label for label in labels if label.settlement)
    found = []
    for unit in units:
        causes_differ = len({label.cause for label in unit if has_cause(label)}) > 1
        if causes_differ or len({label.step for label in unit} - {None}) > 1:
            result = settled.get(unit[0].trial)
            settlement = result.labels[-1] if result and result.status == "settled" else None
            found.append(Disagreement(unit[0].trial, tuple(unit), causes_differ, settlement))
    return tuple(found)
