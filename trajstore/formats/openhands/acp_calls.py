"""The calls of another agent that OpenHands drives through the Agent Client Protocol."""

from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.toolmap import actions_of
from trajstore.formats.builder.values import Json, as_dict, first_of, objects, text_of
from trajstore_schemas.actions import Action, Other, Read

# By the protocol's kind of call, a tool that takes the same arguments.
_TOOLS = {"execute": "bash", "edit": "edit", "delete": "delete_file", "read": "read"}
_READING = ("search", "think", "fetch", "switch_mode")
_OUTPUT = ("aggregated_output", "formatted_output", "output", "stdout")


class AcpCalls:
    """A call is reported again each time that it changes, and its arguments can come late."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._reports: dict[str, Json] = {}

    def add(self, event: Json) -> None:
        conversation, call_id, time = self._conversation, str(event.get("tool_call_id")), event.get("timestamp")
        earlier = self._reports.get(call_id, {})
        report = self._reports[call_id] = earlier | {key: value for key, value in event.items() if value}
        if not earlier:
            conversation.decide(time=time)
            tool = report.get("tool_kind") or report.get("title")
            conversation.call(call_id, tool, report.get("raw_input"), _actions(report), time=time)
        if (call := conversation.open_call(call_id)) is None:
            return
        call = conversation.reinterpret(call, _actions(report))
        if report.get("status") in ("completed", "failed") or report.get("is_error"):
            raw = as_dict(report.get("raw_output"))
            shown = [block.get("content") for block in objects(report.get("content")) if "content" in block]
            output = first_of(raw, *_OUTPUT) or report.get("raw_output") or shown
            failed = report.get("status") == "failed" or report.get("is_error")
            exit_code = first_of(raw, "exit_code", "exitCode")
            conversation.answer(call, text_of(output), "error" if failed else "ok", exit_code, time)


def _actions(report: Json) -> tuple[Action, ...]:
    kind, arguments = str(report.get("tool_kind")), as_dict(report.get("raw_input"))
    if kind in _READING:
        return (Read(),)
    tool = "write" if kind == "edit" and "content" in arguments else _TOOLS.get(kind, "")
    actions = actions_of(tool, arguments)
    diffs = [block for block in objects(report.get("content")) if block.get("type") == "diff"]
    if actions == (Other(),) and diffs:
        # A diff with no old text is a new file.
        return actions_of("edit", {"edits": [diff | {"old": ""} for diff in diffs]})
    return actions
