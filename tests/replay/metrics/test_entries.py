"""Unlike trials never share a figure."""

from random import Random

import pytest

from tests.replay.metrics.rows import compared, trial, trials
from trajstore_replay.log.attachments import attachments
from trajstore_replay.metrics.configuration import versions
from trajstore_replay.metrics.report import build_report
from trajstore_replay.present.compare_page import comparison_page
from trajstore_replay.present.report_page import report_page
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.events import Started
from trajstore_schemas.policy import Policy


def ran(marks, run="A", *, command="./a.sh", task="v1", problem="p1", grader="g1", regraded=False, steps=9, **fields):
    """`problem=None` is a trial of a release that recorded only the whole task's version."""
    policy = Policy(max_decisions=steps)
    started = Started(source="run", config={"agent_cmd": command}, tags={"task_version": task}, policy=policy)
    grades = [Graded("t", True)] * regraded + [
        Graded("t", True, grader_version=problem and grader, problem_version=problem)
    ]
    return trials(marks, run, versions=versions(started, attachments(grades)), **fields)


def rates(rows):
    return [(run.name, run.passes, run.eligible) for run in build_report(rows, []).runs]


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ({"command": "./b.sh"}, "config.agent_cmd = ./b.sh"),
        ({"task": "v2", "problem": "p2"}, "task version = t0 p2/g1, t1 p2/g1"),
        ({"task": "v2", "grader": "g2"}, "task version = t0 p1/g2"),
        ({"task": "v2", "problem": None}, "task version = t0 v2"),
        ({"steps": 3}, "budget = t0 max_decisions=3"),
    ],
)
def test_runs_that_share_only_a_name_are_apart_and_the_report_says_why(other, said):
    rows = ran("PP PP", started=1.0) + ran("FF FP", started=2.0, **other)
    assert rates(rows) == rates(Random(0).sample(rows, len(rows))) == [("A #1", 4, 4), ("A #2", 1, 4)]
    report = build_report(rows, [])
    assert [run.run for run in report.runs] == ["A", "A"]
    assert said in " ".join(report_page(report, rows, []).warnings)


def test_workers_of_one_run_and_trials_that_record_no_version_stay_together():
    assert rates([*ran("PP"), *ran("FF", problem=None), trial("?", "t0", status="error")]) == [("A", 2, 5)]
    logs = [versions(Started(source="atif", model=name, config={"path": name}), attachments([])) for name in "ab"]
    assert rates([trial(versions=each) for each in logs]) == [("A", 2, 2)]


def test_an_agents_version_splits_a_run_only_where_both_were_graded_on_one_task():
    logs = [versions(Started(source="claude-code", config={"agent_version": name}), attachments([])) for name in "12"]
    assert len(rates([trial("P", versions=each) for each in logs])) == 2
    assert len(rates([trial("?", versions=each) for each in logs])) == 1
    updated = build_report([trial("P", task, versions=each) for task, each in zip("tu", logs, strict=True)], [])
    assert (len(updated.runs), updated.warnings) == (1, ["A: the agent's version changed between tasks (1, 2)."])


def test_forks_and_replays_never_count_in_the_original_run():
    rows = trials("F") + trials("PP", tags={"forked_from": "abc", "fork_step": "3"})
    rows += trials("P", source="replay", tags={"replay_of": "abc"})
    assert rates(rows) == [("A", 0, 1), ("A (forks of abc at step 3)", 2, 2)]
    assert report_page(build_report(rows, []), rows, []).lead == ["1 trial in 1 run, and 2 forks."]
    comparison = compared(rows, trials("P", "B"))
    assert (comparison.a.trials, comparison.delta) == (1, 1)
    assert "Left out: 2 forks of A." in comparison.warnings


def test_another_version_of_a_task_is_named_and_left_unpaired():
    a, b = ran("F F"), ran("P", "B", task="v2", problem="p2", grader="g2") + ran("P P", "B")[1:]
    comparison = compared(a, b)
    assert (comparison.tasks, comparison.other_version, comparison.a.unpaired) == (1, ["t0"], ["t0"])
    page = comparison_page(comparison, a, b)
    assert page.tables[-1].rows[0].cells == ("t0", "another version of the task")
    assert "do not differ" not in " ".join(page.lead)
    assert "different versions" in compared(a[:1], b[:1]).summary


@pytest.mark.parametrize(
    ("a", "paired"),
    [
        ({}, False),
        ({"grader": "g2"}, True),
        ({"grader": "g2", "regraded": True}, True),
        ({"task": "v2", "problem": None}, True),
        ({"problem": "p0", "grader": "g2"}, False),
    ],
)
def test_trials_brought_to_one_grader_pair_again_if_the_problem_is_the_same(a, paired):
    assert compared(ran("F", **a), ran("P", "B", task="v2", grader="g2")).tasks == paired


def test_a_regraded_trial_is_not_paired_with_one_that_kept_its_old_grade():
    assert compared(ran("F", problem=None), ran("P", "B", grader="g2", regraded=True)).other_version == ["t0"]


def test_logs_with_no_version_pair_by_name():
    assert compared(trials("F"), ran("P", "B")).tasks == 1


def test_trials_outside_the_default_sandbox_are_named():
    rows = [trial(tags={"sandbox": kind}) for kind in ("off", "off", "mounts", "on")]
    report = build_report(rows, [])
    assert report.runs[0].unsandboxed == {"--no-sandbox": 2, "--mount": 1}
    for warnings in (report.warnings, compared(rows, trials("P", "B")).warnings):
        assert "2 trials ran with --no-sandbox" in " ".join(warnings)


def test_an_ungraded_entry_gets_no_rate_from_a_graded_one_of_its_name():
    rows = ran("P P") + ran("?", command="./b.sh", status="error") + ran("? ?", command="./b.sh")
    assert sorted(entry[1:] for entry in rates(rows)) == [(0, 0), (2, 2)]


def test_a_side_of_replays_is_called_so():
    found = compared(trials("P"), trials("P", "B", tags={"replay_of": "x"}))
    assert [text for text in found.warnings if text.startswith("B")] == ["B holds only replays, which are not counted."]
