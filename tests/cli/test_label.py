import json
import shutil

import pytest

from tests.review.stores import label, labels, make_trials


@pytest.fixture
def trials(db):
    return make_trials(db)


def test_add_list_export_import_and_remove(db, cli, trials, tmp_path):
    added = cli(
        "label", "add", db, "t0", "--reviewer", "a", "--cause", "retrieval", "--step", 2, "--note", "=中\x1b[2J"
    )
    assert added.stdout == f"Labelled {trials[0][:8]}: retrieval at step 2 (a)\n"
    assert json.loads(cli("label", "list", db, "--json").stdout) == [
        {"trial": trials[0], "reviewer": "a", "cause": "retrieval", "step": 2, "agent": None, "note": "=中\x1b[2J"}
    ]
    assert "=中\\x1b[2J" in cli("label", "list", db).stdout
    assert cli("label", "export", db).stdout.splitlines() == [
        "trial,reviewer,cause,step,agent,note",
        f"{trials[0]},a,retrieval,2,,'=中\x1b[2J",
    ]
    cli("label", "export", db, "-o", "labels.csv")
    assert (tmp_path / "labels.csv").read_bytes().startswith(b"\xef\xbb\xbftrial")
    assert cli("label", "import", db, "labels.csv").stdout == "0 labels added, 0 corrected, 1 unchanged.\n"
    assert cli("label", "remove", db, trials[0][:6], "--reviewer", "a").returncode == 0
    assert labels(db) == []


def test_agreement_needs_no_arguments_and_settling_leaves_it(db, cli, trials):
    assert json.loads(cli("label", "agreement", db, "--json").stdout)["cohen_kappa"] is None
    for number, trial in enumerate(trials):
        label(db, "a", trial, "retrieval" if number < 2 else "execution", step=2)
        label(db, "b", trial, "retrieval" if number < 3 else "execution", step=2 + number // 2)
    assert cli("label", "add", db, "t2", "--reviewer", "b", "--cause", "execution", "--settle").returncode == 0
    result = json.loads(cli("label", "agreement", db, "--json").stdout)
    assert [result[name] for name in ("n", "cohen_kappa", "step_exact", "step_within_one")] == [4, 0.5, 0.5, 1]
    assert result["krippendorff_alpha"] == pytest.approx(8 / 15)
    text = " ".join(cli("label", "agreement", db, "--against", "a").stdout.split())
    for part in (
        "Cohen's kappa 0.50 4 trials",
        "1 execution 1 1 2 retrieval 0 2",
        "b a 4 0 75.0% 50.0% -",
        "1 settled",
    ):
        assert part in text


def test_a_cause_is_added_and_used_beside_another_taxonomy(db, cli, trials):
    assert "flaky_test" in cli("label", "causes", db, "--add", "Flaky test", "At random.", "--reviewer", "a").stdout
    for trial, cause in [("t0", "step_repetition"), ("t1", "flaky_test")]:
        assert cli("label", "add", db, trial, "--reviewer", "a", "--cause", cause).returncode == 0
    assert [one.taxonomy for one in labels(db)] == ["mast/1", "default/1+flaky_test"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "t0", "--reviewer", "a", "--cause", "execution", "--step", 6], "has 5 steps"),
        (["add", "t0", "--reviewer", " ", "--cause", "execution"], "name is empty"),
        (["agreement", "--against", "z"], "no labels by 'z'"),
        (["import", "missing.csv"], "missing.csv: No such file"),
        (["export", "-o", "run.db"], "it is an input of this command"),
    ],
)
def test_a_wrong_call_is_explained(db, cli, trials, arguments, message):
    done = cli("label", arguments[0], db, *arguments[1:])
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert labels(db) == []


def test_published_labels_survive_export_and_import(db, cli, shared):
    cli("import", db, *(shared / "corpus").glob("who*"))
    count = len(labels(db))
    assert count
    cli("label", "export", db, "-o", "published.csv")
    assert json.loads(cli("label", "import", db, "published.csv", "--json").stdout)["unchanged"] == count


def test_a_name_spelt_in_two_ways_on_two_copies_is_one_reviewer(db, cli, trials, tmp_path):
    copy = shutil.copy(db, tmp_path / "copy.db")
    label(db, "kit", trials[0], "retrieval")
    label(copy, "Kit", trials[0], "execution")
    assert cli("merge", db, copy).returncode == 0
    assert json.loads(cli("label", "agreement", db, "--against", "KIT", "--json").stdout)["n"] == 0
    label(db, "kit", trials[0], "parameters")
    [only] = json.loads(cli("label", "list", db, "--reviewer", "KIT", "--json").stdout)
    assert (only["reviewer"], only["cause"]) == ("Kit", "parameters")
