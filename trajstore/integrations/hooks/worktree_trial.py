"""A conversation's trial in one worktree."""

import os
from functools import partial

from trajstore.integrations.hooks.memo import WorktreeMemo
from trajstore.integrations.hooks.outside_changes import outside_changes
from trajstore.recording.open_calls import OpenCalls
from trajstore.recording.recorder import Recorder
from trajstore.store.packing import pack
from trajstore_schemas.codec import Event, decode, decode_all
from trajstore_schemas.events import Decision, Notice, Snapshot, Supplement


class WorktreeTrial:
    def __init__(self, root: str, recorder: Recorder, memo: WorktreeMemo) -> None:
        self.root, self.recorder, self.memo = root, recorder, memo
        self.calls = OpenCalls(recorder)
        self.calls.catch_up(memo.seen)
        memo.seen = self.calls.seen
        self.is_removed = False
        if recorder.started.source == "hook":
            recorder.outside = partial(outside_changes, self.calls)
            # Removing a worktree puts finished work away. It deletes none.
            self.is_removed = not os.path.isdir(root)
            if self.is_removed:
                recorder.stop_looking()

    def has_just_said(self, words: Decision) -> bool:
        events = reversed(self.last_two_turns())
        last = next((event for event in events if not isinstance(event, Supplement | Notice | Snapshot)), None)
        stored = decode(pack([self.recorder.masked(words)]).bodies[0])
        assert isinstance(stored, Decision)
        return isinstance(last, Decision) and (last.agent, last.text) == (stored.agent, stored.text)

    def this_turn(self) -> list[Event]:
        return self._since(self.memo.turns[1])

    def last_two_turns(self) -> list[Event]:
        return self._since(self.memo.turns[0])

    def end_turn(self) -> None:
        length = (self.recorder.database.head(self.recorder.trial_id) or (0,))[0]
        self.memo.turns, self.memo.born_changed = (self.memo.turns[1], length), False

    def _since(self, start: int) -> list[Event]:
        return decode_all([body for _, body, _ in self.recorder.database.rows(self.recorder.trial_id, max(start, 1))])
