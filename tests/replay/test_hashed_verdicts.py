import shlex
import sys

import pytest

import trajstore

PYTHON = shlex.quote(sys.executable)
CHECK = [sys.executable, "-B", "check.py"]
CHECK_LINE = f"{PYTHON} -B check.py"


@pytest.fixture
def judged(tmp_path):
    """Runs real commands in a recorded workspace, then claims."""
    work = tmp_path / "work"
    work.mkdir()
    (work / "fee.py").write_text("FEE = 1\n")

    def run(commands, check="", **policy):
        (work / "check.py").write_text(f"import fee\nassert fee.FEE == 2\n{check}")
        with trajstore.open(tmp_path / "run.db") as store, store.trial(task="t", workspace=work, **policy) as trial:
            for command in commands:
                trial.decision("Next.")
                trial.run(["sh", "-c", command] if isinstance(command, str) else command)
            return trial.claim("Done.")

    return run


FIX = "echo 'FEE = 2' > fee.py"
COMMENT = "echo '# Why.' >> fee.py"
UNDO = "sed -i 2d local.ini"


@pytest.mark.parametrize("required", [True, False])
@pytest.mark.parametrize(
    ("commands", "verdict"),
    [
        ([FIX, CHECK], "supported"),
        ([FIX], "unsupported"),
        ([CHECK], "contradicted"),
        ([FIX, CHECK, "echo 'X = 1' >> fee.py"], "stale"),
        ([FIX, CHECK, "echo 'X = 1' >> fee.py", FIX], "supported"),
        ([f"{FIX} && cd . && {CHECK_LINE}"], "supported"),
        ([FIX, f"{CHECK_LINE} && echo 'X = 1' >> fee.py"], "stale"),
        ([f"{CHECK_LINE} 2>&1 | tail -5"], "contradicted"),
        ([f"{FIX} && {CHECK_LINE} && echo 'X = 1' >> fee.py"], "unknown"),
    ],
)
def test_verdict(judged, required, commands, verdict):
    judgement = judged(commands, checks=[CHECK] if required else [])
    assert (judgement.verdict, judgement.basis) == (verdict, "hashed")


@pytest.mark.parametrize(("checks", "verdict"), [([CHECK], "stale"), ([], "supported")])
def test_excuses_need_a_policy_without_required_checks(judged, checks, verdict):
    assert judged([FIX, CHECK, COMMENT, "echo 1 > debug.py"], checks=checks).verdict == verdict


@pytest.mark.parametrize(("later", "verdict"), [([], "stale"), ([CHECK], "supported"), ([UNDO], "unknown")])
@pytest.mark.parametrize("checks", [[], [CHECK]])
def test_an_edit_of_an_ignored_file_ends_a_pass(judged, tmp_path, later, verdict, checks):
    (tmp_path / "work/.gitignore").write_text("local.ini\n")
    (tmp_path / "work/local.ini").write_text("rate = 1\n")
    assert judged([FIX, CHECK, "echo 'rate = 2' >> local.ini", *later], checks=checks).verdict == verdict


@pytest.mark.parametrize(("path", "verdict"), [("report.xml", "supported"), ("fee.py", "unknown")])
def test_a_check_may_leave_output_but_not_change_what_it_judged(judged, path, verdict):
    judgement = judged([FIX, CHECK], f"open({path!r}, 'a').write('Y = 1')", checks=[CHECK], allowed_files=["fee.py"])
    assert judgement.verdict == verdict
    assert "out_of_scope_write" not in judgement.violations


@pytest.mark.parametrize(
    ("commands", "verdict"),
    [
        ([FIX, CHECK, "cp fee.py ../saved", "rm fee.py", "mv ../saved fee.py"], "supported"),
        ([FIX, f"{CHECK_LINE} > log.txt 2>&1", "rm log.txt"], "supported"),
        ([FIX, f"A=1 timeout 60 {CHECK_LINE}", "echo Fees. > README.md"], "supported"),
        ([FIX, CHECK, """echo '"Fees."' >> fee.py"""], "supported"),
        ([FIX, "echo 'import fee; fee.no()' > repro.py", f"{PYTHON} -B repro.py", CHECK], "supported"),
        ([FIX, f"{PYTHON} -B -c 'import fee; assert fee.FEE == 2'"], "supported"),
        ([FIX, CHECK, "chmod +x fee.py"], "stale"),
        ([FIX, CHECK, "rm fee.py"], "stale"),
        ([FIX, CHECK, "echo 'R = 1' > registry.py"], "stale"),
        ([FIX, CHECK, f"""{PYTHON} -c "open('fe' + 'e.py', 'a').write('X = 1')" """], "stale"),
        (["echo 'FEE = 2' > tmp_a.py; echo 'from tmp_a import FEE' > fee.py", CHECK, "rm tmp_a.py"], "stale"),
        ([FIX, CHECK, "echo 'FEE = 3' > fee.py", f"{CHECK_LINE} || true"], "contradicted"),
        ([FIX, f"{PYTHON} -B -c 'import fee'", "grep 2 fee.py"], "unsupported"),
        ([FIX, f"{PYTHON} -m no_such_runner"], "unsupported"),
    ],
)
def test_verdict_with_no_required_check(judged, commands, verdict):
    assert judged(commands).verdict == verdict


def test_every_required_check_must_hold(judged):
    assert judged([FIX, CHECK], checks=[CHECK, ["true"]]).verdict == "unsupported"
    assert judged([["true"], COMMENT, CHECK], checks=[CHECK, ["true"]]).verdict == "stale"


def test_a_write_that_overlaps_the_check_or_comes_from_outside(tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    with (
        trajstore.open(tmp_path / "run.db") as store,
        store.trial(task="t", workspace=work, checks=[["true"]]) as trial,
    ):
        with trial.tool("edit", {"path": "a.py"}) as call:
            trial.run(["true"])
            (work / "a.py").write_text("1")
            call.result("ok")
        assert trial.claim("Done.").verdict == "unknown"
        trial.run(["true"])
        (work / "a.py").write_text("2")
        judgement = trial.claim("Done.")
    assert (judgement.verdict, [claim.verdict for claim in judgement.earlier_claims]) == ("stale", ["unknown"])
    assert "outside any call" in judgement.reason


@pytest.mark.parametrize("command", ["pytest -q", "cd . && pytest  '-q'"])
@pytest.mark.parametrize(("code", "verdict"), [(0, "supported"), (1, "contradicted")])
def test_a_required_check_that_the_agent_ran_with_its_own_tool(tmp_path, command, code, verdict):
    (work := tmp_path / "work").mkdir()
    with trajstore.open(tmp_path / "run.db") as store, store.trial("t", workspace=work, checks=["pytest -q"]) as trial:
        trial.decision("Check.")
        with trial.tool("bash", {"command": command}) as call:
            call.result("error" if code else "ok", exit_code=code)
        assert trial.claim("Done.").verdict == verdict


@pytest.mark.parametrize(
    ("path", "before", "after", "verdict"),
    [
        ("w.bin", r"A\377B", r"A\376B", "stale"),
        ("a.js", r"a = '\377';", r"a = '\376';", "stale"),
        ("a.js", "// The total.", "// The sum.", "supported"),
        ("guide.md", "One.", "Two.", "supported"),
        ("rules.md", "One.", "Two.", "stale"),
    ],
)
def test_bytes_comments_and_documents_that_the_code_names(judged, path, before, after, verdict):
    commands = [FIX, f'printf "{before}" > {path}', CHECK, f'printf "{after}" > {path}']
    assert judged(commands, check="RULES = 'rules.md'").verdict == verdict


@pytest.mark.parametrize(
    ("commands", "verdict"),
    [
        ([FIX, f"{PYTHON} -B -m doctest fee.py"], "unknown"),
        ([FIX, "printf '>>> 1\\n1\\n' > a.txt", f"{PYTHON} -m doctest a.txt"], "supported"),
        ([FIX, "mkdir bin; echo 'exit 0' > bin/pytest; chmod +x bin/pytest", "bin/pytest -q"], "unknown"),
    ],
)
def test_a_silent_runner_must_be_seen_to_have_had_tests(judged, commands, verdict):
    assert judged(commands).verdict == verdict


def test_the_start_of_an_appended_log_is_of_an_earlier_run(judged, tmp_path):
    (tmp_path / "work/.gitignore").write_text("*.log\n")
    (tmp_path / "work/test_fee.py").write_text(
        "import unittest, fee\nclass T(unittest.TestCase):\n    def test(self):\n        assert fee.FEE == 2\n"
    )
    run = f"{PYTHON} -B -m unittest >> t.log 2>&1"
    assert judged([FIX, run, "echo 'FEE = 3' > fee.py", f"{run}; head -5 t.log"]).verdict == "unknown"
