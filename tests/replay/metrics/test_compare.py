import pytest

from tests.replay.metrics.rows import compared, trial, trials
from trajstore_replay.metrics.compare import build_comparison, points
from trajstore_replay.metrics.configuration import configuration_digest
from trajstore_replay.present.compare_page import comparison_page
from trajstore_schemas.events import Started
from trajstore_schemas.policy import Policy
from trajstore_schemas.report import Difference


def configured(a, b):
    """Each side has one task for each first event."""
    starts, sides = {}, ([], [])
    for rows, events in zip(sides, (a, b), strict=True):
        for number, started in enumerate(events):
            rows.append(trial("P", f"t{number}", model=started.model, configuration=configuration_digest(started)))
            starts[rows[-1].trial] = started
    comparison = build_comparison("A", sides[0], "B", sides[1], starts.__getitem__)
    return comparison, comparison_page(comparison, *sides)


def test_a_clear_gain_is_named_and_swapping_the_sides_mirrors_it():
    a, b = trials("FF " * 12 + "PP " * 8), trials("PP " * 20, "B")
    gain, loss = compared(a, b), compared(b, a)
    assert gain.summary.startswith("B +60 points (+") and gain.summary.endswith("20 paired tasks: B is better")
    assert loss.summary.endswith("B is worse")
    assert (loss.delta, loss.p_value, loss.worse) == (-gain.delta, gain.p_value, gain.better)
    assert gain.warnings == []


@pytest.mark.parametrize(("tasks", "distinguishable"), [(1, False), (5, False), (6, True)])
def test_many_attempts_do_not_make_up_for_few_tasks(tasks, distinguishable):
    comparison = compared(trials(("F" * 50 + " ") * tasks), trials(("P" * 50 + " ") * tasks, "B"))
    assert comparison.distinguishable == distinguishable == (comparison.delta_ci[0] > 0)


def test_equal_results_do_not_prove_equality():
    comparison = compared(trials("P " * 10), trials("P " * 10, "B"))
    assert comparison.summary == "B 0 points (-31 to +31), 10 paired tasks: not distinguishable"
    assert comparison.p_value == 1


def test_unpaired_tasks_and_unequal_attempts_are_named():
    a, b = trials("PF P ? P"), trials("PPP F P", "B")
    comparison = compared(a, b)
    assert (comparison.tasks, comparison.delta) == (2, -0.25)
    assert comparison.b.pass_rate - comparison.a.pass_rate == comparison.delta
    assert (comparison.a.unpaired, comparison.b.unpaired) == (["t2", "t3"], ["t2"])
    assert [(flip.task, flip.delta) for flip in comparison.flipped] == [("t1", -1), ("t0", 0.5)]
    assert any("attempts are unequal on 1 of 2" in warning for warning in comparison.warnings)
    unpaired = comparison_page(comparison, a, b).tables[-1]
    assert [row.cells for row in unpaired.rows] == [("t2", "no eligible trial in A"), ("t3", "only in A")]


def test_ungraded_runs_are_compared_on_effort_alone():
    comparison = compared(trials("? ?", steps=4), trials("? ?", "B", steps=6, repeated_steps=2))
    assert (comparison.tasks, comparison.delta, comparison.delta_ci, comparison.p_value) == (0, None, None, None)
    assert (comparison.a.steps_mean, comparison.b.steps_mean, comparison.b.repeated_steps_mean) == (4, 6, 2)


def test_runs_with_no_task_in_common_say_so():
    a, b = [trial(task="x"), trial(task=None)], [trial(task="y"), trial(task=None)]
    assert "no task in common" in comparison_page(compared(a, b), a, b).lead[0]


def test_scripted_and_shared_trials_are_flagged():
    both = trial("F")
    comparison = compared([both, trial("P", source="suite")], [both])
    assert comparison.a.pass_rate == 0
    assert all(any(word in warning for warning in comparison.warnings) for word in ("scripted", "share 1 trial"))


def test_one_change_is_shown_without_a_warning_even_when_it_is_recorded_twice():
    a, b = ([Started(model=model, config={"llm": {"model": model, "temperature": 0}})] * 6 for model in "xy")
    comparison, _ = configured(a, b)
    assert comparison.differences == [Difference("model", ["x"], ["y"]), Difference("config.llm.model", ["x"], ["y"])]
    assert comparison.warnings == []


def test_two_changes_and_unequal_budgets_are_warned_of():
    a = [Started(config={"memory": False, "retry": False}, policy=Policy(max_decisions=8))]
    comparison, _ = configured(a, [Started(config={"memory": True, "retry": True})])
    assert "config.memory, config.retry, policy.max_decisions" in comparison.warnings[0]
    assert "budgets are unequal" in comparison.warnings[1]


def test_budgets_may_differ_between_tasks():
    starts = [Started(policy=Policy(max_decisions=limit)) for limit in (4, 8)]
    assert configured(starts, starts)[0].differences == []
    assert configured(starts, starts[::-1])[0].differences != []


def test_long_values_are_shown_where_they_part():
    a, b = ([Started(config={"prompt": "Be careful. " * 50 + ending})] for ending in ("Test first.", "Test last."))
    table = next(table for table in configured(a, b)[1].tables if "configurations" in table.title)
    assert table.rows[0].cells[1].endswith("Test first.") and table.rows[0].cells[2].endswith("Test last.")


def test_a_small_difference_keeps_its_sign():
    assert [points(delta) for delta in (0.004, -0.0004, 0.0, 0.126)] == ["+0.4", "-0.04", "0", "+13"]
