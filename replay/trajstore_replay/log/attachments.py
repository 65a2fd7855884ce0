"""What a trial's side streams add to it. The order of the streams does not matter."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from trajstore_schemas.afterwards import Bisected, Graded, Replayed, Rerun, Suggested
from trajstore_schemas.base import Usage
from trajstore_schemas.codec import Event
from trajstore_schemas.provenance import Imported


class Attachments(Struct):
    # Oldest first.
    imports: list[Imported] = []
    reruns: list[Rerun] = []
    replays: list[Replayed] = []
    bisections: list[Bisected] = []
    # Each model's latest, by its name.
    suggestions: dict[str, Suggested] = {}
    grade: Graded | None = None
    # Whether an earlier grade came from another version of the grader.
    regraded: bool = False
    # Names given at import, which override the trial's own.
    run: str | None = None
    task: str | None = None
    attempt: int | None = None
    supersedes: list[str] = []
    counted_elsewhere: Usage | None = None

    @property
    def outcome(self) -> Literal["pass", "fail"] | None:
        return None if self.grade is None or self.grade.passed is None else "pass" if self.grade.passed else "fail"


def attachments(events: Iterable[Event]) -> Attachments:
    found = Attachments()
    dated = [
        event for event in events if isinstance(event, Imported | Graded | Rerun | Replayed | Bisected | Suggested)
    ]
    for event in sorted(dated, key=lambda event: event.time or 0):
        if isinstance(event, Graded):
            found.regraded |= found.grade is not None and found.grade.grader_version != event.grader_version
            found.grade = event
        elif isinstance(event, Rerun):
            found.reruns.append(event)
        elif isinstance(event, Replayed):
            found.replays.append(event)
        elif isinstance(event, Bisected):
            found.bisections.append(event)
        elif isinstance(event, Suggested):
            found.suggestions.pop(event.model, None)
            found.suggestions[event.model] = event
        else:
            found.imports.append(event)
            found.run = event.run or found.run
            found.task = event.task or found.task
            found.attempt = found.attempt if event.attempt is None else event.attempt
            found.supersedes += event.supersedes
            found.counted_elsewhere = event.counted_elsewhere or found.counted_elsewhere
    return found
