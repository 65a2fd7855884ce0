import re
import threading
import time

from tests.tui.driving import add_trial, shell_step, stored_labels, terminal
from trajstore.cli.tui_source import StoreSource
from trajstore.review.sitting import ReviewSession
from trajstore.store.database import Database
from trajstore_tui.source import SourceError


async def test_two_keys_save_a_cause_at_the_problem_step_and_undo_takes_it_back(store):
    async with terminal(store) as ui:
        await ui.type("enter", "5")
        assert stored_labels(store) == [("fee", "first", "verification", 3)]
        await ui.type("k4", "space")
        assert stored_labels(store) == [("fee", "first", "execution", 2)]
        assert ui.place == ("tax", 3)
        await ui.type("u")
        assert ui.place == ("fee", 2)
        assert stored_labels(store) == [("fee", "first", "verification", 3)]
        await ui.type("uu")
        assert stored_labels(store) == []
        assert "nothing to undo" in ui.text


async def test_keys_typed_faster_than_trials_load_land_on_the_right_trials(store):
    class Slow(StoreSource):
        def trial(self, trial_id):
            time.sleep(0.15)
            return super().trial(trial_id)

    async with terminal(store, (200, 50), source=Slow) as ui:
        await ui.type("j1", "k", "enter", "k2", "space", "jj3", "/step 4 5", "enter", "m6 u", "enter", "space", "G4q")
    assert sorted(stored_labels(store)) == [
        ("fee", "first", "execution", 3),
        ("fee", "first", "retrieval", 2),
        ("tax", "first", "goal_misunderstanding", None),
        ("tip", "first", "parameters", 2),
    ]


async def test_keys_typed_before_a_slow_store_has_opened_are_all_taken(store):
    typed = threading.Event()

    def slow(*arguments):
        typed.wait(60)
        return StoreSource(*arguments)

    async with terminal(store, source=slow, wait=False) as ui:
        await ui.sees("Opening the store")
        # A terminal that is not yet in raw mode delivers Enter as Ctrl+J.
        await ui.type("ctrl+j", "k5q")
        typed.set()
        await ui.until(lambda: ui.app.return_code is not None)
    assert stored_labels(store) == [("fee", "first", "verification", 2)]


async def test_ctrl_c_cancels_a_prompt_and_otherwise_quits_with_the_label_stored(store):
    async with terminal(store) as ui:
        await ui.type("enter", "5mhalf a th", "ctrl+c", "L", "ctrl+c", "4", "ctrl+c")
        assert ui.app.return_code == 0
    assert stored_labels(store) == [("fee", "first", "execution", 3)]


async def test_a_step_that_is_not_on_the_screen_is_not_saved_as_decisive(store):
    async with terminal(store) as ui:
        await ui.type("6")
    assert stored_labels(store) == [("fee", "first", "environment", None)]


async def test_further_causes_agent_and_note_survive_a_corrected_cause(store):
    async with terminal(store) as ui:
        await ui.type("enter", "m")
        assert "Save a cause first" in ui.text
        await ui.type("5", "+retr", "enter", "acoder", "enter", "m边界 [/x]!", "backspace", "enter", "4")
        [label] = ui.bench.source.labels()
        assert (label.cause, label.more_causes, label.agent) == ("execution", ("retrieval",), "coder")
        assert "you: execution + retrieval at step 3, by coder: 边界 [/x]" in ui.text


async def test_a_cause_added_in_mid_review_gets_the_next_key(store):
    async with terminal(store) as ui:
        await ui.type("enter", "Wbad, name", "enter")
        assert "is not a valid cause name" in ui.text
        await ui.type("ctrl+u", "Flaky test: Fails now and then.", "enter", "9")
        assert "9 flaky_test" in ui.text
    assert stored_labels(store) == [("fee", "first", "flaky_test", 3)]


async def test_causes_past_the_ninth_are_chosen_by_name(store):
    async with terminal(store, taxonomy="mast") as ui:
        await ui.type("enter", "Lincorrect ver", "enter", "?")
        assert "The decisive step is the earliest" in ui.text
    assert stored_labels(store) == [("fee", "first", "incorrect_verification", 3)]


async def test_a_labelled_trial_keeps_its_row_until_the_filter_is_applied_again(store):
    async with terminal(store, where="outcome:fail unlabelled") as ui:
        await ui.type("space", "1", "space", "2", "space")
        assert "Every trial of this list is labelled" in ui.text
        await ui.bench.catch_up()
        assert ui.bench.trials.count == 2
        await ui.type("f", "enter", "3")
        assert "No trial matches" in ui.text
    assert len(stored_labels(store)) == 2


async def test_a_note_that_cannot_be_saved_stays_in_its_prompt(store):
    class Full(StoreSource):
        def save(self, draft):
            if draft.note:
                raise SourceError("the disk is full")
            return super().save(draft)

    async with terminal(store, source=Full) as ui:
        await ui.type("enter", "5mlong thought", "enter")
        assert "NOT saved: the disk is full" in ui.text
        assert "long thought" in ui.text


async def test_blind_review_hides_hints_and_others_labels_until_ones_own_is_saved(store):
    async with terminal(store, reviewer="other") as ui:
        await ui.type("enter", "7msecret", "enter")
    async with terminal(store, (200, 50), blind=True, where="unlabelled") as ui:
        assert ui.bench.trials.count == 4
        for keys in (["enter"], ["gH"], ["R"], ["escape", "A"], ["escape"]):
            await ui.type(*keys)
            assert not any(text in ui.text for text in ("secret", "other:", "outdated_check", "Hint:", "◇"))
            assert ui.text.count("task_defect") <= 1
        await ui.type("fcause:task_defect", "enter")
        assert "this review is blind" in ui.text
        await ui.type("escape", "5")
        assert "other: task_defect at step 3: secret" in ui.text
        assert "outdated_check at step 3" in ui.text


async def test_a_seed_gives_reviewers_one_queue_whatever_has_been_labelled(db):
    trials = [add_trial(db, f"task-{number}", *shell_step("ls")) for number in range(30)]
    queues = []
    for reviewer, seed in [("first", 1), ("second", 1), ("third", 2)]:
        async with terminal(db, reviewer=reviewer, sample=5, seed=seed, where="unlabelled") as ui:
            queues.append(list(ui.bench.trials.ids))
            await ui.type("space", "1")
    assert queues[0] == queues[1] != queues[2]
    assert len(queues[0]) == 5
    assert queues[0] != trials[:5]


async def test_settling_a_disagreement_leaves_the_first_pass_figures_alone(store):
    async with terminal(store) as ui:
        await ui.type("A")
        assert "No trial has been labelled by two" in ui.text
        await ui.type("escape", "enter", "5", "space", "4", "space", "j1")
        with Database(store, write=True) as database:
            second = ReviewSession(database, "second")
            causes = [("verification", 3), ("verification", 2), ("goal_misunderstanding", 1)]
            for trial, (cause, step) in zip(ui.bench.trials.ids, causes, strict=False):
                second.label(trial, cause, step=step)
        await ui.bench.catch_up()
        await ui.type("A", "g")
        assert any(line.split()[1:5] == ["Cohen's", "kappa", "0.50", "3"] for line in ui.text.splitlines())
        await ui.type("enter", "enter")
        assert ui.place == ("tax", 2)
        assert "second: verification at step 2" in ui.text
        await ui.type("5", "escape")
        assert re.search(r"> tax .*  verification at step 2 \(first\)", ui.text)
        await ui.type("g")
        assert any(line.split()[1:5] == ["Cohen's", "kappa", "0.50", "3"] for line in ui.text.splitlines())
        [settlement] = [label for label in ui.bench.source.labels() if label.settlement]
        assert (settlement.cause, settlement.step) == ("verification", 2)
        await ui.type("escape")
        assert ui.bench.trials.count == 4
    assert ("tax", "first", "execution", 3) in stored_labels(store)
