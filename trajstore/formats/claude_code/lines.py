"""Turns the lines of one Claude Code session into events."""

import re
from collections import defaultdict
from typing import Any

from msgspec.structs import replace

from trajstore.formats.builder.contract import Log
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.toolmap import actions_of
from trajstore.formats.builder.values import as_dict, as_name, dig, objects, text_of, time_of, usage_of
from trajstore_schemas.actions import Delegate, Shell
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, Decision, Notice, Result, ResultStatus, TrialEvent

Line = dict[str, Any]

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\n?")
_REFUSED = re.compile(
    r"<tool_use_error>|The user doesn't want to|Permission (?:to use|for this)|Claude requested permissions"
    r"|PreToolUse:|Hook PreToolUse|(?:This|The) .{0,200}(?:requires? approval|was blocked)"
)
_TIMED_OUT = re.compile(r"Command timed out")
_IN_BACKGROUND = re.compile(r"Command .{0,100}background.{0,20}ID: (\w+)")
_BACKGROUND_END = re.compile(r"<status>(?:completed|failed)</status>\s*<exit_code>(-?\d{1,9})</exit_code>\s*")
_PERSISTED = re.compile(r"<persisted-output>\s*.*saved to: .*?([^/\\\n]+[/\\]tool-results[/\\][^/\\\n]+)")


class SessionReader:
    def __init__(self, log: Log, lines: list[Line]) -> None:
        self._log = log
        self._streamed = is_stream(lines)
        # A subagent's file without its parent is a trial of its own.
        self._has_main = not all(line.get("isSidechain") for line in lines)
        self._trial = Conversation("claude-code", agent="claude-code")
        self._open_calls: dict[tuple[str | None, str], tuple[Call, dict[str, Any]]] = {}
        self._seen_calls: set[tuple[object, str]] = set()
        self._decided: set[object] = set()
        self._background: dict[str, Result] = {}
        self._cwd: str | None = None
        self._failure = ""
        # A subagent's key, by the uuid of each of its lines; then its name and the call that started it.
        self._chains: dict[str, str] = {}
        self._subagents: dict[str, tuple[str, str]] = {}
        self._delegations: list[tuple[str, dict[str, Any]]] = []

        lines = _without_repeats(lines)
        self._replies: dict[object, list[Line]] = defaultdict(list)
        for line in lines:
            if line["type"] == "assistant":
                self._replies[_reply_key(line)].append(line)
        for line in reversed(lines):
            self._trial.describe(session=line.get("sessionId") or line.get("session_id"))
            if "session" in self._trial.facts:
                break
        for line in lines:
            self._add(line)

    def end(self, status: str | None, detail: Any, usage: Usage | None, last_words: Any = None) -> list[TrialEvent]:
        if status == "success" and not any(isinstance(event, Decision) for event in self._trial.events):
            self._trial.decide(last_words)
        # A stream that lacks its result line was killed.
        status = status or ("error" if self._failure else "unknown" if self._streamed else None)
        return self._trial.end(status, detail or self._failure, usage=usage)

    def _add(self, line: Line) -> None:
        trial = self._trial
        if "workspace" not in trial.facts and line.get("cwd"):
            version = line.get("version") or line.get("claude_code_version")
            trial.describe(workspace=line["cwd"], config={"agent_version": version})
        agent, parent = self._speaker(line)
        if line["type"] == "assistant":
            self._reply(line, agent, parent)
        elif line["type"] == "user":
            self._user(line, agent)
        elif line.get("subtype") == "init":
            trial.describe(model=line.get("model"))
        elif line.get("subtype") == "compact_boundary":
            trial.events.append(Notice("compacted", time=time_of(line.get("timestamp"))))
        elif line.get("subtype") in ("api_retry", "api_error"):
            trial.events.append(Notice("retry", time=time_of(line.get("timestamp"))))

    def _speaker(self, line: Line) -> tuple[str | None, str | None]:
        """The subagent's name and the id of the call that started it. Nones for the main agent."""
        started_by = as_name(line.get("parent_tool_use_id"))
        if not started_by and not (line.get("isSidechain") and self._has_main):
            return None, None
        uuid = str(line.get("uuid"))
        key = as_name(line.get("agentId")) or started_by or self._chains.get(str(line.get("parentUuid")), uuid)
        self._chains[uuid] = key
        if key not in self._subagents:
            if line["type"] not in ("user", "assistant"):
                return None, None
            prompt = text_of(dig(line, "message", "content"))
            taken = {parent for _, parent in self._subagents.values()}
            matches = (
                (call_id, given)
                for call_id, given in reversed(self._delegations)
                if (call_id == started_by if started_by else call_id not in taken and given.get("prompt") == prompt)
            )
            unmatched: tuple[str, dict[str, Any]] = started_by or "", {}
            parent, given = next(matches, unmatched)
            kind = as_name(given.get("subagent_type")) or "subagent"
            self._subagents[key] = f"{kind}-{len(self._subagents) + 1}", parent
        return self._subagents[key]

    def _reply(self, line: Line, agent: str | None, parent: str | None) -> None:
        message, key = as_dict(line.get("message")), _reply_key(line)
        time = line.get("timestamp")
        if message.get("model") == "<synthetic>":
            self._trial.message("harness", message.get("content"), agent=agent, time=time)
            if agent is None and (line.get("isApiErrorMessage") or line.get("error")):
                self._failure = text_of(message.get("content"))
            return
        if key not in self._decided:
            self._decided.add(key)
            self._failure = self._failure if agent else ""
            parts = [as_dict(part.get("message")) for part in self._replies[key]]
            blocks = [block for part in parts for block in _blocks(part.get("content"))]
            words = [block for at, block in enumerate(blocks) if block not in blocks[:at]]
            usage = self._usage(parts, self._replies[key][-1].get("costUSD"))
            self._trial.decide(
                words, usage=usage, agent=agent, parent=parent, model=message.get("model"), reply=message.get("id"),
                time=time,
            )  # fmt: skip
        for block in objects(message.get("content")):
            if block.get("type") == "tool_use" and (key, str(block.get("id"))) not in self._seen_calls:
                self._seen_calls.add((key, str(block.get("id"))))
                self._call(block, line, agent)

    def _usage(self, parts: list[dict[str, Any]], cost: Any) -> Usage | None:
        """Only the first versions wrote a reply's cost."""
        usage = next(filter(None, (usage_of(part.get("usage"), cost) for part in reversed(parts))), None)
        if usage and self._streamed:
            # A stream's per-message output counts are placeholders, and some providers leave all counts at 0.
            return replace(usage, tokens_out=None) if usage.tokens_in else None
        return usage

    def _call(self, block: dict[str, Any], line: Line, agent: str | None) -> None:
        given = as_dict(block.get("input"))
        actions = actions_of(str(block.get("name")), given)
        if isinstance(actions[0], Shell) and (cwd := as_name(line.get("cwd"))):
            # The shell keeps its folder between calls, and each line says where it stands.
            if {cwd, self._cwd or cwd} != {self._trial.facts.get("workspace")}:
                actions = (replace(actions[0], cwd=cwd),)
            self._cwd = cwd
        call = self._trial.call(
            block.get("id"), block.get("name"), block.get("input"), actions, agent=agent, time=line.get("timestamp")
        )
        self._open_calls[agent, call.id] = call, given
        if isinstance(actions[0], Delegate):
            self._delegations.append((call.id, given))

    def _user(self, line: Line, agent: str | None) -> None:
        blocks = _blocks(dig(line, "message", "content"))
        for block in blocks:
            if block.get("type") == "tool_result":
                self._result(block, line, agent)
        if any(map(line.get, ("isMeta", "isCompactSummary", "isSynthetic"))):
            self._trial.message("harness", blocks, agent=agent, time=line.get("timestamp"))
        elif text := text_of(blocks):
            self._trial.user(text, agent=agent, time=line.get("timestamp"))

    def _result(self, block: dict[str, Any], line: Line, agent: str | None) -> None:
        call_id, output = as_name(block.get("tool_use_id")) or "", text_of(block.get("content"))
        call, given = self._open_calls.pop((agent, call_id), (None, {}))
        shell = call is not None and isinstance(call.actions[0], Shell)
        report = as_dict(line.get("toolUseResult") or line.get("tool_use_result"))
        status, exit_code, output = ending_of(output, bool(block.get("is_error")), bool(report.get("interrupted")))
        if saved := _PERSISTED.match(output):
            if whole := self._log.follow(saved[1]):
                output = whole.text()
            else:
                self._log.warn("a long output lies in a file that was not found, so only its preview was read")
        time = time_of(line.get("timestamp"))
        result = Result(call_id, status, output, exit_code, time=time)

        if shell and status == "ok" and (started := _IN_BACKGROUND.match(output)):
            result = self._background[started[1]] = replace(result, status="unknown")
        self._trial.events.append(result)
        task = str(given.get("task_id") or given.get("bash_id"))
        if task in self._background and (ended := _BACKGROUND_END.search(output)):
            # The command's real end takes the place of the word that it had started.
            placeholder = self._background.pop(task)
            self._trial.events.remove(placeholder)
            self._trial.result(placeholder.call, output[ended.end() :], exit_code=int(ended[1]), time=time)


def ending_of(output: str, failed: bool, interrupted: bool) -> tuple[ResultStatus, int | None, str]:
    """No error does not prove exit status 0, so only a failure has a code."""
    stated = _EXIT_CODE.match(output) if failed else None
    if stated:
        output = output[stated.end() :]
    if failed and _TIMED_OUT.match(output):
        return "timed_out", None, output
    if interrupted or (failed and output.startswith("[Request interrupted")):
        return "cancel_confirmed", None, output
    if stated:
        return "error", int(stated[1]), output
    return ("refused" if _REFUSED.match(output) else "error") if failed else "ok", None, output


def is_stream(lines: list[Line]) -> bool:
    return any("session_id" in line and "sessionId" not in line for line in lines)


def _blocks(content: Any) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def _reply_key(line: Line) -> object:
    """One reply is split over several lines."""
    return as_name(dig(line, "message", "id")) or id(line)


def _without_repeats(lines: list[Line]) -> list[Line]:
    """Resuming a session can write its history into the file again."""
    first: dict[object, Line] = {}
    for line in lines:
        uuid = as_name(line.get("uuid"))
        earlier = first.setdefault(uuid or id(line), line)
        if earlier is not line and earlier.get("message") != line.get("message"):
            first[id(line)] = line
    return list(first.values())
