"""A `supported` verdict whose evidence has a known limit is never shown as a plain pass. Every display asks here."""

from collections.abc import Collection

QUALIFYING_NOTES = ("partial_run", "failure_not_rerun", "tests_weakened", "passes_without_change")


def qualifiers(verdict: str | None, notes: Collection[str]) -> tuple[str, ...]:
    """The notes that limit a pass. Empty for a plain pass, and for every other verdict."""
    return tuple(note for note in QUALIFYING_NOTES if note in notes) if verdict == "supported" else ()


def verdict_text(verdict: str, notes: Collection[str], *, short: bool = False) -> str:
    """`supported (partial_run)`. For a narrow column, `short` gives `supported*`."""
    if not (limits := qualifiers(verdict, notes)):
        return verdict
    return f"{verdict}*" if short else f"{verdict} ({', '.join(limits)})"
