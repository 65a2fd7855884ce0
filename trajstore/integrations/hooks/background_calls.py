"""Claude Code's background commands. Each stays an open call until word of its end comes."""

import os
import re
import time
from collections.abc import Iterator

from trajstore.integrations.hooks.memo import Memo
from trajstore.integrations.hooks.payload import Payload, head_and_tail
from trajstore_schemas.events import Result, ResultStatus

_NOTIFICATION = r"(?s)<task-notification>(.*?)</task-notification>"
_EXIT_CODE = r"exit code (-?\d{1,9})\)?\s*$"
_STOPPING_TOOLS = ("TaskStop", "KillShell", "KillBash")


def went_to_background(payload: Payload) -> str | None:
    """The task's id."""
    task = payload.tool_response.get("backgroundTaskId") if isinstance(payload.tool_response, dict) else None
    return str(task) if task else None


def announced_ends(memo: Memo, text: str) -> Iterator[Result]:
    for notification in re.findall(_NOTIFICATION, text):
        fields = dict(re.findall(r"(?s)<(task-id|output-file|status|summary)>(.*?)</\1>", notification))
        task, status, path = fields.get("task-id", ""), fields.get("status"), fields.get("output-file", "")
        if task not in memo.background or status not in ("completed", "failed", "killed", "stopped"):
            continue
        output = head_and_tail(path) if os.path.basename(path) == f"{task}.output" else None
        if status in ("killed", "stopped"):
            yield Result(memo.background[task], "cancel_confirmed", output or "", time=time.time())
            continue
        stated = re.search(_EXIT_CODE, fields.get("summary", ""))
        # With its output lost, a run that skipped everything would look like a silent pass.
        code = int(stated[1]) if stated and (output is not None or int(stated[1])) else None
        ending: ResultStatus = "unknown" if code is None else "error" if code else "ok"
        yield Result(memo.background[task], ending, output or "", code, time=time.time())


def ends_shown_by(memo: Memo, payload: Payload) -> Iterator[Result]:
    """By a tool that stopped a task, or by a stop's list of those that still run."""
    given = payload.tool_input if isinstance(payload.tool_input, dict) else {}
    if payload.hook_event_name == "PostToolUse" and payload.tool_name in _STOPPING_TOOLS:
        if call := memo.background.get(str(given.get("task_id") or given.get("shell_id"))):
            yield Result(call, "cancel_confirmed", time=time.time())
    elif payload.hook_event_name == "Stop" and isinstance(payload.background_tasks, list):
        listed = {task.get("id") for task in payload.background_tasks if isinstance(task, dict)}
        for task in memo.background.keys() - listed:
            yield Result(
                memo.background[task], "unknown", "[the command ended with an unknown result]", time=time.time()
            )
