import pytest

from trajstore_replay.log.fold import FoldError, fold
from trajstore_replay.log.tree import Tree
from trajstore_schemas.base import Usage
from trajstore_schemas.codec import UnknownEvent, decode
from trajstore_schemas.events import (
    Call,
    Change,
    Claim,
    Decision,
    Ended,
    Evidence,
    Result,
    Snapshot,
    Started,
    Supplement,
)


def folded(*events):
    return fold("t", [Started(), *events], {}.__getitem__)


def snapshot(digest, call=None):
    changes = (Change("a.py", digest),)
    return Snapshot(Tree().apply(changes), changes, call)


def test_a_claim_is_a_step_of_its_own_unless_its_decision_made_no_call():
    assert len(folded(Decision(), Call("1", "x"), Result("1"), Claim()).steps) == 2
    assert len(folded(Decision(), Claim()).steps) == 1
    assert len(folded(Claim(), Call("1", "x")).steps) == 2


def test_a_result_answers_the_latest_unanswered_call_of_its_id():
    trial = folded(Decision(), Call("1", "a"), Call("1", "b"), Result("1", output="B"), Result("1", output="A"))
    assert [call.result.output for call in trial.calls] == ["A", "B"]


def test_a_cancel_that_is_only_asked_leaves_the_call_open():
    events = [Call("1", "x"), Result("1", "cancel_asked"), Result("1", "cancel_confirmed")]
    assert folded(*events[:2]).calls[0].end_seq is None
    assert folded(*events).calls[0].end_seq == 3


def test_calls_join_their_own_agents_step():
    trial = folded(Decision(), Decision(agent="helper", parent="0"), Call("1", "x"), Call("2", "x", agent="helper"))
    assert [call.step for call in trial.calls] == [1, 2]


def test_a_change_between_steps_counts_towards_the_next():
    trial = folded(snapshot("0"), Decision(), Call("1", "x"), snapshot("1", "1"), Result("1"), snapshot("2"), Claim())
    assert [trial.files_at(step)["a.py"].digest for step in (0, 1, 2)] == ["0", "1", "2"]


def test_a_supplement_fills_blanks_and_changes_nothing_else():
    late = Supplement("1", exit_code=2, text="other", reasoning="why", usage=Usage(5))
    trial = folded(Decision("said"), Call("1", "x"), Result("1", "unknown"), late, Supplement("1", exit_code=0))
    assert (trial.calls[0].result.status, trial.calls[0].result.exit_code) == ("error", 2)
    assert trial.steps[0].decision == Decision("said", "why", Usage(5))


def test_an_event_of_a_later_release_is_kept_as_unknown():
    event = decode(b'{"kind":"teleported","to":"elsewhere"}')
    assert event == UnknownEvent("teleported")
    assert folded(event).unknown_kinds == ["teleported"]


@pytest.mark.parametrize(
    "events",
    [
        [Snapshot("not its digest", (Change("a.py", "0"),))],
        [snapshot("0"), Claim(revision="another")],
        [snapshot("0"), Call("1", "x"), Result("1"), Evidence("1", ("x",), "another", "another")],
        [Ended("success"), Decision()],
        [Started()],
    ],
)
def test_events_that_contradict_the_state_are_named(events):
    with pytest.raises(FoldError) as error:
        folded(*events)
    assert error.value.seq == len(events)
