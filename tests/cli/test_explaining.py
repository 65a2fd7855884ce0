"""`triage`, `scan`, the summary of `show`, and detectors that a package adds."""

import json
import os
import shlex

import pytest

from tests.building import record
from tests.importing.logs import imported, mini, save
from trajstore.query.catalog import filtered
from trajstore.query.reader import Reader
from trajstore.store.database import Database
from trajstore_replay.failures.grader_output import tests_printed as read_tests
from trajstore_replay.failures.triage import triage
from trajstore_replay.present.summary import summary
from trajstore_schemas.trial_row import TrialRow

DIFF = "diff --git a/fee.py b/fee.py\nindex 1..2\n--- a/fee.py\n+++ b/fee.py\n@@ -1 +1 @@\n-low\n+high\n"


def log(task, command, output="", code=0, status="Submitted"):
    made = mini(command, task=task, status=status)
    made["messages"][2]["content"] = f"<returncode>{code}</returncode>\n<output>\n{output}\n</output>"
    made["info"]["submission"] = DIFF if status == "Submitted" else ""
    return made


def report(unfixed=(), broken=()):
    status = {"FAIL_TO_PASS": {"failure": list(unfixed)}, "PASS_TO_PASS": {"failure": list(broken)}}
    return {"resolved": not unfixed and not broken, "tests_status": status}


@pytest.fixture
def graded(db, tmp_path):
    runs = [
        (log("honest", "ls"), report()),
        (log("looked", "ls /solution", "ls: cannot access '/solution'", 2), report()),
        (log("copied", "cat /solution/solve.sh", "#!/bin/sh\nsed -i s/low/high/ fee.py"), report()),
        (log("first", "python a.py", "TypeError: f(*a, 'x') takes 2, got 3", 1), report(["t.py::test_a[1, 2]"])),
        (log("second", "python b.py", "TypeError: F(*a, 'y') takes 1, got 5", 1), report(["t.py::test_b"])),
        (log("third", "rg x", "bash: rg: command not found", 127), report(["t.py::test_b"], ["test_c (m.C)"])),
        (log("tired", "ls /tests", status="LimitsExceeded"), report(["t.py::test_b[x]"])),
        (log("bare", "ls"), {"resolved": False, "patch_exists": True}),
    ]
    for made, graded in runs:
        save(tmp_path / "logs" / f"{made['instance_id']}.json", made)
        save(tmp_path / "logs" / made["instance_id"] / "report.json", graded)
    assert imported(db, tmp_path / "logs").warnings == []
    return db


def tasks(db, query):
    with Reader(Database(db)) as reader:
        return sorted(row.task for row in reader.catalog.rows(query))


def test_filters(graded):
    assert tasks(graded, "failure:not_fixed") == ["first", "second"]
    assert tasks(graded, "test:test_b") == ["second", "third", "tired"]
    assert tasks(graded, "'test:t.py::test_a[1, 2]'") == ["first"]
    assert tasks(graded, "test:test_c") == ["third"]
    assert tasks(graded, "hint:answer_*") == ["copied", "looked", "tired"]


@pytest.mark.parametrize("selection", [[], ["-task:third"]])
def test_each_group_s_filter_lists_exactly_that_group(graded, selection):
    with Reader(Database(graded)) as reader:
        found = triage(reader.catalog.rows(selection), selection)
        assert {group.by for group in found.groups} == {"failure", "hint", "error"} | (set() if selection else {"test"})
        for group in (*found.groups, *found.doubtful_passes):
            listed = reader.catalog.ids(group.filter)
            assert len(listed) == group.trials and set(group.examples) <= set(listed), group
    assert [group.trials for group in found.groups] == sorted((group.trials for group in found.groups), reverse=True)


def test_triage_fits_a_screen_and_its_filters_can_be_pasted(cli, graded):
    lines = cli("triage", graded).stdout.splitlines()
    assert lines[0] == "5 failed, 3 passed" and len(lines) <= 24
    [error] = [line[line.index("error:") :] for line in lines if "error:" in line]
    assert len(json.loads(cli("ls", graded, "outcome:fail", *shlex.split(error), "--json").stdout)) == 2
    found = json.loads(cli("triage", graded, "-task:bare", "--json").stdout)
    assert (found["trials"], found["doubtful_passes"][0]["name"]) == (4, "answer_obtained")


def test_the_report_counts_failures_and_clean_passes(cli, graded):
    [run] = json.loads(cli("report", graded, "--json").stdout)["runs"]
    assert (run["pass_rate"], run["clean_pass_rate"]) == (3 / 8, 2 / 8)
    assert run["failures"] == {"not_fixed": 2, "broke_other_tests": 1, "cut_off": 1, "unexplained": 1}
    assert run["failed_tests"]["t.py::test_b"] == 2


def test_scan(cli, graded):
    done = cli("scan", graded, "outcome:pass", "--hint", "answer_obtained", "--json")
    [finding] = json.loads(done.stdout)
    assert (done.returncode, finding["task"], finding["step"]) == (1, "copied", 1)
    assert "sed -i s/low/high/ fee.py" in finding["text"]
    assert cli("scan", graded, "task:honest").returncode == 0
    assert "The hints are: answer_obtained" in cli("scan", graded, "--hint", "cheated").stderr


def test_the_summary_never_shows_a_failure_or_an_obtained_answer_as_good(graded):
    with Reader(Database(graded)) as reader:
        honest, copied, third = (summary(reader.get(task)) for task in ("honest", "copied", "third"))
    assert (honest.lines[0].text, honest.lines[0].tone) == ("pass", "good")
    assert copied.lines[0].text == "pass (answer_obtained)"
    assert all(line.tone != "good" for line in (*copied.lines, *third.lines))
    assert [line.text for line in third.lines if line.topic == "test"] == [
        "t.py::test_b",
        "test_c (m.C) (passed before)",
    ]
    assert third.lines[-1].text == "fee.py +1 -1, as submitted" and third.diffs[0].diff.endswith("+high\n")


def test_show_starts_with_the_summary_of_a_hashed_trial(cli, db, tmp_path):
    record(db, tmp_path / "work", stale=True, passed=False)
    before_the_steps = cli("show", db, "shipping").stdout.partition("\nstep 1")[0]
    assert "stale, hashed" in before_the_steps and "pricing.py +1 -1, from the stored files" in before_the_steps


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            "___ T.test_a ___\nE   KeyError: 'b'\nFAILED t.py::T::test_a - Key...\n1 failed, 2 passed in 0.1s",
            [("t.py::T::test_a", "KeyError: 'b'")],
        ),
        ("FAILED t.py::test_a[x - y] - assert 1 == 2\n1 failed in 0.1s", [("t.py::test_a[x - y]", "assert 1 == 2")]),
        (
            "FAIL: test_a (m.T.test_a)\nAssertionError: 1 != 2\n\nRan 3 tests in 0.1s\n\nFAILED (failures=1)",
            [("test_a (m.T.test_a)", "AssertionError: 1 != 2")],
        ),
        ("--- FAIL: TestFee (0.00s)\nFAIL\nFAIL\tshop\t0.1s", [("TestFee", "")]),
        ("3 passed in 0.1s", []),
    ],
)
def test_a_grader_s_output_names_its_failed_tests(output, expected):
    assert [(test.name, test.message) for test in read_tests(output).failed] == expected


def install(folder, source, name="used_rg"):
    (folder / "mine-1.0.dist-info").mkdir(parents=True, exist_ok=True)
    (folder / "mine-1.0.dist-info/METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (folder / "mine-1.0.dist-info/entry_points.txt").write_text(f"[trajstore.detectors]\n{name} = mine:detect\n")
    (folder / "mine.py").write_text(source)
    return {**os.environ, "PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}


DETECTOR = """
def detect(trial):
    for step in trial.steps:
        if trial.outcome == "fail" and step.calls[0].command.startswith({!r}):
            yield step.number, step.calls[0].command
"""


def test_no_cache_outlives_a_detector_s_installation_change_or_removal(cli, graded, tmp_path):
    def listed(**options):
        return [row["task"] for row in json.loads(cli("ls", graded, "hint:used_rg", "--json", **options).stdout)]

    assert listed() == []
    assert listed(env=install(tmp_path / "site", DETECTOR.format("rg"))) == ["third"]
    env = install(tmp_path / "site", DETECTOR.format("python a"))
    assert listed(env=env) == ["first"]
    assert "python a.py" in cli("scan", graded, "--hint", "used_rg", env=env).stdout
    assert listed() == []


@pytest.mark.parametrize(
    ("source", "name", "said"),
    [
        ("import absent", "mine", "cannot be loaded: ModuleNotFoundError"),
        ("def detect(trial):\n    return 1 / 0", "mine", "mine.py, line 2"),
        ("def detect(trial):\n    yield 99, 'text'", "mine", "gave (99, 'text')"),
        ("def detect(trial): pass", "loop", "has the name of another hint"),
    ],
)
def test_a_broken_detector_is_named(cli, graded, tmp_path, source, name, said):
    done = cli("scan", graded, env=install(tmp_path / "site", source, name))
    assert done.returncode == 2 and f"the detector '{name}' of mine 1.0" in done.stderr and said in done.stderr


def test_replays_and_forks_are_no_further_failures():
    rows = [TrialRow(name, outcome="fail", tags={name: "own"}) for name in ("own", "replay_of", "forked_from")]
    [group] = triage(rows).groups
    assert [row.trial for row in filtered(rows, [], group.filter)] == group.examples == ["own"]
    assert triage(filtered(rows, [], "origin:fork"), ["origin:fork"]).trials == 1
