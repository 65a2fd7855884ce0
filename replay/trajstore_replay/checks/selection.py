"""Which tests a runner was pointed at."""

from trajstore_replay.revisions.runs import Ran
from trajstore_replay.shell import programs

_EVERYTHING = (".", "tests", "test")
# They take dotted labels, which mean the same in any folder.
_BY_LABEL = ("runtests.py", "django test", "django-admin test", "manage.py test")


def selection(ran: Ran) -> tuple[frozenset[str], frozenset[str]]:
    """The tests that it names, and its filters."""
    tests, filters, name = set(), set(), ran.run.name
    words = ran.run.arguments
    narrowing = programs.FILTERS | {"-p"} if name.startswith("cargo") else programs.FILTERS
    resolved = dict(zip((word for word in words if 0 < len(word) < 300), ran.paths, strict=False))
    for before, word in zip(("", *words), words, strict=False):
        if before in narrowing and not word.startswith("-"):
            filters.add(f"{before}={word}")
        elif word.partition("=")[0] in narrowing:
            filters.add(word)
        elif word.startswith("-k"):
            filters |= {"-k", f"-k={word[2:]}"}
        elif not word.startswith("-") and before not in programs.VALUED and word not in ("run", "discover", "./..."):
            tests.add(word.rstrip("/") if name in _BY_LABEL else resolved.get(word, word))
    if not tests and name == "pytest":
        tests.add(ran.cwd)
    return frozenset(() if tests.intersection(_EVERYTHING) else tests), frozenset(filters)
