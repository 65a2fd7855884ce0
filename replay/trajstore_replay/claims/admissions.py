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
    names = "|".join(re.escape(name.lower()) for name in sorted(failing, key=len, reverse=True))
    if not names:
        return False
    said = sentences(re.sub(rf"(?<![a-z\d_])(?:{names})(?![a-z\d_])", _NAMED, prose(text.replace("`", ""))))
    vouches = any(_NAMED not in sentence and says_tests_pass(sentence, every=True) for sentence in said)
    for at, sentence in enumerate(said):
        if _NAMED in sentence and not affirms("named_passes", sentence):
            about = " ".join(said[at : at + 2]).replace(_NAMED, "")
            # Beside "all tests pass", a name alone may be no more than a report of what was added.
            if sum(map(str.isalpha, about)) >= _MIN_EXPLANATION and (not vouches or says("exception", about)):
                return True
    return False
