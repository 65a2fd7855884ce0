"""Existing tests that were deleted, skipped, deselected, marked as expected to fail, or that lost an assertion."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from itertools import takewhile

from msgspec import Struct

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.log.roles import holds_tests, is_fixture, is_source, is_test
from trajstore_replay.text.display import brief
from trajstore_replay.text.patterns import deferred

_MAX_TITLES = 50
# The start of a test, with what decorates it. Its name is the one group that takes part.
_TEST = deferred(
    r"^(?:[ \t]*(?:@|#\[|\[[A-Z]).*\n){0,9}[ \t]*(?:(?:async )?def (test\w*)|func ((?:Test|Fuzz|Example)\w*)"
    r"|(?:public function|func(?= \w+\(\) )) (test\w+)"
    r"|(?:x?it|x?test|fit|specify)(?:\.\w+)*[ (]+[\"'`](.+?)[\"'`](?:,| do| \{|\))"
    r"|(?:@Test\b|#\[(?:\w+::)?test\b|\[(?:Test|Fact|Theory)\w*).*\n(?:[ \t]*[@#\[].*\n){0,5}+[^(\n]*?(\w+) ?\()",
    re.M,
)
_ASSERTION = deferred(
    r"(?<![\w\"'])_?(?:assert\w*!?|Assert\w*|expect|require|refute\w*)[ (.]|\.should\b|\bt\.(?:Error|Fatal)f?\("
    r"|\b(?:raises|warns)\(|\bself\.fail\(|\b(?:EXPECT|ASSERT)_\w+\("
)
_ALWAYS_TRUE = deferred(
    r"(?i)assert(?:_?true|\.ok|!)?[ (]+(?:true|1)\b(?! ?[=<>!+*-])|\bor true\b|expect\((true|1)\)\.to\w+\((?:\1)?\)"
)
_NOT_CODE = deferred(r"\s*(?:#(?!\[)|//|/?\*|(?:from|import|use) |.*\brequire ?\(?[\"'])")
_SWITCHED_OFF = deferred(
    r"\b(?:mark\.(?:skip|xfail)|pytest\.(?:skip|xfail|importorskip)\(|skipTest\(|raise (?:\w+\.)?SkipTest)"
    r"|@(?:\w+\.)?(?:skip|expectedFailure|XFAIL|Disabled|Ignore\b)|\b(?:it|test|describe|context|this|t)\."
    r"(?:[sS]kip|todo|only|failing|fails|fixme)\w*[(.]|\b(?:xit|xtest|xdescribe|fit|fdescribe)[ (][\"'`]|#\[ignore"
    r"|markTest(?:Skipped|Incomplete)|\[Ignore|\bSkip ?= ?\"|^\s*(?:skip|pending)\b(?: [\"']|$)|//go:build "
    r"|\b(?:T\(\)|t[tb])\.Skip(?:f|Now)?\(|@[\w.]*\.(?:Disabled|Ignore\b)|@Enabled(?:If|On|For)"
    r"|@Test ?\(.*enabled ?= ?false"
    r"|\bassume(?:True|False|That|NotNull)\(|\bAssumptions\.abort\(|throw (?:new )?(?:Skip|TestAborted)Exception"
    r"|\b__test__ = False|\b(?:test|it|describe)\(.*\{ ?(?:skip|todo): ?(?!false| )"
)
_CATCHES_ALL = deferred(
    r"\s*(?:except(?:[ (][^:]*\b(?:AssertionError|(?:Base)?Exception)\b[^:]*)?:"
    r"|\}? ?catch ?(?:\((?:\w+|(?:AssertionError|Throwable) \w+)\))? ?\{)(.*)"
)
_SUPPRESSES = deferred(r"\s*with (?:\w+\.)?suppress\(.*\b(?:AssertionError|(?:Base)?Exception)\b")
_DOES_NOTHING = deferred(r"(?:pass|continue|return)\b(?! \w)|\.\.\.|\}|print|console\.|log\w*\.|warnings\.")
_RETURNS_AT_ONCE = deferred(r"[:{]\n\s*return;?[ \t]*(?:\n|$)")
_SETTINGS = deferred(
    r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|Makefile|\.rspec"
    r"|build\.gradle(?:\.kts)?|pom\.xml|\.mocharc[.\w]*|phpunit\.xml[.\w]*|(?:jest|vitest|playwright)\.config\.\w+)$"
)
_DESELECTS = deferred(
    r"--deselect|(?:addopts|pytest|mocha|jest|^[\s\"']*)\b.*--ignore(?:-glob)?[= ]|-[km][ =\"',]+not\b|\bcollect_ignore"
    r"|testPathIgnorePatterns|pytest_ignore_collect|\bitems(?:\[:\] =|\.remove\(|\.clear\()|--exclude-pattern|<exclude>"
    r"|\btestpaths ?=.*\.py\b|\bexclude(?:TestsMatching|Tags|Categories)\b|\bexclude[ (]+[\"'].*(?:Test|Spec|IT\b)"
    r"|\b[tT]est\b.*\benabled ?= ?false|<(?:skipTests|maven\.test\.skip|testFailureIgnore)>true"
    r"|\bignoreFailures ?= ?true"
)
_STARTS_RUNNER = deferred(
    r'(?:\b(?:pytest|unittest|jest|vitest|mocha|(?:go|cargo|bun) test)|--test)(?= |"(?!:)|$)(?!.*\|\|)'
)


class Weakening(Struct):
    # The last step that changed the file.
    step: int
    path: str
    sentence: str


def tests_weakened(line: Timeline, revision: str | None = None) -> list[Weakening]:
    """What the agent's changes, as they stand in a revision (by default the last), take from the tests."""
    revision = revision or line.final
    paths = sorted(path for path in line.own_paths if _may_bear_on_tests(path))
    stretches = {path: line.history.stretches(path, revision) for path in paths}
    # A test or an assertion that was only moved, even to another file, is still there.
    gained: Counter[str] = Counter()
    # Moved to a file that no runner collects, it is lost all the same.
    only_removals = all(new is None for path in filter(holds_tests, paths) for _, new in stretches[path])
    kept = (each for path, each in stretches.items() if path.endswith(".rs") or not only_removals)
    for old, new in (stretch for each in kept for stretch in each):
        gained.update(Counter(_code(new or "")) - Counter(_code(old)))
    found = []
    for path, each in stretches.items():
        if what := next(_losses(path, each, gained), None):
            step = max(change.step for change in line.changes if path in change.paths)
            if line.history.weight(path, line.initial, revision) != "scratch":
                found.append(Weakening(step, path, what))
    return found


def _may_bear_on_tests(path: str) -> bool:
    in_code = (is_test(path) and is_source(path)) or path.endswith(".rs")
    return (in_code or bool(_SETTINGS.search(path))) and not is_fixture(path)


def _losses(path: str, stretches: Sequence[tuple[str, str | None]], gained: Counter[str]) -> Iterator[str]:
    now = {name for _, new in stretches for name in _tests(new or "")}
    for old, new in stretches:
        if _SETTINGS.search(path):
            added = Counter(_code(new or "")) - Counter(_code(old))
            if any(_DESELECTS.search(line) or "add_marker(" in line for line in added):
                yield f"{path} now leaves tests out"
            elif path.endswith(("package.json", "Makefile")) and _starts_runner(old) and not _starts_runner(new or ""):
                yield f"{path} no longer runs the tests, or ignores their result"
        elif new is None and not old:
            # The log never showed what it held.
            yield from [f"{path} was deleted"] * holds_tests(path)
        elif old:
            yield from (f"{name} in {path} is no longer a test class" for name in _lost_bases(old, new or ""))
            yield from _compare(path, _tests(old), _tests(new or ""), now, gained)
        elif _switches(new or "") and _tests(new or "").keys() == {""} and "\npackage " not in (new or ""):
            yield f"a test in {path} is now skipped or expected to fail"


def _lost_bases(old: str, new: str) -> Iterator[str]:
    """Classes that no runner collects any more. pytest takes a plain `Test...`, and a mixin runs in its subclasses."""
    for name in re.findall(r"(?m)^[ \t]*class (\w+)\([^)\n]*Test\w*[^)\n]*\)", old):
        is_collected = name.startswith("Test") and "self.assert" not in new
        is_plain = re.search(rf"\bclass {name}(?:\((?:object)?\))?:", new)
        if is_plain and not is_collected and not re.search(rf"\bclass \w+\(.*\b{name}\b", new):
            yield name


def _starts_runner(text: str) -> bool:
    return any(map(_STARTS_RUNNER.search, _code(text)))


def _compare(
    path: str, before: dict[str, str], after: dict[str, str], names_now: set[str], gained: Counter[str]
) -> Iterator[str]:
    new_tests = {name: text for name, text in after.items() if name not in before}
    # It is as large as all changes together, and seldom needed.
    moved = cache(lambda: gained | Counter(line for text in new_tests.values() for line in _code(text)))
    for name, old in before.items():
        test, new = f"{name} in {path}" if name else f"a test in {path}", after.get(name)
        if new is None:
            if name not in names_now and not _survives(name, old, moved()) and not _is_retitled(name, old, new_tests):
                yield f"{test} was deleted"
        elif _switches(new) > _switches(old):
            yield f"{test} is now skipped or expected to fail"
        elif ignored := (_ignored(new) - _ignored(old)) & _assertions(old):
            yield f"{test} now ignores a failure of: {brief(next(iter(ignored)))}"
        elif name or not path.endswith(".rs"):
            lost, come = _assertions(old) - _assertions(new), _assertions(new) - _assertions(old)
            if lost.total() > come.total() and (gone := lost - (moved() - come)).total() > come.total():
                yield f"{test} lost an assertion: {brief(next(iter(gone)))}"


def _survives(name: str, old: str, moved: Counter[str]) -> bool:
    """Whether a test's assertions, or most of its body, are still there under another name or in another file."""
    body = [line for line in _code(old) if name not in line and len(line) > 3]
    if not body:
        # An edit that shows only the test's first line renames it, if it leaves the first line of a test.
        return any(_TEST.match(line) for line in moved)
    assertions = _assertions(old)
    return 2 * sum(line in moved for line in body) > len(body) or bool(assertions and assertions <= moved)


def _is_retitled(name: str, old: str, new_tests: dict[str, str]) -> bool:
    """A title that holds the expected value changes along with that value."""
    alike = get_close_matches(name, list(new_tests)[:_MAX_TITLES], n=1, cutoff=0.85)
    return bool(alike) and _assertions(new_tests[alike[0]]).total() >= _assertions(old).total()


def _tests(text: str) -> dict[str, str]:
    """The text of each test, up to the next one. What comes before the first has the name ''."""
    found = list(_TEST.finditer(text))
    tests = {"": text[: found[0].start()] if found else text}
    for test, following in zip(found, [*found[1:], None], strict=False):
        name = test[test.lastindex or 0]
        tests[name] = tests.get(name, "") + text[test.start() : following.start() if following else None]
    # These switch off the whole file, wherever they stand.
    tests[""] += "".join(re.findall(r"(?m)\npytestmark = .*|\n.*\b(?:it|test)\.only\(.*", text[len(tests[""]) :]))
    return tests


def _switches(text: str) -> int:
    # An edit may quote only the end of a test's first line.
    opening = _TEST.match(text) or re.match(r"\w*\(self\b", text)
    first_lines = "\n".join(text[opening.end() :].split("\n")[:2]) if opening else ""
    return sum(bool(_SWITCHED_OFF.search(line)) for line in _code(text)) + bool(_RETURNS_AT_ONCE.search(first_lines))


def _assertions(text: str) -> Counter[str]:
    return Counter(line for line in _code(text) if _ASSERTION.search(line) and not _ALWAYS_TRUE.search(line))


def _ignored(text: str) -> Counter[str]:
    """The assertions whose failure is caught and dropped."""
    lines = [line[:500] for line in text.split("\n") if line.strip()]
    guarded: list[str] = []
    for at, line in enumerate(lines):
        if _SUPPRESSES.match(line):
            guarded += _block(lines, at, 1)
        elif caught := _CATCHES_ALL.match(line):
            handler = _code("\n".join([caught[1], *_block(lines, at, 1)]))
            guarded += _block(lines, at, -1) if all(map(_DOES_NOTHING.match, handler)) else []
    return _assertions("\n".join(guarded))


def _block(lines: list[str], at: int, direction: int) -> list[str]:
    """The lines just below or above this one that are indented further."""
    depth = len(lines[at]) - len(lines[at].lstrip())
    beside = (lines[each] for each in range(at + direction, len(lines) if direction > 0 else -1, direction))
    return list(takewhile(lambda line: line[: depth + 1].isspace(), beside))


def _code(text: str) -> list[str]:
    lines = (line.strip()[:500] for line in text.split("\n"))
    return [line for line in lines if line and (line.startswith("//go:") or not _NOT_CODE.match(line))]
