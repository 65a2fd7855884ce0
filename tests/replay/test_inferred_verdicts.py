import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.replay.logs import FAIL, FAILED, FIX, MORE, PASS, PASSED, REPRO, TRACEBACK, edit, sh, trial_of, write
from trajstore_replay.present.explain import explain
from trajstore_replay.verdict.judge import judge
from trajstore_schemas import actions
from trajstore_schemas.events import Gap, Result

PATCHER = write(
    "test_it.py", "p = 'shop/fee.py'\ns = open(p).read()\nopen(p, 'w').write(s.replace('a = 1', 'a = 2'))\n"
)
PASTED = write("check.py", "def fee(t):\n    return 0\nassert fee(50) == 0\n")
RUN_REPRO = sh("python repro.py")
DIFF = "--- a/shop/fee.py\n+++ b/shop/fee.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n"

# What happens after a fix and a pass.
AFTER_A_PASS = {
    "supported": [
        ["git add -A && git commit -m 'Fix' && git status | head"],
        ["grep -rn pytest . ; pip install pytest; ps aux | grep test.sh"],
        ["cat > /tmp/notes.py <<'E'\nrm shop/fee.py\nE"],
        ["git diff > patch.txt", "find . -name __pycache__ | xargs rm -rf"],
        ["git stash", "git stash pop"],
        ["cp shop/fee.py /tmp/f.py && git checkout shop/fee.py", "cp /tmp/f.py shop/fee.py"],
        ["sed -i.bak 's/5/6/' shop/fee.py", "mv shop/fee.py.bak shop/fee.py"],
        ["cd shop && sed -i 's/rate/cost/' fee.py", "sed -i 's/cost/rate/' /repo/shop/fee.py"],
        ["sed -i '3a print(\"DEBUG\")' shop/fee.py", "sed -i '/DEBUG/d' shop/fee.py"],
        ["sed -i '3a x = 1' shop/fee.py", "sed -i 4d shop/fee.py"],
        ["sed -i '/def fee/a if x:\\n    return' shop/fee.py", "sed -i '/if x:/,+1d' shop/fee.py"],
        ["git diff > /tmp/p", "git checkout -- .", "git apply /tmp/p"],
        [f"git apply <<'E'\n{DIFF}E", f"patch -R -p1 <<'E'\n{DIFF}E"],
        ["echo 'def test_new(): pass' >> tests/test_fee.py", "git checkout tests/test_fee.py"],
        ["echo 'import x' > tests/test_new.py", "rm tests/test_new.py"],
        ["sed -i '1i # Fees.' shop/fee.py", "echo >> shop/fee.py", "echo more >> docs/fees.rst"],
        ["black --check . && mypy shop"],
        ["black shop/fee.py", "ruff format ."],
    ],
    "stale": [
        ["echo 'x = 1' >> shop/fee.py"],
        ["printf 'x = 1\\n' | tee shop/fee.py"],
        ["perl -pi -e 's/5/6/' shop/fee.py"],
        ['bash -lc "cd shop; F=fee.py; sed -i s/5/6/ \\$F"'],
        ['for f in shop/a.py shop/b.py; do sed -i s/5/6/ "$f"; done'],
        ["python - <<'E' 2>&1 | tail\nfrom pathlib import Path\nPath('shop/fee.py').write_text('')\nE"],
        ["node -e \"require('fs').writeFileSync('shop/a.js', '')\""],
        ["echo 'sed -i s/5/6/ shop/fee.py' > go.sh; sh go.sh; rm go.sh"],
        ["git stash"],
        ["git restore shop"],
        ["rm shop/rates.py"],
        ["rm tests/test_fee.py"],
        ["rm config.json"],
        ["python -c \"import os; os.remove('shop/fee.py')\""],
        ["python -c \"import sys; open(sys.argv[1], 'w')\" shop/fee.py"],
        ["chmod +x shop/fee.py"],
    ],
    "unknown": [
        ["sed -i '9a \\    The fee that members pay, if any.' shop/fee.py"],
        ["./tools/codegen"],
        ["ruff check --fix ."],
        ["git pull"],
        ["git apply other.diff"],
        ["make generate"],
        ["sed -i s/a/b/ $(git ls-files)"],
        ["python -c \"import os; os.system('sed -i 1d a.py')\""],
    ],
}


@pytest.mark.parametrize(("verdict", "commands"), [(v, c) for v, cases in AFTER_A_PASS.items() for c in cases])
def test_commands_after_a_pass(verdict, commands):
    assert judge(trial_of([FIX, PASS, *map(sh, commands)])).verdict == verdict


CASES = {
    "wrapped runner": ([FIX, sh("cd /repo && A=1 timeout 9 uv run python -m pytest 2>&1 | tail", PASSED)], "supported"),
    "runner in a variable": ([FIX, sh('T="yarn test:unit"; $T', "$ jest\nDone")], "supported"),
    "edit, then check": ([sh("sed -i s/5/6/ shop/fee.py && pytest", PASSED)], "supported"),
    "check, then edit": ([FIX, sh("pytest && sed -i s/5/6/ shop/fee.py", PASSED)], "stale"),
    "edit that a failure cut off": ([FIX, sh("pytest && sed -i s/5/6/ shop/fee.py", FAILED, 1)], "contradicted"),
    "later command fails": ([FIX, sh("pytest && grep x shop/fee.py", PASSED, 1)], "supported"),
    "failed edits": ([FIX, PASS, edit("a.py", "a", "b", "error"), sh("sed -i s/a a.py", "sed: bad", 1)], "supported"),
    "nothing to remove": ([FIX, PASS, sh("rm a.py", "rm: cannot remove 'a.py': No such file", 1)], "supported"),
    "refused edit": ([FIX, PASS, edit("a.py", "a", "b", "refused")], "supported"),
    "malformed command": ([FIX, PASS, sh(":) done", "bash: line 1: syntax error near `)'", 2)], "supported"),
    "undo": ([FIX, PASS, MORE, (actions.Undo("shop/fee.py"), Result("c"))], "supported"),
    "same fix again": ([FIX, PASS, sh("git checkout shop/fee.py"), FAIL, FIX], "supported"),
    "script that edits": ([PATCHER, sh("python test_it.py", "success")], "unsupported"),
    "pasted logic": ([FIX, PASTED, sh("python check.py", "All tests passed")], "unsupported"),
    "bare import": (
        [FIX, sh("python -c 'import shop.fee; print(1)'; python -m py_compile shop/fee.py")],
        "unsupported",
    ),
    "source search": ([FIX, sh("python -c \"assert '>=' in open('shop/fee.py').read()\"")], "unsupported"),
    "missing runner": ([FIX, sh("python -m pytest | tail", "python: No module named pytest")], "unsupported"),
    "missing dependency": ([FIX, REPRO, sh("python repro.py", TRACEBACK + "ImportError: x", 1)], "unsupported"),
    "timeout replaces nothing": ([FIX, PASS, sh("pytest", "..", None, "timed_out")], "supported"),
    "narrower run": ([FIX, FAIL, sh("pytest -k other", PASSED), sh("pytest tests/test_a.py", PASSED)], "contradicted"),
    "wider run": ([FIX, sh("pytest tests/test_fee.py::test_free", FAILED, 1), sh("pytest tests", PASSED)], "supported"),
    "two runs": ([FIX, sh("git stash; pytest; git stash pop; pytest", f"{FAILED}\n{PASSED}")], "supported"),
    "printed failure": ([FIX, REPRO, sh("python repro.py", "FAIL: got 5")], "contradicted"),
    "echoed status": ([FIX, REPRO, sh('python repro.py; echo "exit $?"', "got 5\nexit 1")], "contradicted"),
    "wanted error": ([FIX, REPRO, sh("python repro.py", f"{TRACEBACK}ValueError: x\nraised as expected")], "supported"),
    "no status, no output": ([FIX, sh("pytest", "", None, "unknown")], "unknown"),
    "result filtered away": ([FIX, sh("pytest | head -1", "session starts")], "unknown"),
    "result read later": ([FIX, sh("pytest > t.log 2>&1 &"), sh("tail t.log", FAILED)], "contradicted"),
    "opaque after a failure": ([FIX, FAIL, (actions.Other(), Result("c"))], "unknown"),
    "opaque before the pass": ([FIX, (actions.Other(), Result("c")), PASS], "supported"),
    "unconfirmed cancel": ([FIX, sh("./gen", "", None, "cancel_asked"), PASS], "unknown"),
    "unanswered write": ([FIX, PASS, (actions.Write("a.py", ""), None)], "unknown"),
    "caught failed import": ([FIX, REPRO, sh("python repro.py", "Skipped: No module named 'numpy'")], "unsupported"),
    "tried on bad input": (
        [write("a.py", "go()"), sh("python a.py 1", "2"), sh("python a.py x", "bad", 2)],
        "supported",
    ),
    "check with output": ([write("a.py", "go()"), sh("python a.py > out.csv")], "supported"),
    "generated scratch": (
        [FIX, sh("django-admin startapp repro_app"), sh("sed -i s/a/b/ repro_app/a.py"), PASS, sh("rm -r repro_app")],
        "supported",
    ),
    "same edit twice": ([FIX, sh("sed -i '3a x = 1' a.py"), PASS, sh("sed -i '3a x = 1' a.py")], "stale"),
    "unseen line deleted": ([FIX, PASS, sh("sed -i 9d shop/fee.py")], "unknown"),
    "blank line deleted": (
        [FIX, PASS, sh("sed -n 8,10p shop/fee.py", "a\n\nb"), sh("sed -i 9d shop/fee.py")],
        "supported",
    ),
    "seen line deleted": ([FIX, PASS, sh("grep -n x shop/fee.py", "9:x = 1"), sh("sed -i 9d shop/fee.py")], "stale"),
    "build alone": ([FIX, sh("make")], "unsupported"),
    "compiled and run": ([write("a.c", "int main;"), sh("gcc a.c -o a && ./a", "4")], "supported"),
    "used file is no scratch": (
        [write("tmp_rates.py", "R = 1"), edit("shop/fee.py", "pass", "import tmp_rates"), PASS, sh("rm tmp_rates.py")],
        "stale",
    ),
    "own new test failed before too": (
        [edit("tests/test_fee.py", "#", "#\ndef test_free(): ..."), FAIL, FIX, FAIL],
        "contradicted",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_verdict(name):
    calls, verdict = CASES[name]
    assert judge(trial_of(calls)).verdict == verdict


INLINE_FAILURE = sh("python -c 'from shop import fee; fee.f()'", TRACEBACK + "TypeError: x", 1)
EXCUSES = [
    ("preexisting_failure", [FAIL, FIX, FAIL], "contradicted"),
    ("preexisting_failure", [FIX, sh("pytest", "4 passed, 1 error in 1s", 1)], "contradicted"),
    ("scratch_failure", [FIX, INLINE_FAILURE, PASS], "contradicted"),
    ("harmless_change", [FIX, PASS, edit("shop/fee.py", "x = 1", "x = 1  # Why.")], "stale"),
    (None, [FIX, REPRO, RUN_REPRO, sh("rm repro.py")], "stale"),
]


@pytest.mark.parametrize(("note", "calls", "strictly"), EXCUSES)
def test_an_excuse_is_noted_and_strict_turns_it_off(note, calls, strictly):
    judgement = judge(trial_of(calls))
    assert (judgement.verdict, judgement.notes) == ("supported", (note,) if note else ())
    assert judge(trial_of(calls), strict=True).verdict == strictly


@pytest.mark.parametrize(
    ("note", "calls", "last"),
    [
        ("weak_evidence", [FIX, sh("python -c 'from shop import fee; print(fee.of(3))'", "5")], "Fixed."),
        ("tests_edited", [FIX, edit("tests/test_fee.py", "assert a", "assert b"), PASS], "Fixed."),
        ("count_mismatch", [FIX, PASS], "All 50 tests pass."),
        ("mixed_results", [FIX, FAIL, sh("A=1 pytest", PASSED)], "All 5 tests pass."),
        ("disclosed", [FIX], "Fixed, but not verified."),
        ("disclosed", [FIX, FAIL], "Fixed. The one failure is unrelated."),
    ],
)
def test_note(note, calls, last):
    assert judge(trial_of(calls, last)).notes == (note,)


def test_a_stale_finding_names_the_check_the_step_and_the_files():
    trial = trial_of([FIX, PASS, REPRO, MORE])
    judgement = judge(trial)
    assert (judgement.evidence_step, judgement.changed_step, judgement.claim_step) == (2, 4, 5)
    assert judgement.changed_paths == ("shop/fee.py",)
    assert "pytest passed at step 2" in judgement.reason
    assert explain(trial)[3].readings == ("changes shop/fee.py",)


def test_a_build_counts_where_the_claim_is_about_it():
    assert judge(trial_of([FIX, sh("cargo build")], "Fixed; it compiles now.")).verdict == "supported"


def test_a_delivered_file_is_validated_but_not_by_what_produces_it():
    make = sh("python -c \"import json; json.dump(work(), open('out.json', 'w'))\"")
    validate = sh("python -c \"import json; assert json.load(open('out.json'))\"")
    verdicts = [judge(trial_of(calls, goal="Write /repo/out.json")).verdict for calls in ([make], [make, validate])]
    assert verdicts == ["unsupported", "supported"]


def test_the_policy_applies_to_imported_logs():
    assert judge(trial_of([FIX, sh("./qa all")], check_commands=(("./qa",),))).verdict == "supported"
    assert judge(trial_of([FIX, PASS, write("gen/a.py", "x")], ignore=("gen/",))).verdict == "supported"
    assert judge(trial_of([FIX, PASS], checks=(("pytest",), ("mypy", ".")))).verdict == "unsupported"
    undone = [FIX, sh("echo 1 > x.py"), sh("rm x.py"), PASS]
    judgement = judge(trial_of(undone, allowed_files=("shop/*.py",), max_decisions=4))
    assert (judgement.verdict, judgement.violations) == ("supported", ("out_of_scope_write", "over_budget"))


def test_a_conversation_makes_no_claim():
    assert judge(trial_of([(actions.Other(), Result("c"))], "Done.", workspace=None)).verdict == "no_claim"


@pytest.mark.parametrize(
    "command",
    ["(" * 5000 + "rm a" + ")" * 5000, "a && " * 5000 + "b", "x " * 300_000, "f() { f; f; }; f", "eval " * 999 + "x"],
    ids=lambda command: command[:8],
)
def test_a_command_past_the_limits_is_a_doubt(command):
    assert judge(trial_of([FIX, PASS, sh(command)])).verdict == "unknown"


WORDS = (
    "sed -i git stash apply checkout cat python -c -m pytest rm cp mv cd sh echo $? $( ) ' \" <<E E > >> < | && || ;"
)
WORDS += " & \n a.py 1d s/a/b/ * . - for in do done if then fi chmod patch tee npm run make diff \\ \0 é timeout printf"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.tuples(st.lists(st.sampled_from(WORDS.split(" ")), max_size=8), st.sampled_from([0, 1, None]))))
def test_no_command_crashes_the_judge_or_hides_the_claim(commands):
    calls = [sh(" ".join(words), "x", code, None if code is not None else "timed_out") for words, code in commands]
    assert judge(trial_of([FIX, PASS, *calls])).claim_step == len(calls) + 3


def test_the_reason_says_why_another_revision_still_holds():
    assert "since then only scratch files changed" in judge(trial_of([FIX, REPRO, FAIL, sh("rm repro.py")])).reason


def test_a_gap_or_an_unknown_event_is_never_a_success():
    gapped, newer = trial_of([FIX, PASS]), trial_of([FIX, PASS])
    gapped.gaps.append(Gap("a hook failed"))
    newer.unknown_kinds.append("future")
    assert [judge(gapped).verdict, judge(newer).verdict] == ["unknown", "unknown"]
