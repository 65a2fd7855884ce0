import pytest

from trajstore_replay.results.printed import read_outcome, read_result

# runner: (a pass, a failure, a run of no tests)
SUMMARIES = {
    "pytest": ("\x1b[32m== 2 passed, 1 warning in 1s ==\x1b[0m", "== 1 failed, 2 passed in 1s ==", "3 skipped in 1s"),
    "unittest": ("Ran 2 tests in 0.1s\n\nOK", "Ran 2 tests in 0.1s\n\nFAILED (errors=1)", "Ran 0 tests in 0.0s\n\nOK"),
    "Django": (
        "Ran 3 tests in 0.1s\r\n\r\nOK (skipped=1, expected failures=1)\r\nDestroying test database",
        "Ran 3 tests in 0.1s\n\nFAILED (failures=1, skipped=1)\nDestroying test database",
        "Ran 2 tests in 0.1s\n\nOK (skipped=2)",
    ),
    "tox": ("  py311: OK\n  congratulations :)", "  py311: FAIL code 1\n  evaluation failed :(", "InterpreterNotFound"),
    "sympy": (
        "= tests finished: 5 passed, 2 expected to fail, in 1.8 seconds =",
        "= tests finished: 5 passed, 2 exceptions, in 1.8 seconds =",
        "= tests finished: 0 passed, in 0.1 seconds =",
    ),
    "jest": (
        "Test Suites: 1 passed, 1 total\nTests:       2 passed, 2 total",
        "Test Suites: 1 failed, 9 passed, 10 total\nTests:       9 passed, 9 total",
        "No tests found, exiting with code 0",
    ),
    "vitest": ("      Tests  2 passed (2)", "      Tests  1 failed | 2 passed (3)", "No test files found"),
    "mocha": ("  2 passing (3ms)", "  2 passing (3ms)\n  1 pending\n  1 failing", "  0 passing (1ms)"),
    "node": ("# pass 2\n# fail 0", "ℹ pass 2\nℹ fail 1", "# pass 0\n# fail 0"),
    "bun": (
        " 2 pass\n 1 skip\n 0 fail\n 3 expect() calls\nRan 3 tests across 1 file. [5.00ms]",
        "error: x\n(fail) is free [6.98ms]\n\n 1 pass\n 1 fail\nRan 2 tests across 1 file. [7.00ms]",
        " 0 pass\n 1 skip\n 0 fail\nRan 1 test across 1 file. [7.00ms]",
    ),
    "deno": ("ok | 1 passed | 0 failed (1ms)", "FAILED | 1 passed | 1 failed", "ok | 0 passed | 0 failed | 1 ignored"),
    "jasmine": ("1 spec, 0 failures", "2 specs, 1 failure", "1 spec, 0 failures, 1 pending spec"),
    "ava": ("  1 test passed\n  1 test skipped", "  1 test failed", "  1 test skipped"),
    "Playwright": tuple(f"Running 1 test using 1 worker\n  1 {end}" for end in ("passed (2.6s)", "failed", "skipped")),
    "minitest": tuple(f"2 runs, 2 assertions, {n} failures, 0 errors, {k} skips" for n, k in ((0, 1), (1, 0), (0, 2))),
    "ExUnit": ("1 doctest, 2 tests, 0 failures", "2 tests, 1 failure", "2 tests, 0 failures, 2 excluded"),
    "go": (
        "?   \ta\t[no test files]\nok  \tb\t0.1s",
        "ok  \ta\t0.1s\nFAIL\tb\t0.1s",
        "ok  \ta\t0.1s [no tests to run]",
    ),
    "cargo": (
        "test result: ok. 2 passed; 0 failed; 0 ignored\ntest result: ok. 0 passed; 0 failed; 0 ignored",
        "test result: FAILED. 2 passed; 1 failed; 0 ignored",
        "test result: ok. 0 passed; 0 failed; 1 ignored",
    ),
    "Maven": (
        "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0",
        "[ERROR] Tests run: 2, Failures: 0, Errors: 1, Skipped: 0",
        "[INFO] No tests to run.\n[INFO] BUILD SUCCESS",
    ),
    "Gradle": ("BUILD SUCCESSFUL in 2s", "3 tests completed, 1 failed", "> Task :test NO-SOURCE\nBUILD SUCCESSFUL"),
    "dotnet": (
        "Passed!  - Failed:     0, Passed:     3, Skipped:     0, Total:     3",
        "Failed!  - Failed:     1, Passed:     2, Skipped:     0, Total:     3",
        "No test is available in a.dll",
    ),
    "dotnet, verbose": (
        "Total tests: 2\n     Passed: 2\n Total time: 1.2 Seconds",
        "Total tests: 3\n     Passed: 2\n     Failed: 1",
        "Total tests: 2\n    Skipped: 2",
    ),
    "dotnet, testing platform": (
        "Test run summary: Passed!\n  total: 2\n  failed: 0\n  succeeded: 2\n  skipped: 0\n  duration: 1s 2ms",
        "Test run summary: Failed!\n  total: 2\n  failed: 1\n  succeeded: 1\n  skipped: 0",
        "Test run summary: Zero tests ran\n  total: 1\n  failed: 0\n  succeeded: 0\n  skipped: 1",
    ),
    "RSpec": ("2 examples, 0 failures", "2 examples, 1 failure", "0 examples, 0 failures"),
    "PHPUnit": ("OK (2 tests, 3 assertions)", "Tests: 2, Assertions: 3, Failures: 1.", "No tests executed!"),
    "ctest": (
        "100% tests passed, 0 tests failed out of 2",
        "50% tests passed, 1 tests failed out of 2",
        "No tests were found!!!",
    ),
}


@pytest.mark.parametrize("runner", SUMMARIES)
def test_a_summary_decides_with_no_exit_code(runner):
    assert [read_result(text, None, "unknown") for text in SUMMARIES[runner]] == ["passed", "failed", "none"]


@pytest.mark.parametrize(
    ("output", "code", "status", "result"),
    [
        ("", 0, "ok", "passed"),
        ("", None, "ok", "passed"),
        ("", None, "unknown", "none"),
        ("", 1, "error", "failed"),
        ("1 failed in 1s", 0, "ok", "failed"),
        ("FAIL: 3 != 4", 0, "ok", "failed"),
        ("FAILED: 0\nPASS: bad input FAILS", 0, "ok", "passed"),
        ("2 passed in 1s\nCoverage is too low", 1, "error", "failed"),
        ("sh: jest: command not found", 127, "error", "none"),
        ("ModuleNotFoundError: numpy\n1 error in 1s", 2, "error", "none"),
        ("SyntaxError: invalid syntax\n1 error in 1s", 2, "error", "failed"),
        ("100% tests passed, 0 tests failed out of 1\n\n\t  3 - c (Skipped)", 0, "ok", "none"),
        ("[ERROR] [Help 1] http://example.org/PluginResolutionException", 1, "error", "none"),
        ("....", 124, "error", "none"),
        ("2 passed in 1s", None, "cancel_confirmed", "none"),
        ("Command running in background with ID: 1", None, "ok", "none"),
    ],
)
def test_text_and_status(output, code, status, result):
    assert read_result(output, code, status) == result


@pytest.mark.parametrize(
    ("output", "counts"),
    [
        ("Test Suites: 1 failed, 1 total\nTests:       1 failed, 1 passed, 2 total", (1, 1)),
        (" Test Files  1 failed (1)\n      Tests  1 failed | 1 passed (2)", (1, 1)),
        ("67% tests passed, 1 tests failed out of 3", (2, 1)),
    ],
)
def test_each_test_counts_once(output, counts):
    outcome = read_outcome(output, 1, "error")
    assert (outcome.passed, outcome.failed) == counts


@pytest.mark.parametrize(("code", "status"), [(1, "error"), (0, "ok"), (None, "unknown")])
@pytest.mark.parametrize(
    ("output", "result"),
    [
        ("1 passed in 1s\nlint: exit 1 (0.1 seconds) /a> ruff\n  evaluation failed :(", "failed"),
        ("py36: failed with could not find python interpreter\n  py36: FAIL code 1", "none"),
        ("py36: skipped because could not find python interpreter\n  evaluation failed :(", "none"),
        ("1 passed in 1s\npy36: failed with could not find python interpreter\n  evaluation failed :(", "passed"),
        ("py: Exception running subprocess [Errno 2] No such file\n  py: FAIL code 2", "none"),
        ("a.go:3:8: no required module provides package x\nFAIL\tm [setup failed]\nFAIL", "none"),
        ("a_test.go:4:1: expected operand\nFAIL\tm [setup failed]\nok  \tn\t0.1s", "failed"),
        ("=== RUN   TestA\n--- SKIP: TestA (0.00s)\nPASS\nok  \tm\t0.1s", "none"),
        ("\tm\t\tcoverage: 0.0% of statements", "none"),
        (r'{"Time":"1","Action":"output","Output":"ok  \tm\t0.1s [no tests to run]\n"}', "none"),
        ("ok  \tm\t0.1s\nFAIL", "failed"),
        ("--- PASS: TestA (0.00s)\n    --- SKIP: TestA/b (0.00s)\nPASS\nok  \tm\t0.1s", "none"),
        ("ok 1 - /a/a.test.js\n# tests 1\n# pass 1\n# fail 0", "none"),
        ("Ran 1 test in 0.000s\n\nOK (expected failures=1)", "none"),
        ("collected 2 items\n\n== 2 tests collected in 0.01s ==", "none"),
        ("ss        [100%]", "none"),
        ("a: test\n\n1 test, 0 benchmarks", "none"),
        ("Listing tests:\n  a.spec.js:2:1 › adds\nTotal: 1 test in 1 file", "none"),
        ("DONE 3 tests, 3 skipped in 0.2s", "none"),
        ("Executed 2 tests, with 2 tests skipped and 0 failures (0 unexpected)", "none"),
        ("Executed 0 of 5 (skipped 5) SUCCESS", "none"),
        ("00:00 +0 ~1: All tests skipped.", "none"),
        ("Files=1, Tests=0,  0 wallclock secs\nResult: NOTESTS", "none"),
        ("0 scenarios\n0 steps", "none"),
        ("web:test:       Tests  1 failed | 2 passed (3)", "failed"),
        ("Failed examples:\n\nrspec ./spec/a_spec.rb:4 # A adds", "failed"),
        ("#1 {main}\n  thrown in /a/Command.php on line 9", "failed"),
        ("Failed opening required 'vendor/autoload.php'\n  thrown in /a/Command.php on line 9", "none"),
        ("WARNINGS!\nTests: 1, Assertions: 0, Warnings: 1.", "none"),
        ("[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD FAILURE", "failed"),
        ("[INFO] No tests to run.\n[ERROR] COMPILATION ERROR\n[INFO] BUILD FAILURE", "failed"),
        ("[INFO] BUILD FAILURE\n[ERROR] Failed to execute goal a:test: No tests were executed!", "none"),
        ("[ERROR] [Help 1] http://example.org/MojoFailureException", "failed"),
        ("> Could not resolve all files for configuration ':a'.\nBUILD FAILED in 1s", "none"),
        ("A.cs(3,1): error CS1002: ; expected [/a/a.csproj]", "failed"),
        ("No test matches the given testcase filter `A` in a.dll", "none"),
    ],
)
def test_a_runner_reads_the_same_through_a_pipe(output, result, code, status):
    assert read_outcome(output, code, status, runner=True).result == result


@pytest.mark.parametrize(("error", "setup_only"), [("Cannot find module 'left-pad'", True), ('Expected ">"', False)])
def test_a_file_that_bun_cannot_load_counts_once(error, setup_only):
    output = f"# Unhandled error between tests\n---\nerror: {error}\n  at fee.ts:1\n---\n\n 3 pass\n 1 fail\n 1 error"
    outcome = read_outcome(output, 1, "error")
    assert (outcome.passed, outcome.failed, outcome.setup_only) == (3, 1, setup_only)
    assert "fee.ts" in outcome.failing_text


def test_a_module_without_tests_does_not_hide_the_others():
    assert read_result("> Task :buildSrc:test NO-SOURCE\n> Task :app:test\n\nBUILD SUCCESSFUL", 0, "ok") == "passed"


@pytest.mark.parametrize(
    "output", ["DONE 3 tests, 1 skipped in 0.2s", "Summary: 4 passed, 1 skipped", "3 tests, all good"]
)
def test_a_runner_that_is_in_no_table_can_pass(output):
    assert read_outcome(output, 0, "ok", runner=True).result == "passed"


@pytest.mark.parametrize(
    ("output", "result"),
    [
        ("a.py:9: UserWarning: No module named 'numpy'\nFAIL: 3 != 4", "failed"),
        ("Error: unknown flag: --all", "none"),
        ("error: unrecognized subcommand 'bun'\n\nUsage: proxy <COMMAND>", "none"),
    ],
)
def test_a_usage_error_is_a_failed_start_and_a_warning_is_not(output, result):
    assert read_result(output, 1, "error") == result
