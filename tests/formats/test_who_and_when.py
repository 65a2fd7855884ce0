import pytest

from tests.formats.reading import read
from trajstore.formats import who_and_when

HISTORY = [
    {"role": "human", "content": "How many?"},
    {"role": "Planner (thought)", "content": "Search."},
    {"role": "user", "name": "Searcher", "content": "Five."},
]


@pytest.mark.parametrize(("index", "step"), [("0", 1), ("1", 1), ("2", 2), ("3", None), ("-1", None)])
def test_the_published_label_lands_on_its_step(tmp_path, index, step):
    log = {"question": "How many?", "history": HISTORY, "mistake_agent": "Searcher", "mistake_step": index}
    reading = read(who_and_when, tmp_path / "1.json", {**log, "mistake_reason": "Guessed."})
    (label,) = reading.parsed[0].labels
    assert (label.step, label.agent, label.note, label.reviewer) == (
        step,
        "Searcher",
        "Guessed.",
        "Who&When annotators",
    )
    assert [step.decision.agent for step in reading.trial.steps] == ["Planner", "Searcher"]
    assert bool(reading.warnings) == (step is None)
