"""Finding text in a trial."""

from msgspec import Struct

from trajstore_replay.log.describe import texts_by_step
from trajstore_replay.log.state import TrialState

_CONTEXT = 50


class Hit(Struct, frozen=True):
    trial: str
    step: int
    excerpt: str


def search_trial(trial: TrialState, needle: str) -> list[Hit]:
    """The first match in each step. The needle is plain text, in any letter case."""
    needle = needle.lower()
    hits: dict[int, Hit] = {}
    for step, text in texts_by_step(trial):
        if step in hits:
            continue
        lowered = text.lower()
        at = lowered.find(needle)
        if at >= 0:
            # Lowering a few letters lengthens them, and then the position holds only in the lowered text.
            shown = text if len(text) == len(lowered) else lowered
            excerpt = shown[max(at - _CONTEXT, 0) : at + len(needle) + _CONTEXT]
            hits[step] = Hit(trial.id, step, " ".join(excerpt.split()))
    return list(hits.values())
