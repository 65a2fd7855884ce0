"""Control flow as a graph: each simple command leads to one place if it succeeds, and to one if it fails.

A command leads only to later ones, so what is known of a call settles the rest in two passes.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

# Where a command can lead, besides the position of another.
NEVER, SUCCEEDED, FAILED = -1, 1 << 30, (1 << 30) + 1

# Edges that lead nowhere yet: those that carry a status of success, and those that carry a failure.
Ends = tuple[list[int], list[int]]


class Flow:
    """The graph while it is built. Edge 2n is the success of command n, and edge 2n + 1 its failure."""

    def __init__(self) -> None:
        self._targets: list[int] = []
        self._good: list[int] = []
        self._bad: list[int] = []

    def add(self, *, succeeds: bool = True, fails: bool = True) -> None:
        """A command to which every loose end leads."""
        edge = len(self._targets)
        for loose in self._good + self._bad:
            self._targets[loose] = edge // 2
        self._targets += NEVER, NEVER
        self._good, self._bad = [edge] * succeeds, [edge + 1] * fails

    def take(self, *, good: bool = True, bad: bool = True) -> Ends:
        """Sets loose ends aside, so that they skip what is added until they are given back."""
        taken = self._good if good else [], self._bad if bad else []
        self._good, self._bad = [] if good else self._good, [] if bad else self._bad
        return taken

    def give(self, *ends: Ends) -> None:
        for good, bad in ends:
            self._good += good
            self._bad += bad

    def settle(self, *, succeeded: bool) -> None:
        """The status is now this one, whatever it was."""
        loose = self._good + self._bad
        self._good, self._bad = (loose, []) if succeeded else ([], loose)

    def negate(self) -> None:
        self._good, self._bad = self._bad, self._good

    def finish(self) -> list[tuple[int, int]]:
        for ends, target in ((self._good, SUCCEEDED), (self._bad, FAILED)):
            for loose in ends:
                self._targets[loose] = target
        return list(zip(self._targets[::2], self._targets[1::2], strict=True))


class Course(NamedTuple):
    """What is known of one command. None: either is possible. `succeeded` holds if it ran."""

    ran: bool | None = None
    succeeded: bool | None = None


_OPEN, _SKIPPED = Course(), Course(False)


def trace(leads: Sequence[tuple[int, int]], succeeded: bool | None, known: Mapping[int, Course]) -> list[Course] | None:
    """What holds on every way through the graph that fits the final status and what is `known`. None: no way fits."""
    viable = {NEVER: False, SUCCEEDED: succeeded is not False, FAILED: succeeded is not True}
    edges, next_known = [], FAILED
    for at in reversed(range(len(leads))):
        (good, bad), (ran, result) = leads[at], known.get(at, _OPEN)
        good = good if result is not False and good <= next_known and viable[good] else NEVER
        bad = bad if result is not True and bad <= next_known and viable[bad] else NEVER
        edges.append((good, bad))
        viable[at] = ran is not False and max(good, bad) != NEVER
        next_known = at if ran else next_known
    if leads and not viable[0]:
        return None
    courses, reached, furthest = [], {0}, 0
    for at, (good, bad) in enumerate(reversed(edges)):
        if at not in reached:
            courses.append(_SKIPPED)
            continue
        # It ran for certain if no edge jumps over it.
        courses.append(Course(furthest == at or None, None if min(good, bad) != NEVER else good != NEVER))
        reached.update((good, bad))
        furthest = max(furthest, good, bad)
    return courses
