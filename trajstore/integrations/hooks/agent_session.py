"""One conversation of an agent: which trials it is recorded in. It has one for each worktree that it works in."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property

import msgspec
from msgspec.structs import replace

from trajstore.base.system import FileLock, write_private
from trajstore.integrations.hooks.fault_log import OVERDUE, conversation_file, note_fault
from trajstore.integrations.hooks.frozen import frozen_settings, written_settings
from trajstore.integrations.hooks.memo import Memo, TranscriptMemo, WorktreeMemo
from trajstore.integrations.hooks.worktree_trial import WorktreeTrial
from trajstore.project.locating import project_root, store_of
from trajstore.project.worktrees import main_worktree, worktrees_of
from trajstore.recording.recorder import Recorder
from trajstore.store.database import Database
from trajstore.store.reading import has_ended
from trajstore_replay.log.hashing import session_trial_id
from trajstore_replay.text.secrets import Masker
from trajstore_schemas.base import Text
from trajstore_schemas.codec import decode
from trajstore_schemas.events import Call, Ended, Gap, Message, Result, Started

# Parallel hooks queue for their conversation. The store's lock is held by other programs, and only briefly.
_QUEUE_SECONDS = 20
_STORE_SECONDS = 4
# Claude Code writes this in the middle of a call, when the user allows that call for good.
_AGENTS_OWN = ("**/.claude/settings.local.json",)


class AgentSession:
    def __init__(self, agent: str, session: str, memo: Memo, cleanup: ExitStack) -> None:
        self.agent, self.session, self.memo = agent, session, memo
        self.over = False
        self._cleanup = cleanup
        self._masker = Masker(memo.settings.mask_patterns) if memo.settings.mask else None
        self._database: Database | None = None
        self._joined: dict[str, WorktreeTrial] = {}
        self._missed = self._read_missed()

    def running(self, root: str) -> WorktreeTrial | None:
        """The trial being recorded in a worktree, if there is one."""
        if root not in self._joined and os.path.exists(store_of(self.memo.project)):
            trial_id = self._outer_trial or self._open_part(self._name(root))[0]
            if self._store().head(trial_id) is not None:
                self._join(root, Recorder.join(self._store(), trial_id, self._masker, remember=True))
        return self._joined.get(root)

    def all_running(self) -> list[WorktreeTrial]:
        return list(filter(None, map(self.running, dict.fromkeys([self.memo.root, *self.memo.worktrees]))))

    def first_trial(self, goal: str = "") -> WorktreeTrial:
        """Of the worktree in which the conversation began. It gets every prompt."""
        return self.running(self.memo.root) or self._start(self.memo.root, goal, None)

    def trial(self, root: str, earlier_copy: str | None = None) -> WorktreeTrial:
        """The worktree's running trial or else a new one, with the user's latest prompt."""
        first, trial = self.first_trial(), self.running(root)
        if trial is first or (trial and trial.memo.prompt == self.memo.prompt):
            return trial or first
        said = decode(self._store().rows(first.recorder.trial_id, self.memo.prompt)[0][1])
        prompt = said if isinstance(said, Message) else Message("user", first.recorder.started.goal)
        if trial is None:
            trial = self._start(root, prompt.text, first.recorder.trial_id, earlier_copy)
        else:
            trial.recorder.record(prompt)
        trial.memo.prompt = self.memo.prompt
        return trial

    def worktree_roots(self) -> list[str]:
        """Those that the conversation can move between."""
        return [] if self._outer_trial else worktrees_of(self.memo.project)

    def has_seen(self, call_id: str) -> bool:
        self.first_trial()
        return any(call_id in each.seen.ids for each in self.memo.worktrees.values())

    def open_calls(self) -> dict[str, Call]:
        self.first_trial()
        return {name: begun.call for trial in self.all_running() for name, begun in trial.calls.open.items()}

    def finish(self, *results: Result) -> None:
        """Ends each call in every trial in which it is open."""
        for result in results:
            for trial in self.all_running():
                if result.call in trial.calls.open:
                    trial.calls.finish(result)
            self.memo.background = {task: call for task, call in self.memo.background.items() if call != result.call}

    def reply_over(self, agent: str | None) -> None:
        for each in self.memo.worktrees.values():
            each.replying = [other for other in each.replying if other != agent]

    def end(self, trial: WorktreeTrial, ended: Ended) -> None:
        if not self._outer_trial:
            trial.recorder.append(ended)
            trial.recorder.forget()
            del self._joined[trial.root], self.memo.worktrees[trial.root]

    def start_over(self) -> None:
        """The conversation was resumed: its transcript holds replies that are no part of the coming trial."""
        now = time.time()
        self.memo.resumed, self.memo.transcript = True, TranscriptMemo(((0, now), (0, now)))
        self.memo.background, self.memo.worked_in, self.memo.prompt = {}, [], 0

    def mark_gaps(self) -> None:
        """A hook that failed may have missed something in any of the trials."""
        if self._missed and (trials := self.all_running()):
            for trial in trials:
                trial.recorder.append(*(Gap(fault, time.time()) for fault in dict.fromkeys(self._missed)))
            self._missed = []
            os.unlink(conversation_file(self.agent, self.session, "missed"))

    @cached_property
    def _outer_trial(self) -> str | None:
        """An agent that `trajstore run` or `start` launched is recorded in their trial, and they end it."""
        trial_id = os.environ.get("TRAJSTORE_TRIAL")
        if not trial_id or not os.environ.get("TRAJSTORE_DB"):
            return None
        return trial_id if self._store().head(trial_id) and not has_ended(self._store(), trial_id) else None

    def _start(self, root: str, goal: Text, moved_from: str | None, earlier_copy: str | None = None) -> WorktreeTrial:
        from trajstore.recording.environment import this_environment

        if self._outer_trial:
            return self._join(root, Recorder.join(self._store(), self._outer_trial, self._masker, remember=True))
        trial_id, earlier = self._open_part(self._name(root))
        if earlier is not None and moved_from is None:
            self.start_over()
        policy = self.memo.settings.policy
        started = Started(
            run=self.agent,
            source="hook",
            session=self.session,
            continues=earlier or moved_from,
            goal=goal,
            agent=self.agent,
            model=self.memo.model,
            policy=replace(policy, ignore=(*_AGENTS_OWN, *policy.ignore)),
            workspace=root if self._can_hash(root) else None,
            environment=this_environment(),
            time=time.time(),
        )
        recorder = Recorder.start(
            self._store(), trial_id, started, self._masker, remember=True, earlier_copy=earlier_copy
        )
        if self.memo.resumed:
            from trajstore.integrations.hooks.resuming import carry_checks

            # The conversation may be resumed in a worktree that it had moved to.
            names = (self.session, f"{self.session} {root}")
            carry_checks(recorder, list(filter(None, (self._open_part(name)[1] for name in names))))
        self.memo.worktrees.pop(root, None)
        trial = self._join(root, recorder)
        self.mark_gaps()
        return trial

    def _join(self, root: str, recorder: Recorder) -> WorktreeTrial:
        self._joined[root] = WorktreeTrial(root, recorder, self.memo.worktrees.setdefault(root, WorktreeMemo()))
        return self._joined[root]

    def _name(self, root: str) -> str:
        return self.session if root == self.memo.root else f"{self.session} {root}"

    def _store(self) -> Database:
        if self._database is None:
            path = os.path.abspath(store_of(self.memo.project))
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            self._database = self._cleanup.enter_context(Database(path, create=True, timeout=_STORE_SECONDS))
        return self._database

    def _open_part(self, name: str) -> tuple[str, str | None]:
        """The id of the first part that has not ended, and of the one before it."""
        earlier, part = None, 0
        while has_ended(self._store(), trial_id := session_trial_id(self.agent, name, part)):
            earlier, part = trial_id, part + 1
        return trial_id, earlier

    def _can_hash(self, root: str) -> bool:
        """A home folder is no workspace, and a first snapshot that ran out of time would do so at every call."""
        home = os.path.join(os.path.realpath(os.path.expanduser("~")), "")
        if home.startswith(os.path.join(root, "")) and not os.path.exists(f"{root}/.git"):
            return False
        return os.path.isdir(root) and not self.memo.too_slow_to_hash

    def _read_missed(self) -> list[str]:
        with suppress(FileNotFoundError), open(conversation_file(self.agent, self.session, "missed"), "rb") as file:
            missed = file.read().decode(errors="replace").splitlines()
            self.memo.too_slow_to_hash |= any(OVERDUE in fault for fault in missed)
            return missed
        return []


@contextmanager
def open_conversation(agent: str, session: str, event: str, cwd: str | None) -> Iterator[AgentSession]:
    """One hook of a conversation works at a time."""
    memo_path, lock_path = (conversation_file(agent, session, ending) for ending in ("memo", "lock"))
    os.makedirs(os.path.dirname(lock_path), mode=0o700, exist_ok=True)
    with closing(FileLock(lock_path, _QUEUE_SECONDS)) as lock, lock, ExitStack() as cleanup:
        memo = _recall(memo_path) or _first_memo(project_root(cwd or os.getcwd()))
        if memo.busy:
            note_fault(agent, session, memo.busy, "it was stopped before it finished")
        memo.busy = event
        write_private(memo_path, msgspec.msgpack.encode(memo))
        conversation = AgentSession(agent, session, memo, cleanup)
        try:
            conversation.mark_gaps()
            yield conversation
        finally:
            memo.busy = None
            write_private(memo_path, msgspec.msgpack.encode(memo))
        if conversation.over:
            os.unlink(memo_path)
            os.unlink(lock_path)


def mark_gaps(agent: str, session: str) -> None:
    """Stores the conversation's faults now, in case no further hook comes."""
    if os.path.exists(conversation_file(agent, session, "memo")):
        with open_conversation(agent, session, "fault", None):
            pass


def _recall(path: str) -> Memo | None:
    with suppress(FileNotFoundError, ValueError), open(path, "rb") as file:
        return msgspec.msgpack.decode(file.read(), type=Memo)
    return None


def _first_memo(root: str) -> Memo:
    return Memo(root, main_worktree(root), frozen_settings(root) or written_settings(root))
