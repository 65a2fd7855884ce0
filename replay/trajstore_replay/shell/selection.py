"""Which tests a runner was pointed at."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from msgspec import Struct

from trajstore_replay.log.roles import word_set
from trajstore_replay.shell.effects import Run

# Options that narrow a run: those that take a value, and those that take none.
_FILTERS = word_set("""
    -k -m -t -g -e -R -E -run -skip -Dtest --grep --filter --tests --testNamePattern --test-name-pattern --example
    --deselect --ignore --ignore-glob --tag --exclude-tag --package --test --testPathPattern --testPathPatterns
    --exclude --testPathIgnorePatterns --test-skip-pattern --project --shard --workspace -pl --skip --pattern
""")
_BARE_FILTERS = word_set("--lf --last-failed --sw --lib --doc --bins -short --onlyChanged --changed --test-only")
# Options that add tests, or ways to fail.
_EXTRAS = word_set(
    "-tags --features --all-features -race --doctest-modules --runslow --cov-fail-under -W --run-ignored"
)
_VALUED = word_set("""
    -p -n -c -o -W -j -r -C --tb --settings --parallel --verbosity --timeout --maxfail --rootdir --config --reporter
    --require --color --durations --cov --cov-report --maxWorkers --test-dir -timeout -count --features -tags --prefix
    --cwd --junitxml --junit-xml --basetemp --import --test-reporter -coverprofile -parallel --cov-fail-under
""")
# Options that change neither which tests run nor what passes.
_COSMETIC = word_set("""
    --verbose --quiet --silent --verbosity --tb --color --no-color --durations --no-header --no-summary --showlocals
    --disable-warnings --capture --exitfirst --failfast -failfast --maxfail --bail --reporter --test-reporter --junitxml
    --junit-xml --runInBand --ci --nocapture --no-fail-fast --buffer --parallel --numprocesses --timeout -timeout -count
    -json -cover --cov --cov-report --coverage --cache-clear --ff --failed-first -n -j -r -p=no:cacheprovider --noinput
""")
_COSMETIC_LETTERS = frozenset("vqxslbf")
# They take dotted labels, which mean the same in any folder.
_BY_LABEL = ("runtests.py", "django test", "django-admin test", "manage.py test")
_OWN_FILTERS = {"cargo test": {"-p"}, "cargo nextest": {"-p"}, "unittest": {"-p"}}
_OPTIONS_VARIABLES = ("PYTEST_ADDOPTS=", "GOFLAGS=", "NODE_OPTIONS=")


class Selection(Struct, frozen=True):
    # Paths and labels. None at all is every test.
    tests: frozenset[str] = frozenset()
    filters: frozenset[str] = frozenset()
    extras: frozenset[str] = frozenset()
    # The options whose bearing is not known.
    others: frozenset[str] = frozenset()


def includes(tests: frozenset[str], others: frozenset[str]) -> bool:
    """Whether selecting `tests` runs all that selecting `others` does."""
    return not tests or (bool(others) and all(_selects(tests, test) for test in others))


def _selects(tests: frozenset[str], test: str) -> bool:
    return any(test == part or (test.startswith(part) and test[len(part)] in "/.:") for part in tests)


def selection(run: Run, at: Callable[[str], str], environment: Sequence[str] = ()) -> Selection:
    """`at` turns a path as the command gave it into one from the workspace's root."""
    added = (
        word for each in environment if each.startswith(_OPTIONS_VARIABLES) for word in each.split("=", 1)[1].split()
    )
    words = (*run.arguments, *added)
    narrowing, tests = _FILTERS | _OWN_FILTERS.get(run.name, set()), set()
    valued = narrowing | _VALUED
    filters, extras, others = set[str](), set[str](), set[str]()
    for before, (word, following) in zip(("", *words), pairwise((*words, "")), strict=False):
        if word.startswith("-") and word != "--":
            if word[:2] == "-k" and word[2:3] not in "=":
                word = f"-k={word[2:]}"
            option = word.partition("=")[0]
            whole = f"{word}={following}" if word in valued and following[:1] not in "-" else word
            if option in narrowing or option in _BARE_FILTERS:
                filters.add(whole)
            elif option in _EXTRAS:
                extras.add(whole)
            elif not _is_cosmetic(option) and whole not in _COSMETIC:
                others.add(whole)
        elif before not in valued and word not in ("run", "discover", "--", ""):
            tests.add(_test(run.name, word, at))
    if not tests and run.name not in _BY_LABEL:
        tests.add(_test(run.name, ".", at))
    return Selection(frozenset(() if "." in tests else tests), frozenset(filters), frozenset(extras), frozenset(others))


def _is_cosmetic(option: str) -> bool:
    return (
        option in _COSMETIC or option[:2] == "-r" or (option[1:2] != "-" and _COSMETIC_LETTERS.issuperset(option[1:]))
    )


def _test(runner: str, word: str, at: Callable[[str], str]) -> str:
    if runner in _BY_LABEL or len(word) > 300:
        return word.rstrip("/")
    if runner == "go test":
        # Without the dots, a package does not include those below it.
        return at(word.removesuffix("...") or ".") if word.endswith("...") else at(word) + "/."
    return at(word)
