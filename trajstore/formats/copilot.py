"""The `events.jsonl` of GitHub Copilot's command line and SDK, and its `--output-format json`."""

from collections.abc import Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import BY_USER, Conversation
from trajstore.formats.builder.tool_output import read_command_output
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_int,
    as_name,
    dig,
    first_of,
    objects,
    sessions_in,
    text_of,
    total_usage,
    usage_from,
    usage_under,
)
from trajstore_schemas.actions import Read
from trajstore_schemas.base import Usage

_NAME = "copilot"
_TELLING = ("session.start", "user.message", "assistant.message", "tool.execution_complete")
# Events of these families describe the client, or repeat the messages and calls.
_FAMILIES = frozenset(
    """session assistant hook permission subagent skill mcp model command commands user_input elicitation
    exit_plan_mode external_tool pending_messages tool_search capabilities sampling ui workflow""".split()  # noqa: SIM905
)
_PROGRESS = ("tool.execution_progress", "tool.execution_partial_result", "tool.shell_output")
_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_DENIED = ("denied", "rejected")


def detect(log: Log) -> bool:
    return any(event.get("type") in _TELLING and isinstance(event.get("data"), dict) for event in log.head)


def read(log: Log) -> Iterator[ParsedTrial]:
    sessions = sessions_in(
        log.records(), lambda event: dig(event, "data", "sessionId") if event.get("type") == "session.start" else None
    )
    return each_trial(sessions, lambda events: _Session(log).trial(events))


class _Session:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.conversation = Conversation(_NAME, agent=_NAME)
        self.status: str | None = None
        self.error = self.reasoning = ""
        self.model: Any = None
        # By the subagent's id, and by the id of the call that started it: its name and that call.
        self.subagents: dict[str, tuple[str, str]] = {}
        # The totals that shutdowns gave, and the output tokens of the replies before and since the last one.
        self.total: Usage | None = None
        self.written_before = self.written_since = 0

    def trial(self, events: list[Json]) -> ParsedTrial:
        for event in events:
            self._add(event, str(event.get("type")), as_dict(event.get("data")), event.get("timestamp"))
        if self.total and self.written_since:
            self.log.warn("the session has not shut down since its last replies, whose input tokens are not known")
        return ParsedTrial(
            self.conversation.end(
                self.status, self.error, usage=self.total and total_usage([self.total, Usage(None, self.written_since)])
            )
        )

    def _add(self, event: Json, kind: str, data: Json, time: Any) -> None:
        conversation = self.conversation
        if kind == "subagent.started":
            named = f"{data.get('agentName') or 'subagent'}-{len(set(self.subagents.values())) + 1}"
            for key in filter(None, map(as_name, (event.get("agentId"), data.get("toolCallId")))):
                self.subagents[key] = named, str(data.get("toolCallId"))
        agent, parent = self._speaker(event, data)
        if kind == "session.start":
            version = {"agent_version": data.get("copilotVersion")}
            conversation.describe(
                session=data.get("sessionId"), workspace=dig(data, "context", "cwd"), config=version, time=time
            )
        if kind in ("session.start", "session.model_change", "session.auto_mode_resolved") and agent is None:
            self.model = first_of(data, "selectedModel", "newModel", "chosenModel")
        elif kind == "assistant.message":
            self._reply(data, agent, parent, time)
        elif kind == "assistant.reasoning":
            self.reasoning = text_of(data.get("content"))
        elif kind == "user.message" and data.get("source") in (None, "user"):
            conversation.user(data.get("content"), agent=agent, time=time)
        elif kind in ("user.message", "system.message", "system.notification"):
            conversation.message(
                "system" if kind == "system.message" else "harness", data.get("content"), agent=agent, time=time
            )
            if (exit_code := as_int(dig(data, "kind", "exitCode"))) is not None:
                conversation.process_ended(str(dig(data, "kind", "shellId")), "", exit_code, time)
        elif kind in ("tool.execution_start", "tool.user_requested"):
            if not conversation.open_call(data.get("toolCallId")):
                within = BY_USER if kind == "tool.user_requested" else None
                request = data.get("toolCallId"), data.get("toolName"), data.get("arguments")
                conversation.call(*request, agent=agent, within=within, time=time)
        elif kind == "tool.execution_complete":
            self._result(data, time)
        elif kind == "session.shutdown":
            self._shutdown(data)
        elif kind in ("session.error", "abort") and agent is None:
            self.status = "interrupted" if kind == "abort" else "error"
            self.error = text_of(first_of(data, "message", "reason"))
        elif kind == "result" and "exitCode" in event:
            conversation.describe(session=event.get("sessionId"))
            self.status = self.status or ("error" if event["exitCode"] else None)
        elif kind == "session.compaction_complete":
            conversation.notice("compacted", data.get("summaryContent"), time=time)
        elif kind == "session.snapshot_rewind":
            conversation.rewound(time)
        elif kind.partition(".")[0] not in _FAMILIES and kind not in _PROGRESS:
            self.log.unknown_record(kind, event)

    def _speaker(self, event: Json, data: Json) -> tuple[str | None, str | None]:
        key = as_name(event.get("agentId") or data.get("parentToolCallId"))
        return self.subagents.get(key, (f"subagent-{key}", key)) if key else (None, None)

    def _reply(self, data: Json, agent: str | None, parent: str | None, time: Any) -> None:
        if agent is None:
            self.status, self.error = None, ""
        self.written_since += as_int(data.get("outputTokens")) or 0
        self.conversation.decide(
            data.get("content"),
            data.get("reasoningText") or self.reasoning,
            usage=usage_from(None, data.get("outputTokens")),
            agent=agent,
            parent=parent,
            model=data.get("model") or (None if self.model == "auto" else self.model),
            time=time,
        )
        self.reasoning = ""
        for request in objects(data.get("toolRequests")):
            call = request.get("toolCallId"), request.get("name"), request.get("arguments")
            # `sql` keeps the task list, in the session's own database.
            self.conversation.call(*call, [Read()] if request.get("name") == "sql" else None, agent=agent, time=time)

    def _result(self, data: Json, time: Any) -> None:
        conversation, call_id = self.conversation, data.get("toolCallId")
        text = text_of(dig(data, "result", "content") or dig(data, "error", "message") or data.get("error"))
        call = conversation.open_call(call_id)
        if data.get("success") is False:
            conversation.answer(
                call_id, text, "refused" if dig(data, "error", "code") in _DENIED else "error", time=time
            )
        elif call and call.is_command and read_command_output(text, _NAME, call.tool).status is None:
            # `success` is true whatever the exit code.
            conversation.answer(call, text, exit_code=dig(data, "shellExecution", "exitCode"), time=time)
        else:
            conversation.answer(call_id, text, time=time)

    def _shutdown(self, data: Json) -> None:
        """Only this gives the input tokens. Its output count shows whether it covers earlier resumes too."""
        models = as_dict(data.get("modelMetrics")).values()
        if total := total_usage(usage_under(dig(model, "usage"), *_COUNTS) for model in models):
            cumulative = (total.tokens_out or 0) >= self.written_before + self.written_since
            self.total = total if cumulative else total_usage([self.total, total])
            self.written_before, self.written_since = self.written_before + self.written_since, 0


FORMAT = Format(_NAME, detect, read)
