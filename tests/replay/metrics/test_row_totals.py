from trajstore_replay.log.attachments import Attachments
from trajstore_replay.log.fold import fold
from trajstore_replay.metrics.totals import summarise
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, Decision, Ended, Notice, Result, Started
from trajstore_schemas.policy import Policy


def row_of(*events, started=None, grade=None):
    trial = fold("t", [started or Started(), *events], lambda digest: b"")
    return summarise(trial, Attachments(grade=grade), judge(trial))


def step(arguments, **result):
    return Decision(), Call("c", "tool", arguments=arguments), Result("c", **result)


def test_cost_and_time_cover_subagents_tools_summaries_and_retries():
    row = row_of(
        Decision(usage=Usage(cost_usd=1), time=101),
        Call("c", "search"),
        Decision(usage=Usage(cost_usd=2), agent="sub", parent="c"),
        Result("c", cost_usd=4),
        Notice("summary", usage=Usage(cost_usd=8)),
        Notice("retry", usage=Usage(cost_usd=16)),
        Notice("fault"),
        Ended("finished", time=160),
        started=Started(time=100),
    )
    assert (row.cost_usd, row.cost_partial, row.seconds, row.retries, row.faults_fired) == (31, False, 60, 1, 1)


def test_a_cost_of_tools_alone_is_partial():
    assert row_of(*step("a", cost_usd=1)).cost_partial


def test_a_call_without_a_known_result_is_neither_success_nor_failure():
    results = [{}, {"exit_code": 1}, {"status": "refused"}, {"status": "timed_out"}, {"status": "unknown"}]
    row = row_of(*(event for result in results for event in step("a", **result)), Call("open", "tool"))
    assert (row.tool_calls, row.tool_successes, row.tool_failures) == (6, 1, 3)


def test_checking_again_with_a_new_result_is_no_repeat():
    assert row_of(*step("test", output="1 failed"), *step("edit"), *step("test", output="ok")).repeated_steps == 0
    assert row_of(*step("test", output="1 failed"), *step("edit"), *step("test", output="1 failed")).repeated_steps == 1
    assert row_of(*step("test", output="in 1.1s"), *step("test", output="in 1.2s")).repeated_steps == 1


def test_a_later_grade_does_not_waive_the_tasks_criteria():
    started = Started(policy=Policy(acceptance=("functional_checks", "current_revision_evidence", "other")))
    criteria = row_of(started=started, grade=Graded("t", True)).criteria
    assert criteria == {"functional_checks": True, "current_revision_evidence": False, "other": None}
