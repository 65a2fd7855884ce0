"""Turns the lines of one Claude Code session into events."""

import re
from typing import Any

from msgspec.structs import replace

from trajstore.formats.builder.contract import Log
from trajstore.formats.builder.conversation import BY_USER, UNLISTED, Conversation
from trajstore.formats.builder.tool_output import ToolOutput
from trajstore.formats.builder.toolmap import actions_of
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_name,
    blocks_of,
    dig,
    first_of,
    objects,
    text_of,
    usage_of,
)
from trajstore.formats.claude_code.replies import replies_in
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.actions import Delegate, Read, Shell
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, Decision, ResultStatus, TrialEvent

_EXIT_CODE = deferred(r"(?:Error: )?Exit code (-?\d{1,9})\n?")
_REFUSED = deferred(
    r"<tool_use_error>|The user doesn't want to|Permission (?:to use|for this)|Claude requested permissions"
    r"|PreToolUse:|Hook PreToolUse|(?:This|The) .{0,200}(?:requires? approval|was blocked)"
)
_TIMED_OUT = deferred(r"Command timed out")
_IN_BACKGROUND = deferred(r"Command .{0,100}background.{0,20}ID: (\w+)")
_BACKGROUND_END = deferred(r"<status>(?:completed|failed)</status>\s*<exit_code>(-?\d{1,9})</exit_code>\s*")
_NOTIFIED = deferred(r"<task-id>(\w+)</task-id>.*?<summary>(.*?)</summary>", re.DOTALL)
_NOTIFIED_CODE = deferred(r"exit code (-?\d{1,9})\)?\s*\Z")
_TYPED_COMMAND = deferred(r"<bash-input>(.*)</bash-input>\s*", re.DOTALL)
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_PERSISTED = deferred(r"<persisted-output>\s*.*saved to: .*?([^/\\\n]+[/\\]tool-results[/\\][^/\\\n]+)")


class SessionReader:
    def __init__(self, log: Log, lines: list[Json]) -> None:
        self._log = log
        self._streamed = is_stream(lines)
        # A subagent's file without its parent is a trial of its own.
        self._has_main = not all(line.get("isSidechain") for line in lines)
        self._trial = Conversation("claude-code", agent="claude-code")
        self._seen_calls: set[tuple[int, str]] = set()
        # By call id: the background task whose output it asks for.
        self._polls: dict[str, str] = {}
        self._typed: Call | None = None
        self._linked = False
        self._cwd: str | None = None
        self._failure = ""
        # A subagent's key, by the uuid of each of its lines; then its name and the call that started it.
        self._chains: dict[str, str] = {}
        self._subagents: dict[str, tuple[str, str]] = {}
        self._delegations: list[tuple[str, Json]] = []

        lines = _without_repeats(lines)
        self._replies = replies_in(lines)
        self._trial.mark(None)
        for line in reversed(lines):
            self._trial.describe(session=line.get("sessionId") or line.get("session_id"))
            if "session" in self._trial.facts:
                break
        for line in lines:
            self._add(line)
            self._trial.mark(line.get("uuid") or id(line))
            self._linked |= bool(line.get("parentUuid"))

    def end(self, status: str | None, detail: Any, usage: Usage | None, last_words: Any = None) -> list[TrialEvent]:
        if status == "success" and not any(isinstance(event, Decision) for event in self._trial.events):
            self._trial.decide(last_words)
        # A stream that lacks its result line was killed.
        status = status or ("error" if self._failure else "unknown" if self._streamed else None)
        return self._trial.end(status, detail or self._failure, usage=usage)

    def _add(self, line: Json) -> None:
        trial = self._trial
        if "workspace" not in trial.facts and line.get("cwd"):
            version = line.get("version") or line.get("claude_code_version")
            trial.describe(workspace=line["cwd"], config={"agent_version": version})
        agent, parent = self._speaker(line)
        if line["type"] == "assistant":
            self._reply(line, agent, parent)
        elif line["type"] == "user":
            self._user(line, agent)
        elif line["type"] == "attachment":
            self._attachment(line, agent)
        elif line.get("subtype") == "init":
            trial.describe(model=line.get("model"))
        elif line.get("subtype") == "compact_boundary":
            trial.notice("compacted", time=line.get("timestamp"))
        elif line.get("subtype") in ("api_retry", "api_error"):
            trial.notice("retry", time=line.get("timestamp"))
        elif line.get("subtype") == "task_notification":
            self._task_ended(str(line.get("task_id")), text_of(line.get("summary")), line.get("timestamp"))

    def _speaker(self, line: Json) -> tuple[str | None, str | None]:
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
            unmatched: tuple[str, Json] = started_by or "", {}
            parent, given = next(matches, unmatched)
            kind = as_name(given.get("subagent_type")) or "subagent"
            self._subagents[key] = f"{kind}-{len(self._subagents) + 1}", parent
        return self._subagents[key]

    def _reply(self, line: Json, agent: str | None, parent: str | None) -> None:
        message, (reply, own_lines) = as_dict(line.get("message")), self._replies[id(line)]
        time = line.get("timestamp")
        if message.get("model") == "<synthetic>":
            self._trial.message("harness", message.get("content"), agent=agent, time=time)
            if agent is None and (line.get("isApiErrorMessage") or line.get("error")):
                self._failure = text_of(message.get("content"))
            return
        if line is own_lines[0]:
            self._failure = self._failure if agent else ""
            parts = [as_dict(part.get("message")) for part in own_lines]
            blocks = [block for part in parts for block in blocks_of(part.get("content"))]
            words = [block for at, block in enumerate(blocks) if block not in blocks[:at]]
            usage, model = self._usage(parts, own_lines[-1].get("costUSD")), message.get("model")
            self._trial.decide(words, usage=usage, agent=agent, parent=parent, model=model, reply=reply, time=time)
        for block in objects(message.get("content")):
            kind, key = str(block.get("type")), (id(own_lines), str(block.get("id")))
            if kind in ("tool_use", *_SERVER_CALLS) and key not in self._seen_calls:
                self._seen_calls.add(key)
                self._call(block, line, agent)
            elif kind.endswith("_tool_result"):
                self._trial.result(block.get("tool_use_id"), block.get("content"), time=time)

    def _usage(self, parts: list[Json], cost: Any) -> Usage | None:
        """Only the first versions wrote a reply's cost."""
        usage = next(filter(None, (usage_of(part.get("usage"), cost) for part in reversed(parts))), None)
        if usage and self._streamed:
            # A stream's per-message output counts are placeholders, and some providers leave all counts at 0.
            return replace(usage, tokens_out=None) if usage.tokens_in else None
        return usage

    def _call(self, block: Json, line: Json, agent: str | None) -> None:
        given = as_dict(block.get("input"))
        actions = actions_of(str(block.get("name")), given)
        if isinstance(actions[0], Shell) and (cwd := as_name(line.get("cwd"))):
            # The shell keeps its folder between calls, and each line says where it stands.
            if {cwd, self._cwd or cwd} != {self._trial.facts.get("workspace")}:
                actions = (replace(actions[0], cwd=cwd),)
            self._cwd = cwd
        # The provider runs its own tools away from the workspace.
        actions = (Read(),) if block["type"] == "server_tool_use" else actions
        within, time = UNLISTED if block["type"] in _SERVER_CALLS else None, line.get("timestamp")
        request = block.get("id"), block.get("name"), block.get("input")
        call = self._trial.call(*request, actions, agent=agent, within=within, time=time)
        if isinstance(actions[0], Delegate):
            self._delegations.append((call.id, given))
        elif task := as_name(first_of(given, "task_id", "bash_id")):
            self._polls[call.id] = task

    def _user(self, line: Json, agent: str | None) -> None:
        trial, time, blocks = self._trial, line.get("timestamp"), blocks_of(dig(line, "message", "content"))
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for block in results:
            self._result(block, line)
        text = text_of(blocks)
        self._notified(text, time)
        if any(map(line.get, ("isMeta", "isCompactSummary", "isSynthetic"))):
            trial.message("harness", text, agent=agent, time=time)
            return
        # Results of parallel calls fork the tree too, so only a prompt shows a rewind.
        if agent is None and not results and self._linked and "parentUuid" in line:
            trial.continue_from(line["parentUuid"] or line.get("logicalParentUuid"), time)
        if typed := _TYPED_COMMAND.fullmatch(text):
            self._typed = trial.call(None, "Bash", {"command": typed[1]}, within=BY_USER, time=time)
        elif self._typed and text.startswith("<bash-std"):
            trial.result(self._typed.id, re.sub(r"</?bash-std(?:out|err)>", "", text), "unknown", time=time)
            self._typed = None
        elif text:
            trial.user(text, agent=agent, time=time)

    def _attachment(self, line: Json, agent: str | None) -> None:
        """What arrives in the middle of a turn: the person's words, or the end of a background command."""
        attachment, time = as_dict(line.get("attachment")), line.get("timestamp")
        text = text_of(first_of(attachment, "prompt", "content", "text", "message"))
        self._notified(text, time)
        if task := as_name(first_of(attachment, "taskId", "task_id")):
            self._task_ended(task, text_of(attachment.get("summary")), time)
        if attachment.get("type") == "queued_command":
            self._trial.user(text, agent=agent, time=time)

    def _notified(self, text: str, time: Any) -> None:
        for notification in text.split("<task-notification>")[1:]:
            if task := _NOTIFIED.search(notification):
                self._task_ended(task[1], task[2], time)

    def _task_ended(self, task: str, summary: str, time: Any) -> None:
        if code := _NOTIFIED_CODE.search(summary):
            self._trial.process_ended(task, summary, int(code[1]), time)

    def _result(self, block: Json, line: Json) -> None:
        trial, time, output = self._trial, line.get("timestamp"), text_of(block.get("content"))
        call = trial.open_call(block.get("tool_use_id"))
        if call is None:
            trial.result(block.get("tool_use_id"), output, time=time)
            return
        report = as_dict(line.get("toolUseResult") or line.get("tool_use_result"))
        status, exit_code, output = ending_of(output, bool(block.get("is_error")), bool(report.get("interrupted")))
        if saved := _PERSISTED.match(output):
            if whole := self._log.follow(saved[1]):
                output = whole.text()
            else:
                self._log.warn("a long output is in a file that was not found, so only its preview was read")
        started = _IN_BACKGROUND.match(output)
        task = as_name(report.get("backgroundTaskId") or (started and started[1]))
        if task and status == "ok" and call.is_command:
            trial.settle(call, ToolOutput(output, "unknown", running=task), time)
            return
        trial.settle(call, ToolOutput(output, status, exit_code), time)
        if (task := self._polls.pop(call.id, None)) and (ended := _BACKGROUND_END.search(output)):
            trial.process_ended(task, output[ended.end() :], int(ended[1]), time)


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


def is_stream(lines: list[Json]) -> bool:
    return any("session_id" in line and "sessionId" not in line for line in lines)


def _without_repeats(lines: list[Json]) -> list[Json]:
    """Resuming a session can write its history into the file again."""
    first: dict[object, Json] = {}
    for line in lines:
        uuid = as_name(line.get("uuid"))
        earlier = first.setdefault(uuid or id(line), line)
        if earlier is not line and earlier.get("message") != line.get("message"):
            first[id(line)] = line
    return list(first.values())
