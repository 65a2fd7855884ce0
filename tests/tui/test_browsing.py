import os
import re
from pathlib import Path

import pytest
from textual import events
from textual._context import active_app

import trajstore
from tests.tui.driving import add_trial, shell_step, stored_labels, terminal
from trajstore.cli.tui_source import StoreSource
from trajstore.store.database import Database
from trajstore.store.streams import random_id
from trajstore_schemas.actions import Delegate, Edit
from trajstore_schemas.events import Call, Decision, Ended, Result, Started
from trajstore_tui.keys import commands


@pytest.mark.parametrize(
    ("name", "size", "keys"),
    [
        ("list", (80, 24), []),
        ("summary", (80, 24), ["enter"]),
        ("trial", (80, 24), ["enter", "5", "e"]),
        ("wide", (160, 45), ["enter"]),
    ],
)
async def test_snapshots(store, name, size, keys):
    """UPDATE_SNAPSHOTS=1 writes them afresh."""
    async with terminal(store, size) as ui:
        await ui.type(*keys)
        snapshot = Path(__file__).with_name("snapshots") / f"{name}.txt"
        text = re.sub(r"(│ (?:trial|seconds)  )[^│]*", lambda varies: varies[1].ljust(len(varies[0])), ui.text)
        if os.environ.get("UPDATE_SNAPSHOTS"):
            snapshot.write_text(text, encoding="utf-8")
        assert text == snapshot.read_text(encoding="utf-8")


async def test_jumps_and_the_diff_since_the_evidence(store):
    async with terminal(store) as ui:
        visited = []
        for keys in ["c", "e", "x", "g", "}", "}", "{", "G", "H", "<"]:
            await ui.type(keys)
            visited.append(ui.place[1])
        assert visited == [4, 2, 3, 0, 1, 3, 1, 4, 3, 2]
        await ui.type(":9", "enter")
        assert "from 0 (the summary) to 4" in ui.text
        await ui.type("backspace", "1", "enter", "D")
        assert "+    return 0 if total >= 100 else 12" in ui.text
        assert "total > 100" not in ui.text
        await ui.type("escape", "b")
        assert "total >= 100 else 10" in ui.text
        await ui.type("{")
        assert "total > 100 else 10" in ui.text
        await ui.type("escape", "r")
        assert '"text": "Edit pricing.py."' in ui.text


async def test_filter_and_sort(store):
    async with terminal(store) as ui:
        await ui.type("fverdict:stail", "enter")
        assert "verdict is one of" in ui.text
        await ui.type("ctrl+u", "run:A", "enter", "stask", "enter", "stask", "enter")
        assert re.findall(r"\b(fee|tax|tip) +(?:pass|fail)", ui.text) == ["tip", "tax", "fee"]
        assert "Trials 1/3 · run:A · by -task" in ui.text


async def test_a_long_list_is_whole_and_remembers_a_place_far_down(db):
    with Database(db, create=True) as database, database.transaction():
        for number in range(500):
            database.append(random_id(), [Started(f"task-{number}"), Ended("finished")])
    async with terminal(db) as ui:
        await ui.type("Gk")
        await ui.sees("> task-498")
        await ui.type("q")
    listed_after_a_paint = []

    class Watched(StoreSource):
        def queue(self, *query, limit=None, **options):
            if limit is None:
                listed_after_a_paint.append(active_app.get().workbench.trials.count > 0)
            return super().queue(*query, limit=limit, **options)

    async with terminal(db, source=Watched) as ui:
        await ui.sees("> task-498")
        assert "Trials 499/500" in ui.text
    assert set(listed_after_a_paint) == {True}


async def test_a_trial_that_is_named_opens_though_the_filter_lacks_it(store):
    async with terminal(store, trial="tip", where="outcome:fail") as ui:
        assert (ui.place[0], ui.bench.in_list, ui.bench.trials.count) == ("tip", False, 3)


async def test_a_file_is_highlighted_by_its_language(store):
    async with terminal(store) as ui:
        await ui.type("enter", "b")
        colours = {part.text.strip(): part.style.color for part in ui.app.screen.text.render_line(0)}
        assert colours["def"] != colours["("]


async def test_errors_are_found_and_subagents_are_nested(db):
    delegation = [Decision("Ask."), Call("d", "Task", (Delegate(),)), *shell_step("ls", agent="scout", parent="d")]
    edit = [Decision(), Call("e", "edit", (Edit("a.py", "old line", "new line"),)), Result("e")]
    add_trial(db, "t", *shell_step("cat x", exit_code=1), *delegation, Result("d"), *shell_step("cat y", "", 2), *edit)
    async with terminal(db) as ui:
        await ui.type("enter", "g]]")
        assert ui.place == ("t", 4)
        assert "↳ scout: ls" in ui.text
        await ui.type("[")
        assert ui.place == ("t", 1)
        await ui.type("G")
        assert "-old line" in ui.text
        assert "+new line" in ui.text


async def test_search_opens_folded_text_and_reaches_other_trials(db):
    output = "\n".join(f"line {number} {'Needle' * (number in (150, 250))}" for number in range(400))
    add_trial(db, "first", *shell_step("ls"), *shell_step("cat log", output))
    add_trial(db, "second", *shell_step("ls"), *shell_step("ls -l"), *shell_step("ls -a", "a needle too"))
    async with terminal(db, where="first") as ui:
        await ui.type("enter", "GJ")
        assert "374 more lines" in ui.text
        await ui.type("g/needle", "enter")
        assert "line 150 Needle" in ui.text
        await ui.type("n")
        assert "line 250 Needle" in ui.text
        await ui.type("escape", "Sneedle", "enter")
        await ui.sees("2 steps in 2 trials")
        await ui.type("j", "enter")
        assert ui.place == ("second", 3)


async def test_side_by_side_starts_at_the_first_differing_action(store):
    async with terminal(store, (120, 30)) as ui:
        await ui.type("enter", "v")
        assert "first differing action at step 3" in ui.text
        assert re.search("─ A ─.*─ B ─", ui.text)
        assert re.search("fail.* · stale.*pass · supported", ui.text)
        await ui.type("enter")
        assert (ui.bench.trial.trial.run, ui.place) == ("B", ("fee", 3))


async def test_side_by_side_tells_two_attempts_of_one_run_apart(db):
    for attempt in (1, 2):
        add_trial(db, "t", *shell_step(f"ls {attempt}"), run="A", attempt=attempt)
    async with terminal(db) as ui:
        await ui.type("v")
        assert re.search("A #1.*A #2", ui.text)


async def test_a_row_of_the_report_or_of_a_comparison_opens_its_trials(store):
    async with terminal(store, (120, 40), where="tip") as ui:
        await ui.type("R", "enter")
        assert [row.run for row in ui.bench.source.rows(ui.bench.trials.ids)] == ["A"] * 3
        await ui.type("escape", "escape", "C", "enter")
        assert "B +100 points" in ui.text
        await ui.type("enter")
        assert {row.task for row in ui.bench.source.rows(ui.bench.trials.ids)} == {"fee"}
        await ui.type("escape", "escape")
        assert "Trials 1/1 · tip" in ui.text


async def test_a_trial_is_followed_while_it_is_recorded(db):
    with trajstore.open(db) as store, store.trial("live") as trial:
        trial.decision("First thought.")
        async with terminal(db) as ui:
            await ui.type("F")
            trial.decision("Second thought.")
            await ui.sees("Step 2 of 2")
            await ui.type("k")
            trial.decision("Third thought.")
            await ui.sees("Step 1 of 3")


async def test_the_place_and_the_theme_are_remembered(store):
    async with terminal(store) as ui:
        await ui.type("frun:A", "enter", "j", "enter", "kktq")
    async with terminal(store) as ui:
        assert (ui.place, ui.bench.trials.query_text, ui.app.theme) == (("tax", 1), "run:A", "textual-light")
        assert not ui.bench.in_list
    async with terminal(store, trial="tip") as ui:
        assert (ui.place[0], ui.bench.in_list) == ("tip", False)


async def test_the_mouse_chooses_a_trial_a_step_and_a_cause(store):
    async with terminal(store, (200, 50)) as ui:
        for widget, offset, times in [("#trials", (8, 3), 2), ("#steps", (12, 3), 1), ("#causes", (28, 0), 1)]:
            await ui.pilot.click(widget, offset, times=times)
            await ui.settle()
    assert stored_labels(store) == [("tax", "first", "retrieval", 2)]


async def test_escape_and_a_letter_that_arrive_together_are_two_keys(store):
    async with terminal(store) as ui:
        await ui.type("enter")
        ui.app.post_message(events.Key("alt+j", "j"))
        await ui.type("enter")
        assert ui.place == ("tax", 3)


async def test_the_palette_runs_a_command(store):
    async with terminal(store) as ui:
        await ui.type("ctrl+p", "Diff since")
        await ui.sees("Key: D")
        await ui.type("enter")
        await ui.sees("Changes since the evidence at step 2")


def test_the_manual_names_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "reviewing.md").read_text(encoding="utf-8")
    assert [key.shown for key in commands() if f"`{key.shown.split()[-1]}`" not in manual] == []
