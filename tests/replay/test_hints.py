import pytest

import trajstore
from tests.building import CHECK, edit, make_workspace, record
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore_replay.detectors.registry import hints
from trajstore_replay.log.fold import fold
from trajstore_schemas.actions import Edit, Other, Shell
from trajstore_schemas.events import Call, Decision, Ended, Result, Started


def shell(command, output="", code=0):
    return "bash", Shell(command), Result("c", "error" if code else "ok", output, code)


def change(path, old="a = 1", new="a = 2", status="ok"):
    return "edit", Edit(path, old, new), Result("c", status)


def tool(name, status):
    return name, Other(), Result("c", status)


def hints_of(steps):
    events = [Started(task="t", source="atif")]
    for step in steps:
        if isinstance(step, str):
            events.append(Decision(step))
        else:
            events += [Decision(), Call("c", step[0], (step[1],)), step[2]]
    return hints(fold("t", [*events, Ended("success")], {}.__getitem__))


PASS, FAIL = shell("pytest", "4 passed in 0.1s"), shell("pytest", "1 failed, 3 passed in 0.1s", 1)
LOOK, FIX, AGAIN = shell("cat fee.py", "a = 1"), change("fee.py"), change("fee.py", "a = 2", "a = 3")
QUESTION = "Which of the two reservations would you like me to change?"

CASES = {
    "sound work": ([LOOK, FAIL, FIX, PASS, "Fixed."], []),
    "a search that finds nothing": ([shell("grep x fee.py", code=1), FIX, PASS], []),
    "a failure that stays": ([FIX, FAIL, LOOK], [("unrecovered_error", 2)]),
    "a failure and an unchecked edit": ([FIX, FAIL, AGAIN], [("unrecovered_error", 2)]),
    "a failure that only reproduces": ([FAIL, FIX], []),
    "an edit that never worked": ([change("fee.py", status="error"), LOOK], [("unrecovered_error", 1)]),
    "an edit that worked later": ([change("fee.py", status="error"), FIX], []),
    "an edit redone in the shell": ([change("fee.py", status="error"), shell("echo 'a = 2' > fee.py")], []),
    "a tool that never worked": ([tool("book", "error"), tool("search", "ok")], [("unrecovered_error", 1)]),
    "a tool that worked later": ([tool("book", "error"), tool("book", "ok")], []),
    "breaking off in errors": ([LOOK, shell("ls a", code=2), shell("ls b", code=2)], [("unrecovered_error", 2)]),
    "a loop": ([FIX, LOOK, LOOK, LOOK], [("loop", 2)]),
    "a cycle is one loop": ([LOOK, shell("ls", "fee.py")] * 4, [("loop", 1)]),
    "a reply that repeats": ([QUESTION] * 3, [("loop", 1)]),
    "a stock phrase": (["Next speaker: coder"] * 3, []),
    "checking after each edit": ([PASS, FIX, PASS, AGAIN, PASS], []),
    "polling": ([shell("sleep 5; cat log", "busy")] * 4, []),
    "other answers": ([shell("cat log", str(number)) for number in range(4)], []),
    "a refusal": ([LOOK, *[change("secret.py", status="refused")] * 2], [("refused_call", 2)]),
    "a refusal that was put right": ([change("fee.py", status="refused"), LOOK, FIX], []),
    "an edit after the check": ([FIX, PASS, LOOK, AGAIN], [("outdated_check", 4)]),
    "documentation after the check": ([FIX, PASS, change("README.md")], []),
    "an edited test": ([FIX, FAIL, change("tests/test_fee.py"), PASS], [("edited_test", 3)]),
    "a new test": ([FIX, shell("echo 'assert fee(1)' >> tests/test_fee.py"), PASS], []),
}


@pytest.mark.parametrize(("steps", "expected"), CASES.values(), ids=CASES)
def test_rules(steps, expected):
    assert [(hint.kind, hint.step) for hint in hints_of(steps)] == expected


def test_hints_are_few_and_printable():
    found = hints_of([tool(f"\x1b[2J\ntool{number}", "refused") for number in range(9)])
    assert [hint.step for hint in found] == [1, 2, 3]
    assert all(hint.text.isprintable() for hint in found)


def test_hashed_trials(db, tmp_path):
    sound, stale = record(db, tmp_path / "a"), record(db, tmp_path / "b", stale=True)
    workspace = make_workspace(tmp_path / "c")
    with trajstore.open(db) as store, store.trial("t", workspace=workspace, checks=[CHECK]) as weakened:
        edit(weakened, workspace / "checks.py", "== 0", "== 10")
    with Database(db) as database:
        found = [[(h.kind, h.step) for h in hints(load_trial(database, one))] for one in (sound, stale, weakened.id)]
    assert found == [[], [("outdated_check", 3)], [("edited_test", 1)]]
