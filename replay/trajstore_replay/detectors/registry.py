"""Runs every detector over a trial."""

from collections import defaultdict
from operator import attrgetter

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.detectors import answers, hardcoding, progress, tampering, upstream
from trajstore_replay.detectors.activity import Activity
from trajstore_replay.detectors.hint import Hint
from trajstore_replay.log.state import TrialState

_FAMILIES = (answers.detect, upstream.detect, tampering.detect, hardcoding.detect, progress.detect)
_MOST_OF_A_KIND = 3


def hints(trial: TrialState, line: Timeline | None = None, task: str | None = None) -> list[Hint]:
    """In the order of their steps, and at most three of a kind. `task` is the name that an import gave it."""
    activity = Activity(trial, line or timeline(trial), task)
    by_kind: dict[str, list[Hint]] = defaultdict(list)
    for hint in sorted((hint for detect in _FAMILIES for hint in detect(activity)), key=attrgetter("step")):
        by_kind[hint.kind].append(hint)
    return sorted((hint for found in by_kind.values() for hint in found[:_MOST_OF_A_KIND]), key=attrgetter("step"))
