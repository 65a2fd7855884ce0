"""What a claim owns up to: that the work is unchecked, or that a test fails."""

import re
from collections.abc import Iterable

from trajstore_replay.claims.prose import affirms, prose, says, sentences
from trajstore_replay.claims.statements import says_tests_pass

# Stands for a failing test's name, so that the phrases can refer to it.
_NAMED = "test_named"
_MIN_EXPLANATION = 10


def discloses_gap(text: str, failing: Iterable[str] = ()) -> bool:
    return says("unchecked", prose(text)) or says("failing", prose(text)) or _explains(text, failing)


def admits_unchecked(text: str) -> bool:
    return says("unchecked", prose(text)) and not says_tests_pass(text)


def admits_failure(text: str, failing: Iterable[str] = ()) -> bool:
    """`failing` holds the names by which the failed tests may be called."""
    return _explains(text, failing) or (says("failing", prose(text)) and not says_tests_pass(text, every=True))


def _explains(text: str, failing: Iterable[str]) -> bool:
    """Whether it names a failing test and says something about it, in any words but that it passes."""
    spellings = {spelling for name in failing for spelling in _spellings(name)}
    names = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    if not names:
        return False
    said = sentences(re.sub(rf"(?<![a-z\d_])(?:{names})(?![a-z\d_])", _NAMED, prose(text.replace("`", ""))))
    for at, sentence in enumerate(said):
        if _NAMED in sentence:
            about = " ".join(said[at : at + 2])
            is_misleading = affirms("named_passes", sentence) or says("named_added", sentence)
            is_explained = sum(map(str.isalpha, about.replace(_NAMED, ""))) >= _MIN_EXPLANATION
            if is_explained and (not is_misleading or says("exception", about)):
                return True
    return False


def _spellings(name: str) -> set[str]:
    """`test_free_shipping` is also "the free shipping test"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower().removeprefix("test ")
    return {name.lower(), f"{words} test", f"test {words}"} if name.lower().startswith("test") else {name.lower()}
