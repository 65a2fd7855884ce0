import json
import os
import subprocess
import sys

import pytest

import trajstore
from tests.building import make_workspace, record, tamper
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore.verification.disk import against_disk
from trajstore_replay.log.hashing import blob_hash
from trajstore_replay.verdict.judge import judge


@pytest.mark.parametrize(
    ("query", "tasks"),
    [
        ("verdict:stale steps>2", ["two words"]),
        ("steps>2 -verdict:stale", ["sound"]),
        ("sound unlabelled", ["sound"]),
        ("task:two words", ["two words"]),
    ],
)
def test_a_filter_may_come_as_one_quoted_argument(cli, db, query, tasks, tmp_path):
    record(db, tmp_path / "a", "sound")
    record(db, tmp_path / "b", "two words", stale=True)
    assert [row["task"] for row in json.loads(cli("ls", db, query, "--json").stdout)] == tasks


def test_ls_takes_the_short_option_for_help(cli):
    assert "Filters" in cli("ls", "-h").stdout


def test_search_goes_on_past_a_damaged_text(cli, db):
    with trajstore.open(db) as store:
        for text in ("needle " * 100, "a needle"):
            with store.trial("t") as trial:
                trial.decision("", reasoning=text)
    tamper(db, "DELETE FROM blobs WHERE hash = ?", blob_hash(b"needle " * 100))
    done = cli("search", db, "needle", "--json")
    assert (done.returncode, [hit["trial"] for hit in json.loads(done.stdout)]) == (3, [trial.id])


def test_a_checkout_that_meets_damage_leaves_no_files(cli, db, tmp_path):
    trial = record(db, tmp_path / "work")
    tamper(db, "DELETE FROM blobs WHERE hash = ?", blob_hash((tmp_path / "work/pricing.py").read_bytes()))
    assert cli("checkout", db, trial, "out").returncode == 3
    assert list((tmp_path / "out").iterdir()) == []


def test_diff_never_says_nothing_changed_when_it_cannot_tell(cli, db):
    with trajstore.open(db) as store, store.trial("t") as trial, trial.tool("write", {"path": "a", "content": "x"}):
        pass
    assert "cannot be reversed" in cli("diff", db, "t", 1, 0).stderr
    assert "No check decided" in cli("diff", db, "t", "--since-evidence").stderr


def test_rerun_reads_the_checkout_with_the_workspaces_tools_and_masks_by_its_patterns(cli, db, tmp_path):
    work = make_workspace(tmp_path / "work")
    (work / "trajstore.toml").write_text("mask_patterns = ['ACME-[0-9]+']")
    (tmp_path / "work-data").write_text("ACME-123\n")
    tool = work / ".venv/bin/tool"
    tool.parent.mkdir(parents=True)
    tool.write_text('#!/bin/sh\ncat "$@" && echo 1 passed\n')
    tool.chmod(0o755)
    check = [tool, work / "pricing.py", tmp_path / "work-data"]
    with trajstore.open(db) as store, store.trial("t", workspace=work, checks=[check]) as trial:
        trial.run(check)
    (work / "pricing.py").unlink()
    for options in (["--no-sandbox"], ["--env", work / ".venv", "--mount", tmp_path / "work-data"]):
        result = json.loads(cli("rerun", db, "t", "--yes", "--json", *options).stdout)
        assert result["reproduced"]
        assert result["output"].endswith("[masked]\n1 passed\n")


def test_the_last_report_in_the_workspace_does_not_make_a_claim_stale(db, tmp_path):
    work = tmp_path / "work"
    trial_id = record(db, work)
    (work / "verify.xml").touch()
    with Database(db) as database:
        trial = load_trial(database, trial_id)
        assert against_disk(judge(trial), trial, work, [work / "verify.xml"]).verdict == "supported"
        assert against_disk(judge(trial), trial, work).verdict == "stale"


def test_a_damaged_trial_is_not_called_absent(cli, db, tmp_path):
    record(db, tmp_path / "work")
    tamper(db, "DELETE FROM events WHERE seq = 3")
    done = cli("show", db, "shipping")
    assert (done.returncode, "event 3" in done.stderr) == (3, True)


def test_ls_fits_a_narrow_terminal_and_keeps_the_ends_of_names(db, tmp_path):
    record(db, tmp_path / "work", "scikit-learn__scikit-learn-12345", run="an-agent/a-provider/a-model", attempt=1)
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "trajstore", "ls", db]
    environment = {**os.environ, "COLUMNS": "80", "NO_COLOR": "1"}
    done = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, env=environment, check=True)
    os.close(terminal)
    header, row = os.read(screen, 4096).decode().splitlines()
    os.close(screen)
    assert max(len(header), len(row)) <= 80
    assert "12345" in row
    assert b"Too narrow for try" in done.stderr
