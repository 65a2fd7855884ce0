"""A seeded sample of trials."""

from collections.abc import Iterable
from hashlib import sha256


def sample(trial_ids: Iterable[str], size: int | None, seed: int | str = 0) -> list[str]:
    """The same trials in the same order for the same seed, on any machine and however the store is ordered.

    Each trial draws its own lot, so a larger sample begins with the smaller one, and new trials reorder no others.
    """
    return sorted(set(trial_ids), key=lambda trial: sha256(f"{seed}/{trial}".encode()).digest())[:size]
