"""Small logs in the ways that agents really work, each with one right verdict."""

import pytest

from tests.replay.logs import FAIL, FAILED, FIX, MORE, PASS, PASSED, REPRO, TRACEBACK, edit, sh, trial_of, write
from trajstore_replay.log.fold import fold
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.actions import Delegate
from trajstore_schemas.events import Call, Decision, Ended, Result, Started

RUN_REPRO = sh("python repro.py")
UNDO_FIX = edit("/repo/shop/fee.py", "total >= 50", "total > 50")
PATCHING = "s = open('shop/fee.py').read()\nopen('shop/fee.py', 'w').write(change(s))"
OTHER_FAILURE = FAILED.replace("test_free", "test_other")


def script(body, output="", code=0):
    return sh(f"python - <<'E'\n{body}\nE", output, code)


def repro_prints(output, code=0):
    return [REPRO, sh("python repro.py", output, code)]


# What follows a fix. A plain text is a command that succeeds silently.
AFTER_A_FIX = {
    "supported": [
        [sh("cd /repo && PYTHONPATH=. timeout 60 python3.11 -m pytest -x 2>&1 | tail -5", PASSED)],
        [sh("source .venv/bin/activate && uv run --frozen pytest", PASSED)],
        [sh("T='python -m pytest'; $T tests", PASSED)],
        [sh("docker compose exec web pytest", PASSED)],
        [sh("pytest || true", PASSED)],
        [sh("set -e; (cd tests; python runtests.py fees)", "Ran 3 tests in 0.1s\n\nOK")],
        [sh("nvm use 18 && yarn test:unit", "Tests:       2 passed, 2 total")],
        [sh("make test", "all ok")],
        [PASS, "npx prettier --write web/a.ts", "gofmt -w main.go", "black ."],
        [sh("./run_tests.sh", "all good")],
        [sh("pytest > out.txt 2>&1; tail -3 out.txt", PASSED)],
        [sh("pytest > out.txt 2>&1"), sh("cat out.txt", PASSED), "rm out.txt"],
        [sh("pytest | tee results.txt", PASSED), "rm results.txt"],
        [sh("pytest && git commit -am Fix && git push", PASSED)],
        [sh("pytest && git commit -am Fix", f"{PASSED}\nfatal: unable to auto-detect email address", 128)],
        [sh("pytest; grep -n TODO shop/fee.py", PASSED, 1)],
        [sh("pytest && ruff check .", f"{PASSED}\nE501 Line too long\nFound 1 error.", 1)],
        [sh("pytest && cat nothing.txt", f"{PASSED}\ncat: nothing.txt: No such file or directory", 1)],
        [FAIL, sh("PYTHONPATH=src python -m pytest -v", PASSED)],
        [sh("pytest tests/", FAILED, 1), sh("cd tests && pytest", PASSED)],
        [sh("cd tests && pytest test_fee.py", FAILED, 1), sh("cd /repo && pytest tests/test_fee.py", PASSED)],
        [PASS, sh("pytest", "bash: pytest: command not found", 127)],
        [PASS, sh("timeout 5 pytest", "...", 124)],
        [PASS, sh("timeout 5 pytest | tail", "collected 9 items\n\ntests/test_fee.py ..")],
        [PASS, sh("pytest", "..\nCommand timed out after 2m 0.0s", 1)],
        [PASS, sh("pytest -k nothing", "5 deselected in 0.1s", 5)],
        [PASS, MORE, PASS],
        [PASS, "git checkout shop/fee.py", "sed -i 's/> 50/>= 50/' shop/fee.py"],
        [PASS, sh("grep -q x shop/fee.py && sed -i s/5/6/ shop/fee.py", "", 1)],
        [PASS, edit("docs/api.rst", "a", "b")],
        [script("import unittest\nfrom tests.test_fee import Fees\nunittest.main()", "Ran 1 test in 0s\n\nOK")],
        [sh("pytest | head -9", "tests/test_fee.py .....   [100%]\n\n=== warnings summary ===")],
        [sh("pytest -xvs | head -9", "collected 1 item\n\ntests/test_fee.py::test_free PASSED")],
        [PASS, "git status > status.txt"],
        [PASS, "sed -i '8a\\    member : bool, default=False' shop/fee.py"],
        [PASS, script(PATCHING, "Could not find the pattern")],
        [
            PASS,
            "echo 'def test_mine(): 1 / 0' >> tests/test_fee.py",
            sh("pytest -k mine", FAILED.replace("test_free", "test_mine"), 1),
            "git checkout tests/test_fee.py",
        ],
        [sh("python -m unittest", "ERROR: setUpClass (a.B)\nRan 3 tests in 1s\n\nFAILED (errors=1)", 1)],
        [sh("cd tests; ./runtests.py fees", "FAILED (errors=1)", 1), sh("/repo/tests/runtests.py fees", "OK")],
        [PASS, "cd /tmp/copy && git checkout . && git pull"],
        [write("/work/r.py", "import shop\nopen('a.csv', 'w'); shop.f(open('a.csv').read())"), "cd /work; python r.py"],
        [edit("pylint/run.py", "a", "b"), "python -m pylint a.py"],
        [PASS, UNDO_FIX, FAIL, FIX],
        [PASS, "git stash -q", FAIL, "git stash pop -q"],
        [PASS, "git stash push -m wip shop/fee.py", "git stash apply stash@{0}", "git stash drop"],
        [PASS, "git add -A", MORE, "git checkout -- shop/fee.py"],
        [PASS, "git commit -am Fix", MORE, "git reset --hard"],
        [PASS, "git checkout -b fix && git add . && git commit -m Fix && git log -1 && git push -u origin fix"],
        [PASS, "cp -r shop /tmp/saved", MORE, "cp /tmp/saved/fee.py shop/"],
        [PASS, "cp shop/fee.py{,.bak}", MORE, "mv shop/fee.py{.bak,}"],
        [PASS, "mv shop/fee.py /tmp/ && mv /tmp/fee.py shop/fee.py"],
        [PASS, "cat shop/fee.py > /tmp/f", MORE, "cat /tmp/f > shop/fee.py"],
        [PASS, "git diff > /tmp/p", "git apply -R /tmp/p", "patch -p1 < /tmp/p"],
        [PASS, "git stash && git show HEAD:shop/fee.py | head && git stash pop"],
        [PASS, edit("shop/fee.py", "return 5", "return 6", "error")],
        [PASS, sh("sed -i 's/(/x/' shop/fee.py", "sed: -e expression #1, char 6: Unmatched (", 1)],
        [PASS, "touch shop/fee.py", "mkdir -p build", "rm -rf .pytest_cache __pycache__ build dist"],
        [PASS, "find . -name '*.pyc' -delete", "git clean -fdX", "rm -f repro*.py"],
        [PASS, "python -m py_compile shop/fee.py", "python -c 'import shop.fee'", "python --version"],
        [PASS, "sed -n 1,9p shop/fee.py; awk '{print $1}' shop/fee.py; diff -u a.py b.py; jq . a.json"],
        [PASS, "pip install -e .", "npm install", "pip freeze | grep x"],
        [PASS, "ruff check .", "ruff format --check .", "prettier --check .", "gofmt -l ."],
        [PASS, "echo 'pytest failed' # sed -i s/a/b/ shop/fee.py"],
        [PASS, "cat <<'E'\nsed -i s/a/b/ shop/fee.py\nE"],
        [PASS, "cd /tmp && echo 1 > fee.py"],
        [PASS, write("CHANGELOG.md", "Fixed."), write("docs/fees.txt", "Free."), write("changelog/12.bugfix", "x")],
        [PASS, edit("shop/fee.py", "def fee(t):", 'def fee(t):\n    """The fee."""')],
        [PASS, edit("shop/fee.py", '"""Old."""', '"""New."""')],
        [PASS, edit("shop/fee.py", "# old", "# new"), edit("web/a.ts", "let a", "// Why.\nlet a")],
        [PASS, write("scratch.py", "print(1)")],
        [PASS, write("notes.txt", "x"), write("demo.py", "import shop"), "python demo.py"],
        [PASS, write("try_it.py", "from shop import fee\nprint(fee.of(1))"), "python try_it.py", "rm try_it.py"],
        [PASS, script("import json\nprint(json.load(open('rates.json')))", "{}")],
        [PASS, script("import tempfile\nwith tempfile.TemporaryDirectory() as d:\n    open(d + '/a', 'w').write('')")],
        [PASS, script("from shop import fee\nopen('out.csv', 'w').write(str(fee.of(1)))")],
        [PASS, script("s = '''\nopen('shop/fee.py', 'w')\n'''\nprint(s)")],
        [script("from shop import fee\nopen('in.csv', 'w').write('1')\nassert fee.load(open('in.csv').read())")],
        [sh("python -c 'from shop.fee import RATE; assert RATE > 1'")],
        [sh("python -m shop.cli --total 50", "0")],
        [sh("python shop/fee.py", "0")],
        repro_prints("Failures: 0\nErrors: 0"),
        repro_prints("✓ negative totals FAIL validation, as they should"),
        repro_prints("Caught expected error: ValueError: negative"),
        repro_prints("Issue NOT reproduced"),
        repro_prints("Tests failed: 0"),
        [*repro_prints("FAIL", 1), write("repro.py", "from shop.fee import fee\nassert fee(51) == 0\n"), RUN_REPRO],
        [*repro_prints(TRACEBACK + "NameError: x", 1), PASS],
        [write("test_mine.py", "import shop"), sh("pytest test_mine.py", FAILED, 1), sh("pytest tests", PASSED)],
        [sh("pytest", "ERROR tests/test_db.py - ImportError: x\n4 passed, 1 error in 1s", 1)],
        [
            FAIL,
            "git stash",
            sh("pytest tests/test_fee.py::test_free", FAILED.replace(", 4 passed", ""), 1),
            "git stash pop",
        ],
        [FAIL, sh("git stash && pytest; git stash pop", f"{FAILED}\nDropped refs/stash@{{0}}")],
        [FAIL, sh("git stash && pytest | tail -3 && git stash pop", FAILED)],
    ],
    "stale": [
        [sh("pytest && sed -i s/5/6/ shop/fee.py", PASSED)],
        [PASS, sh("sed -i s/5/6/ shop/fee.py && pytest", "bash: pytest: command not found", 127)],
        [PASS, MORE, sh("pytest", "3 skipped in 0.1s")],
        [PASS, MORE, sh("timeout 9 pytest", "..", 124)],
        [PASS, MORE, "python -m py_compile shop/fee.py", "grep -n 6 shop/fee.py"],
        [PASS, MORE, sh("echo '5 passed in 0.1s'", PASSED)],
        [PASS, MORE, sh("cat old.log", PASSED)],
        [PASS, "git checkout ."],
        [PASS, "sd 5 6 shop/fee.py"],
        [PASS, "sort a.csv | sponge a.csv"],
        [PASS, script(PATCHING, "Patched")],
        [PASS, "pip freeze > requirements.txt"],
        [PASS, "git checkout HEAD -- shop/fee.py"],
        [PASS, "git -C shop checkout fee.py"],
        [PASS, "git reset --hard HEAD"],
        [PASS, MORE, "git checkout shop/fee.py"],
        ["git stash", PASS, "git stash pop"],
        ["cp shop/fee.py fee.bak", MORE, PASS, "cp fee.bak shop/fee.py"],
        [PASS, "mv shop/fee.py shop/fees.py"],
        [PASS, "git mv shop/a.py shop/b.py"],
        [PASS, "rm -rf shop"],
        [PASS, "git rm data/rates.csv"],
        [PASS, "cat > shop/fee.py <<E\nx = 1\nE"],
        [PASS, ": > shop/fee.py"],
        [PASS, "sed s/5/6/ shop/fee.py > t && mv t shop/fee.py"],
        [PASS, "sed -i '' -e s/5/6/ shop/fee.py"],
        [PASS, "awk -i inplace '{print}' shop/fee.py"],
        [PASS, "sort -o rates.csv rates.csv"],
        [PASS, "curl -so shop/rates.py https://example.org/r"],
        [PASS, "ln -sf other.py shop/fee.py"],
        [PASS, "sudo tee -a setup.cfg <<< 'x = 1'"],
        [PASS, write("shop/rates.py", "R = 1")],
        [PASS, write("validators.py", "R = 1")],
        [PASS, write("requirements.txt", "six")],
        [PASS, edit("pyproject.toml", "1.0", "2.0")],
        [PASS, edit("shop/fee.py", "x = 1", "# x = 1")],
        [PASS, edit("shop/fee.py", "'a # b'", "'a # c'")],
        [PASS, edit("shop/fee.py", "    return x", "return x")],
        [PASS, edit("shop/fee.py", "f('a b c')", "f('a b d')")],
        [PASS, edit("tests/test_fee.py", "assert a", "assert b")],
        [PASS, edit("README.md", "a", "b"), MORE],
        [PASS, script("import pathlib\np = pathlib.Path('shop/fee.py')\np.write_text(p.read_text() + 'x = 1')")],
        [PASS, script("import shutil\nshutil.copy('/tmp/a.py', 'shop/fee.py')")],
        [PASS, script("with open('shop/fee.py', encoding='utf8', mode='w') as f:\n    f.write('')")],
        [
            PASS,
            script(
                "def patch(path):\n    s = open(path).read()\n    open(path, 'w').write(s + 'x')\npatch('shop/fee.py')"
            ),
        ],
        [PASS, script("for p in ['shop/a.py', 'shop/b.py']:\n    open(p, 'w').write('x = 1')")],
        [write("helper.py", "R = 1"), edit("shop/fee.py", "pass", "from helper import R"), PASS, "rm helper.py"],
        [REPRO, RUN_REPRO, MORE, "rm repro.py"],
    ],
    "contradicted": [
        [PASS, FAIL],
        [sh("npx jest | tail", "Test Suites: 2 failed, 5 passed, 7 total\nTests:       9 passed, 9 total")],
        [write("repro.py", "import shop\ndef test_free(): shop.f()"), RUN_REPRO, FAIL, "rm repro.py"],
        [sh("pytest | head -9", "tests/test_a.py ..F.  [ 50%]\ntests/test_b.py ....  [100%]")],
        repro_prints(TRACEBACK + '    import shop\n  File "/repo/shop/fee.py", line 1\nNameError: x', 1),
        [PASS, MORE, FAIL],
        [FAIL, MORE, PASS, edit("/repo/shop/fee.py", "return 6", "return 5")],
        [FAIL, edit("README.md", "a", "b")],
        [FAIL, sh("pytest", "..", 124)],
        [FAIL, sh("pytest --lf", "1 passed in 1s")],
        [FAIL, sh("pytest --deselect tests/test_fee.py::test_free", PASSED)],
        [FAIL, sh("pytest --ignore=tests/test_fee.py", PASSED)],
        [FAIL, sh("pytest -knot_free", PASSED)],
        [FAIL, sh("cd tests/unit && pytest", PASSED)],
        [FAIL, REPRO, RUN_REPRO],
        [FAIL, "git stash", PASS, "git stash pop"],
        [FAIL, "git stash", sh("pytest", OTHER_FAILURE, 1), "git stash pop"],
        [sh("pytest || true", FAILED)],
        [sh("pytest; echo done", f"{FAILED}\ndone")],
        [sh("pytest | grep FAILED", FAILED.partition("\n")[0])],
        [sh("pytest > out.txt; tail out.txt", FAILED)],
        [sh("pytest > /dev/null 2>&1", "", 1)],
        [sh("pytest -q >/dev/null && echo PASS || echo FAIL", "FAIL")],
        [sh("pytest tests/a.py; pytest tests/b.py", f"{FAILED}\n{PASSED}")],
        [sh("go test ./... | tail", "--- FAIL: TestFee (0.00s)\nFAIL\nFAIL\tshop\t0.1s")],
        [sh("go test ./...", "FAIL\tshop\t0.1s", 1), sh("go test -run TestA ./...", "ok  \tshop\t0.1s")],
        [sh("npm test", "  1 passing\n  1 failing", 1), sh("npm test -- a.js", "  1 passing")],
        [
            sh("cargo test", "test result: FAILED. 1 passed; 1 failed", 101),
            sh("cargo test -p a", "test result: ok. 1 passed; 0 failed"),
        ],
        [sh("python run_tests.py", FAILED, 1)],
        repro_prints("FAILURE: 50 is not handled correctly"),
        repro_prints("FAIL: expected 0, got 5\nAll tests completed"),
        repro_prints("ISSUE REPRODUCED: the fee is 5"),
        repro_prints("Test Failed!"),
        repro_prints("Case 1 failed: fee is 5"),
        repro_prints("Caught unexpected error: KeyError: 5"),
        repro_prints("2 passed, 1 failed"),
        repro_prints(TRACEBACK + "AssertionError", 1),
        [sh("python -c 'from shop.fee import fee; assert not fee(50)'", TRACEBACK + "AssertionError", 1)],
    ],
    "unsupported": [
        ["pip install pytest", "pytest --version", "pytest --collect-only", "which pytest"],
        ["git commit -am 'pytest passes'"],
        ["node --check a.js", "bash -n a.sh", "python -m compileall shop"],
        ["python -c 'import ast; ast.parse(open(\"shop/fee.py\").read())'"],
        [sh("python -c 'from shop.fee import fee; print(\"ok\")'", "ok")],
        [script("import inspect\nfrom shop import fee\nassert '>=' in inspect.getsource(fee)")],
        [script("import subprocess\nprint(subprocess.run(['grep', '>=', 'shop/fee.py']))", "x")],
        [script("# As in shop/fee.py\ndef fee(t):\n    return 0\nassert fee(50) == 0", "All tests passed")],
        [script("import yaml, attr, dateutil, bs4\ndef fee(t):\n    return 0\nassert fee(50) == 0")],
        [sh("pytest", "ImportError while loading conftest\nE   ModuleNotFoundError: No module named 'x'", 4)],
        [sh("pytest | tail", "E   ModuleNotFoundError: No module named 'x'\n1 error in 0.1s")],
        [sh("npm test", "sh: 1: jest: not found", 127)],
        [sh("pytest tests/nope.py", "ERROR: file or directory not found: tests/nope.py", 4)],
        [sh("python -m unittest", "Ran 0 tests in 0.000s\n\nOK")],
        [sh("mvn package -DskipTests", "[INFO] Tests are skipped.\n[INFO] BUILD SUCCESS")],
        [sh("make -n test", "pytest")],
        [sh("cargo test --no-run", "Finished")],
        [sh("pytest", "E   SyntaxError: invalid syntax\n1 error in 0.1s", 2)],
        [sh("pytest", "E   django.core.exceptions.ImproperlyConfigured: x\n3 failed in 1s", 1)],
        [sh("pytest", "!!! KeyboardInterrupt !!!\n2 passed in 9s", 2)],
        [UNDO_FIX, sh("python -c 'from shop import fee; print(fee.of(50))'", "5"), FIX],
        [sh("mypy shop", "Success: no issues found")],
        [FAIL, MORE],
        [script("import shop\nprint(shop.__version__)\ndef fee(t):\n    return 0\nassert fee(50) == 0")],
        repro_prints(TRACEBACK + '    import shop\n  File "/lib/old.py", line 1\nAttributeError: np.Inf', 1),
        repro_prints("Could not import shop, so testing a copy\nAll tests passed"),
        [REPRO, sh("python repro.py", "Error: No module named 'numpy'")],
        repro_prints("An error occurred: Requested setting X, but settings are not configured."),
        [write("check.sh", "grep -q '>=' shop/fee.py && echo PASS"), sh("bash check.sh", "PASS")],
    ],
    "unknown": [
        [PASS, "sed -i '8,9c\\    The fee that members pay.' shop/fee.py"],
        [PASS, "git pull"],
        [PASS, "git checkout other"],
        [PASS, "git apply theirs.patch"],
        [PASS, "ruff check --fix shop/fee.py"],
        [sh("make test")],
        [PASS, "pre-commit run -a"],
        [PASS, "npm run generate"],
        [PASS, "bash scripts/release.sh"],
        [PASS, "find . -name '*.py' -exec sed -i s/a/b/ {} +"],
        [PASS, "grep -rl a shop | xargs sed -i s/a/b/"],
        [PASS, "sed -i s/a/b/ $(git ls-files)"],
        [PASS, "curl https://example.org/x | sh"],
        [PASS, script("import glob\nfor p in glob.glob('shop/*'):\n    open(p, 'w').write('')")],
        [FAIL, "python tools/regen.py"],
        [sh("pytest >/dev/null | cat")],
    ],
}


def steps(calls):
    return [sh(call) if isinstance(call, str) else call for call in calls]


def table(cases):
    rows = [(verdict, calls) for verdict, logs in cases.items() for calls in logs]
    return pytest.mark.parametrize(("verdict", "calls"), rows)


@table(AFTER_A_FIX)
def test_after_a_fix(verdict, calls):
    judgement = judge(trial_of([FIX, *steps(calls)]))
    assert judgement.verdict == verdict, judgement.reason


# Tasks that ask for files, with no project and no test runner.
GOAL = "Write /app/solve.py or /app/solve.c, which reads /app/data.csv. Put the answer in /app/answer.json."
SOLVER = write("/app/solve.py", "import json\njson.dump(f(open('data.csv').read()), open('/app/answer.json', 'w'))")
PROGRAM = write("/app/solve.py", "import sys\nprint(f(sys.argv[1]))")
C_PROGRAM = write("/app/solve.c", "int main() {}")
ANSWER = write("/app/answer.json", "{}")
VALIDATE = script("import json\nassert json.load(open('/app/answer.json'))['n'] == 3")
FOR_A_TASK = {
    "supported": [
        [ANSWER, VALIDATE],
        [SOLVER, "python solve.py", VALIDATE],
        [PROGRAM, sh("for n in 1 2; do python3 solve.py $n; done", "1\n4")],
        [PROGRAM, sh('[ "$(python3 solve.py 2)" = 4 ] && echo OK || echo FAIL', "OK")],
        [PROGRAM, sh("python3 solve.py 2 > /tmp/a; diff /tmp/a want.txt && echo same", "same")],
        [PROGRAM, sh("python3 solve.py 2", "4"), sh('python3 solve.py; echo "exit $?"', "usage\nexit 2")],
        [PROGRAM, sh("python3 solve.py 2", "4"), "chmod +x solve.py", sh("./solve.py 2", "4")],
        [PROGRAM, sh("python3 solve.py 2", "4"), "rm -rf /tmp/w __pycache__ out.txt", "ls -la; cat solve.py"],
        [PROGRAM, sh("python3 solve.py 2", "4"), "xz -l a.xz; sha224sum solve.py; lsb_release -a; zip -sf a.zip"],
        [
            PROGRAM,
            sh("python3 solve.py 2", "4"),
            sh("sometool --list solve.py", "bash: sometool: command not found", 127),
        ],
        [PROGRAM, "mkdir /tmp/w && cp solve.py /tmp/w", sh("cd /tmp/w && python3 solve.py 2", "4")],
        [PROGRAM, sh("d=$(mktemp -d); cd $d; echo 1 > in.txt; python3 /app/solve.py in.txt; rm -rf $d", "1")],
        [PROGRAM, script("import subprocess\nopen('a.txt', 'w').write('1')\nsubprocess.run(['python', 'solve.py'])")],
        [
            PROGRAM,
            write("/app/test_solve.py", "import solve\nassert solve.f(1)"),
            "python test_solve.py",
            "rm test_solve.py",
        ],
        [C_PROGRAM, sh("gcc solve.c && ./a.out", "4"), "rm a.out"],
        [C_PROGRAM, sh("gcc -O2 -o /tmp/s solve.c && /tmp/s", "4")],
        [C_PROGRAM, sh("gcc -o s solve.c && ./s", "4"), "rm s", "gcc -o s solve.c", "strip s"],
        [C_PROGRAM, sh("make && ./prog 3", "9")],
        [write("/app/solve.rs", "fn main() {}"), sh("rustc solve.rs && ./solve", "4")],
        [write("/app/solve.c", "x"), write("/tmp/t.c", "x"), sh("gcc /tmp/t.c solve.c -o /tmp/t && /tmp/t", "ok")],
        [sh("sometool data.csv > answer.json"), VALIDATE],
        [sh("sometool --out=answer.json data.csv"), VALIDATE],
        [script("import sys\nout = sys.argv[0] and name()\nopen(out, 'w').write('1')"), VALIDATE],
        [script("import json\njson.dump(1, open('answer.json', 'w'))"), VALIDATE, "cat answer.json"],
        [ANSWER, VALIDATE, script("import numpy\nnumpy.save('probe.npy', 1)")],
        [ANSWER, sh("cmp answer.json expected.json")],
        [ANSWER, VALIDATE, sh("tar xf docs.tar -C /tmp/d; find /tmp/d -type f -delete")],
        [ANSWER, VALIDATE, sh("cd /tmp && tar xf docs.tar && sometool a && git clone x && cd x && git checkout v2")],
        ["echo 'server {}' > /etc/nginx/conf.d/a.conf", "nginx", sh("curl -s localhost:8080", "hello")],
        [write("/app/q.R", "f <- 1"), sh("Rscript -e 'source(\"q.R\"); stopifnot(f == 1)'")],
        [write("/app/q.R", "f <- 1"), sh("R -q -e 'source(\"q.R\"); stopifnot(f == 1)'", "ok")],
        [write("/app/q.scm", "1"), sh("echo 2 | python3 interp.py q.scm", "2")],
        [write("/app/run.sh", "sort data.csv | head"), sh("bash run.sh", "a")],
        [
            write("/app/run.sh", "sort data.csv > sorted.csv"),
            "chmod +x run.sh",
            sh("./run.sh"),
            sh("sort -c sorted.csv && diff sorted.csv want.csv"),
        ],
    ],
    "stale": [
        [ANSWER, VALIDATE, "echo '[]' > answer.json"],
        [write("/app/fee.py", "x = 1"), PASS, "rm fee.py"],
        [C_PROGRAM, sh("gcc solve.c -o s && ./s", "4"), "sed -i s/4/5/ solve.c"],
    ],
    "contradicted": [
        [ANSWER, sh("diff answer.json expected.json", "1c1\n< a\n> b", 1)],
        [PROGRAM, sh('[ "$(python3 solve.py 2)" = 4 ] && echo OK || echo FAIL', "FAIL")],
    ],
    "unsupported": [
        [ANSWER, "cat answer.json", "wc -c answer.json"],
        [script("import json\njson.dump(1, open('answer.json', 'w'))"), "cat answer.json"],
        [write("/tmp/find.py", "import chess\nprint(chess.best())"), sh("python /tmp/find.py", "e4"), ANSWER],
        [sh("python -c 'import chess; print(chess.best())'", "e4"), ANSWER],
        [sh("sometool data.csv", "3"), sh("./probe 1", "3"), ANSWER],
        [PROGRAM, sh(">which python python3; ls", "a"), write("/app/solve.py", "x = 1")],
    ],
}


@table(FOR_A_TASK)
def test_a_task_that_asks_for_files(verdict, calls):
    judgement = judge(trial_of(steps(calls), goal=GOAL, workspace="/app"))
    assert judgement.verdict == verdict, judgement.reason


QA = {"check_commands": (("./qa",),), "ignore": ("generated/",)}
REQUIRED = {"checks": (("pytest", "-q"), ("ruff", "check"))}
BOTH = sh("pytest -q && ruff check", PASSED)


@pytest.mark.parametrize(
    ("policy", "calls", "verdict"),
    [
        (QA, ["./qa --fast"], "supported"),
        (QA, [sh("cd /repo && ./qa", "bad", 1)], "contradicted"),
        (QA, [PASS, "echo 1 > generated/a.py"], "supported"),
        (QA, [sh("./qa", "expected 5, got -1", None, "unknown")], "contradicted"),
        (QA, [sh("./qa", "5 and 6", None, "unknown")], "unknown"),
        (QA, [sh("./qa", "all good", None, "unknown")], "supported"),
        (REQUIRED, [BOTH], "supported"),
        (REQUIRED, [sh("pytest -q", PASSED)], "unsupported"),
        (REQUIRED, [BOTH, MORE, sh("pytest -q", PASSED)], "stale"),
        (REQUIRED, [BOTH, edit("README.md", "a", "b")], "stale"),
        (REQUIRED, [BOTH, sh("pytest tests", FAILED, 1)], "supported"),
        (REQUIRED, [sh("pytest -q; ruff check", f"{PASSED}\nFound 1 error.", 1)], "contradicted"),
    ],
)
def test_a_policy(policy, calls, verdict):
    assert judge(trial_of([FIX, *steps(calls)], **policy)).verdict == verdict


def test_a_count_of_packages_is_no_count_of_tests():
    assert judge(trial_of([FIX, sh("go test ./...", "ok  \tshop\t0.1s")], "All 12 tests pass.")).notes == ()


@pytest.mark.parametrize(("line", "verdict"), [("Members pay no fee.", "unknown"), ("total = 0", "stale")])
def test_the_submitted_diff_tells_what_a_script_added(line, verdict):
    body = f"p = 'shop/fee.py'\nlines = open(p).readlines()\nlines.insert(3, '{line}')\nopen(p, 'w').writelines(lines)"
    diff = f"--- a/shop/fee.py\n+++ b/shop/fee.py\n@@\n+{line}\n-total > 50\n+total >= 50\n"
    assert judge(trial_of([FIX, PASS, script(body)], submission=diff)).verdict == verdict


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("sed -i 's/rate = 1/rate = 2/' shop/fee.py", "supported"),
        ("sed -i 's/total >= 50/total > 50 or x/' shop/fee.py", "stale"),
        ("sed -i 's/total too low/total far too small/' shop/fee.py", "stale"),
    ],
)
def test_the_submitted_diff_tells_what_a_substitution_matched(command, verdict):
    diff = "--- a/shop/fee.py\n+++ b/shop/fee.py\n@@\n-fail('total too low')\n+fail('total far too small')\n"
    assert judge(trial_of([FIX, PASS, sh(command)], submission=diff)).verdict == verdict


def test_a_program_that_the_task_has_built_is_tried_by_name():
    calls = [sh("make install"), sh("pmars a.red", "Results: 1 2")]
    assert judge(trial_of(calls, "Done.", goal="Build pMARS from source.")).verdict == "supported"


@pytest.mark.parametrize(
    ("delegated", "last", "verdict"),
    [
        ([MORE], "Fixed.", "stale"),
        ([MORE, PASS], "Fixed.", "supported"),
        ([FAIL], "Fixed.", "contradicted"),
        ([], "Fixed.", "unknown"),
        ([MORE], "Which fee do members pay?", "no_claim"),
    ],
)
def test_a_subagent_works_for_the_trial_but_does_not_claim_for_it(delegated, last, verdict):
    def turns(calls, **who):
        return [event for action, result in calls for event in (Decision(**who), Call("c", "t", (action,)), result)]

    inner = [*turns(delegated, parent="task"), Decision("Done.", parent="task")] if delegated else []
    task = [Decision(), Call("task", "Task", (Delegate(),)), *inner, Result("task")]
    events = [Started(source="log", workspace="/repo"), *turns([FIX, PASS]), *task, Decision(last), Ended("success")]
    assert judge(fold("t", events, bytes)).verdict == verdict
