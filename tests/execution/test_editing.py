"""The pure parts of replaying an edit. Diffs are checked against git."""

import json
import random

import pytest

from tests.execution.logs import diff_to, repository
from trajstore.execution.replaying.line_ends import as_edited, as_written
from trajstore.execution.replaying.notebooks import with_cell_edited
from trajstore.execution.replaying.patch_language import patched
from trajstore.execution.replaying.producers import Producer
from trajstore.execution.replaying.replacing import replaced
from trajstore.execution.replaying.sandbox_files import EditError
from trajstore.execution.replaying.unified_diff import read_unified_diff, with_hunks


def test_any_diff_of_gits_turns_the_old_files_into_the_new(tmp_path):
    chance = random.Random(1)
    lines = ["a", "b", "", "-- x", "++ y", "@@ -1 +1 @@", "\\ z", "diff --git a/x b/x", "c\r"]

    def text():
        return "\n".join(chance.choices(lines, k=chance.randrange(30))) + chance.choice(["", "\n"])

    names = [f"{stem}{number}" for number in range(40) for stem in ("f", "a b/", 'é"')]
    old, new = {name: text() for name in names[:100]}, {name: text() for name in names[20:]}
    files = dict(old)
    for file in read_unified_diff(diff_to(repository(tmp_path, old), dict.fromkeys(old) | new)):
        before = old[file.old_path] if file.old_path else ""
        if file.old_path and file.old_path not in new:
            files.pop(file.old_path, None)
        if file.new_path:
            files[file.new_path] = with_hunks(before, file.hunks)
    assert files == new


@pytest.mark.parametrize(
    ("tolerates", "old", "new", "expected"),
    [
        ("outer_blanks", " b = 1 \n", " b = 2 \n", "if a:\n    b = 2\n    c\n"),
        ("blanks", "b = 1\nc\n", "    d\n", "if a:\n    d\n"),
        ("inner_lines", "b = 1\nc\n", "    d\n", "if a:\n    d\n\n"),
        ("indentation", "b = 1\nc", "if b:\n    c", "if a:\n    if b:\n        c\n"),
        ("indentation", "b = 1\nc", "  if b:\n    c\n", "if a:\n    if b:\n      c\n"),
        ("indentation", "b = 1\nc", "", "if a:\n"),
        ("indentation", "b=1", "b=2", "if a:\n    b=2\n    c\n"),
    ],
)
def test_only_a_tolerant_editor_finds_text_that_differs_in_blanks(tolerates, old, new, expected):
    text, how = "if a:\n    b = 1\n    c\n", {"everywhere": False, "first_from": None}
    assert replaced(text, old, new, Producer(tolerates=tolerates), **how)[0] == expected
    with pytest.raises(EditError, match="not there"):
        replaced(text, old, new, Producer(), **how)


def test_gemini_evens_line_ends():
    gemini = Producer(evens_line_ends=True)
    assert as_edited("a\r\nb\nc\n", "a\nb\nd", gemini) == "a\r\nb\r\nd\r\n"
    assert as_written("a\r\n", "b\n", gemini) == "b\r\n"


def test_of_several_matches_only_some_editors_take_the_next():
    assert replaced("a a a", "a", "b", Producer(), everywhere=False, first_from=1) == ("a b a", 3)
    with pytest.raises(EditError, match="3 times"):
        replaced("a a a", "a", "b", Producer(), everywhere=False, first_from=None)


@pytest.mark.parametrize(
    ("hunks", "expected"),
    [
        ("@@\n-x\n+1\n@@\n-x\n+2", "1\ny\n2\n"),
        ("@@\n-x\n+last\n*** End of File", "x\ny\nlast\n"),
        ("@@\n+added", "x\ny\nx\nadded\n"),
        ("@@ y\n-x\n+1\n", "x\ny\n1\n"),
    ],
)
def test_the_patch_language_places_hunks_in_order(hunks, expected):
    assert patched(f"*** Begin Patch\n*** Update File: f\n{hunks}\n*** End Patch", lambda _: "x\ny\nx") == {
        "f": expected
    }


def test_a_notebook_cell_is_replaced_inserted_or_deleted():
    cells = [{"id": name, "cell_type": "code", "source": name, "outputs": [1]} for name in "ab"]
    for mode, sources in (("replace", ["new", "b"]), ("insert", ["a", "new", "b"]), ("delete", ["b"])):
        edited = with_cell_edited(json.dumps({"cells": cells}), "new", {"cell_id": "a", "edit_mode": mode})
        assert [cell["source"] for cell in json.loads(edited)["cells"]] == sources
