from hypothesis import given
from hypothesis import strategies as st

from trajstore_replay.labels.current import current_labels, resulting_causes
from trajstore_replay.labels.sampling import sample
from trajstore_schemas.labels import Label, Withdrawn

EVENTS = [
    Label("1", "t", "a", "retrieval"),
    Label("2", "t", "a", "execution", replaces="1"),
    Label("3", "t", "a", "parameters", replaces="2"),
    Label("4", "t", "a", "environment", replaces="2"),
    Withdrawn("2", "t", "a"),
    Label("5", "t", "b", "retrieval"),
    Label("6", "t", "b", "execution", replaces="5"),
    Withdrawn("6", "t", "b"),
]


@given(st.permutations(EVENTS + EVENTS[:3]))
def test_what_stands_does_not_depend_on_order_or_repeats(events):
    assert [label.id for label in current_labels(events)] == ["3", "4", "5"]


def test_each_trial_has_one_resulting_cause():
    labels = [
        *(Label("1", "single", "a", "x", 2), Label("2", "single", "published", "unknown", 3)),
        *(Label("3", "agreed", "a", "x", 2), Label("4", "agreed", "b", "x", 3)),
        *(Label("5", "disputed", "a", "x", 2), Label("6", "disputed", "b", "y", 2)),
        *(Label("7", "settled", "a", "z", 4, time=1, settlement=True), Label("8", "settled", "a", "x", time=2)),
        *(Label("9", "twice", "a", "x", settlement=True), Label("10", "twice", "b", "y", settlement=True)),
        *(Label("11", "latest", "a", "y", time=2), Label("12", "latest", "a", "x", time=1)),
    ]
    assert {trial: (one.status, one.cause, one.step) for trial, one in resulting_causes(labels).items()} == {
        "single": ("single", "x", 2),
        "agreed": ("agreed", "x", None),
        "disputed": ("disputed", None, 2),
        "settled": ("settled", "z", 4),
        "twice": ("disputed", None, None),
        "latest": ("single", "y", None),
    }


@given(st.permutations([f"t{number}" for number in range(30)]))
def test_a_sample_depends_on_the_seed_and_not_on_the_order(ids):
    assert sample(ids, 3, 7) == ["t18", "t23", "t27"]
    assert sample(ids, 10, "7")[:3] == sample(ids, 3, 7) != sample(ids, 3, 8)
    assert sorted(sample(ids, 99, 7)) == sorted(ids)
