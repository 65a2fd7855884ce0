import random
from itertools import combinations

import krippendorff
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from trajstore_replay.labels.agreement import agreement, score
from trajstore_schemas.labels import Label


def labels_of(**reviewers):
    """A cause for each trial in turn, or (cause, step, agent), or None for no label."""
    return [
        Label(f"{name}{trial}", str(trial), name, *given[:2], agent=given[2] if len(given) > 2 else None)
        for name, answers in reviewers.items()
        for trial, answer in enumerate(answers)
        if (given := (answer,) if isinstance(answer, str) else answer)
    ]


@pytest.mark.parametrize("seed", range(30))
def test_the_figures_equal_those_of_the_reference_libraries(seed):
    dice = random.Random(seed)
    truth = dice.choices("12345", weights=[8, 4, 2, 1, 1], k=dice.randint(30, 80))
    answers = {
        name: [dice.choice([right, right, right, dice.choice("123456"), None]) for right in truth]
        for name in "abcd"[: 2 + seed % 3]
    }
    labels = labels_of(**answers)
    dice.shuffle(labels)
    result = agreement(labels)

    table = [[float(answer or "nan") for answer in row] for row in answers.values()]
    assert result.krippendorff_alpha == pytest.approx(krippendorff.alpha(table, level_of_measurement="nominal"))
    assert result.n == sum(sum(map(bool, unit)) > 1 for unit in zip(*answers.values(), strict=True))
    shared = [list(filter(all, zip(a, b, strict=True))) for a, b in combinations(answers.values(), 2)]
    kappas = [cohen_kappa_score(*zip(*pairs, strict=True)) for pairs in shared]
    assert [pair.cohen_kappa for pair in result.pairs] == pytest.approx(kappas)
    pooled = [pair for pairs in shared for pair in pairs]
    weighted = sum(kappa * len(pairs) for kappa, pairs in zip(kappas, shared, strict=True))
    assert result.cohen_kappa == pytest.approx(weighted / len(pooled))
    matrix = [list(row.values()) for row in result.confusion.values()]
    assert matrix == confusion_matrix(*zip(*pooled, strict=True)).tolist()


@pytest.mark.parametrize(("answers", "n"), [({}, 0), ({"a": "xy"}, 0), ({"a": "xx", "b": "xx"}, 2)])
def test_what_is_not_defined_is_none(answers, n):
    result = agreement(labels_of(**answers))
    assert (result.n, result.cohen_kappa, result.krippendorff_alpha, result.step_exact) == (n, None, None, None)


def test_steps_disagreements_and_settling():
    labels = labels_of(a=[("x", 3), ("x", 3), ("y", 3), ("y", 1)], b=[("x", 3), ("x", 4), ("x", 9), ("y", None)])
    first = agreement(labels)
    assert (first.step_n, first.step_exact, first.step_within_one, first.cohen_kappa) == (3, 1 / 3, 2 / 3, 0.5)
    assert [(found.trial, found.causes_differ) for found in first.disagreements] == [("1", False), ("2", True)]
    settlement = Label("s", "2", "b", "y", 3, time=9, settlement=True)
    after = agreement([*labels, settlement])
    assert (after.pairs, after.krippendorff_alpha, after.step_exact) == (first.pairs, first.krippendorff_alpha, 1 / 3)
    assert [found.settlement for found in after.disagreements] == [None, settlement]


def test_reviewers_can_be_chosen():
    assert agreement(labels_of(a="xy", b="xy", c="yx"), ["a", "b"]).cohen_kappa == 1


def test_a_label_without_a_category_is_compared_on_step_and_agent_only():
    labels = labels_of(
        published=[("unknown", 2, "planner"), ("unknown", 5, "coder"), ("unknown", 1, "coder")],
        program=[("x", 2, "planner"), ("y", None, "coder"), None],
    )
    result = agreement(labels)
    assert (result.n, result.cause_n, result.cohen_kappa, result.step_exact) == (2, 0, None, 1)
    assert not result.disagreements
    scored = score(labels, "program", "published")
    assert (scored.n, scored.missing, scored.cause, scored.step, scored.agent) == (2, 1, None, 0.5, 1)
