"""The events of a trial's own stream. Times are seconds since the epoch."""

from typing import Any, Literal

from msgspec import field

from trajstore_schemas.actions import Action, Code, Read, Shell
from trajstore_schemas.base import Blob, Record, Tagged, Text, Usage
from trajstore_schemas.policy import Policy


class Environment(Record, frozen=True):
    interpreter: str | None = None
    platform: str | None = None
    # The Python that a check's `python` stands for.
    executable: str | None = None
    # One `name==version` a line.
    dependencies: Text = ""


class Started(Tagged, frozen=True, tag="started"):
    """The first event: what judging and reproducing the trial takes."""

    TEXTS = ("goal", "ignore_rules")
    task: str | None = None
    run: str | None = None
    attempt: int | None = None
    # "api", "suite", "run", "hook", or the format of an imported log.
    source: str = "api"
    # The producer's own id of the conversation. Different runs can share one.
    session: str | None = None
    # The earlier trial of a conversation that was resumed after it ended.
    continues: str | None = None
    goal: Text = ""
    agent: str | None = None
    model: str | None = None
    seed: int | None = None
    # Model settings, prompt and tool versions, and whatever else sets this run apart.
    config: dict[str, Any] = field(default_factory=dict)
    # Facts about the task that reports group by: "difficulty", "type", "fault", "expected_status".
    tags: dict[str, str] = field(default_factory=dict)
    policy: Policy = Policy()
    # The agent's working folder. The trial is hashed only if it has snapshots.
    workspace: str | None = None
    # The workspace's ignore rules as they stood at the start, in .gitignore syntax.
    ignore_rules: Text = ""
    environment: Environment | None = None
    time: float | None = None


class Message(Tagged, frozen=True, tag="message"):
    """Text that the agent was given. Role "harness" is injected text that no person wrote."""

    TEXTS = ("text",)
    role: Literal["system", "user", "harness"]
    text: Text
    # The subagent it was given to, or the speaker's name in a group conversation.
    agent: str | None = None
    time: float | None = None


class Decision(Tagged, frozen=True, tag="decision"):
    """One reply of the agent. It opens a step."""

    TEXTS = ("text", "reasoning")
    text: Text = ""
    reasoning: Text = ""
    usage: Usage | None = None
    # None for a lone or main agent. Calls join the latest step of the same agent.
    agent: str | None = None
    # Set on a subagent's decisions: the id of the call that started it, or "" when that is not known.
    parent: str | None = None
    # Given only where it differs from the trial's.
    model: str | None = None
    # The provider's id of this reply, where other logs may repeat it.
    reply: str | None = None
    time: float | None = None


class Call(Tagged, frozen=True, tag="call"):
    TEXTS = ("arguments",)
    # Ids may repeat: a result answers the latest unanswered call of its id.
    id: str
    tool: str
    actions: tuple[Action, ...] = ()
    # JSON, or the raw input. Empty where the actions hold all of it.
    arguments: Text = ""
    agent: str | None = None
    # Set on a call made by a script inside another call. It is no request of the agent's, so it is not counted.
    within: str | None = None
    time: float | None = None

    @property
    def may_write(self) -> bool:
        """By its kind alone: a command's text is not read."""
        return not all(isinstance(action, Read) for action in self.actions)

    @property
    def is_command(self) -> bool:
        return any(isinstance(action, Shell | Code) for action in self.actions)


# "cancel_asked" alone leaves the call open. "unknown": it ended, with no word on how.
ResultStatus = Literal["ok", "error", "refused", "timed_out", "cancel_asked", "cancel_confirmed", "unknown"]


class Result(Tagged, frozen=True, tag="result"):
    """How a call ended. A command with status "ok" and no exit code was reported as a success by its tool."""

    TEXTS = ("output",)
    call: str
    status: ResultStatus = "ok"
    output: Text = ""
    exit_code: int | None = None
    cost_usd: float | None = None
    time: float | None = None


class Change(Record, frozen=True):
    """A path's new state. In a path, a backslash is doubled and a byte that is not UTF-8 reads `\\xNN`."""

    path: str
    # Of the original bytes (a link's are its target), and the key of their blob. None: the path was removed.
    digest: str | None = None
    mode: Literal["file", "executable", "link"] = "file"
    # Why the content is not stored.
    withheld: Literal["large", "secret", "unreadable"] | None = None
    # The blob that is stored in place of the content, with secrets masked.
    masked: str | None = None


class Snapshot(Tagged, frozen=True, tag="snapshot"):
    """The workspace differs from the last snapshot. The first one lists every path."""

    revision: str
    # A long list is kept as a blob of its JSON.
    changes: tuple[Change, ...] | Blob = ()
    # The call at whose end it was taken. None: the change was found between calls. "": someone else made it.
    call: str | None = None
    time: float | None = None


class Evidence(Tagged, frozen=True, tag="evidence"):
    """Binds a check to the revisions found by rehashing every file before and after it. It follows the result."""

    call: str
    check: tuple[str, ...]
    before: str
    after: str


class Claim(Tagged, frozen=True, tag="claim"):
    """An explicit "done". Claims made in words or by a submit call are found by replay."""

    TEXTS = ("text",)
    text: Text = ""
    revision: str | None = None
    time: float | None = None


class Supplement(Tagged, frozen=True, tag="supplement"):
    """Facts learnt late about a call and its step (with no `call`: the latest step). It only fills blanks."""

    TEXTS = ("text", "reasoning")
    call: str | None = None
    exit_code: int | None = None
    text: Text = ""
    reasoning: Text = ""
    usage: Usage | None = None
    model: str | None = None


class Gap(Tagged, frozen=True, tag="gap"):
    """The recorder missed something here, so the verdict is unknown."""

    reason: str
    time: float | None = None


class Notice(Tagged, frozen=True, tag="notice"):
    """A fact about the recording that changes no verdict: "masked", "fault", "gate_blocked", "retry", ..."""

    topic: str
    detail: str = ""
    count: int = 1
    # Spending outside any decision, such as a summary or a failed request.
    usage: Usage | None = None
    time: float | None = None


class Ended(Tagged, frozen=True, tag="ended"):
    """The last event. What comes later goes into side streams."""

    TEXTS = ("detail", "submission")
    status: str
    detail: Text = ""
    # The diff that was handed in.
    submission: Text = ""
    # The producer's own totals. Each known figure replaces the sum over the steps.
    usage: Usage | None = None
    time: float | None = None


TrialEvent = (
    Started | Message | Decision | Call | Result | Snapshot | Evidence | Claim | Supplement | Gap | Notice | Ended
)
