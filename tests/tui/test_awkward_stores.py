import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from tests.building import tamper
from tests.tui.driving import add_trial, shell_step, stored_labels, terminal
from trajstore.store.database import Database
from trajstore_replay.text.display import printable
from trajstore_tui.keys import commands
from trajstore_tui.layout import Block, lay_out
from trajstore_tui.styled_text import fit

AWKWARD = "[/x] [@click=app.quit]中文\x1b[2J"
_TEXT = st.text("ab 中文\t\n\x1b[/]é", max_size=120)


async def test_brackets_and_escapes_are_text_on_every_screen(db):
    for run in (AWKWARD, "other"):
        step = shell_step(AWKWARD + run, AWKWARD, 1, AWKWARD, agent=AWKWARD)
        add_trial(db, AWKWARD, *step, run=run, goal=AWKWARD, model=AWKWARD)
    async with terminal(db, (200, 50), reviewer=AWKWARD) as ui:
        tour = [[], ["enter", "G"], ["1a"], ["enter", "v"], ["escape", "R"], ["escape", "C"], ["enter"]]
        tour += [["escape", "/[/x]", "enter"], ["S[/x]", "enter"]]
        for keys in tour:
            await ui.type(*keys)
            await ui.sees(printable(AWKWARD))
            assert "\x1b" not in ui.text
            assert max(map(cell_len, ui.text.splitlines())) <= 200


@given(_TEXT, st.integers(4, 40), st.sampled_from(["", "a.py", "unknown.kind"]))
def test_wrapping_loses_nothing_and_never_overflows(text, width, path):
    pieces = [row.line[row.start : row.end] for row in lay_out([Block(text, path=path)], width)]
    assert max(map(cell_len, pieces)) <= width
    assert "".join(pieces) == printable(text).expandtabs(4).replace("\n", "")


@given(_TEXT, st.integers(0, 40), st.booleans())
def test_a_cell_has_exactly_its_width(text, width, keep_end):
    assert cell_len(fit(text, width, keep_end=keep_end)) == width


def test_one_huge_line_folds_too():
    assert len(lay_out([Block("x" * 5_000_000, keep=(10, 16))], 80)) < 60


@pytest.mark.parametrize("where", ["", "nothing"])
async def test_every_key_is_harmless_on_a_trial_without_steps_and_on_an_empty_list(db, where):
    add_trial(db, "bare")
    async with terminal(db, where=where) as ui:
        for key in commands():
            if key.action != "app.quit":
                await ui.app.run_action(key.bound_action, ui.bench)
                if ui.app.screen is not ui.bench:
                    await ui.type("escape")
        assert ui.app.is_running
        assert ui.app.screen is ui.bench


async def test_an_empty_store_says_how_to_fill_it_and_notices_when_it_is(db):
    Database(db, create=True).close()
    async with terminal(db) as ui:
        await ui.sees("trajstore import")
        add_trial(db, "arrived")
        await ui.sees("arrived")


async def test_a_file_that_is_no_store_gets_a_screen(db):
    db.write_text("not a database, but long enough to be looked at" * 9)
    async with terminal(db) as ui:
        await ui.sees("not a trajstore store")


async def test_an_empty_sample_says_why_instead_of_showing_a_list_that_no_filter_can_fill(db):
    add_trial(db, "ungraded")
    async with terminal(db, where="outcome:fail", sample=50) as ui:
        await ui.sees("no trial matches outcome:fail")


async def test_a_read_only_store_can_be_browsed_and_says_that_nothing_was_saved(store, monkeypatch):
    # File modes do not bind root.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    async with terminal(store) as ui:
        await ui.type("enter")
        assert "The store is read-only" in ui.text
        await ui.type("5")
        await ui.sees("NOT saved")
    assert stored_labels(store) == []


async def test_a_damaged_trial_is_named_and_the_others_can_be_labelled(store):
    first_trial = "(SELECT stream FROM events ORDER BY rowid)"
    tamper(store, f"UPDATE events SET body = replace(body, 'Run the', 'Ran the') WHERE stream = {first_trial}")
    async with terminal(store) as ui:
        await ui.type("enter", "1")
        assert "This trial cannot be opened" in ui.text
        await ui.type("space", "5")
    assert stored_labels(store) == [("tax", "first", "verification", 3)]


def test_the_command_refuses_clearly_without_a_terminal_or_with_a_bad_filter(cli, store):
    for arguments, message in [
        ([store], "needs a terminal"),
        (["missing.db"], "no such store"),
        ([store, "--where", "verdict:x"], "verdict is one of"),
    ]:
        done = cli("tui", *arguments)
        assert (done.returncode, message in done.stderr) == (2, True)


async def test_every_step_of_the_awkward_logs_is_drawn(shared, cli, db):
    cli("import", db, shared / "inputs")
    async with terminal(db, (160, 40)) as ui:
        assert ui.bench.trials.count > 5
        for _ in range(ui.bench.trials.count):
            await ui.type("space", "g")
            for _ in range(ui.bench.trial.steps.count):
                assert "\x1b" not in ui.text
                await ui.type("j")
