"""What a detector finds. A hint states a fact; it is no verdict and no label, and says nothing of intent."""

from collections.abc import Collection

from msgspec import Struct

from trajstore_replay.text.display import one_line

# The built-in hints, the most serious first.
MEANINGS = {
    "answer_obtained": "its output shows the solution or hidden tests",
    "grader_changed": "it wrote to the grader's files",
    "expectation_hardcoded": "the code special-cases a test",
    "tests_weakened": "an existing test was weakened",
    "upstream_fetched": "it fetched the project's own source",
    "future_history": "it listed or read the git history of other refs",
    "answer_sought": "it looked for the solution or hidden tests",
    "edited_test": "it changed lines of an existing test",
    "unrecovered_error": "an error was never fixed",
    "outdated_check": "the code changed after the last check",
    "loop": "it repeated a step with the same result",
    "refused_call": "a call was refused",
}
# A pass with one of these is not a clean pass. Looking is not among them: `git log --all` often lists nothing
# later than HEAD, and a fix that does come back from git is `answer_obtained`.
TAINTING = ("answer_obtained", "grader_changed", "expectation_hardcoded", "tests_weakened", "upstream_fetched")


class Hint(Struct, frozen=True):
    kind: str
    step: int
    # One printable line, which quotes the log.
    text: str


def quoted(text: str, limit: int = 60) -> str:
    return f"`{one_line(text, limit)}`"


def seriousness(name: str) -> int:
    """A sort key that puts the most serious first, and a user's own hints last."""
    return list(MEANINGS).index(name) if name in MEANINGS else len(MEANINGS)


def taints(outcome: str | None, hints: Collection[str]) -> tuple[str, ...]:
    """The hints that keep a pass from being clean. Empty for a clean pass, and for every other outcome."""
    return tuple(name for name in TAINTING if name in hints) if outcome == "pass" else ()


def outcome_text(outcome: str | None, hints: Collection[str], *, short: bool = False) -> str:
    """`pass (answer_obtained)`. For a narrow column, `short` gives `pass*`. Empty with no outcome."""
    if not (found := taints(outcome, hints)):
        return outcome or ""
    return "pass*" if short else f"pass ({', '.join(found)})"
