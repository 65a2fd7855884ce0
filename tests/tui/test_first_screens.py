"""What a reviewer sees first, and the keys that lead on from there."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from rich.cells import cell_len

from tests.building import record
from tests.tui.driving import add_trial, shell_step, stored_labels, terminal
from trajstore.store.database import Database
from trajstore.store.streams import SUGGESTION, side_stream
from trajstore_schemas.actions import Edit
from trajstore_schemas.afterwards import Bisected, FailedTest, Graded, GraderTests, Replayed, Suggested
from trajstore_schemas.events import Call, Decision, Ended, Result
from trajstore_schemas.trial_row import TrialRow
from trajstore_tui.names import outcome_span, shortened, verdict_span

# The first file was changed before the agent began.
DIFF = "diff --git a/setup.py b/setup.py\n--- a/setup.py\n+++ b/setup.py\n@@ -1 +1,20 @@\n" + "+pin\n" * 20
DIFF += "diff --git a/fee.py b/fee.py\n--- a/fee.py\n+++ b/fee.py\n@@ -1 +1 @@\n-total > 50\n+total < 50\n"


def attach(db, event, kind="later"):
    with Database(db, write=True) as database:
        database.append(side_stream(event.trial, kind), [event])


def graded(db, task, *, passed=False, broke=False):
    """A failing check (step 1), a look (2), an edit (3), a passing check (4) and a claim (5)."""
    trial = add_trial(
        db,
        task,
        *shell_step("pytest", "2 failed in 0.1s", 1),
        *shell_step("cat fee.py"),
        *(Decision(), Call("e", "edit", (Edit("fee.py", "total > 50", "total < 50"),)), Result("e")),
        *shell_step("pytest", "2 passed in 0.1s"),
        *(Decision("Fixed the fee."), Ended("submitted", submission=DIFF)),
        ended=False,
        run="only-run",
        goal="<issue>\nShipping is free from 50.\nMore about it.\n</issue>",
        workspace="/repo",
    )
    failed = () if passed else (FailedTest("tests/test_fee.py::test_fifty", "assert 5 == 0", broke),)
    attach(db, Graded(trial, passed, tests=GraderTests(failed, 3, 0)))
    return trial


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_a_trial_opens_on_what_happened_and_the_list_gives_way(db, size):
    for number in (11999, 12406):
        graded(db, f"django__django-{number}")
    async with terminal(db, size) as ui:
        assert "> django-11999" in ui.text
        assert not re.search(r"task +(run|outcome|verdict)", ui.text)
        assert "all fail not_fixed, ~supported" in ui.text
        await ui.type("enter")
        for part in ("Shipping is free", "not_fixed", "test_fifty: assert 5 == 0", "Fixed the fee.", "+total < 50"):
            assert part in ui.text
        assert "pytest passed at step 4" in ui.text
        assert "12406" not in ui.text
        await ui.type("T")
        assert "More about it." in ui.text
        visited = []
        for keys in ("T)", "E"):
            await ui.type(keys)
            visited.append(ui.place[1])
        assert visited == [1, 3]
        assert "edit fee.py +1 -1" in ui.text
        assert "pytest: 2 failed" in ui.text
        await ui.type("o4")
        assert "not_fixed" in ui.text
    assert stored_labels(db) == [("django__django-11999", "first", "execution", 3)]


async def test_a_group_of_triage_lists_its_trials(db):
    for task, broke in [("a", False), ("b", True), ("c", False)]:
        graded(db, task, broke=broke)
    graded(db, "d", passed=True)
    async with terminal(db) as ui:
        await ui.type("w")
        assert re.search(r"> not_fixed.* 2 +67%", ui.text)
        await ui.type("enter", "space", "1", "space", "2", "escape", "escape", "escape")
        assert ui.bench.trials.count == 4
    assert [label[0] for label in stored_labels(db)] == ["a", "c"]


async def test_one_key_accepts_a_suggestion_which_a_blind_review_hides(db):
    trial = graded(db, "a")
    attach(db, Suggested(trial, "m1", "retrieval", 2, "cat fee.py", 2, "Never read the rule.", "default/1"), SUGGESTION)
    async with terminal(db, (160, 45), blind=True) as ui:
        for keys in (["enter"], ["y"], ["A"]):
            await ui.type(*keys)
            assert not any(part in ui.text for part in ("m1", "Never read", "○", "retrieval at"))
        assert stored_labels(db) == []
    async with terminal(db, where="unlabelled") as ui:
        await ui.type("enter")
        assert "m1 suggests retrieval at step 2: Never read the rule." in ui.text
        await ui.type("ymagreed", "enter")
        [label] = ui.bench.source.labels()
        assert (label.reviewer, label.cause, label.step, label.accepted_from) == ("first", "retrieval", 2, "m1")
        await ui.type("E4")
        assert [(label.step, label.accepted_from) for label in ui.bench.source.labels()] == [(3, None)]


def test_no_colour_tells_a_blind_reviewer_of_a_hint():
    clean = TrialRow("t", outcome="pass", verdict="supported")
    rows = clean, replace(clean, hints=("answer_obtained",))
    assert [len({verdict_span(row, hide_hints=blind) for row in rows}) for blind in (False, True)] == [2, 1]


async def test_a_replay_gives_an_imported_trial_files_and_a_bisection_its_step(db, tmp_path):
    trial = add_trial(db, "imported", *shell_step("./edit"), *shell_step("./check"), *shell_step("./edit"))
    replay = record(db, tmp_path / "work", "replayed", stale=True)
    attach(db, Replayed(trial, replay, "unconfirmed", 3, 3))
    attach(db, Bisected(trial, "python checks.py", "broke", 4, 3, ("pricing.py",), replay))
    origin = f"from replay {replay[:8]}, unconfirmed"
    async with terminal(db, (160, 45)) as ui:
        await ui.type("enter")
        assert re.search("shown by running broke: .* passed until step 3", ui.text)
        assert "inferred" in ui.text
        await ui.type("4gB")
        assert stored_labels(db) == [("imported", "first", "execution", 3)]
        assert "+    return 0 if total >= 100 else 12" in ui.text
        for keys in ([], ["b"], ["escape", "D"], ["escape", "d"]):
            await ui.type(*keys)
            assert origin in ui.text


def test_only_a_plain_pass_has_a_success_colour():
    def tones(**fields):
        row = TrialRow("t", verdict="supported", **fields)
        return outcome_span(row)[1], verdict_span(row)[1]

    assert tones(outcome="pass") == ("good", "good")
    assert tones(outcome="pass", notes=("partial_run",)) == ("good", "warn")
    assert "good" not in tones(outcome="fail") + tones(outcome="pass", hints=("answer_obtained",))


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (["django__django-11999", "pytest-dev__pytest-5840"], ["django-11999", "pytest-5840"]),
        (["a__x-1", "b__x-1"], ["a__x-1", "b__x-1"]),
        (["suite/v2/hard/parse/run", "suite/v2/hard/print/run"], ["…parse…", "…print…"]),
        (["build-linux-kernel-qemu", "count-dataset-tokens"], ["build-linux…", "count-datas…"]),
        (["scikit-learn-issue-10297", "sphinx-doc-issue-10435"], ["…issue-10297", "…issue-10435"]),
    ],
)
def test_names_keep_the_part_that_tells_them_apart(names, short):
    assert list(shortened(names, 12).values()) == short


@given(st.lists(st.text("ab-_/中1", min_size=1, max_size=30), unique=True, max_size=5), st.integers(2, 20))
def test_a_shortened_name_fits(names, width):
    assert all(0 < cell_len(name) <= width for name in shortened(names, width).values())


async def test_a_replay_is_listed_only_when_it_is_asked_for(db):
    add_trial(db, "t", source="replay", tags={"replay_of": graded(db, "t")})
    async with terminal(db) as ui:
        assert ui.bench.trials.count == 1
        await ui.type("fsource:replay", "enter")
        assert re.search(r"> t .* replay ", ui.text)


async def test_a_long_diff_keeps_the_code_that_the_agent_changed(tmp_path):
    db = tmp_path / "run.db"
    added = "".join(f"+# Thinking aloud.\n+fee_{number} = 1\n" for number in range(15))
    edit = (Decision(), Call("e", "edit", (Edit("fee.py", "total > 50", "total < 50"),)), Result("e"))
    ending = (Decision("Fixed the fee."), Ended("submitted", submission=DIFF + added))
    add_trial(db, "fee", *edit, *ending, ended=False, goal="<issue>\nFree.\n<!-- Fill this in -->\nFrom 50.\n</issue>")
    async with terminal(db, (80, 24)) as ui:
        await ui.type("enter")
        screens = ui.text
        await ui.type("pagedown")
        screens += ui.text
        assert all(words in screens for words in ["+fee_14", "setup.py modified", "From 50.", "without context"])
        assert not any(words in screens for words in ["Thinking", "+pin", "Fill this in"])
        await ui.type("z")
        assert "Thinking" in ui.text


async def test_a_trial_with_no_diff_opens_on_its_last_commands(tmp_path):
    add_trial(tmp_path / "run.db", "serve", *shell_step("qemu -daemonize"))
    async with terminal(tmp_path / "run.db", (80, 24)) as ui:
        await ui.type("enter")
        assert "step 1  qemu -daemonize" in ui.text
