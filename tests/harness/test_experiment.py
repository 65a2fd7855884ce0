import json

import pytest

from tests.harness.tasking import EXAMPLES
from trajstore.base.errors import TrajstoreError
from trajstore.base.userfiles import load_model
from trajstore_schemas.experiment import ExperimentFile


def test_always_searching_and_always_answering_each_lose_half_the_questions(cli, db):
    result = json.loads(cli("experiment", db, EXAMPLES / "experiments/habits.toml", "--jobs", 2, "--json").stdout)
    failed = {
        run["run"]: sorted(row["task"] for row in run["trials"] if not all(row["criteria"].values()))
        for run in result["runs"]
    }
    assert failed == {
        "habits/baseline": [],
        "habits/always-searches": ["no-tool-answer", "no-tool-no-answer"],
        "habits/always-answers": ["no-tool-no-answer", "tool-no-answer"],
    }
    assert [(each["tasks"], each["delta"], each["worse"]) for each in result["comparisons"]] == [(4, -0.5, 2)] * 2


def load(tmp_path, variant):
    baseline = {"model": "m", "endpoint": "http://127.0.0.1", "settings": {"temperature": 0, "seed": 1}}
    file = tmp_path / "experiment.json"
    file.write_text(json.dumps({"tasks": ["t"], "baseline": baseline, "variants": {"v": variant}}))
    return load_model(file, ExperimentFile).setups()["v"]


def test_a_variant_keeps_what_it_does_not_name(tmp_path):
    assert load(tmp_path, {"settings": {"seed": 2}}).settings == {"temperature": 0, "seed": 2}
    assert load(tmp_path, {"model": "n", "price_in": 1, "price_out": 2}).endpoint == "http://127.0.0.1"
    assert load(tmp_path, {"agent_cmd": "true"}).model is None


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ({"gate": True, "budget": {"max_decisions": 3}}, "variants.v must .* changes budget.max_decisions and gate"),
        ({"settings": {"seed": 1}}, "changes none"),
        ({"gaet": True}, "variants.v.gaet: unknown key"),
        ({"agent_cmd": "true", "gate": True}, "gate belongs to the built-in loop"),
    ],
)
def test_a_variant_changes_exactly_one_mechanism(tmp_path, variant, message):
    with pytest.raises(TrajstoreError, match=message):
        load(tmp_path, variant)
