"""Which changes in a folder are someone else's work. It takes positive evidence; in doubt they are the agent's."""

import os
from collections.abc import Iterator, Sequence
from functools import cache

from msgspec import Struct

from trajstore.recording.open_calls import OpenCalls
from trajstore.recording.recorder import Recorder, start_of
from trajstore.store.reading import Blobs, has_ended, latest_of_others
from trajstore.workspace.scanning import name_on_disk
from trajstore_schemas.actions import Delete, Edit, Shell, Write
from trajstore_schemas.events import Call, Change, Result, Snapshot

_RECENT_EVENTS = 1000


class _TheirCall(Struct):
    call: Call
    # What its snapshot gives as its own work.
    changes: set[tuple[str, str | None]] = set()
    ended: bool = False


def outside_changes(calls: OpenCalls, changes: Sequence[Change]) -> set[str]:
    recorder = calls.recorder
    root = recorder.started.workspace or ""
    own = [begun.call for begun in calls.open.values() if begun.call.may_write]
    unasked = [change for change in changes if not any(_edits(call, root, change.path) for call in own)]
    if not unasked or (own and all(map(_only_edits, own))):
        return {change.path for change in unasked}
    blobs = Blobs(recorder.database)
    own_text = "\n".join(_command(call, blobs) for call in own)
    own_start = max((call.time or 0 for call in own), default=0)
    outside = set()
    for theirs in _their_calls(recorder, own_start or float("inf")):
        # A call that lay within ours saw the change happen in a narrower span.
        is_closer, their_text = (theirs.call.time or 0) >= own_start, _command(theirs.call, blobs)
        for change in unasked:
            if (change.path, change.digest) in theirs.changes:
                name = os.path.basename(change.path)
                if is_closer or _only_edits(theirs.call) or (name in their_text and name not in own_text):
                    outside.add(change.path)
            elif not theirs.ended and _edits(theirs.call, root, change.path):
                outside.add(change.path)
    return outside


def _their_calls(recorder: Recorder, since: float) -> Iterator[_TheirCall]:
    """The latest calls of other conversations in the same folder. Of those that have ended, only the calls `since`."""
    calls: dict[tuple[str, str | None], _TheirCall] = {}
    for trial_id, event in latest_of_others(recorder.database, recorder.trial_id, _RECENT_EVENTS):
        if isinstance(event, Call) and event.may_write:
            calls[trial_id, event.id] = _TheirCall(event)
        elif isinstance(event, Result | Snapshot) and (theirs := calls.get((trial_id, event.call))):
            if isinstance(event, Result):
                theirs.ended = True
            elif isinstance(event.changes, tuple):
                theirs.changes.update((change.path, change.digest) for change in event.changes)

    @cache
    def is_beside(trial_id: str, is_recent: bool) -> bool:
        database = recorder.database
        same = start_of(database, trial_id).workspace == recorder.started.workspace
        return same and (is_recent or not has_ended(database, trial_id))

    for (trial_id, _), each in calls.items():
        if (each.changes or not each.ended) and is_beside(trial_id, (each.call.time or 0) >= since):
            yield each


def _only_edits(call: Call) -> bool:
    return all(isinstance(action, Write | Edit | Delete) for action in call.actions)


def _edits(call: Call, root: str, path: str) -> bool:
    """Whether a file tool names the path. A relative name may start from any folder."""
    place = os.path.join(root, name_on_disk(path)).casefold()
    return any(
        os.path.realpath(os.path.join(root, os.path.expanduser(action.path))).casefold() == place
        or place.endswith("/" + os.path.normpath(action.path).rpartition("../")[2].casefold())
        for action in call.actions
        if isinstance(action, Write | Edit | Delete)
    )


def _command(call: Call, blobs: Blobs) -> str:
    texts = (action.command for action in call.actions if isinstance(action, Shell))
    return "\n".join(text if isinstance(text, str) else blobs(text.blob).decode(errors="replace") for text in texts)
