import json
import os
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

import trajstore
from tests.conftest import ROOT
from tests.integrations.agent import Agent
from tests.integrations.project import CHECK, FIX, REWORK, TESTS, TOKEN, commit, git, make_project
from trajstore.cli.main import cli as program

BREAK = "sed -i 's/a . b/a * b/' calc.py"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    folder = make_project(tmp_path / "project")
    git(folder, "config", "user.name", "tester")
    git(folder, "config", "user.email", "tester@example.com")
    commit(folder)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def work(project, db):
    def record(*commands, claim="Fixed.", **options):
        with trajstore.open(db) as store, store.trial("fix", workspace=project, **options) as trial:
            for command in commands:
                trial.decision()
                trial.run(command)
            if claim:
                trial.claim(claim)
        return trial.id

    return record


def call(*arguments):
    done = CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)
    return done.exit_code, done.stdout, done.stderr


@pytest.fixture
def verify(db):
    def run(*options):
        status, output, _ = call("verify", db, "--commit", "HEAD", *options, "--json")
        return status, json.loads(output)["trials"]

    return run


def test_the_commit_is_found_by_its_content_whatever_else_the_store_holds(project, work, verify):
    work(BREAK, CHECK, "git checkout calc.py")
    trial = work(FIX, CHECK, "git commit -qam Fix", REWORK)
    git(project, "checkout", "calc.py")
    for rewrite in (["commit", "--amend", "-qm", "Another message"], ["rebase", "-q", "--root", "--force-rebase"]):
        git(project, *rewrite)
        status, (found,) = verify()
        assert (status, found["trial"], found["verdict"]) == (0, trial, "supported")
    assert "has exactly those files" in found["reason"]


def test_with_no_match_it_names_the_nearest_revision_and_the_files(project, work, verify):
    work(FIX, CHECK)
    subprocess.run(REWORK, shell=True, check=True)
    commit(project)
    status, (found,) = verify()
    assert (status, found["verdict"], found["changed_paths"]) == (1, "stale", ["calc.py"])
    assert f"nearest revision is {found['evidence_revision'][:4]}" in found["reason"]


@pytest.mark.parametrize(
    ("making", "status"),
    [
        ("echo Plan > NOTES.md", 0),
        ("mkdir .idea .claude; echo 1 > .idea/a.xml; echo {} > .claude/settings.json", 0),
        ("echo 'X = 1' > helper.py; sed -i '1i import helper' calc.py", 1),
        ("mkdir plugins; echo 'X = 1' > plugins/__init__.py", 1),
        ("echo 1,2 > rates.csv; echo 'open(\"rates.csv\").close()' >> calc.py", 1),
    ],
)
def test_a_file_that_the_commit_lacks_is_judged_by_the_usual_rules(project, work, verify, tmp_path, making, status):
    (tmp_path / "excludes").write_text(".idea/\n")
    git(project, "config", "core.excludesFile", tmp_path / "excludes")
    work(FIX, making, CHECK, "git commit -qam Fix")
    assert verify()[0] == verify("--require", CHECK)[0] == status


@pytest.mark.parametrize(
    ("setting", "status"),
    [
        ("git config core.autocrlf input; sed -i 's/$/\\r/' calc.py", 0),
        (f"echo '* text eol=crlf' > .gitattributes; echo '# {TOKEN}' >> calc.py; sed -i 's/$/\\r/' calc.py", 0),
        ("echo 'calc.py ident' > .gitattributes; echo '# $Id$' >> calc.py; git add -A; rm calc.py; git checkout .", 0),
        ("ln -s calc.py alias.py; chmod +x calc.py; echo 1 > \"$(printf 'caf\\351.txt')\"", 0),
        ("git config core.fileMode false; chmod +x calc.py", 0),
    ],
)
def test_what_git_converts_is_no_difference(project, work, verify, setting, status):
    work(FIX, setting, CHECK)
    commit(project)
    assert verify("--strict")[0] == status


@pytest.mark.parametrize("change", ["chmod +x calc.py", "mv calc.py real.py; ln -s real.py calc.py"])
def test_a_mode_that_git_does_record_is_a_difference(project, work, verify, change):
    work(FIX, CHECK)
    subprocess.run(change, shell=True, check=True)
    commit(project)
    assert verify()[0] == 1


def test_a_failure_on_the_same_files_stands_until_the_check_passes_again(project, work, verify, monkeypatch):
    flaky = "sed -i '1i import os' calc.py; sed -i 's/a + b/a + b + len(os.getenv(\"UNLUCKY\", \"\"))/' calc.py"
    work(FIX, flaky, CHECK, checks=[CHECK])
    commit(project)
    monkeypatch.setenv("UNLUCKY", "1")
    work(CHECK, checks=[CHECK])
    assert verify()[0] == 1
    monkeypatch.delenv("UNLUCKY")
    work(CHECK, checks=[CHECK])
    assert verify()[0] == 0


@pytest.mark.parametrize(
    "next_work",
    [
        "sed 's/5)/6)/' test_calc.py > test_more.py",
        "printf '\\n    def test_more(self):\\n        self.assertEqual(add(1, 1), 3)\\n' >> test_calc.py",
        "python3 -B -c 'from calc import add; assert add(1, 1) == 3'",
        BREAK,
    ],
)
@pytest.mark.parametrize("same_trial", [False, True])
def test_the_failures_of_the_next_work_are_not_the_commits(project, work, verify, next_work, same_trial):
    commands = [FIX, CHECK, "git commit -qam Fix", next_work, *[CHECK] * ("assert add" not in next_work)]
    for part in [commands] if same_trial else [commands[:3], commands[3:]]:
        work(*part, claim="")
    status, (found,) = verify("--fail-on", "failure_not_rerun")
    assert (status, found["check"]) == (0, CHECK)


@pytest.mark.parametrize(("again", "status"), [(["test_b"], 1), (["test_a", "test_b"], 0), (["test_b", "test_a"], 0)])
def test_each_failure_needs_a_later_pass_of_its_own(project, work, verify, monkeypatch, again, status):
    for name in ("test_a", "test_b"):
        text = (project / "test_calc.py").read_text().replace("5)", "5 + len(__import__('os').getenv('UNLUCKY', '')))")
        (project / f"{name}.py").write_text(text)
    subprocess.run(FIX, shell=True, check=True)
    commit(project)
    monkeypatch.setenv("UNLUCKY", "1")
    work(f"{CHECK} test_a", f"{CHECK} test_b")
    monkeypatch.delenv("UNLUCKY")
    work(*(f"{CHECK} {name}" for name in again))
    assert verify()[0] == status


def test_a_failure_that_one_trial_showed_to_be_older_is_excused_in_the_next(project, work, verify):
    (project / "test_old.py").write_text(TESTS.replace("5)", "7)").replace("test_add", "test_old"))
    commit(project)
    work(CHECK, FIX, CHECK, "git commit -qam Fix")
    work(CHECK)
    assert (verify()[0], verify("--strict")[0]) == (0, 1)


def test_a_file_that_is_never_committed_may_change_after_the_check(project, work, verify, tmp_path):
    (tmp_path / "excludes").write_text(".idea/\n")
    git(project, "config", "core.excludesFile", tmp_path / "excludes")
    (project / ".idea").mkdir()
    (project / ".idea/a.xml").write_text("1")
    work(FIX, CHECK, "echo 2 > .idea/a.xml", "git commit -qam Fix")
    assert [verify(*options)[0] for options in ([], ["--strict"], ["--require", CHECK])] == [0, 0, 0]


def test_nearer_trials_do_not_hide_one_that_differs_only_in_notes(project, work, verify, monkeypatch):
    monkeypatch.setattr("trajstore.verification.commits._NEAREST", 1)
    work(FIX, "echo a > NOTES.md; echo b > TODO.md", CHECK, "git commit -qam Fix")
    subprocess.run(f"rm *.md; {REWORK}", shell=True, check=True)
    work()
    assert verify()[0] == 0


@pytest.mark.parametrize(("began", "status"), [("before", 1), ("after", 0)])
def test_a_call_that_still_runs_matters_only_to_later_checks(project, began, status):
    agent = Agent("claude-code", project)
    agent.prompt()
    agent.shell(f"{FIX} && git commit -qam Fix")
    steps = [lambda: agent.fire("PreToolUse", **agent.use("Bash", command="./ship")), lambda: agent.shell(CHECK)]
    for step in steps if began == "before" else steps[::-1]:
        step()
    assert [call("verify", "--commit", "HEAD", *each)[0] for each in ([agent.db], [agent.db, "--require", CHECK])] == [
        status
    ] * 2


def test_the_statement_names_every_check_that_passed(project, work, db):
    work(FIX, CHECK, f"{CHECK} test_calc", "git commit -qam Fix")
    assert call("attest", db, "--note")[0] == call("attested", "--require", CHECK)[0] == 0


def test_a_commit_needs_a_check_though_the_trial_changed_only_documents(project, work, verify):
    work("echo Usage > README.md", claim="Updated the readme.")
    commit(project)
    assert verify()[0] == verify("--require", CHECK)[0] == 1


@pytest.mark.parametrize("change", ["sed 's/5)/6)/' test_calc.py > test_new.py", "echo 1/0 >> cli.py"])
def test_a_committed_file_is_not_scratch(project, work, verify, change):
    work(FIX, "echo 'import calc' > cli.py", "python3 -B cli.py", CHECK)
    subprocess.run(change, shell=True, check=True)
    commit(project)
    assert verify()[0] == verify("--require", CHECK)[0] == 1


@pytest.mark.parametrize(
    ("name", "loading", "then", "status"),
    [
        ("rates.py", "__import__('ra' + 'tes')", "true", 1),
        ("rates.py", "__import__('ra' + 'tes')", "git stash -u", 1),
        ("lib/rates.py", "open('lib/ra' + 'tes.py').close()", "git stash -u", 1),
        ("check_rates.py", "open('check_rates.py').close()", "true", 1),
        ("repro.py", "pass", "true", 0),
        ("quick.py", "pass", "rm quick.py", 0),
    ],
)
def test_a_forgotten_file_is_not_taken_for_scratch(project, work, verify, db, name, loading, then, status):
    (project / "test_calc.py").write_text(f"{TESTS}\n{loading}\n")
    commit(project)
    work(FIX, f"mkdir lib; echo 'X = 1' > {name}", f"python3 -B {name}", CHECK, "git commit -qam Fix", then)
    assert verify()[0] == verify("--require", CHECK)[0] == status
    assert (f"lacks {name}. Commit what is missing" in call("attest", db)[2]) == bool(status)


def test_ci_requires_a_check_by_the_same_rules_as_verify(project, work, verify, db):
    (project / "web").mkdir()
    (project / "web/test_web.py").write_text("import unittest\nclass T(unittest.TestCase):\n  def test(self): pass\n")
    (project / "Makefile").write_text(
        f"test:\n\t{CHECK} test_calc\nlint:\n\truff check --no-cache --select F calc.py\n"
    )
    commit(project)
    work(FIX, "git commit -qam Fix && make test", "make lint", f"cd web && {CHECK}")
    passed = json.loads(call("attest", db, "--note")[1])["predicate"]["passedTests"]
    assert passed == ["make test", f"cd web && {CHECK}", "make lint"]
    wanted = {"make lint": 0, "python -m unittest -v test_calc": 0, "cd web && python -m unittest": 0, CHECK: 1}
    for check, status in wanted.items():
        assert call("attested", "--require", check)[0] == verify("--require", check)[0] == status, check


def test_a_document_that_a_required_check_names_is_not_harmless(project, work, verify):
    work(FIX, "echo Usage > README.md", "grep -q Usage README.md", CHECK, "echo Other > README.md")
    commit(project)
    assert (verify()[0], verify("--require", "grep -q Usage README.md")[0]) == (0, 1)


def test_a_required_check_does_not_outlast_an_edit_of_a_document(project, work, verify, db):
    work(FIX, CHECK, "echo Other > README.md")
    commit(project)
    assert (verify()[0], verify("--require", CHECK)[0], call("verify", db, "--require", CHECK)[0]) == (0, 1, 1)


def test_required_checks_may_have_passed_in_several_trials(project, work, verify, db):
    lint = "grep -q + calc.py"
    work(FIX, CHECK)
    commit(project)
    assert [verify("--require", check)[0] for check in (CHECK, lint)] == [0, 1]
    assert call("verify", db, "--require", lint)[0] == 1
    work(lint)
    assert verify("--require", lint, "--require", CHECK)[0] == 0


def test_fail_on_takes_notes_and_hints_and_refuses_other_names(project, work, verify, db):
    work("sed -i 's/self.assertEqual.*/pass/' test_calc.py", REWORK, CHECK)
    commit(project)
    assert verify()[0] == 0
    for name in ("tests_weakened", "edited_test"):
        status, (found,) = verify("--fail-on", name)
        assert (status, found["violations"]) == (1, [name])
    assert call("verify", db, "--fail-on", "tests_weakened")[0] == 1
    assert call("verify", db, "--fail-on", "tests_weakend")[0] == 2
    assert json.loads(call("attest", db)[1])["predicate"]["result"] == "WARNED"


@pytest.mark.parametrize("revision", ["nothing", "--all", "HEAD:calc.py", ""])
def test_what_is_no_commit_is_refused(work, db, revision):
    work(CHECK)
    assert call("verify", db, f"--commit={revision}")[0] == 2


def test_the_statement_is_valid_in_toto(project, work, db):
    from google.protobuf.json_format import Parse, ParseDict
    from in_toto_attestation.predicates.test_result.v0.test_result_pb2 import TestResult
    from in_toto_attestation.v1.statement import Statement
    from in_toto_attestation.v1.statement_pb2 import Statement as Message

    work(FIX, CHECK, goal="A private prompt")
    head = commit(project)
    status, text, _ = call("attest", db)
    Statement.copy_from_pb(Parse(text, Message())).validate()
    predicate = ParseDict(json.loads(text)["predicate"], TestResult())
    assert (status, predicate.result, list(predicate.passed_tests)) == (0, "PASSED", [CHECK])
    assert json.loads(text)["subject"][0]["digest"]["gitCommit"] == head
    assert not any(private in text for private in ("private", "Ran 1 test", str(project)))


def test_only_hashed_evidence_on_these_files_is_attested(project, work, db):
    with trajstore.open(db) as store, store.trial("unhashed") as trial:
        trial.run(f"{FIX}; {CHECK}")
        trial.claim("Fixed.")
    commit(project)
    assert call("attest", db)[:2] == (1, "")
    work(REWORK, CHECK)
    assert call("attest", db)[:2] == (1, "")
    work("git checkout calc.py", BREAK, CHECK)
    commit(project)
    status, text, said = call("attest", db)
    assert (status, json.loads(text)["predicate"]["result"], "did not pass" in said) == (1, "FAILED", True)


def test_a_project_with_no_store_is_told_how_to_get_one(project):
    status, _, said = call("attest", "--note")
    assert (status, "trajstore hook install" in said) == (2, True)


def test_a_statement_does_not_hold_for_another_commit(project, work, db, tmp_path):
    work(FIX, CHECK)
    commit(project)
    (tmp_path / "statement.json").write_text(call("attest", db)[1], encoding="utf-8-sig")
    options = ([], ["--commit", "HEAD~"], ["--require", "make lint"])
    assert [call("attested", tmp_path / "statement.json", *each)[0] for each in options] == [0, 1, 1]
    assert call("attested", project / "calc.py")[0] == 2


def test_the_way_from_the_hooks_to_a_pull_request(project, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", project, "origin.git")
    git(project, "remote", "add", "origin", tmp_path / "origin.git")
    shutil.copy(ROOT / "examples/ci/pre-push", project / ".git/hooks")
    agent = Agent("claude-code", project)
    agent.prompt("A private prompt")
    agent.shell(f"{FIX} && git commit -qam Fix")
    push = ["git", "push", "-q", "origin", "HEAD:refs/heads/fix"]
    assert b"Nothing to attest" in subprocess.run(push, capture_output=True).stderr
    agent.shell(CHECK)
    agent.shell(f"git commit -q --amend -m Fixed && {' '.join(push)}")

    def job():
        shutil.rmtree(tmp_path / "ci", ignore_errors=True)
        git(tmp_path, "clone", "-q", "--depth=1", "--branch=fix", f"file://{tmp_path}/origin.git", "ci")
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "runner")}
        script = ROOT / "examples/ci/check_evidence.sh"
        return subprocess.run(["sh", script], cwd=tmp_path / "ci", env=environment, capture_output=True, text=True)

    done = job()
    assert (done.returncode, f"| {CHECK} | passed |" in done.stdout) == (0, True)
    assert "private" not in git(tmp_path / "origin.git", "log", "--all", "-p")
    agent.shell(f"{REWORK} && git commit -qam Rework && git push -q --no-verify origin HEAD:fix")
    done = job()
    assert (done.returncode, "No evidence" in done.stdout) == (1, True)
