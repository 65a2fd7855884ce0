"""OpenHands events: actions and observations before version 1, and the SDK's typed events since."""

import ast
import re
from typing import Any

from trajstore.formats.builder.contract import Log
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.tool_output import TERMINAL, ToolOutput, read_command_output, read_edit_output
from trajstore.formats.builder.toolmap import actions_of
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_int,
    as_keyword,
    as_name,
    dig,
    first_of,
    objects,
    reasoning_in,
    text_of,
    usage_of,
)
from trajstore.formats.openhands.acp_calls import AcpCalls
from trajstore_schemas.actions import Action, Code, Delegate, Edit, Other, Read, Shell, Submit, Write
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, ResultStatus

# The kind that stands for an event whose file is damaged.
UNREADABLE = "unreadable"

_BOOKKEEPING_ACTIONS = ("null", "recall", "change_agent_state", "condensation", "condensation_request")
_READING_ACTIONS = ("read", "think", "browse", "browse_interactive", "task_tracking", "add_task", "modify_task")
_BOOKKEEPING_KINDS = ("ConversationStateUpdateEvent", "CondensationRequest", "TokenEvent", "LLMCompletionLogEvent")
_NOTICE_KINDS = ("Condensation", "CondensationSummaryEvent", "PauseEvent", "HookExecutionEvent")
_EDITOR_ARGUMENTS = ("command", "path", "file_text", "old_str", "new_str", "insert_line")
_EDITOR_CELL = re.compile(r"print\(file_editor\(\*\*(\{.*\})\)\)", re.DOTALL)


class EventReader:
    def __init__(self, log: Log, conversation: Conversation, usage_by_reply: dict[str, Usage | None]) -> None:
        self.log = log
        self.conversation = conversation
        self.usage_by_reply = usage_by_reply
        self.acp_calls = AcpCalls(conversation)
        self.error = ""
        self.cwd: str | None = None
        self.reply: tuple[Any, ...] = ()
        self.last_speaker = "agent"
        # The running totals that later versions put on the agent's actions.
        self.metrics: Json = {}

    def add(self, event: Json) -> None:
        self.metrics = as_dict(event.get("llm_metrics")) or self.metrics
        if "kind" in event:
            self._sdk_event(event)
        elif "action" in event:
            self._action(event)
        elif "observation" in event:
            self._observation(event)
        else:
            self.log.unknown_record("OpenHands event with no action or observation", event)

    def _decide(self, text: Any, reasoning: Any, reply: Any, response: Json, time: Any) -> None:
        """The calls of one reply are separate events that share its id."""
        reply = as_name(reply)
        usage = usage_of(response.get("usage")) or self.usage_by_reply.get(reply or "")
        # A relay can give every reply one id, but not one content.
        same = reply is not None and self.reply == (reply, response.get("choices"), usage)
        if not same or text_of(text):
            self.conversation.describe(model=response.get("model"))
            self.conversation.decide(text, reasoning, usage=None if same else usage, reply=reply, time=time)
        self.reply = (reply, response.get("choices"), usage)

    def _action(self, event: Json) -> None:
        conversation, kind, time = self.conversation, str(event["action"]), event.get("timestamp")
        arguments = as_dict(event.get("args")) or event
        source = as_keyword(event.get("source"))
        response = as_dict(dig(event, "tool_call_metadata", "model_response"))
        if kind in _BOOKKEEPING_ACTIONS:
            return
        if kind == "system":
            conversation.describe(agent=arguments.get("agent_class"))
            conversation.message("system", arguments.get("content"), time=time)
        elif kind == "message":
            # Early files name no source: the user speaks first, and after each message of the agent's.
            self.last_speaker = source or ("user" if self.last_speaker == "agent" else "agent")
            if self.last_speaker == "agent":
                self._decide(arguments.get("content"), "", response.get("id"), response, time)
            else:
                conversation.user(arguments.get("content"), time=time)
        else:
            self.last_speaker = "tool"
            within = source if source in ("user", "environment") else None
            if within is None:
                choice = next(iter(objects(response.get("choices"))), None)
                reasoning = reasoning_in(as_dict(dig(choice, "message")))
                self._decide(arguments.get("thought"), reasoning, response.get("id"), response, time)
            tool = "run" if kind == "run" else dig(event, "tool_call_metadata", "function_name") or kind
            conversation.call(event.get("id"), tool, *self._meaning(kind, arguments), within=within, time=time)

    def _meaning(self, kind: str, arguments: Json) -> tuple[Any, tuple[Action, ...]]:
        """The arguments worth keeping, and the actions."""
        path = as_name(arguments.get("path"))
        editor = _editor_cell(text_of(first_of(arguments, "translated_ipython_code", "code")))
        if kind == "edit" and arguments.get("command"):
            editor = {key: arguments[key] for key in _EDITOR_ARGUMENTS if arguments.get(key) is not None}
        if editor:
            return editor, actions_of("str_replace_editor", editor)
        if kind == "run":
            command = text_of(arguments.get("command"))
            kept = {"command": command, "is_input": arguments.get("is_input") or None}
            return kept, (Shell(command, as_name(arguments.get("cwd")) or self.cwd),)
        if kind == "run_ipython":
            return None, (Code(text_of(arguments.get("code"))),)
        if kind in ("write", "edit") and path:
            content = text_of(arguments.get("content"))
            whole = kind == "write" and arguments.get("end", -1) == -1 and not arguments.get("start")
            return None, (Write(path, content) if whole else Edit(path, new=content),)
        if kind in ("finish", "reject"):
            message = text_of(arguments.get("final_thought") or dig(arguments, "outputs", "content"))
            completed = kind == "finish" and str(arguments.get("task_completed")).lower() != "false"
            return {"task_completed": arguments.get("task_completed")}, (Submit(message, completed),)
        kept = {key: value for key, value in arguments.items() if key not in ("thought", "action")}
        if kind == "call_tool_mcp":
            return kept, actions_of(str(arguments.get("name")), as_dict(arguments.get("arguments")))
        return kept, (Read(path) if kind in _READING_ACTIONS else Delegate() if kind == "delegate" else Other(),)

    def _observation(self, event: Json) -> None:
        kind, time = event["observation"], event.get("timestamp")
        extras = as_dict(event.get("extras")) or event
        if kind == "agent_state_changed" and extras.get("agent_state") == "error":
            self.error = text_of(extras.get("reason")) or "the agent stopped with an error"
        if kind in ("null", "agent_state_changed", "recall"):
            return
        call = self.conversation.open_call(event.get("cause"))
        if call is None and kind in ("run", "run_ipython", "edit", "write"):
            self.conversation.answer(event.get("cause"), event.get("content"), time=time)
            return
        status: ResultStatus | None = "error" if kind == "error" else "refused" if kind == "user_rejected" else None
        self._answer(call, text_of(event.get("content")), extras, status, time)

    def _answer(self, call: Call | None, text: str, facts: Json, status: ResultStatus | None, time: Any) -> None:
        metadata = as_dict(facts.get("metadata"))
        self.cwd = as_name(metadata.get("working_dir")) or self.cwd
        exit_code = as_int(first_of(metadata | {k: v for k, v in facts.items() if v is not None}, "exit_code"))
        if call and exit_code == -1:
            # The suffix tells a command that is still running from one that the busy terminal did not take.
            said = read_command_output(text + text_of(metadata.get("suffix"))).status
            reading = (
                ToolOutput(text, "refused") if said == "refused" else ToolOutput(text, "timed_out", running=TERMINAL)
            )
            self.conversation.settle(call, reading, time)
        elif call and status == "error" and exit_code is None and call.is_command:
            self.conversation.answer(call, text, "timed_out" if "timed out" in text else "refused", time=time)
        elif call and any(isinstance(action, Read) for action in call.actions) and exit_code is None:
            self.conversation.answer(call, text, status or read_edit_output(text).status, time=time)
        elif call:
            self.conversation.answer(call, text, status, exit_code, time)
        else:
            self.conversation.message("harness", text, time=time)

    def _sdk_event(self, event: Json) -> None:
        conversation, kind, time = self.conversation, str(event["kind"]), event.get("timestamp")
        if kind == "SystemPromptEvent":
            conversation.message("system", event.get("system_prompt"), time=time)
        elif kind == "MessageEvent":
            message = as_dict(event.get("llm_message"))
            if message.get("role") == "assistant":
                self._decide(message.get("content"), reasoning_in(message), event.get("llm_response_id"), {}, time)
            else:
                conversation.message(
                    "user" if event.get("source") == "user" else "harness", message.get("content"), time=time
                )
        elif kind == "ActionEvent":
            self._decide(event.get("thought"), reasoning_in(event), event.get("llm_response_id"), {}, time)
            self._sdk_call(event)
        elif kind in ("ObservationEvent", "AgentErrorEvent", "UserRejectObservation"):
            facts = as_dict(event.get("observation"))
            text = text_of(first_of(facts | event, "content", "output", "error", "rejection_reason"))
            failed = kind == "AgentErrorEvent" or facts.get("is_error") or facts.get("error")
            status: ResultStatus | None = "refused" if kind == "UserRejectObservation" else "error" if failed else None
            if call := conversation.open_call(event.get("tool_call_id")):
                self._answer(call, text, facts, status, time)
            else:
                conversation.answer(event.get("tool_call_id"), text, time=time)
        elif kind == "ACPToolCallEvent":
            self.acp_calls.add(event)
        elif kind == UNREADABLE:
            conversation.gap("an event's file could not be read")
        elif kind == "ConversationErrorEvent":
            self.error = text_of(first_of(event, "detail", "code"))
        elif kind in _NOTICE_KINDS:
            conversation.notice(kind, first_of(event, "summary", "reason"))
        elif kind not in _BOOKKEEPING_KINDS:
            self.log.unknown_record(kind, event)

    def _sdk_call(self, event: Json) -> None:
        tool, action = str(event.get("tool_name")), as_dict(event.get("action"))
        arguments: Any = {key: value for key, value in action.items() if key != "kind" and value is not False}
        actions: tuple[Action, ...] | None = None
        if not action:
            # An invalid call, which was not run.
            arguments, actions = dig(event, "tool_call", "arguments"), (Read(),)
        elif tool in ("terminal", "execute_bash"):
            actions = (Shell(text_of(action.get("command")), self.cwd),)
        self.conversation.call(event.get("tool_call_id"), tool, arguments, actions, time=event.get("timestamp"))


def _editor_cell(code: str) -> Json:
    """Late 2024 versions ran the file editor as a notebook cell."""
    cell = _EDITOR_CELL.fullmatch(code.strip())
    try:
        return as_dict(ast.literal_eval(cell[1])) if cell else {}
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return {}
