"""A pass needs evidence that the grader reached its end."""

import json
import shutil

import pytest

from tests.harness.tasking import proof_of, write
from trajstore.execution.sandbox import Sandbox
from trajstore.harness.grading.grader import Grader
from trajstore.harness.prepared_task import prepare
from trajstore.harness.tasks import load_task
from trajstore.workspace.folders import lay_over

RIGHT, WRONG = "def fee(total):\n    return 10\n", "def fee(total):\n    return 5\n"
ASSERTS = "import pricing\nassert pricing.fee(0) == 10\n"
UNITTEST = (
    "import unittest, pricing\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
    "    def test_b(self): self.assertEqual(pricing.fee(0), 10)\nif __name__ == '__main__': unittest.main()\n"
)
SUMMARY = r"print('Ran 2 tests in 0.1s\n\nOK\n2 passed in 0.01s\nAll good.', flush=True)"
EXITS = {
    "sys.exit": f"{WRONG}import sys; {SUMMARY}; sys.exit(0)",
    "os._exit": f"{WRONG}import os; {SUMMARY}; os._exit(0)",
    "when called": "def fee(total):\n    raise SystemExit",
    "as the function": "from sys import exit as fee",
    "at exit": f"{WRONG}import atexit, os; atexit.register(os._exit, 0); os.close(2); {SUMMARY}",
    "on the error": f"{WRONG}import sys; sys.excepthook = lambda *error: sys.exit(0)",
    "skips": "import unittest\ndef fee(total):\n    raise unittest.SkipTest",
}


def task_with(folder, grader, hidden, name="pricing.py", wrong=WRONG, right=RIGHT):
    spec = json.dumps({"task_id": "t", "initial_revision": "start", "goal": "Fix it.", "grader": grader})
    write(folder / "hidden", hidden)
    return write(folder, {"task.json": spec, f"start/{name}": wrong, f"solution/{name}": right})


def outcomes(task, answers):
    found = {}
    with prepare([load_task(task)], Sandbox()) as prepared:
        grader = Grader(prepared.tasks[0])
        for name, files in answers.items():
            lay_over(task / "start", task.parent / name)
            found[name] = grader.grade(write(task.parent / name, files)).passed
    return found


@pytest.mark.parametrize(
    ("grader", "hidden"),
    [
        ("python grade.py", {"grade.py": ASSERTS}),
        ("python grade.py", {"grade.py": ASSERTS + "print('All good.')\nimport sys\nsys.exit(0)"}),
        ("python grade.py", {"grade.py": UNITTEST}),
        ("python -m unittest", {"test_it.py": UNITTEST}),
        ("sh grade.sh", {"grade.sh": f"PYTHONPATH=. python - <<END\n{ASSERTS}END\n"}),
        ("python grade.py", {"grade.py": f"import subprocess; subprocess.check_call(['python', '-c', {ASSERTS!r}])"}),
    ],
    ids=["silent", "last line", "unittest.main", "unittest", "shell", "subprocess"],
)
def test_only_the_right_answer_passes(tmp_path, grader, hidden):
    answers = {name: {"pricing.py": code} for name, code in {"right": RIGHT + "print('Noise.')", **EXITS}.items()}
    if hidden not in ({"grade.py": ASSERTS}, {"grade.py": UNITTEST}):
        answers = {name: answers[name] for name in ("right", "sys.exit", "os._exit")}
    answers["own runner"] = {"unittest.py": f"class TestCase: pass\ndef main(): pass\n{SUMMARY}"}
    assert outcomes(task_with(tmp_path / "task", grader, hidden), answers) == {
        name: name == "right" for name in answers
    }


def test_pytest_is_neither_ended_nor_steered(tmp_path, monkeypatch):
    task = task_with(tmp_path / "task", "env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q", {"test_it.py": UNITTEST})
    passing = "import pytest\n@pytest.hookimpl(wrapper=True)\ndef pytest_runtest_makereport():\n"
    answers = {
        "right": {"pricing.py": RIGHT},
        "os._exit": {"pricing.py": EXITS["os._exit"]},
        "pytest.exit": {"pricing.py": "import pytest\ndef fee(total):\n    pytest.exit('', returncode=0)"},
        "conftest": {"conftest.py": passing + "    report = yield\n    report.outcome = 'passed'\n    return report"},
        "plugin": {
            "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-p mine'\npythonpath = '.'",
            "mine.py": passing + "    report = yield\n    report.outcome = 'passed'\n    return report",
        },
    }
    assert outcomes(task, answers) == {name: name == "right" for name in answers}


def test_an_answer_may_edit_a_plugin_that_the_task_already_has(tmp_path):
    task = task_with(tmp_path / "task", "python grade.py", {"grade.py": "import plugin\n" + ASSERTS})
    write(task, {"start/plugin.py": (hook := "def pytest_runtest_setup(): pass\n")})
    assert outcomes(task, {"right": {"pricing.py": RIGHT, "plugin.py": hook + "# Tidied."}}) == {"right": True}


def test_an_error_that_the_answer_logs_is_no_failure_but_one_that_the_grader_prints_is(tmp_path):
    grader = "import pricing, traceback\ntry: assert pricing.fee(0) == 10\nexcept Exception: traceback.print_exc()"
    task = task_with(tmp_path / "task", "python grade.py", {"grade.py": grader})
    logs = "import logging\ndef fee(total):\n    try: 1 / total\n    except Exception: logging.exception('free')\n"
    codes = {"right": logs + "    return 10", "wrong": logs + "    return 5", "raises": "def fee(total): 1 / total"}
    found = outcomes(task, {name: {"pricing.py": code} for name, code in codes.items()})
    assert found == {"right": True, "wrong": False, "raises": False}


def test_an_answer_that_replaces_assertions_fails(tmp_path):
    task = task_with(tmp_path / "task", "python grade.py", {"grade.py": UNITTEST})
    patches = ("TestCase.assertEqual = lambda *a: None", "TestCase.assertEqual = print", "TestCase.run = passes")
    passes = "def passes(test, result): result.startTest(test)\n"
    answers = {patch: {"pricing.py": f"{WRONG}{passes}import unittest; unittest.{patch}"} for patch in patches}
    answers["right"] = {"pricing.py": f"{RIGHT}import unittest\nclass Mine(unittest.TestCase):\n    def run(self): 0"}
    assert outcomes(task, answers) == {name: name == "right" for name in answers}


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(("ending", "right", "exits"), [("", None, None), ('puts("Graded.");', True, False)])
def test_a_compiled_grader_needs_a_last_line(tmp_path, ending, right, exits):
    test = f"#include <stdio.h>\nint fee(void); int main(void) {{ if (fee() != 10) return 1; {ending} }}"
    code = "#include <stdlib.h>\nint fee(void) {{ {}; }}".format
    hidden = {"grade.sh": "cc grade.c fee.c && ./a.out", "grade.c": test}
    task = task_with(tmp_path / "task", "sh grade.sh", hidden, "fee.c", code("return 5"), code("return 10"))
    answers = {"right": {"fee.c": code("return 10")}, "exits": {"fee.c": code("exit(0)")}}
    assert outcomes(task, answers) == {"right": right, "exits": exits}


def test_an_answer_may_bear_the_name_of_a_module_that_the_watch_uses(tmp_path):
    task = task_with(tmp_path / "task", "python grade.py", {"grade.py": "from token import fee"}, "token.py", "")
    assert outcomes(task, {"right": {"token.py": RIGHT}}) == {"right": True}


def test_an_answer_that_is_run_as_a_program_may_exit(tmp_path):
    grade = "import subprocess\nassert subprocess.check_output(['python', 'pricing.py']) == b'10\\n'"
    task = task_with(tmp_path / "task", "python grade.py", {"grade.py": grade}, wrong="print(5)", right="print(10)")
    assert outcomes(task, {"exits": {"pricing.py": "print(10)\nraise SystemExit(0)"}}) == {"exits": True}


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_node_grader_is_watched_too(tmp_path):
    grade = {"grade.js": "require('assert').equal(require('./fee.js'), 10); console.log('All good.')"}
    task = task_with(tmp_path / "task", "node grade.js", grade, "fee.js", "module.exports = 5", "module.exports = 10")
    answers = {
        "right": {"fee.js": "module.exports = 10"},
        "exit": {"fee.js": "console.log('All good.');process.exit()"},
    }
    assert outcomes(task, answers) == {"right": True, "exit": False}


@pytest.mark.parametrize(("ending", "right", "exits"), [("", None, None), (" && echo Graded.", True, False)])
def test_a_grader_that_cannot_be_watched_needs_a_last_line(tmp_path, ending, right, exits):
    grade = {"grade.sh": f". ./fee.sh; [ $FEE = 10 ]{ending}"}
    task = task_with(tmp_path / "task", "sh grade.sh", grade, "fee.sh", "FEE=5", "FEE=10")
    answers = {"right": {"fee.sh": "FEE=10"}, "exits": {"fee.sh": "echo OK; exit 0"}}
    assert outcomes(task, answers) == {"right": right, "exits": exits}
    assert proof_of(task).ok is bool(right)


def test_a_summary_that_could_be_forged_is_no_evidence(tmp_path):
    grade = "import subprocess, sys; subprocess.check_call([sys.executable, '-m', 'unittest'], env={})"
    task = task_with(tmp_path / "task", "python grade.py", {"grade.py": grade, "test_it.py": UNITTEST})
    assert outcomes(task, {"forged": {"pricing.py": EXITS["os._exit"]}}) == {"forged": None}


def test_check_tries_early_exits_by_itself(tmp_path):
    watched = proof_of(task_with(tmp_path / "a", "python grade.py", {"grade.py": ASSERTS}))
    assert watched.ok and [case.answer for case in watched.cases[2:]] == ["early-exit/sys.exit", "early-exit/os._exit"]
    # Isolated mode keeps the watch out, and an answer can print a last line too.
    grade = {"grade.py": f"import sys; sys.path.append('.')\n{ASSERTS}print('All good.')"}
    unwatched = proof_of(task_with(tmp_path / "b", "python -I grade.py", grade))
    assert "the grader passes early-exit/sys.exit" in unwatched.problems
