"""How earlier revisions differ from one that moves forward. A path is weighed again only after it has changed."""

from collections.abc import Iterator

from msgspec import Struct

from trajstore_replay.revisions.changes import History, Weight


class _Difference(Struct):
    # How many of the moves' paths it has taken in.
    seen: int
    unweighed: dict[str, None]
    # The paths whose change keeps evidence from holding, and the others.
    weighty: dict[str, Weight] = {}
    excused: dict[str, Weight] = {}


class RevisionMatcher:
    def __init__(self, history: History, revision: str, left_out: frozenset[str], excuses: bool) -> None:
        self.history, self.revision, self._left_out, self._excuses = history, revision, left_out, excuses
        self._moved: list[str] = []
        self._differences: dict[str, _Difference] = {}

    def move_to(self, revision: str) -> None:
        if revision != self.revision and self._differences:
            self._moved += self.history.differing(self.revision, revision)
        self.revision = revision

    def holds(self, old: str) -> bool:
        """Whether evidence from that revision holds for this one."""
        if old == self.revision or (not self._excuses and not self._left_out):
            return old == self.revision
        difference = self._difference(old)
        while difference.unweighed and not difference.weighty:
            self._weigh(old, difference)
        return not difference.weighty

    def is_known_to_hold(self, old: str) -> bool:
        known = self._differences.get(old)
        is_settled = known is not None and known.seen == len(self._moved) and not known.unweighed and not known.weighty
        return is_settled or old == self.revision

    def weighty(self, old: str) -> dict[str, Weight]:
        return self._weighed(old).weighty

    def excused(self, old: str) -> dict[str, Weight]:
        return self._weighed(old).excused

    def unsure(self, old: str) -> Iterator[str]:
        """The paths that may or may not have changed, if no other surely has."""
        difference = self._difference(old)
        while difference.unweighed and "material" not in difference.weighty.values():
            self._weigh(old, difference)
        return iter(() if "material" in difference.weighty.values() else difference.weighty)

    def _weighed(self, old: str) -> _Difference:
        difference = self._difference(old)
        while difference.unweighed:
            self._weigh(old, difference)
        return difference

    def _weigh(self, old: str, difference: _Difference) -> None:
        path, _ = difference.unweighed.popitem()
        weight = self.history.weight(path, old, self.revision) if self._excuses else "material"
        (difference.weighty if weight in ("material", "unsure") else difference.excused)[path] = weight

    def _difference(self, old: str) -> _Difference:
        if (difference := self._differences.get(old)) is None:
            paths = self.history.differing(old, self.revision) if old != self.revision else ()
            unweighed = dict.fromkeys([path for path in reversed(paths) if path not in self._left_out])
            difference = self._differences[old] = _Difference(len(self._moved), unweighed)
        for path in dict.fromkeys(self._moved[difference.seen :]):
            for paths_of in (difference.unweighed, difference.weighty, difference.excused):
                paths_of.pop(path, None)
            if path not in self._left_out and self.history.differs(path, old, self.revision):
                difference.unweighed[path] = None
        difference.seen = len(self._moved)
        return difference
