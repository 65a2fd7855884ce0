"""The builder that every format uses to make a trial's events."""

import json
import re
from collections.abc import Sequence
from typing import Any, Literal

from msgspec.structs import astuple, replace

from trajstore.formats.builder.pairing import INTERRUPTS, Pairing, process_input
from trajstore.formats.builder.toolmap import actions_of
from trajstore.formats.builder.values import (
    ANSWER_PARTS,
    CALL_PARTS,
    arguments_of,
    as_dict,
    as_int,
    as_name,
    reasoning_of,
    text_of,
    time_of,
    total_usage,
)
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.actions import Action, Other, Read, Shell, Submit
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, Decision, Ended, Message, Notice, Started, TrialEvent

Role = Literal["system", "user", "harness"]

# `Call.within` for a command that ran, but that the log does not list as a tool call.
UNLISTED = "message"
# `Call.within` for what the person did.
BY_USER = "user"
# Begins the id of a call that had none.
MADE_UP = "call-"

# How mini-swe-agent hands in its work, also in logs that were converted from its own.
_MINI_SUBMIT = deferred(r"(?:\A|&&|;)\s*echo [\"']?(?:COMPLETE_TASK_AND_SUBMIT|MINI_SWE_AGENT)_FINAL_OUTPUT")
# The kind of an editor tool's action already says these.
_EDITOR_VERBS = ("create", "str_replace", "view", "undo_edit")
_INJECTED = deferred(
    r"\s*(?:<(?:environment_context|hook_prompt|user_instructions|turn_aborted|skill|subagent_notification"
    r"|session_context|system-reminder|task-notification|local-command-\w+|command-name|bash-std\w+"
    r"|recommended_plugins|environment_details|qwen:[\w-]+)\b"
    r"|# AGENTS\.md instructions|\w+ hook feedback|\[Request interrupted)"
)


class Conversation(Pairing):
    """Collects one trial's events. Texts, names and times may be given as the log has them."""

    def __init__(self, source: str, **facts: Any) -> None:
        super().__init__(source)
        self.facts: dict[str, Any] = {"source": source}
        self._calls = 0
        self._decided = False
        # How many of the main agent's calls did more than read: so far, and at each record of a branching log.
        self._effects = 0
        self._effects_at: dict[str, int] = {}
        self.describe(**facts)

    def describe(self, **facts: Any) -> None:
        """Sets fields of `Started`. The first value given for a field stands."""
        for field, value in facts.items():
            value = _FACT_READERS.get(field, as_name)(value)
            if value not in (None, "", {}):
                self.facts.setdefault(field, value)

    def message(self, role: Role, content: Any, *, agent: str | None = None, time: Any = None) -> None:
        """The user's opening message becomes the goal, and is not stored again."""
        text = text_of(content)
        if role == "user" and agent is None and not self._decided:
            self.describe(goal=text, time=time)
            if text == self.facts.get("goal"):
                return
        if text:
            self.events.append(Message(role, text, agent, time_of(time)))

    def user(self, content: Any, *, agent: str | None = None, time: Any = None) -> None:
        """Harnesses send their own text in the user's name."""
        text = text_of(content)
        self.message("harness" if _INJECTED.match(text) else "user", text, agent=agent, time=time)

    def decide(
        self,
        content: Any = "",
        reasoning: Any = "",
        *,
        usage: Usage | None = None,
        agent: str | None = None,
        parent: str | None = None,
        model: Any = None,
        reply: Any = None,
        time: Any = None,
    ) -> None:
        """Opens a step. Without `reasoning`, it is looked for among the content's parts."""
        self._decided = True
        if isinstance(content, list) and (unread := _unread_call(content)):
            self.gap(f"a reply holds a part of type {unread}, which may be a call and was kept only as text")
        if parent is None:
            self.describe(model=model)
        # A trial's model is often named with its provider, and a reply's without.
        other_model = None if f"/{self.facts.get('model')}".endswith(f"/{model}") else as_name(model)
        thought = text_of(reasoning) or reasoning_of(content)
        self.events.append(
            Decision(text_of(content), thought, usage, agent, parent, other_model, as_name(reply), time_of(time))
        )

    def amend(self, text: str = "", reasoning: str = "", usage: Usage | None = None, reply: str | None = None) -> None:
        """Adds to the latest reply, for logs that write one in pieces."""
        for index in range(len(self.events) - 1, -1, -1):
            if isinstance(known := self.events[index], Decision):
                self.events[index] = replace(
                    known,
                    text="\n\n".join(filter(None, (str(known.text), text))),
                    reasoning="\n\n".join(filter(None, (str(known.reasoning), reasoning))),
                    usage=total_usage((known.usage, usage)),
                    reply=reply or known.reply,
                )
                return

    def call(
        self,
        call_id: Any,
        tool: Any,
        arguments: Any = None,
        actions: Sequence[Action] | None = None,
        *,
        agent: str | None = None,
        within: str | None = None,
        time: Any = None,
    ) -> Call:
        """A missing id is made up. Without `actions`, the tool's name decides them."""
        self._calls += 1
        name, given = as_name(tool) or "unknown", arguments_of(arguments)
        does = tuple(actions_of(name, given) if actions is None else actions)
        typed = process_input(name, as_dict(given))
        if typed:
            keys = typed[1]
            does = (Shell(keys, typed=True),) if keys.strip() and keys.strip() not in INTERRUPTS else (Read(),)
        elif _MINI_SUBMIT.search(text_of(as_dict(given).get("command"))):
            does = (*does, Submit())
        call_id = as_name(call_id) or f"{MADE_UP}{self._calls}"
        call = Call(call_id, name, does, _stored_arguments(given, does), agent, within, time_of(time))
        self._open(call, typed)
        self._effects += agent is None and not all(isinstance(action, Read | Submit) for action in does)
        return call

    def user_ran(self, command: Any, output: Any, exit_code: Any = None, time: Any = None) -> None:
        """A shell command that the person typed into the agent's prompt."""
        call = self.call(None, "bash", {"command": text_of(command)}, within=BY_USER, time=time)
        self.result(call.id, output, "unknown", exit_code, time)

    def notice(self, topic: str, detail: Any = "", usage: Usage | None = None, time: Any = None) -> None:
        """A fact that changes no verdict, such as "compacted" or "retry", with what it cost."""
        self.events.append(Notice(topic, text_of(detail), usage=usage, time=time_of(time)))

    def mark(self, record: Any) -> None:
        """Notes the place just after a record, which a log that branches may come back to."""
        self._effects_at[str(record)] = self._effects

    def continue_from(self, record: Any, time: Any = None) -> None:
        """The conversation goes on from a marked record. What lies between stays in the trial: it did happen."""
        if self._effects_at.get(str(record), self._effects) < self._effects:
            self.rewound(time)

    def rewound(self, time: Any = None) -> None:
        """Logs do not say whether a rewind restored the files, so it is an unknown write."""
        call = self.call(f"rewind-{self._calls}", "rewind", actions=(Other(),), within=BY_USER, time=time)
        self.result(call.id, "The conversation was rewound. Files may have been restored.", time=time)

    def end(
        self, status: Any = None, detail: Any = "", submission: Any = "", usage: Usage | None = None, time: Any = None
    ) -> list[TrialEvent]:
        """The whole trial. Its start and end times default to those of its events."""
        times = [moment for event in self.events if (moment := getattr(event, "time", None))]
        self.describe(time=min(times, default=None))
        end_time = time_of(time) or max(times, default=None)
        ended = Ended(as_name(status) or "ended", text_of(detail), text_of(submission), usage, end_time)
        return [Started(**self.facts), *self.events, ended]


def _unread_call(parts: list[Any]) -> str | None:
    kinds = (str(part.get("type") or next(iter(part), "")) for part in parts if isinstance(part, dict))
    unread = (kind for kind in kinds if kind not in CALL_PARTS and not kind.endswith(ANSWER_PARTS))
    return next((kind[:40] for kind in unread if re.search("(?i)tool|function|call", kind)), None)


def _stored_arguments(arguments: dict[str, Any] | str, actions: tuple[Action, ...]) -> str:
    held = [value for action in actions for value in astuple(action) if isinstance(value, str)]
    if isinstance(arguments, str):
        return "" if arguments in held else arguments
    if held and arguments.get("command") in _EDITOR_VERBS:
        held.append(arguments["command"])
    if all(value is None or value == "" or value in held for value in arguments.values()):
        return ""
    return json.dumps(arguments, ensure_ascii=False, sort_keys=True, default=str)


def _settings(value: Any) -> dict[str, Any]:
    return {key: item for key, item in sorted(as_dict(value).items()) if item not in (None, "", [], {})}


def _tags(value: Any) -> dict[str, str]:
    return {key: name for key, item in _settings(value).items() if (name := as_name(item))}


_FACT_READERS: dict[str, Any] = {
    "goal": text_of,
    "time": time_of,
    "attempt": as_int,
    "seed": as_int,
    "config": _settings,
    "tags": _tags,
}
