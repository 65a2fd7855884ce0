import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.building import record
from tests.replay.logs import FAIL, FIX, PASS, REPRO, TRACEBACK, edit, sh, trial_of
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore_replay.model.step_words import line_counts
from trajstore_replay.model.trial import TrialView


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (edit("/repo/shop/fee.py", "a\nb\nz\n", "a\nc\nd\ne\nz\n"), "edit fee.py +3 -1"),
        (edit("/repo/shop/__init__.py", "a", "b"), "edit shop/__init__.py +1 -1"),
        (sh("cat <<'EOF' > check.py\nprint(1)\nprint(2)\nEOF"), "write check.py +2"),
        (sh("sed -i '3,4d' shop/fee.py"), "edit fee.py -2"),
        (sh("sed -i 's/a/b/g' shop/fee.py"), "edit fee.py"),
        (sh("rm repro.py"), "delete repro.py"),
        (sh("git checkout shop/fee.py"), "restore fee.py"),
        (sh("nl -ba shop/fee.py | sed -n '10,20p'"), "read fee.py:10-20"),
        (sh("cd /repo && grep -rn fee ."), "grep -rn fee ."),
        (sh("echo \x1b[2J"), "echo \\x1b[2J"),
        (FAIL, "pytest: 1 failed, 4 passed"),
        (PASS, "pytest: 5 passed"),
        (sh("pytest", "", 124), "pytest: timed out"),
        (sh("python repro.py", TRACEBACK + "AssertionError\n", 1), "repro.py: failed with AssertionError"),
    ],
)
def test_a_step_says_what_it_did(call, words):
    trial = trial_of([FIX, REPRO, call])
    assert TrialView(trial.id, lambda: trial).step_words[2:] == [words, "Fixed."]


def test_a_hashed_step_counts_the_lines_of_its_files(db, tmp_path):
    trial_id = record(db, tmp_path / "work")
    with Database(db) as database:
        trial = load_trial(database, trial_id)
        assert TrialView(trial.id, lambda: trial).step_words == [
            "edit pricing.py +1 -1",
            "python checks.py: 1 passed",
            "claim: The checks pass.",
        ]


@given(st.lists(st.integers(0, 30), unique=True).map(sorted), st.lists(st.integers(0, 30), unique=True).map(sorted))
def test_line_counts_are_those_of_the_diff(old, new):
    old, new = ([f"{line}\n" for line in side] for side in (old, new))
    signs = [line[0] for line in list(difflib.unified_diff(old, new))[2:]]
    assert line_counts("".join(old), "".join(new)) == (signs.count("+"), signs.count("-"))
