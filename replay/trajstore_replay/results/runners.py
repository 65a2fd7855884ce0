"""How test runners sum up a run. To add a runner, add a row here and its command to `shell/programs.py`."""

from typing import NamedTuple


class Runner(NamedTuple):
    name: str
    # Text that every summary holds. The patterns are tried only on output that has it.
    hint: str
    # Matches a summary from the start of a line. Counts in it are read with `COUNT_WORDS`, as "3 passed" or
    # "Failures: 3". Otherwise mark a number, or text that counts as one, with (?P<passed>), (?P<failed>),
    # (?P<skipped>), (?P<ran>), (?P<empty>) or, for test files that failed, (?P<files>).
    summary: str
    # Matches a failed test from the start of a line, with its name in the one group that takes part.
    failure: str = ""
    # Its "errors" are of collection or fixtures, not of the tests themselves.
    setup_errors: bool = False
    # Its "errors" are files that did not load, each of which it also counts as a failed test.
    file_errors: bool = False
    # It counts tests, not packages or targets.
    counts_tests: bool = True
    # Matches a line that names the file or package of a failed test, where `failure` does not.
    place: str = ""

    @property
    def language(self) -> str:
        """A run covers another runner's tests only within one language."""
        return next((language for language, names in _LANGUAGES.items() if self.name.startswith(names)), "")


_LANGUAGES = {
    "Python": ("pytest", "unittest", "sympy"),
    "JavaScript": ("jest", "vitest", "mocha", "node", "bun", "deno", "jasmine", "ava", "Playwright"),
    "Go": ("go",),
    "Rust": ("cargo", "nextest"),
    "Java": ("Maven", "Gradle"),
    "Ruby": ("RSpec", "minitest"),
}
COUNT_WORDS = {
    **dict.fromkeys(("passed", "passing", "pass", "succeeded"), "passed"),
    **dict.fromkeys(("failed", "failing", "fail", "failure", "failures", "exceptions"), "failed"),
    **dict.fromkeys(("error", "errors"), "errors"),
    **dict.fromkeys(("skipped", "skip", "skips", "pending", "ignored", "excluded", "todo", "incomplete"), "skipped"),
    **dict.fromkeys(("total", "test", "tests", "run", "runs", "example", "examples"), "total"),
    **dict.fromkeys(("spec", "specs", "doctest", "doctests", "scenario", "scenarios"), "total"),
}

_PYTEST_COUNTS = r"\d+ (?:passed|failed|skipped|errors?|deselected|xfailed|xpassed|warnings?|rerun|subtests passed)"
_PYTEST_FAILURE = r"(?:FAILED|ERROR) (\S+::\S+)|(\S+::\S+) (?:FAILED|ERROR)|_{3,} (?:ERROR at \w+ of )?(\S+) _{3,}$"

RUNNERS = (
    Runner("sympy", "tests finished:", r"=* ?tests finished: .*(?:\n.* seconds.*)?", r"_* ?\S+\.py:(\w+) ?_*$"),
    Runner(
        "pytest",
        "",
        rf"(?<! fail\n)=* ?(?:{_PYTEST_COUNTS}(?:, {_PYTEST_COUNTS})*|(?P<empty>no tests ran))"
        r"(?: in [\d.]+ ?s.*| ?=*$)",
        _PYTEST_FAILURE,
        setup_errors=True,
    ),
    Runner(
        "unittest and Django",
        "Ran ",
        r"[.EFsx]*Ran \d+ tests? in [\d.]+s(?:\s+(?:OK|FAILED|NO TESTS RAN)(?: \(.*\))?)?",
        r"(?:FAIL|ERROR): (\w+) \(",
    ),
    Runner("unittest, cut short", "FAILED (", r"FAILED \((?:failures|errors)=.*\)", r"(?:FAIL|ERROR): (\w+) \("),
    Runner("jest", "Tests:", r"Tests: +(?:\d+ \w+, )*\d+ total", r" *● (?!Console)(.+)", place=r" ?FAIL .*"),
    Runner("jest suites", "Test Suites:", r"Test Suites: +(?P<files>\d+) failed"),
    Runner("vitest", " Tests  ", r" *Tests  +(?:\d+ \w+.*|(?P<empty>no tests))", r" *FAIL +\S+ > (.+)"),
    Runner("vitest files", "Test Files ", r" *Test Files +(?P<files>\d+) failed"),
    Runner("mocha", " passing", r" *\d+ passing\b.*(?:\s+\d+ (?:pending|failing))*", r" +\d+\) (.+?):?$"),
    Runner(
        "node",
        " fail ",
        r"[#ℹ] pass +\d+\n[#ℹ] fail +\d+",
        r" *not ok \d+ (?:- )?(.+)| *✖ (.+?) \([\d.]+ms\)",
    ),
    Runner("tape", "\n# ok", r"# pass +\d+\n(?=\n# ok)"),
    Runner(
        "bun",
        " fail",
        r" *\d+ pass(?:\n *\d+ (?:skip|todo|filtered out))*\n *\d+ fail(?:\n *\d+ errors?)?$",
        r"(?:\(fail\)|✗) (.+?)(?: \[[\d.]+m?s\])?$",
        place=r" +at .*[._](?:test|spec)\.\w+:.*(?=\n(?: +at .*\n)*(?:\(fail\)|✗))"
        r"|# Unhandled error between tests\n-+(?:\n(?!---).*){0,20}",
        file_errors=True,
    ),
    Runner(
        "bun, cut short",
        " fail",
        r" *(?:(?P<failed>[1-9]\d*) fail(?=\n.*(?:expect\(\) calls|across))"
        r"|(?P<passed>0 fail\n *\d+ expect\(\) calls))",
        counts_tests=False,
    ),
    Runner("deno", " passed", r"(?:ok|FAILED) \| \d+ passed.*", r"(.+) => \S+:\d+:\d+$"),
    Runner("jasmine", " spec", r"\d+ specs?, \d+ failures?.*", r"\d+\) (.+)\n  Message:"),
    Runner("ava", " test", r"  \d+ tests? (?:passed|failed|skipped|todo)$", r"  ✘ \[fail\]: (.+?)(?: Test failed.*)?$"),
    Runner(
        "Playwright",
        " worker",
        r"  \d+ (?:passed|failed|skipped)(?: \([\d.]+\w+\))?$",
        r"  \d+\) .* › (.+?)[ ─]*$",
    ),
    Runner(
        "go",
        "",
        r"ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?:(?P<empty>.*no tests to run\])|(?P<passed>))"
        r"|(?P<failed>FAIL\s+\S+\s+(?:[\d.]+s$|\[(?:build|setup) failed\])|--- FAIL: )",
        r" *--- FAIL: (\S+)",
        counts_tests=False,
        place=r"FAIL\s+\S+",
    ),
    Runner("go, no tests", "[no test files]", r"(?P<empty>\?\s+\S+\s+\[no test files\])"),
    Runner("go, no tests to cover", "\t\tcoverage: ", r"(?P<empty>\t\S+\t\tcoverage: 0\.0%)"),
    Runner("cargo", "test result: ", r"test result: \w+\. .*", r"---- (\S+) stdout ----|test (\S+) \.\.\. FAILED"),
    Runner("cargo, not compiled", "could not compile", r"(?P<failed>error: could not compile)"),
    Runner("nextest", " run: ", r" *Summary \[.*\] \d+ tests? run: (?=\d).*"),
    Runner(
        "Maven",
        "Tests run: ",
        r"(?:\[\w+\] )?Tests run: \d+, Failures: \d+, Errors: \d+(?:, Skipped: \d+)?(?!.*Time elapsed)",
        r"\[ERROR\] +([\w.]+)(?::\d+| .*<<<)",
    ),
    Runner("Maven, no tests", "No tests to run", r"(?P<empty>\[INFO\] No tests to run)"),
    Runner("Gradle", " completed, ", r"\d+ tests? completed, .*", r"(\S+ > .+) FAILED"),
    Runner("Gradle, no tests", ":test NO-SOURCE", r"(?P<empty>> Task \S*:test NO-SOURCE)"),
    Runner("dotnet", "! ", r" *(?:Passed|Failed|Skipped)! +- +Failed: .*", r" +Failed (\S+) \["),
    Runner("dotnet 9", "Test summary: ", r"Test summary: total: .*"),
    Runner("dotnet, verbose", "Total tests: ", r"Total tests: \d+(?:\.?\s+(?:Passed|Failed|Skipped): \d+)+"),
    Runner("dotnet, testing platform", "Test run summary: ", r"Test run summary: .*(?:\n +[a-z]+: \d+$)+"),
    Runner("RSpec", " example", r"\d+ examples?, \d+ failures?.*", r"rspec \S+ # (.+)"),
    Runner("minitest", " assertions, ", r"\d+ runs, \d+ assertions, .*"),
    Runner("ExUnit", " failure", r"(?:\d+ doctests?, )?\d+ tests?, \d+ failures?.*"),
    Runner(
        "PHPUnit",
        "ssertion",
        r"OK \(\d+ tests?, \d+ assertions?\)|Tests: \d+, Assertions: (?:(?P<empty>0, Warnings: \d+\.)|.*)",
        r"\d+\) (\S+::\S+)",
    ),
    Runner(
        "ctest",
        "% tests passed",
        r"\d+% tests passed, (?P<failed>\d+) tests? failed out of (?P<ran>\d+)|(?P<skipped>\t +\d+ - .* \(Skipped\))",
        r"\s+\d+ - (\S+) \((?!Skipped|Disabled)",
    ),
    Runner(
        "bazel",
        "Executed ",
        r"Executed \d+ out of \d+ tests?: (?:(?P<failed>.*fail)|(?P<passed>.*pass))",
        counts_tests=False,
    ),
)

# The last word of a tool that wraps the runner, or pytest's progress. It decides only where no summary above does.
WRAPPER_PASSED = (
    r"^ *+(?:congratulations :\)|(?:\[INFO\] )?BUILD SUCCESS|OK(?: \(\w.*\))?$|PASS$|.*(?:PASSED|\.) +\[100%\])"
)
# A stage of tox, Maven, Gradle or dotnet failed, even if the tests of another stage passed.
STAGE_FAILED = (
    r"^(?:\S+: exit [1-9]\d* \(|ERROR: +\S+: commands failed|(?:\[INFO\] )?BUILD FAIL"
    r"|\[ERROR\] (?:Failed to execute goal|(?:-> )?\[Help 1\])"
    r"|FAIL$|\[test\S*\] ERROR task failed|error: script \"test\S*\" exited"
    r"|Build (?:FAILED\.|failed with \d)|Test Run (?:Failed|Aborted)\.|.*: error CS\d+: )"
)
WRAPPER_FAILED = (
    rf"{STAGE_FAILED}|^ *(?:evaluation failed :\(|make.*\*\*\* .*Error|rspec \S+ # "
    r"|(?:PHP )?(?:Fatal|Parse) error: |thrown in \S+ on line \d"
    r"|(?:\S+\.py )?[.sxE]*F[.sxEF]* +\[ *\d+%\])"
)

USAGE_ERROR = (
    r"(?i)^(?:\S+: )?(?:error: )?(?:unknown|unrecognized|invalid|no such|unexpected) (?:shorthand )?"
    r"(?:flag|option|(?:sub)?command|argument '-)|^flag (?:provided but not defined|needs an argument)"
)
NO_INTERPRETER = ("InterpreterNotFound", "could not find python interpreter")
# The run never reached the work, even if it goes on to print FAIL. Each is plain text, looked for anywhere.
NEVER_STARTED = (
    *NO_INTERPRETER,
    "ImportError",
    "No module named",
    "ResolutionException",
    "Could not resolve all ",
    "Exception running subprocess",
    "Failed opening required",
)
# The same, unless the output also reports a failure.
COULD_NOT_START = (
    "command not found",
    ": not found",
    "ModuleNotFoundError",
    "Cannot find module",
    "Cannot find package",
    "cannot load such file",
    "can't open file",
    "cannot open shared object",
    "ImproperlyConfigured",
    "AppRegistryNotReady",
    "isn't in an application in INSTALLED_APPS",
    "unrecognized arguments",
    "ERROR: not found",
    "file or directory not found",
    "INTERNALERROR",
    "Missing script",
    "Script not found",
    "missing script",
    'error Command "',
    "could not determine executable",
    "No rule to make target",
    "no makefile found",
    "Could not resolve dependencies",
    "Could not open input file",
    "could not find `Cargo.toml`",
    "is not recognized as",
    "Unknown option",
    "Unrecognized option",
    "ERR_MODULE_NOT_FOUND",
    "DistributionNotFound",
    "PackageNotFoundError",
    "Failed to connect to",
    "Could not resolve host",
)
NO_TESTS = (
    "Tests are skipped.",
    "No tests matching",
    "No tests found",
    "No specs found",
    "did not match any test files",
    "matched 0 tests",
    ":test SKIPPED",
    "No test files found",
    "No tests executed",
    "No tests were found",
    "No tests were executed",
    "No test matches the given",
    "No test is available",
)
