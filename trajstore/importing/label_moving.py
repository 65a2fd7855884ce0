"""Keeps labels on their steps when a new import of a log numbers the steps differently."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from trajstore.formats.builder.conversation import MADE_UP
from trajstore.importing.inventory import Entry
from trajstore.store import streams
from trajstore.store.database import Database
from trajstore.store.reading import intact_events, load_trial
from trajstore_replay.labels.current import current_labels
from trajstore_replay.log.state import TrialState
from trajstore_schemas.labels import Label, Withdrawn


class LabelMover:
    def __init__(self, database: Database) -> None:
        self._database = database

    def move(self, earlier: Entry, successor: str) -> None:
        """A label follows its trial by itself. One whose step has another number is withdrawn and written anew."""
        labels = [label for trial in (earlier.id, *earlier.supersedes) for label in self._labels.get(trial, ())]
        if not labels:
            return
        numbers = step_numbers(load_trial(self._database, earlier.id), load_trial(self._database, successor))
        for label in labels:
            if (step := numbers.get(label.step or 0, label.step)) != label.step:
                moved = replace(label, id=f"{label.id[:32]}-{successor[:8]}", trial=successor, step=step)
                taken_back = Withdrawn(label.id, label.trial, label.reviewer, label.time)
                self._database.append(streams.review_stream(), [taken_back, moved])
                self._labels[label.trial].remove(label)
                self._labels.setdefault(successor, []).append(moved)

    @cached_property
    def _labels(self) -> dict[str, list[Label]]:
        """By trial, the standing labels that name a step."""
        events = intact_events(self._database, self._database.streams(streams.REVIEW))
        by_trial: dict[str, list[Label]] = {}
        for label in current_labels(events):
            if label.step:
                by_trial.setdefault(label.trial, []).append(label)
        return by_trial


def step_numbers(before: TrialState, after: TrialState) -> dict[int, int]:
    """Each earlier step's new number: by its calls, else its words, else its time, else the step before it."""
    places = {mark: number for number, marks in _marks(after) for mark in marks}
    numbers = {0: 0}
    for number, marks in _marks(before):
        following = min(numbers[number - 1] + 1, len(after.steps))
        numbers[number] = next((places[mark] for mark in marks if mark in places), following or number)
    return numbers


def _marks(trial: TrialState) -> Iterator[tuple[int, list[tuple[object, int]]]]:
    """What tells each step, with how often that has occurred so far."""
    seen: Counter[object] = Counter()
    for step in trial.steps:
        calls = [(call.call.id, call.call.tool) for call in step.calls if not call.call.id.startswith(MADE_UP)]
        words = [step.decision.text] if step.decision.text else []
        marks: list[object] = [*calls, *words, *filter(None, [step.decision.time])]
        seen.update(marks)
        yield step.number, [(mark, seen[mark]) for mark in marks]
