import json
import sys
from xml.etree import ElementTree

import trajstore
from tests.building import record, tamper


def test_a_finding_names_the_check_the_revisions_and_the_change(cli, db, tmp_path):
    trial = record(db, tmp_path / "work", stale=True)
    [found] = json.loads(cli("verify", db, "--json").stdout)["trials"]
    assert (found["evidence_step"], found["changed_step"], found["claim_step"]) == (2, 3, 4)
    done = cli("verify", db)
    assert done.returncode == 1
    for words in ("checks.py", found["evidence_revision"][:4], found["revision"][:4], "pricing.py", "step 3"):
        assert words in done.stdout
    assert "not anchored" in done.stdout
    assert f"trajstore show {db} {trial[:8]}" in done.stdout


def test_exit_statuses(cli, db, tmp_path):
    assert cli("verify", db).returncode == 2
    assert not db.exists()
    trajstore.open(db).close()
    assert cli("verify", db).returncode == 1
    trial = record(db, tmp_path / "work")
    assert cli("verify", db).returncode == 0
    tamper(db, "DELETE FROM events WHERE seq = 2")
    done = cli("verify", db)
    assert done.returncode == 3
    assert f"{trial}, event 2" in done.stdout


def test_workspace_compares_the_claim_with_the_disk_now(cli, db, tmp_path):
    record(db, tmp_path / "work")
    assert cli("verify", db, "--workspace", "work").returncode == 0
    (tmp_path / "work/checks.py").unlink()
    done = cli("verify", db, "--workspace", "work", "--json")
    [found] = json.loads(done.stdout)["trials"]
    assert (done.returncode, found["verdict"], found["changed_paths"]) == (1, "stale", ["checks.py"])


def test_junit_fails_exactly_the_findings(cli, db, tmp_path):
    record(db, tmp_path / "one", "sound")
    record(db, tmp_path / "two", "<b>\x1b[31m", stale=True)
    cli("verify", db, "--junit", "out.xml")
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    assert suite.find("*[failure]").get("classname") == "<b>\\x1b[31m"


def test_explain_covers_every_step(cli, db, tmp_path):
    record(db, tmp_path / "work")
    [found] = json.loads(cli("verify", db, "--explain", "--json").stdout)["trials"]
    assert [step["step"] for step in found["explanation"]] == [1, 2, 3]
    assert "passed" in " ".join(found["explanation"][1]["readings"])


def test_a_pass_after_a_test_was_skipped_is_never_shown_as_a_plain_one(cli, db, tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    tests = "from unittest import *\nclass A(TestCase):\n    def test_a(self): pass\n{}    def test_b(self): 1 / 0\n"
    with trajstore.open(db) as store:
        for task in ("skips", "skips too"):
            (work / "test_a.py").write_text(tests.format(""))
            with store.trial(task, workspace=work) as trial:
                (work / "test_a.py").write_text(tests.format("    @skip('')\n"))
                trial.run([sys.executable, "-B", "-m", "unittest"])
                trial.claim("Done.")
    done = cli("verify", db, "--junit", "out.xml")
    assert done.returncode == 0
    assert "supported (tests_weakened)" in done.stdout
    assert "test_b in test_a.py is now skipped" in done.stdout
    assert "2 trials (hashed): 2 supported with limits" in done.stdout
    skipped = ElementTree.parse(tmp_path / "out.xml").findall(".//skipped")
    assert [each.get("message").partition(" (hashed)")[0] for each in skipped] == ["supported (tests_weakened)"] * 2
