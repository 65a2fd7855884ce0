"""What a path's name says about the file."""

from functools import lru_cache

from trajstore_replay.text.patterns import deferred

_PROSE = r"\.(?:md|mdx|markdown|rst|adoc|org)$"
_WELL_KNOWN_DOCUMENT = deferred(
    r"(?:^|/)(?:(?i:readme|change_?log|changes|history|news|authors|contribut(?:ors|ing)|licen[cs]e|copying|notice|todo"
    rf"|notes|\w*summary)|AGENTS|CLAUDE|GEMINI)(?:(?:[._-][\w-]+)?(?:{_PROSE})|\.txt$|(?<=[A-Z])(?:-[A-Z]+)?$)"
)
_DOCUMENT = deferred(
    rf"(?i)^(?:/[^/]+/)?[^/]+{_PROSE}"
    rf"|(?:^|/)\.?(?:docs?|documentation|notes|todos?|plans?|adrs?|rfcs?|changeset|wiki)/(?:.*{_PROSE}|(?!.*requirements).*\.txt$)"
    r"|(?:^|/)(?:changelog|newsfragments|news|changes)(?:\.d)?/\d[^/]*(?<!\.py)(?<!\.sql)(?<!\.xml)(?<!\.yaml)$"
)
_FIXTURE = deferred(r"(?i)(?:^|/)_*(?:fixtures?|test_?data|golden|snapshots|prompts?|templates?)_*/")
_FOR_PROGRAMS = deferred(
    r"(?i)(?:^|/)(?:[\w.-]*[._-])?(?:prompts?|templates?|skill)\.\w+$|^(?:system|instructions)\.\w+$"
    r"|(?:^|/)(?:tests?|__tests__)/(?!readme)"
)
_TEST = deferred(
    r"(?:^|/)(?:tests?|testing|__tests__|specs?|__snapshots__)/|(?:^|/)(?:test_[^/]*|tests?\.(?:py|js|ts|rb|sh))$|^checks\.py$"
    r"|[._-](?:test|spec)\.\w+$|[a-z]Tests?\.\w+$"
    r"|(?:^|/)(?:conftest\.py|pytest\.ini|tox\.ini|phpunit\.xml[.\w]*|\.rspec|\.mocharc[.\w]*|(?:jest|vitest)\.config\.\w+)$"
)
_TEST_FILE = deferred(r"(?:^|/)(?:test_[^/]*|tests?\.\w+|__tests__/.*)$|[._-](?:test|spec)\.\w+$|[a-z]Tests?\.\w+$")
_SOURCE = deferred(r"\.(?:pyx?|[cm]?[jt]sx?|go|rs|java|kt|scala|c|cc|cpp|h|hpp|cs|rb|php|swift|sh|lua|pl|R|jl)$")
_SETTINGS = deferred(r"(?:^|/)(?:(?:config|settings|package|setup|pyproject|Cargo|requirements)\.\w+|Makefile)$")
_LEFTOVER = deferred(
    r"(?i)\.(?:bak\d*|backup\d*|orig|original|old|new|fixed|rej|tmp|temp|swp|log|pid|patch|diff|pyc|o)$|~$"
    r"|(?:^|/)(?:patch|diff)\.txt$|(?:^|/)(?:nohup\.out|\.coverage)$"
)
_THROWAWAY = deferred(r"(?i)(?:^|/)[._]?(?:repro(?!ces|gram|ject|mpt)|debug(?!ger)|scratch|te?mp[_/.\d])")
_EXPERIMENT = deferred(
    r"[^/]*(?<![A-Za-z])(?i:test(?:s|ing|case)?|check|verif(?:y|ication)|validat(?:e|ion)|demo|example|fix(?:ed)?|patch"
    r"|apply|update|issue|try|edge|probe|benchmark)(?![a-z])[^/]*"
)
_CACHE = deferred(
    r"(?:^|/)(?:__pycache__|\.\w+_cache|node_modules|\.git|\.tox|\.?venv|site-packages|[^/]*\.egg-info)(?:/|$)"
)


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


@lru_cache(maxsize=512)
def is_document(path: str) -> bool:
    """Prose for people, by its name and place. A prompt, a template or a fixture is none."""
    if _FIXTURE.search(path) or _FOR_PROGRAMS.search(path):
        return False
    return is_well_known_document(path) or bool(_DOCUMENT.search(path))


def is_well_known_document(path: str) -> bool:
    """A README, changelog, licence or the like."""
    return bool(_WELL_KNOWN_DOCUMENT.search(path))


def is_fixture(path: str) -> bool:
    """Programs read it as data, whatever language it is in."""
    return bool(_FIXTURE.search(path))


@lru_cache(maxsize=512)
def is_test(path: str) -> bool:
    """A test, or the configuration of tests."""
    return bool(_TEST.search(path))


def holds_tests(path: str) -> bool:
    """A file that a runner would collect, unlike a helper or a setting."""
    return bool(_TEST_FILE.search(path)) and is_source(path) and not is_fixture(path)


@lru_cache(maxsize=512)
def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def is_settings(path: str) -> bool:
    return bool(_SETTINGS.search(path))


@lru_cache(maxsize=512)
def is_leftover(path: str) -> bool:
    """A backup, a log or a saved diff."""
    return bool(_LEFTOVER.search(path))


def is_throwaway(path: str) -> bool:
    return bool(_THROWAWAY.search(path))


def looks_like_scratch(path: str) -> bool:
    return is_throwaway(path) or bool(_EXPERIMENT.fullmatch(path))


@lru_cache(maxsize=512)
def is_cache(path: str) -> bool:
    return bool(_CACHE.search(path))


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def stem_of(path: str) -> str:
    return name_of(path).partition(".")[0] or name_of(path)
