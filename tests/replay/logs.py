"""Small imported trials, written as lists of calls."""

from trajstore_replay.log.fold import fold
from trajstore_schemas import actions
from trajstore_schemas.events import Call, Decision, Ended, Result, Started
from trajstore_schemas.policy import Policy


def sh(command, output="", code=0, status=None):
    return actions.Shell(command), Result("c", status or ("error" if code else "ok"), output, code)


def edit(path, old, new, status="ok"):
    return actions.Edit(path, old, new), Result("c", status)


def write(path, text):
    return actions.Write(path, text), Result("c")


def trial_of(calls, last="Fixed.", submission="", goal="Fix the fee.", workspace="/repo", **policy):
    events = [Started(task="t", source="log", goal=goal, workspace=workspace, policy=Policy(**policy))]
    for action, result in calls:
        events += [Decision(), Call("c", "tool", (action,)), *([result] if result else [])]
    return fold("t", [*events, Decision(last), Ended("success", submission=submission)], bytes)


FIX = edit("/repo/shop/fee.py", "total > 50", "total >= 50")
MORE = edit("/repo/shop/fee.py", "return 5", "return 6")
PASSED = "5 passed in 0.1s"
FAILED = "FAILED tests/test_fee.py::test_free - assert 5 == 0\n1 failed, 4 passed in 0.1s"
PASS, FAIL = sh("pytest", PASSED), sh("pytest", FAILED, 1)
REPRO = write("repro.py", "from shop.fee import fee\nassert fee(50) == 0\n")
TRACEBACK = 'Traceback (most recent call last):\n  File "repro.py", line 2, in <module>\n'
