import pytest

from tests.importing.logs import event_count, imported, listed, mini, save

INSTANCE = {"resolved": True, "tests_status": {}}


def outcomes(db):
    return [attached.grade and attached.grade.passed for _, attached in listed(db)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("name", "report"),
    [
        ("run.json", {"resolved_ids": ["a__b-1"], "unresolved_ids": []}),
        ("report.json", {"a__b-1": INSTANCE}),
        ("a__b-1/report.json", INSTANCE),
        ("grades.jsonl", [{"task_id": "a__b-1", "passed": True}]),
        ("results.json", {"results": [{"task_id": "a__b-1", "is_resolved": True}]}),
    ],
)
def test_a_report_attaches_in_either_order_and_only_once(db, tmp_path, name, report, order):
    paths = [save(tmp_path / "t.json", mini("ls")), save(tmp_path / name, report)][::order]
    assert all(imported(db, path).ok for path in paths)
    before = event_count(db)
    for path in paths:
        imported(db, path)
    assert (outcomes(db), event_count(db)) == ([True], before)


def test_only_what_was_graded_fails(db, tmp_path):
    for task in "abcde":
        save(tmp_path / "logs" / f"{task}.json", mini(task=task))
    lists = {"resolved_ids": ["a"], "unresolved_ids": ["b", "d"], "empty_patch_ids": ["c"], "infra_failure_ids": ["d"]}
    imported(db, tmp_path / "logs", save(tmp_path / "run.json", lists | {"incomplete_ids": ["e"]}))
    assert outcomes(db) == [True, False, False, None, None]


def test_an_ambiguous_match_is_a_warning_that_run_settles(db, tmp_path):
    for run in ("old", "new"):
        imported(db, save(tmp_path / f"{run}.json", mini(run)), run=run)
    report = save(tmp_path / "report.json", {"a__b-1": INSTANCE})
    assert "several trials match" in imported(db, report).warnings[0]
    assert outcomes(db) == [None, None]
    assert imported(db, report, run="new").graded == 1
    assert outcomes(db) == [None, True]


def test_each_report_goes_to_the_batch_that_it_lies_with(db, tmp_path):
    for batch, key in (("one", "resolved_ids"), ("two", "unresolved_ids")):
        save(tmp_path / "logs" / batch / "trajectories" / "t.json", mini(batch))
        save(tmp_path / "logs" / batch / "eval" / "run.json", {"resolved_ids": [], key: ["a__b-1"]})
    assert imported(db, tmp_path / "logs").warnings == []
    assert outcomes(db) == [True, False]


def test_one_run_s_report_does_not_grade_another_run(db, tmp_path):
    report = save(tmp_path / "run.json", {"resolved_ids": ["a", "b"]})
    imported(db, save(tmp_path / "a.json", mini(task="a")), report)
    imported(db, save(tmp_path / "b.json", mini(task="b", model="other")))
    assert outcomes(db) == [True, None]


def test_a_grown_log_keeps_its_outcome(db, tmp_path):
    imported(db, save(tmp_path / "t.json", mini("ls", status=None)), save(tmp_path / "r.json", {"a__b-1": INSTANCE}))
    imported(db, save(tmp_path / "t.json", mini("ls", "pwd")))
    assert outcomes(db) == [True]


def test_a_report_that_disagrees_with_itself_gives_no_outcome(db, tmp_path):
    report = save(
        tmp_path / "grades.jsonl", [{"task_id": "a__b-1", "passed": passed} for passed in (False, True, True)]
    )
    account = imported(db, save(tmp_path / "a.json", mini("ls")), report)
    assert (outcomes(db), "differ" in account.warnings[0]) == ([None], True)


def test_a_trial_that_two_reports_grade_is_counted_once(db, tmp_path):
    for passed in (True, False):
        imported(db, save(tmp_path / "grades.jsonl", [{"task_id": "a__b-1", "passed": passed}]))
    assert imported(db, save(tmp_path / "a.json", mini("ls"))).graded == 1
