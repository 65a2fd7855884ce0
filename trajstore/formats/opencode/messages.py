"""Turns OpenCode's messages into events. Version 1 has `{info, parts}`, and version 2 flat messages with `content`."""

from collections.abc import Callable

from trajstore.formats.builder.contract import Log, ParsedTrial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_float,
    as_int,
    as_keyword,
    as_name,
    dig,
    first_of,
    objects,
    sum_of,
    text_of,
    time_of,
    total_usage,
    usage_beside_cache,
)
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, Decision

_NAME = "opencode"
_READ_PARTS = ("text", "reasoning", "tool", "step-start", "step-finish")
_BOOKKEEPING_PARTS = ("snapshot", "patch", "agent", "retry", "compaction", "file", "subtask")
_BOOKKEEPING_MESSAGES = ("idle", "agent-switched", "model-switched", "location-switched")


class SessionReader:
    def __init__(self, log: Log, info: Json, child: Callable[[str], Json | None]) -> None:
        """`child` finds a subagent's session by its id."""
        self._log, self._info, self._child = log, info, child
        self._children = {str(info.get("id"))}
        self._error: Json = {}
        self._conversation = Conversation(
            _NAME,
            agent=_NAME,
            session=info.get("id"),
            workspace=info.get("directory") or dig(info, "location", "directory"),
            config={"agent_version": info.get("version")},
            time=dig(info, "time", "created"),
        )

    def trial(self, messages: list[Json]) -> ParsedTrial:
        conversation = self._conversation
        self._add(messages, None, None)
        if self._info.get("revert"):
            conversation.rewound()
        counted = total_usage(event.usage for event in conversation.events if isinstance(event, Decision))
        if (stated := _usage(self._info)) and counted and (stated.tokens_in or 0) > (counted.tokens_in or 0):
            self._log.warn("the session's token total exceeds the sum over its replies; the sum was used")
        status = "interrupted" if "abort" in str(first_of(self._error, "name", "type")).lower() else "error"
        detail = dig(self._error, "data", "message") or self._error.get("message")
        return ParsedTrial(conversation.end(status if self._error else None, detail))

    def _add(self, messages: list[Json], agent: str | None, parent: str | None) -> None:
        conversation = self._conversation
        for message in messages:
            info = as_dict(message.get("info")) or message
            parts = objects(first_of(message, "parts", "content"))
            role, time = as_keyword(first_of(info, "role", "type")), dig(info, "time", "created")
            for part in parts:
                if part.get("type") not in (*_READ_PARTS, *_BOOKKEEPING_PARTS):
                    self._log.unknown_record(f"part {part.get('type')}", part)
            if role == "compaction" or (role == "assistant" and info.get("summary") is True):
                conversation.notice(
                    "compacted", info.get("summary") if not parts else _words(parts, "text"), _usage(info), time
                )
            elif role == "assistant":
                conversation.describe(workspace=dig(info, "path", "cwd"))
                self._reply(info, parts, agent, parent)
                self._error = as_dict(info.get("error")) if agent is None else self._error
            elif role == "user":
                conversation.user(
                    info.get("text") or _words([one for one in parts if not one.get("synthetic")], "text"),
                    agent=agent,
                    time=time,
                )
                conversation.message(
                    "harness", _words([one for one in parts if one.get("synthetic")], "text"), agent=agent, time=time
                )
            elif role == "shell":
                conversation.user_ran(info.get("command"), info.get("output"), info.get("exit"), time)
            elif role in ("system", "synthetic"):
                conversation.message("harness", info.get("text"), agent=agent, time=time)
            elif role not in _BOOKKEEPING_MESSAGES:
                self._log.unknown_record(f"message {role}", message)

    def _reply(self, info: Json, parts: list[Json], agent: str | None, parent: str | None) -> None:
        """In early versions one message holds a whole turn. `step-finish` parts otherwise repeat its usage."""
        steps = _steps(parts, ends_in_words="tool" not in str(info.get("finish", "")))
        finishes = [part for part in parts if part.get("type") == "step-finish"]
        by_step = len(finishes) > 1 or _usage(info) is None
        model = info.get("modelID") or dig(info, "model", "id")
        for number, step in enumerate(steps):
            own = total_usage(_usage(part) for part in step if part.get("type") == "step-finish")
            usage = own if by_step else None if number else _usage(info)
            text, reasoning, tools = (
                _words(step, "text"),
                _words(step, "reasoning"),
                [p for p in step if p.get("type") == "tool"],
            )
            time = next(filter(None, map(_start, step if number else ())), dig(info, "time", "created"))
            if info.get("error") and not (text or reasoning or tools):
                self._conversation.notice("retry", dig(info, "error", "data", "message"), usage, time)
                continue
            reply = None if number else info.get("id")
            self._conversation.decide(
                text, reasoning, usage=usage, agent=agent, parent=parent, model=model, reply=reply, time=time
            )
            self._tools(tools, agent)

    def _tools(self, parts: list[Json], agent: str | None) -> None:
        """A part holds both call and result. Their times tell calls that overlapped from calls made in turn."""
        running: list[tuple[Call, Json]] = []
        for part in sorted(parts, key=lambda part: _start(part) or float("inf")):
            start = _start(part)
            for call, earlier in sorted(running, key=lambda pair: _end(pair[1]) or 0):
                if (_end(earlier) or 0) <= (start or float("inf")):
                    running.remove((call, earlier))
                    self._result(call, earlier)
            request = first_of(part, "callID", "id"), first_of(part, "tool", "name"), dig(part, "state", "input")
            running.append((self._conversation.call(*request, agent=agent, time=start), part))
        for call, part in sorted(running, key=lambda pair: _end(pair[1]) or 0):
            self._result(call, part)

    def _result(self, call: Call, part: Json) -> None:
        state = as_dict(part.get("state"))
        facts = as_dict(state.get("metadata")) | as_dict(state.get("structured"))
        session = as_name(first_of(facts, "sessionId", "sessionID"))
        if session and session not in self._children and (child := self._child(session)):
            self._children.add(session)
            name = f"{dig(state, 'input', 'subagent_type') or 'subagent'}-{len(self._children) - 1}"
            self._add(objects(child["messages"]), name, call.id)
        output = text_of(first_of(state, "output", "content"))
        if state.get("status") == "completed":
            timed_out = facts.get("timeout") is True
            self._conversation.answer(
                call, output, "timed_out" if timed_out else None, as_int(facts.get("exit")), _end(part)
            )
        elif state.get("status") == "error":
            error = text_of(dig(state, "error", "message") or state.get("error"))
            aborted = error.startswith("Tool execution aborted")
            text = "\n".join(filter(None, (error.removeprefix("Error: "), output)))
            self._conversation.answer(call, text, "cancel_confirmed" if aborted else "error", time=_end(part))


def _steps(parts: list[Json], ends_in_words: bool) -> list[list[Json]]:
    steps: list[list[Json]] = [[]]
    for part in parts:
        called = any(one.get("type") == "tool" for one in steps[-1])
        finished = any(one.get("type") == "step-finish" for one in steps[-1])
        marked = any(one.get("type") == "step-start" for one in steps[-1])
        if (part.get("type") == "step-start" and finished) or (
            part.get("type") == "text" and called and ends_in_words and not marked
        ):
            steps.append([])
        steps[-1].append(part)
    return steps


def _words(parts: list[Json], kind: str) -> str:
    return "\n".join(filter(None, (text_of(part.get("text")) for part in parts if part.get("type") == kind)))


def _start(part: Json) -> float | None:
    return time_of(first_of(_times(part), "start", "ran", "created"))


def _end(part: Json) -> float | None:
    return time_of(first_of(_times(part), "end", "completed"))


def _times(part: Json) -> Json:
    return as_dict(dig(part, "state", "time") or part.get("time"))


def _usage(holder: Json) -> Usage | None:
    """A cost of 0 is written for subscriptions and unknown prices, so it is no cost."""
    tokens = as_dict(holder.get("tokens"))
    cached, written = dig(tokens, "cache", "read"), dig(tokens, "cache", "write")
    fresh, out = tokens.get("input"), tokens.get("output")
    # Only some versions leave the reasoning out of `output`, and the total shows it.
    if tokens.get("total") and as_int(tokens["total"]) == sum_of(fresh, cached, written, out, tokens.get("reasoning")):
        out = sum_of(out, tokens.get("reasoning"))
    return usage_beside_cache(fresh, out, cached, written, as_float(holder.get("cost")) or None)
