"""What the hooks of one conversation tell each other. With it, no hook has to read the conversation from its start."""

import msgspec

from trajstore.integrations.hooks.frozen import HookSettings
from trajstore.recording.open_calls import SeenCalls
from trajstore_schemas.base import Usage


class WorktreeMemo(msgspec.Struct):
    seen: SeenCalls = msgspec.field(default_factory=SeenCalls)
    # The agents whose latest reply may make further calls. None is the main one.
    replying: list[str | None] = []
    # `Memo.prompt` when this trial last got one.
    prompt: int = 0
    # The stream's length when the last turn and this one began.
    turns: tuple[int, int] = (0, 0)
    # It had changes of this turn before its first snapshot.
    born_changed: bool = False


class TranscriptMemo(msgspec.Struct):
    # The file's size and the time when the last turn and this one began.
    turns: tuple[tuple[int, float], tuple[int, float]] = ((0, 0), (0, 0))
    # The usage of those two turns' replies, of all before them, the agent's own total, and other trials' share.
    recent: dict[str, Usage] = {}
    earlier: Usage | None = None
    stated: Usage | None = None
    elsewhere: Usage | None = None


class Memo(msgspec.Struct):
    # The agent's folder moves as it works, so the first hook settles the project.
    root: str
    # The repository's main worktree, which names the store. `root` may be removed on the way.
    project: str
    settings: HookSettings
    model: str | None = None
    # The transcript holds replies from before this trial.
    resumed: bool = False
    # The agent has been seen to announce the end of a reply.
    has_batches: bool = False
    # The hook at work. The next one finds it still set only if that one was killed.
    busy: str | None = None
    too_slow_to_hash: bool = False
    # The agent has said its last words, and nothing has come since.
    stopped: bool = False
    # The position of the user's latest prompt in the first trial.
    prompt: int = 0
    # By root: the worktrees that have a running trial.
    worktrees: dict[str, WorktreeMemo] = {}
    # The worktrees that the agent changed in the latest turn that changed any.
    worked_in: list[str] = []
    # For each subagent: the call that started it, and the worktree of its latest call.
    parents: dict[str, str] = {}
    whereabouts: dict[str, str] = {}
    # The call of each command that runs in the background, by the agent's id of that task.
    background: dict[str, str] = {}
    transcript: TranscriptMemo = msgspec.field(default_factory=TranscriptMemo)
