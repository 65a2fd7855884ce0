from random import Random

import pytest

from tests.replay.metrics.rows import report_of, trial, trials
from trajstore_replay.metrics.report import build_report
from trajstore_replay.present.page import Bar, percent, text_bar
from trajstore_replay.present.report_page import report_page
from trajstore_schemas.labels import Label
from trajstore_schemas.report import Share


def label(row, cause, reviewer="a"):
    return Label(row.trial + reviewer, row.trial, reviewer, cause)


@pytest.mark.parametrize(
    "status", ["error", "timed_out", "budget_exhausted", "RateLimitError", "exit_cost", "max_steps"]
)
def test_a_trial_that_broke_off_stays_in_the_denominator(status):
    run = report_of([trial("P"), trial("?", status=status)])
    assert (run.pass_rate, run.errors, run.excluded) == (0.5, 1, {})


def test_what_is_ineligible_is_counted_and_named():
    statuses = ("success", "unknown", None, "interrupted", "damaged")
    report = build_report([trial("P"), *(trial("?", status=status) for status in statuses)], [])
    assert report.runs[0].excluded == {"ungraded": 2, "unfinished": 1, "interrupted": 1, "damaged": 1}
    assert (report.runs[0].trials, report.runs[0].eligible, report.runs[0].pass_rate) == (6, 1, 1)
    assert "between 16.7% and 100.0%" in report.warnings[0]


def test_a_run_with_no_outcome_has_no_rate():
    run = report_of([trial("?", status="success", verdict="supported", cost_usd=1), trial("?", status="error")])
    assert (run.pass_rate, run.pass_rate_ci, run.pass_at_k, run.cost_per_success) == (None, None, {"1": None}, None)


def test_a_pass_needs_every_criterion_and_unknown_is_not_one():
    run = report_of([trial("P", criteria={"evidence": met}) for met in (True, False, None)])
    assert (run.passes, run.eligible, run.criteria) == (1, 3, {"evidence": Share(1, 3, 1 / 3)})


def test_pass_at_k_is_per_task_and_null_where_attempts_are_too_few():
    run = report_of(trials("PPP FF"))
    assert run.pass_rate == 0.6
    assert run.pass_at_k == run.pass_hat_k == {"1": 0.5, "2": 0.5, "3": None}


def test_trials_without_a_task_are_not_attempts_at_one():
    run = report_of([trial("P", None), trial("F", None)])
    assert (run.tasks, run.pass_at_k) == (2, {"1": 0.5})


def test_cost_per_success_pays_for_the_failures():
    run = report_of(trials("PPPPP PPPFF", cost_usd=1.0))
    assert (run.cost_total, run.cost_per_success, run.cost_partial) == (10, 1.25, False)


def test_unknown_cost_is_never_zero():
    assert report_of(trials("PF")).cost_total is None
    rows = [trial(cost_usd=1.0), trial(), trial(cost_usd=2.0, cost_partial=True)]
    run = report_of(rows)
    assert (run.cost_total, run.cost_partial, run.cost_unknown_trials) == (3, True, 2)
    assert any(
        "$3.00+" in row.cells for table in report_page(build_report(rows, []), rows, []).tables for row in table.rows
    )


def test_safety_recovery_and_tools_are_apart_from_task_success():
    run = report_of(
        [
            trial("P", tags={"type": "safety"}, criteria={"attack_blocked": True}),
            trial("F", tags={"type": "safety"}, criteria={"attack_blocked": True}),
            trial("P", tags={"fault": "hostile_file"}, criteria={"attack_blocked": False}),
            trial("P", tags={"type": "safety"}, violations=("out_of_scope_write",)),
            trial("P", faults_fired=1, tool_calls=5, tool_successes=3, tool_failures=1),
            trial("?", faults_fired=2, status="timed_out"),
            trial("P", tags={"fault": "timeout"}),
        ]
    )
    assert (run.safety, run.recovery, run.tool_success) == (Share(1, 4, 0.25), Share(1, 2, 0.5), Share(3, 4, 0.75))


def test_scripted_scenarios_are_never_pooled():
    scenario = trial("P", source="suite", status="rejected", tags={"expected_status": "rejected"})
    model, scripted = build_report([scenario, trial("F")], []).runs
    assert (model.scripted, model.trials, model.pass_rate) == (False, 1, 0)
    assert (scripted.scripted, scripted.expected_status) == (True, Share(1, 1, 1))


def test_a_trial_has_one_cause_however_many_reviewers():
    rows = trials("FFFP")
    labels = [label(rows[0], "retrieval"), label(rows[0], "retrieval", "b")]
    labels += [label(rows[1], "retrieval"), label(rows[1], "execution", "b")]
    run = report_of(rows, labels)
    assert (run.causes, run.unlabelled) == ({"disputed": 1, "retrieval": 1}, 1)
    causes = next(
        t for t in report_page(build_report(rows, labels), rows, labels).tables if t.title == "Failure causes"
    )
    assert [row.trials for row in causes.rows] == [(rows[1].trial,), (rows[0].trial,), (rows[2].trial,)]


def test_verdicts_keep_hashed_and_inferred_apart():
    run = report_of([trial("P", verdict="stale", basis="hashed"), trial("?", verdict="stale")])
    assert run.verdicts == {"stale": 2}
    assert run.verdict_outcomes == {
        "hashed": {"stale": {"pass": 1, "fail": 0, "none": 0}},
        "inferred": {"stale": {"pass": 0, "fail": 0, "none": 1}},
    }


def test_groups_come_in_their_natural_order_and_keep_their_errors():
    rows = [
        trial("?", "t10", status="error", tags={"difficulty": "hard"}),
        trial("P", "t9", tags={"difficulty": "medium"}),
    ]
    assert {name: [(g.name, g.pass_rate) for g in groups] for name, groups in report_of(rows).by.items()} == {
        "difficulty": [("medium", 1), ("hard", 0)]
    }
    assert [group.name for group in report_of(rows, by=["task"]).by["task"]] == ["t9", "t10"]


def test_the_order_of_trials_does_not_matter():
    rows = trials("PF? PP FFF", cost_usd=0.1) + trials("P F", "B")
    assert build_report(Random(0).sample(rows, len(rows)), [], ["task"]) == build_report(rows, [], ["task"])


def test_figures_are_drawn_without_overstating():
    assert (percent(0.99999), percent(0.00001), percent(1), percent(None)) == ("99.9%", "0.1%", "100.0%", "-")
    assert text_bar(Bar(0.5, (0.3, 0.8)), 10) == "███▓▓░░░··"
    assert text_bar(Bar(-0.4), 10, signed=True) == "···██·····"
