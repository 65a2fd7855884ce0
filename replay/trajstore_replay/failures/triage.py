"""Failed trials in groups: by kind, by hint, and by recurring error or test. A trial can be in several."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from trajstore_replay.detectors import hint
from trajstore_replay.failures import kinds
from trajstore_replay.text.filters import LIST_FIELDS, NONE
from trajstore_schemas.trial_row import TrialRow

_EXAMPLES = 3


class Group(Struct, frozen=True):
    name: str
    # "failure", "hint", "error" or "test": the field that its filter names.
    by: str
    meaning: str
    trials: int
    # Trial ids: the shortest trials, of different tasks where there are enough.
    examples: list[str]
    # How many passing trials have it too. What is as common among them explains little. None where no pass can.
    in_passes: int | None
    # Lists exactly this group, as one line for `ls` or the UI.
    filter: str


class Triage(Struct, frozen=True):
    # Failed trials, and the others.
    trials: int
    passes: int
    ungraded: int
    # The largest first.
    groups: list[Group]
    # Passes that are not clean, by hint.
    doubtful_passes: list[Group]


def triage(rows: Sequence[TrialRow], selection: Sequence[str] = ()) -> Triage:
    """`selection` holds the filter's words that chose the rows. Each group's filter begins with them.

    Replays and forks are no further trials, so they count only where they were asked for.
    """
    originals = [row for row in rows if not any(LIST_FIELDS["origin"](row))]
    if 0 < len(originals) < len(rows) and not any(word.lstrip("-!").startswith("origin:") for word in selection):
        rows, selection = originals, [*selection, f"origin:{NONE}"]
    failed, passed = ([row for row in rows if row.outcome == outcome] for outcome in ("fail", "pass"))

    def group(by: str, name: str, members: list[TrialRow], in_passes: int | None = None, meaning: str = "") -> Group:
        value = NONE if (by, name) == ("failure", kinds.UNEXPLAINED) else name
        own = [f"outcome:{members[0].outcome}", f"{by}:{value}"]
        words = [*(word for word in selection if word not in own), *own]
        return Group(name, by, meaning, len(members), _examples(members), in_passes, shlex.join(words))

    groups = [
        group("failure", name, members, meaning=kinds.MEANINGS[name])
        for name, members in _members(failed, lambda row: [row.failure or kinds.UNEXPLAINED])
    ]
    fields: dict[str, Callable[[TrialRow], Iterable[str]]] = {"hint": lambda r: r.hints, "error": lambda r: r.errors}
    for by, names_in in fields.items():
        among_passes = {_folded(name): len(members) for name, members in _members(passed, names_in)}
        groups += [
            group(by, name, members, among_passes.get(_folded(name), 0), hint.MEANINGS.get(name, ""))
            for name, members in _members(failed, names_in)
            if by == "hint" or len(members) > 1
        ]
    groups += [group("test", name, members) for name, members in _recurring_tests(failed)]
    doubtful = [
        group("hint", name, members, meaning=hint.MEANINGS[name])
        for name, members in _members(passed, lambda row: hint.taints(row.outcome, row.hints))
    ]
    ungraded = len(rows) - len(failed) - len(passed)
    return Triage(len(failed), len(passed), ungraded, _largest_first(groups), _largest_first(doubtful))


def _members(
    rows: Iterable[TrialRow], names_in: Callable[[TrialRow], Iterable[str]]
) -> list[tuple[str, list[TrialRow]]]:
    spellings: dict[bytes, str] = {}
    members: dict[bytes, list[TrialRow]] = defaultdict(list)
    for row in rows:
        for key, name in {_folded(name): name for name in names_in(row)}.items():
            spellings.setdefault(key, name)
            members[key].append(row)
    return [(spellings[key], found) for key, found in members.items()]


def _recurring_tests(failed: list[TrialRow]) -> Iterator[tuple[str, list[TrialRow]]]:
    """Tests that fail in the same trials are one group, named after the first."""
    recurring = {name for name, members in _members(failed, lambda row: row.failed_tests or ()) if len(members) > 1}
    # A filter also finds a test by a part of its name, and reads these characters in its own way.
    findable = _members(failed, lambda row: sorted(filter(None, LIST_FIELDS["test"](row))))
    seen = set()
    for name, members in findable:
        trials = tuple(row.trial for row in members)
        plain = not {"*", ","} & set(name) and name[:1] not in "<>" and name.lower() not in (NONE, "null")
        if name in recurring and plain and trials not in seen:
            seen.add(trials)
            yield name, members


def _folded(name: str) -> bytes:
    """Filters ignore the case of ASCII letters."""
    return name.encode(errors="replace").lower()


def _examples(members: list[TrialRow]) -> list[str]:
    shortest = sorted(members, key=lambda row: (row.steps, row.trial))
    one_a_task = {row.task or row.trial: row for row in reversed(shortest)}
    shortest.sort(key=lambda row: one_a_task[row.task or row.trial] is not row)
    return [row.trial for row in shortest[:_EXAMPLES]]


def _largest_first(groups: list[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: (-group.trials, hint.seriousness(group.name), group.name))
