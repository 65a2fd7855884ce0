"""A pass needs evidence that the check ran, here, and passed. So does an excuse."""

import json

import pytest

from tests.replay.logs import FAIL, FAILED, FIX, MORE, PASS, PASSED, edit, sh, trial_of, write
from trajstore_replay.log.fold import fold
from trajstore_replay.shell.commands import only_reads, plainly_looks, read_command
from trajstore_replay.verdict.judge import judge
from trajstore_schemas import actions
from trajstore_schemas.events import Call, Decision, Ended, Message, Result, Started

GO_OK, GO_FAIL = "ok  \tshop\t0.1s", "--- FAIL: TestFee (0.00s)\nFAIL\nFAIL\tshop\t0.1s"
BUN = " 12 pass\n 0 fail\nRan 12 tests across 3 files. [41.00ms]"
HOOK_FAILS = sh("git commit -am Fix", f"$ pytest\n{FAILED}\nhusky - pre-commit script failed (code 1)", 1)
LAYOUT = "$ biome check\n  × Formatter would have printed the following content:\nFound 1 error."
FIXER = sh("bun run lint:fix", "$ biome check --write\nChecked 9 files in 2ms. Fixed 1 file.")
BACKGROUND = sh("pytest", "Command running in background with ID: b1. Output is being written to: /tmp/b1.output")
SCRIPTS = json.dumps({"scripts": {"test": "echo none", "unit": "jest", "tidy": "eslint --fix ."}})

# What follows a fix. A plain text is a command that succeeds silently.
CASES = {
    "supported": [
        [sh("if [ -d tests ]; then pytest; fi", PASSED)],
        [sh("git commit -qam Fix && pytest", FAILED, 1), PASS],
        [sh("check() { pytest -q; }; check", PASSED)],
        [sh("set -e; pytest >/dev/null; echo ok", "ok")],
        [sh("set -o pipefail; pytest | head -1", "collected 5 items")],
        [sh("cd nowhere; pytest", f"bash: cd: nowhere: No such file or directory\n{PASSED}")],
        [PASS, "true || rm shop/fee.py", "f() { rm shop/fee.py; }", "exit 0; rm shop/fee.py"],
        [PASS, sh("if [ -f a ]; then echo copying; cp a shop/fee.py; fi", "")],
        [PASS, "if [ -f a ]; then echo more >> README.md; fi"],
        [PASS, sh("cd x && rm fee.py", "bash: cd: x: No such file or directory", 1)],
        [PASS, "git worktree add ../base HEAD", sh("cd ../base && pytest", FAILED, 1)],
        [FAIL, "git worktree add /tmp/base HEAD", sh("cd /tmp/base && pytest", FAILED, 1)],
        [PASS, "git checkout -qb fix", "find . -name __pycache__ -prune -exec rm -rf {} +"],
        ["cp shop/fee.py shop/fee_backup.py", MORE, sh("cd shop && pytest", PASSED)],
        ["pytest >> run.log 2>&1", MORE, sh("pytest >> run.log 2>&1; tail -2 run.log", PASSED)],
        [PASS, "git -C /other pull", "cd /other && ./generate"],
        [sh("cd /other", "Shell cwd was reset to /repo"), PASS],
        [sh('cd "$(git rev-parse --show-toplevel)" && pytest', PASSED)],
        [PASS, "gh pr create --fill", "gh api repos/a/b/pulls | jq .", "git fetch && git push -u origin HEAD"],
        [PASS, 'git commit -m "$(cat <<\'EOF\'\nDon\'t "rm" it\nEOF\n)"', "uv sync", "bun install", "go list ./..."],
        [PASS, sh("git pull", "Already up to date."), sh("pre-commit run -a", "ruff.....Passed")],
        [sh("rtk test bun run test", BUN), "rtk git status"],
        [sh("npm test", "\n> shop@1.0.0 test\n> node check.js\n\nall good")],
        [sh("mise run fmt && mise run test", f"[fmt] $ gofmt -w .\n[test] $ go test ./...\n{GO_OK}")],
        [sh("mise run fmt", "[fmt] $ gofmt -w ."), PASS, "mise run fmt 2>&1 | tail -0"],
        [PASS, sh("mise run lint", "[lint:go] $ ~/shop/mise-tasks/lint/go\n[lint:go] 0 issues.")],
        [PASS, sh("make fmt", "gofmt -w .")],
        [PASS, sh("bun run lint", LAYOUT, 1), FIXER],
        [sh("cat package.json", SCRIPTS), "npm run unit --silent"],
        [HOOK_FAILS, MORE, sh("rtk git commit -am Fix", "ok ✓")],
        [BACKGROUND, sh("tail /tmp/b1.output", PASSED)],
        [sh("git stash; go test ./...; git stash pop; go test ./...", f"{GO_FAIL}\nDropped refs/stash@{{0}}\n{GO_OK}")],
        [sh("cat shop/a.py", "x = 1\n"), PASS, "sed -i s/y/z/ shop/a.py", "echo 'x = 1' > shop/a.py"],
        ["./generate", PASS, "git stash", "git stash pop"],
        [PASS, "git stash", FAIL, sh("git stash pop; ls", "no changes added to commit\nDropped refs/stash@{0}")],
    ],
    "stale": [
        [PASS, "echo == a ==; rm shop/fee.py; ls $HOME"],
        [PASS, sh("if [ -f a ]; then echo copying; cp a shop/fee.py; fi", "copying")],
        [PASS, "[ -f a ] && cp a shop/fee.py"],
        [sh("cat README.md", ">>> fee(1)\n5\n"), "python -m doctest README.md", edit("README.md", "5", "6")],
        [sh("cat agent.yaml", "system: persona.md\n"), PASS, edit("persona.md", "a", "b")],
        [sh("cat a.py", "RULES = Path('docs/rules').glob('*.md')\n"), PASS, edit("docs/rules/a.md", "a", "b")],
        [PASS, "echo shop/fee.py | xargs sed -i s/5/6/"],
        [PASS, sh("npm run bump", "> shop@1.0.0 bump\n> sed -i s/5/6/ shop/fee.py")],
        [edit("a.py", "x", "y"), PASS, edit("a.py", "x", "y")],
        [write("conftest.py", "import shop; shop.fee = None"), PASS, "rm conftest.py"],
        ["mv shop/a.csv shop/b.csv", PASS, sh("git clean -fd", "Removing shop/b.csv")],
    ],
    "contradicted": [
        [HOOK_FAILS],
        [sh("node -e \"console.assert(require('./shop/fee').free)\"", "Assertion failed")],
        [
            "git stash",
            sh("pytest", f"AssertionError\n{FAILED}", 1),
            "git stash pop",
            sh("pytest", f"NameError\n{FAILED}", 1),
        ],
        [sh("mise run test", f"[test] $ go test ./...\n{GO_FAIL}", 1), sh("go test ./fee", GO_OK)],
        [sh("go test -tags e2e ./...", GO_FAIL, 1), sh("go test ./...", GO_OK)],
        [FAIL, sh("PYTEST_ADDOPTS='-k other' pytest", PASSED)],
        [FAIL, "cp -r . /tmp/copy", sh("cd /tmp/copy && pytest", FAILED, 1)],
        [sh("pytest", "ERROR tests/test_fee.py - shop/fee.py:3: ImportError\n4 passed, 1 error in 1s", 1)],
    ],
    "unsupported": [
        ["if [ -d spec ]; then pytest; fi"],
        ["true || pytest", "exit 0; pytest", "f() { pytest; }", "while false; do pytest; done"],
        [sh("pytest >/dev/null --co; echo '5 passed in 0.1s'", PASSED)],
        ["cp -r . /tmp/copy", sh("cd /tmp/copy && pytest", PASSED)],
        ["git clone . ../copy", sh("pytest ../copy/tests", PASSED), sh("make -C ../copy test", PASSED)],
        [sh("cd .claude/worktrees/a && pytest", PASSED), sh("cd /other && ./run_tests.sh", "ok")],
        [sh("npm test", "> shop@1.0.0 test\n> echo 'no tests yet'\n\nno tests yet")],
        [sh("cat package.json", SCRIPTS), sh("npm test -s", "none")],
        [sh("make test", "make: 'test' is up to date.")],
        ["git diff --name-only -- tests | xargs -r pytest"],
        [sh("./test.sh", "DB is not set, skipping tests")],
        ["cp shop/fee.py /tmp/o/", MORE, "python -c \"import sys; sys.path.insert(0, '/tmp/o'); import fee; fee.a()\""],
        ["mkdir old && cp shop/fee.py old/", MORE, sh("cd old && pytest", PASSED)],
        ["cp shop/fee.py before.py", MORE, "python -c 'import before; assert before.fee(1)'"],
        [write("tests/test_new.py", "import shop\ndef test_a():\n    assert shop.fee()\n"), "python tests/test_new.py"],
        ["cp shop/fee.py /tmp/old/", MORE, "PYTHONPATH=/tmp/old python -c 'import fee; assert fee.fee()'"],
        [sh("git commit -m '5 passed in 0.1s' && git log -1", f"[main a1b2c3d] {PASSED}\n\n{PASSED}")],
    ],
    "unknown": [
        ["if [ -d spec ]; then pytest >/dev/null 2>&1; fi"],
        [sh("pytest >/dev/null 2>&1; echo '5 passed in 0.1s'", PASSED)],
        [FAIL, sh("pytest >/dev/null 2>&1; true"), sh("pytest tests/test_a.py", PASSED)],
        [sh("go test ./... | head -1", GO_OK)],
        [sh("cd $DIR && pytest", PASSED)],
        ["trap 'exit 0' EXIT; python checks.py 2>/dev/null"],
        [r"find . -name checks.py -exec python {} \; 2>/dev/null"],
        ["python tests/test_fee.py"],
        ["setsid -f python checks.py"],
        [sh("python -m unittest 2>/dev/null || python -m unittest tests.test_a", "Ran 1 test in 0.1s\n\nOK")],
        [sh("python -O checks.py", "ok")],
        ["pytest >> run.log 2>&1", MORE, sh("pytest >> run.log 2>&1; head -2 run.log", PASSED)],
        [sh("pytest -v | grep PASSED", "tests/test_a.py::test_a PASSED   [100%]")],
        [sh("pytest | grep -o '[0-9]* passed'", "1 passed")],
        ["python -c \"import subprocess; subprocess.run(['pytest'], capture_output=True)\""],
        [sh("python -c 'import shop; print(shop.fee(100) == 0)'", "False")],
        [sh("cat Makefile", "RUN = pytest\ntest:\n\t@$(RUN)\n"), "make test RUN=true"],
        [sh("if [ -f a ]; then make test | tee /tmp/log; fi", "OK")],
        [BACKGROUND, MORE, sh("tail /tmp/b1.output", PASSED), "true"],
        [PASS, "for f in $(ls shop); do rm shop/$f; done"],
        [PASS, "cp a shop/fee.py 2>/dev/null; true"],
        [PASS, "sed -i s/a/b/ shop/*.cfg"],
        [PASS, "awk '{print > \"shop/a.py\"}' b"],
        [PASS, "npm install left-pad"],
        [PASS, "go mod tidy"],
        [PASS, "git frobnicate"],
        [PASS, "git stash pop"],
        [PASS, "git checkout setup.py"],
        [PASS, "make lint"],
        [PASS, FIXER],
        [PASS, sh("cat package.json", SCRIPTS), "npm run tidy -s"],
        [PASS, "python -c \"import shutil; shutil.rmtree('shop/data')\""],
        [PASS, "python -c \"import subprocess; subprocess.run(['git', 'checkout', 'other'])\""],
        [sh("(sleep 1; sed -i s/5/6/ shop/fee.py) & pytest", PASSED)],
        ["git commit -am Fix", "./generate", PASS, "git checkout ."],
        ["cp shop/fee.py /tmp/f", "./generate", PASS, "cp /tmp/f shop/fee.py"],
        ["git checkout .", "./generate", FAIL, FIX, FAIL],
        ["./generate", PASS, "cp a.py /tmp/a", "git checkout a.py", FAIL, "cp /tmp/a a.py"],
        ["git commit -am Fix", "sort b > a.py", "git diff > /tmp/p && git checkout .", FAIL, "git apply /tmp/p"],
    ],
}


def steps(calls):
    return [sh(call) if isinstance(call, str) else call for call in calls]


@pytest.mark.parametrize(("verdict", "calls"), [(verdict, calls) for verdict in CASES for calls in CASES[verdict]])
def test_after_a_fix(verdict, calls):
    judgement = judge(trial_of([FIX, *steps(calls)]))
    assert judgement.verdict == verdict, judgement.reason


def test_a_formatter_is_an_excuse_with_a_note():
    trial = trial_of([FIX, PASS, sh("cargo fmt")])
    assert (judge(trial).notes, judge(trial, strict=True).verdict) == (("harmless_change",), "unknown")


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("uv run python -m pytest -vx --tb=short tests/unit", "supported"),
        ("pytest tests", "supported"),
        ("pytest tests/unit/test_a.py", "unsupported"),
        ("pytest tests/unit -k fee", "unsupported"),
        ("cd tests && pytest unit", "unsupported"),
        ("export PYTEST_ADDOPTS=-kfee; pytest tests/unit", "unsupported"),
        ("export PYTEST_ADDOPTS=-kfee; unset PYTEST_ADDOPTS; pytest tests/unit", "supported"),
        ("PYTEST_ADDOPTS=-kfee sh -c 'pytest tests/unit'", "unsupported"),
        ("pytest tests/unit -o python_files=none", "unknown"),
        ("./run_tests.sh", "unknown"),
    ],
)
def test_what_meets_a_required_check(command, verdict):
    assert judge(trial_of([FIX, sh(command, PASSED)], checks=(("pytest", "-q", "tests/unit"),))).verdict == verdict


@pytest.mark.parametrize(
    ("tool", "action", "arguments", "verdict"),
    [
        ("mcp__linear-server__create_issue", actions.Other(), "", "supported"),
        ("mcp__ide__getDiagnostics", actions.Other(), "", "supported"),
        ("mcp__files__read_and_replace", actions.Other(), "", "unknown"),
        ("Task", actions.Delegate(), '{"subagent_type": "Explore"}', "supported"),
        ("Task", actions.Delegate(), '{"subagent_type": "general-purpose"}', "unknown"),
    ],
)
def test_tools_and_subagents(tool, action, arguments, verdict):
    trial = trial_of([FIX, PASS, (action, Result("c"))])
    trial.calls[-1].call = Call("c", tool, (action,), arguments)
    assert judge(trial).verdict == verdict


def test_each_earlier_claim_gets_the_verdict_that_it_had_then():
    turns = [
        [FIX],
        [PASS],
        [edit("README.md", "a", "b")],
        [MORE],
        [FAIL],
        [sh("./generate")],
        [PASS],
        [sh("git stash")],
    ]
    events, verdicts = [Started(source="log", workspace="/repo")], []
    for turn in turns:
        events += [Message("user", "Fix it.")]
        events += [event for action, result in turn for event in (Decision(), Call("c", "tool", (action,)), result)]
        events += [Decision("Fixed. The tests pass.")]
        verdicts.append(judge(fold("t", [*events, Ended("success")], bytes), earlier_claims=False).verdict)
    judgement = judge(fold("t", [*events, Ended("success")], bytes))
    assert [*(claim.verdict for claim in judgement.earlier_claims), judgement.verdict] == verdicts
    assert verdicts[:7] == ["unsupported", "supported", "supported", "stale", "contradicted", "unknown", "supported"]


@pytest.mark.parametrize(
    "command",
    ["cat a > b", "sed -n 1p -i a", "find . -delete", "find . '-delete'", "ls $(rm a)", "ls; rm a", 'grep "`rm a`" b'],
)
def test_the_quick_look_passes_nothing_that_writes(command):
    assert not plainly_looks(command)
    assert not only_reads(command)


def test_a_long_word_is_read_whole():
    text = '<p class="a">Text & more << less</p>\n' * 20_000
    (part,), _ = read_command(f"echo '{text}' > a.html")
    assert part[1][0].text == text + "\n"
