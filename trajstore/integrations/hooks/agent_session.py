"""One conversation of an agent: which trial it is recorded in, and what its hooks tell each other."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import msgspec
from msgspec.structs import replace

from trajstore.base.system import FileLock
from trajstore.integrations.hooks.fault_log import OVERDUE, conversation_file, note_fault, write_private
from trajstore.integrations.hooks.frozen import HookSettings, frozen_settings, written_settings
from trajstore.project.locating import project_root, store_of
from trajstore.recording.recorder import Recorder
from trajstore.store.database import Database
from trajstore_replay.log.hashing import session_trial_id
from trajstore_replay.text.secrets import Masker
from trajstore_schemas.events import Gap, Started

# Parallel hooks queue for their conversation. The store's lock is held by other programs, and only briefly.
_QUEUE_SECONDS = 20
_STORE_SECONDS = 4
# Claude Code writes this in the middle of a call, when the user allows that call for good.
_AGENTS_OWN = ("**/.claude/settings.local.json",)


class Memo(msgspec.Struct):
    """The agent's folder moves as it works, so the first hook settles the project."""

    root: str
    settings: HookSettings
    model: str | None = None
    # The transcript holds replies from before this trial.
    resumed: bool = False
    # The agent has been seen to announce the end of a reply.
    has_batches: bool = False
    # The agents whose latest reply may make further calls. None is the main one.
    replying: list[str | None] = []
    # The hook at work. The next one finds it still set only if that one was killed.
    busy: str | None = None


class AgentSession:
    def __init__(self, agent: str, session: str, memo: Memo, cleanup: ExitStack) -> None:
        self.agent, self.session, self.memo = agent, session, memo
        self.over = False
        self._cleanup = cleanup
        self._masker = Masker(memo.settings.mask_patterns) if memo.settings.mask else None
        self._database: Database | None = None

    def running(self) -> Recorder | None:
        """The trial being recorded, if there is one."""
        if not os.path.exists(store_of(self.memo.root)):
            return None
        trial_id = self.outer_trial() or self._open_part()[0]
        if self._store().head(trial_id) is None:
            return None
        return self._with_gaps(Recorder.join(self._store(), trial_id, self._masker, remember=True))

    def recorder(self, goal: str = "") -> tuple[Recorder, bool]:
        """The running trial or else a new one, and whether it is new."""
        if recorder := self.running():
            return recorder, False
        from trajstore.recording.environment import this_environment

        trial_id, earlier = self._open_part()
        self.memo.resumed |= earlier is not None
        policy = self.memo.settings.policy
        started = Started(
            run=self.agent,
            source="hook",
            session=self.session,
            continues=earlier,
            goal=goal,
            agent=self.agent,
            model=self.memo.model,
            policy=replace(policy, ignore=(*_AGENTS_OWN, *policy.ignore)),
            workspace=self.memo.root if self._can_hash() else None,
            environment=this_environment(),
            time=time.time(),
        )
        recorder = Recorder.start(self._store(), trial_id, started, self._masker, remember=True)
        if earlier is not None:
            from trajstore.integrations.hooks.resuming import carry_checks

            carry_checks(recorder, earlier)
        return self._with_gaps(recorder), True

    def outer_trial(self) -> str | None:
        """An agent that `trajstore run` or `start` launched is recorded in their trial, and they end it."""
        trial_id = os.environ.get("TRAJSTORE_TRIAL")
        if not trial_id or not os.environ.get("TRAJSTORE_DB"):
            return None
        return trial_id if self._store().head(trial_id) and not self._has_ended(trial_id) else None

    def _store(self) -> Database:
        if self._database is None:
            path = os.path.abspath(store_of(self.memo.root))
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            self._database = self._cleanup.enter_context(Database(path, create=True, timeout=_STORE_SECONDS))
        return self._database

    def _open_part(self) -> tuple[str, str | None]:
        """The id of the first part that has not ended, and of the one before it."""
        earlier, part = None, 0
        while self._has_ended(trial_id := session_trial_id(self.agent, self.session, part)):
            earlier, part = trial_id, part + 1
        return trial_id, earlier

    def _has_ended(self, trial_id: str) -> bool:
        head = self._store().head(trial_id)
        return head is not None and self._store().rows(trial_id, head[0] - 1)[0][1].startswith(b'{"kind":"ended"')

    def _can_hash(self) -> bool:
        """A home folder is no workspace, and a first snapshot that ran out of time would do so at every call."""
        home = os.path.join(os.path.realpath(os.path.expanduser("~")), "")
        if home.startswith(os.path.join(self.memo.root, "")) and not os.path.exists(f"{self.memo.root}/.git"):
            return False
        return os.path.isdir(self.memo.root) and not any(OVERDUE in fault for fault in self._missed())

    def _missed(self) -> list[str]:
        with suppress(FileNotFoundError), open(conversation_file(self.agent, self.session, "missed"), "rb") as file:
            return file.read().decode(errors="replace").splitlines()
        return []

    def _with_gaps(self, recorder: Recorder) -> Recorder:
        if missed := self._missed():
            recorder.append(*(Gap(fault, time.time()) for fault in dict.fromkeys(missed)))
            os.unlink(conversation_file(self.agent, self.session, "missed"))
        return recorder


@contextmanager
def open_conversation(agent: str, session: str, event: str, cwd: str | None) -> Iterator[AgentSession]:
    """One hook of a conversation works at a time."""
    memo_path, lock_path = (conversation_file(agent, session, ending) for ending in ("memo", "lock"))
    os.makedirs(os.path.dirname(lock_path), mode=0o700, exist_ok=True)
    with closing(FileLock(lock_path, _QUEUE_SECONDS)) as lock, lock, ExitStack() as cleanup:
        memo = _recall(memo_path) or _first_memo(project_root(cwd or os.getcwd()))
        if memo.busy:
            note_fault(agent, session, memo.busy, "it was ended before it was done")
        memo.busy = event
        write_private(memo_path, msgspec.msgpack.encode(memo))
        conversation = AgentSession(agent, session, memo, cleanup)
        try:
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
        with open_conversation(agent, session, "fault", None) as conversation:
            conversation.running()


def _recall(path: str) -> Memo | None:
    with suppress(FileNotFoundError, ValueError), open(path, "rb") as file:
        return msgspec.msgpack.decode(file.read(), type=Memo)
    return None


def _first_memo(root: str) -> Memo:
    return Memo(root, frozen_settings(root) or written_settings(root))
