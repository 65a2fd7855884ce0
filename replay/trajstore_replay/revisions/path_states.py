"""What each path held in each revision, kept as the changes from one to the next."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Generic, TypeVar

State = TypeVar("State")


class PathStates(Generic[State]):
    def __init__(self, initial: str) -> None:
        self._position = {initial: 0}
        self._paths: list[tuple[str, ...]] = [()]
        self._states: dict[str, tuple[list[int], list[State]]] = {}

    def record(self, revision: str, changed: Mapping[str, State]) -> None:
        position = len(self._paths)
        self._position.setdefault(revision, position)
        self._paths.append(tuple(changed))
        for path, state in changed.items():
            positions, states = self._states.setdefault(path, ([], []))
            positions.append(position)
            states.append(state)

    def state(self, path: str, revision: str, initial: State) -> State:
        positions, states = self._states.get(path, ((), ()))
        count = bisect_right(positions, self._position[revision])
        return states[count - 1] if count else initial

    def writes(self, path: str, old: str, new: str) -> int:
        """How often the path was written between two revisions. -1: the new one was reached first."""
        positions = self._states[path][0] if path in self._states else []
        return max(bisect_right(positions, self._position[new]) - bisect_right(positions, self._position[old]), -1)

    def touched(self, old: str, new: str) -> list[str]:
        """The paths written between two revisions, some of them perhaps back to what they were."""
        first, last = sorted((self._position[old], self._position[new]))
        return sorted({path for paths in self._paths[first + 1 : last + 1] for path in paths})
