import itertools

import pytest

from tests.importing.logs import event_count, imported, listed, mini, save
from trajstore.formats import swe_bench
from trajstore.formats.inspect.eval_logs import outcome_in
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore_schemas.afterwards import FailedTest, GraderTests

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
    assert "matches several trials" in imported(db, report).warnings[0]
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


def instance(fixed=(), unfixed=(), broken=()):
    status = {
        "FAIL_TO_PASS": {"success": list(fixed), "failure": list(unfixed)},
        "PASS_TO_PASS": {"success": ["test_old"], "failure": list(broken)},
        "FAIL_TO_FAIL": {"success": [], "failure": ["test_always_fails"]},
    }
    return {"resolved": not unfixed and not broken, "tests_status": status}


def failures(db):
    with Database(db) as database, Catalog(database) as catalog:
        return [(row.failure, row.failed_tests) for row in catalog.rows()]


@pytest.mark.parametrize(
    ("status", "report", "expected"),
    [
        ("Submitted", instance(["a"]), (None, ())),
        ("Submitted", instance(unfixed=["a"]), ("not_fixed", ("a",))),
        ("Submitted", instance(["a"], ["b"]), ("partly_fixed", ("b",))),
        ("Submitted", instance(["a"], ["b"], ["c"]), ("broke_other_tests", ("b", "c"))),
        ("LimitsExceeded", instance(broken=["c"]), ("cut_off", ("c",))),
        ("Submitted", {"resolved": False, "patch_exists": True}, (None, None)),
    ],
)
def test_the_kind_of_a_failure(db, tmp_path, status, report, expected):
    imported(db, save(tmp_path / "t.json", mini("ls", status=status)), save(tmp_path / "a__b-1/report.json", report))
    assert failures(db) == [expected]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_tests_are_kept_whatever_the_order_of_a_log_and_its_two_reports(db, tmp_path, order):
    paths = [
        save(tmp_path / "t.json", mini("ls")),
        save(tmp_path / "run.json", {"resolved_ids": [], "unresolved_ids": ["a__b-1"]}),
        save(tmp_path / "a__b-1/report.json", instance(unfixed=["a"])),
    ]
    assert all(imported(db, paths[position]).ok for position in order)
    before = event_count(db)
    for path in paths:
        imported(db, path)
    assert (failures(db), event_count(db)) == ([("not_fixed", ("a",))], before)


@pytest.mark.parametrize("with_log", [True, False])
def test_a_report_that_was_once_read_without_its_tests_adds_them(db, tmp_path, monkeypatch, with_log):
    log, report = save(tmp_path / "t.json", mini("ls")), save(tmp_path / "a__b-1/report.json", instance(unfixed=["a"]))
    with monkeypatch.context() as as_released:
        as_released.setattr(swe_bench, "tests_in", lambda report: None)
        imported(db, log, report)
    imported(db, save(tmp_path / "other.json", mini("pwd")), run="other")
    assert imported(db, report, *[log] * with_log).warnings == []
    assert failures(db) == [("not_fixed", ("a",)), (None, None)]


def test_another_run_s_reports_grade_nothing_even_where_they_agree(db, tmp_path):
    logs = [save(tmp_path / "one" / f"{task}.json", mini(task=task)) for task in "abc"]
    imported(db, *logs, save(tmp_path / "one/run.json", {"resolved_ids": ["a"], "unresolved_ids": ["b"]}))
    for task in "abc":
        save(tmp_path / "two" / task / "report.json", instance(unfixed=["x"]))
    assert "may belong to another" in imported(db, tmp_path / "two").warnings[0]
    assert (outcomes(db), failures(db)) == ([True, False, None], [(None, None)] * 3)
    assert "replaced" in imported(db, tmp_path / "two", run=listed(db)[0][1].run).warnings[0]
    assert outcomes(db) == [False] * 3


def test_a_task_that_only_one_of_two_runs_has_is_still_in_doubt(db, tmp_path):
    imported(db, *[save(tmp_path / f"{task}.json", mini("ls", task=task)) for task in "ab"], run="first")
    imported(db, save(tmp_path / "c.json", mini("pwd", task="a")), run="org/second")
    lists = {"resolved_ids": ["a"], "empty_patch_ids": ["b"]}
    assert imported(db, save(tmp_path / "run.json", lists)).graded == 0
    imported(db, save(tmp_path / "org__second.eval.json", lists))
    assert outcomes(db) == [None, None, True]


def test_the_graded_patch_picks_the_trial_and_the_output_explains_the_tests(db, tmp_path):
    for name in ("one", "two"):
        log = mini(name)
        log["info"]["submission"] = f"diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old\n+{name}\n"
        imported(db, save(tmp_path / f"{name}.json", log))
    folder = save(tmp_path / "eval/a__b-1/report.json", instance(unfixed=["t.py::T::test_a"])).parent
    (folder / "patch.diff").write_text("--- a/x\n+++ b/x\n@@ -1,1 +1,1 @@\n-old\n+two\n")
    (folder / "test_output.txt").write_text("____ T.test_a ____\nE   KeyError: 'b'\nFAILED t.py::T::test_a - Key...\n")
    assert imported(db, folder).skipped == []
    assert outcomes(db) == [None, False]
    assert listed(db)[1][1].grade.tests.failed[0].message == "KeyError: 'b'"


@pytest.mark.parametrize(("graded", "expected"), [("mine", [True, True]), ("theirs", [None, None])])
def test_reports_of_other_patches_do_not_grade_a_trial_that_submitted_none(db, tmp_path, graded, expected):
    patch = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old\n+{}\n".format
    for task, submission in (("a__b-1", patch("mine")), ("a__b-2", "")):
        log = mini(task=task)
        log["info"]["submission"] = submission
        imported(db, save(tmp_path / f"{task}.json", log))
        (save(tmp_path / "eval" / task / "report.json", INSTANCE).parent / "patch.diff").write_text(patch(graded))
    save(tmp_path / "eval/run.json", {"resolved_ids": ["a__b-1", "a__b-2"]})
    assert bool(imported(db, tmp_path / "eval").warnings) == (graded == "theirs")
    assert outcomes(db) == expected


def harbor_trial(folder, reward):
    result = {
        "task_name": "t",
        "trial_name": "t__1",
        "agent_info": {},
        "verifier_result": {"rewards": {"reward": reward}},
    }
    save(folder / "result.json", result)
    save(folder / "agent/run.trajectory.json", mini("touch x"))
    (folder / "verifier").mkdir()
    return folder


def test_a_report_does_not_replace_a_trial_s_own_reward(db, tmp_path):
    harbor_trial(tmp_path / "all/job/t__1", 1)
    save(tmp_path / "all/other/results.json", {"task_id": "t", "is_resolved": False})
    assert "may belong to another" in imported(db, tmp_path / "all").warnings[0]
    assert outcomes(db) == [True]


def test_harbor_s_tests_come_from_ctrf_or_else_from_the_output(db, tmp_path):
    verifier = harbor_trial(tmp_path / "t__1", 0) / "verifier"
    imported(db, verifier.parent)
    (verifier / "ctrf.json").write_text('{"results": ')
    (verifier / "test-stdout.txt").write_text("FAILED t.py::test_a - assert 1 == 2\n=== 1 failed in 0.1s ===\n")
    assert "ctrf.json" in imported(db, verifier.parent).warnings[0]
    assert failures(db) == [("not_fixed", ("t.py::test_a",))]
    tests = [{"name": "a", "status": "passed"}, {"name": "b", "status": "failed"}, {"name": "c", "status": "skipped"}]
    save(verifier / "ctrf.json", {"results": {"tests": tests}})
    imported(db, verifier.parent)
    assert failures(db) == [("partly_fixed", ("b",))]


def test_inspect_s_explanation_is_kept_and_read():
    explanation = 'PASS_TO_PASS:\n\n{\n  "a": "FAILED"\n}\n\nFAIL_TO_PASS:\n\n{\n  "b": "PASSED"\n}\n\n'
    outcome = outcome_in({}, {"scores": {"swe": {"value": 0, "explanation": explanation}}})
    assert (outcome.output, outcome.tests) == (explanation, GraderTests((FailedTest("a", "", True),), 1, 1))
