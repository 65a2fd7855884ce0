"""What the status of a trial's end says."""

from functools import lru_cache

from trajstore_replay.text.patterns import deferred

# Imported logs have their own words, such as RateLimitError, exit_cost or max_steps.
_BROKE_OFF = deferred(
    r"(?i)error|exception|fail|crash|timed?[ _-]?out|budget|limit|exceed|exhaust|stuck|killed|^exit_|^max_"
)


@lru_cache(maxsize=1024)
def broke_off(status: str | None) -> bool:
    """Whether a status names an error, a timeout or a spent budget."""
    return bool(status and _BROKE_OFF.search(status))


def stopped_early(status: str | None) -> bool:
    return status == "interrupted" or broke_off(status)
