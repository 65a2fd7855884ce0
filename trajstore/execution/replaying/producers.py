"""How each agent's shell and editor behave. Only what a log's actions leave open is stated here."""

import re
from typing import Literal

from msgspec import Struct

from trajstore_replay.log.state import TrialState


class Producer(Struct, frozen=True):
    # What its shell keeps between calls. "folder": only while that lies in the workspace.
    shell_keeps: Literal["nothing", "folder", "everything"] = "nothing"
    # What its editor tries when the text to replace is not there as it is. "blanks" and "inner_lines" compare
    # stripped lines; the second leaves the last line end in place. "indentation" also indents the new text.
    tolerates: Literal["nothing", "quotes", "outer_blanks", "blanks", "inner_lines", "indentation"] = "nothing"
    # Of several matches it takes the first after its last edit, where others refuse.
    takes_first: bool = False
    expands_tabs: bool = False
    # It writes a file back with LF line ends, as Python's text mode does.
    drops_carriage_returns: bool = False
    # One CRLF in a file gives all its lines one, and an edit neither adds nor removes the last line end.
    evens_line_ends: bool = False
    # Writing over a file keeps its byte order mark.
    keeps_bom: bool = False
    # Replacing a passage with nothing also deletes the line end after it.
    deletes_line_end: bool = False


_CLAUDE_CODE = Producer("folder", "quotes", keeps_bom=True, deletes_line_end=True)
_OPENHANDS = Producer("everything", "outer_blanks", drops_carriage_returns=True)
_SWE_AGENT = Producer("everything", expands_tabs=True, drops_carriage_returns=True)
_TERMINAL = Producer("everything", "blanks")

# By the name of the agent or of the format. The first that matches applies.
_BY_NAME = {
    r"mini.?swe|codex|^amp\b|^(?:api|suite|run)$": Producer(),
    r"claude.?code": _CLAUDE_CODE,
    r"openhands|codeact": _OPENHANDS,
    r"swe.?(?:agent|smith)": _SWE_AGENT,
    r"gemini.?cli": Producer(tolerates="indentation", evens_line_ends=True),
    r"qwen.?code": Producer(tolerates="indentation", deletes_line_end=True),
    r"opencode": Producer(tolerates="inner_lines"),
    r"^pi\b|openclaw": Producer(tolerates="blanks"),
    r"cline": Producer(tolerates="blanks", takes_first=True),
    r"terminus|cursor|copilot": _TERMINAL,
}
# For logs that do not name their producer, such as chat lists and traces.
_BY_TOOL = {
    "Bash": _CLAUDE_CODE,
    "execute_bash": _OPENHANDS,
    "file_editor": _OPENHANDS,
    "str_replace_editor": _SWE_AGENT,
    "str_replace_based_edit_tool": _SWE_AGENT,
    "bash_session": _SWE_AGENT,
    "text_editor": Producer(expands_tabs=True, drops_carriage_returns=True),
    "bash_command": _TERMINAL,
    "terminal": _TERMINAL,
}


def producer_of(trial: TrialState) -> Producer:
    for name in (trial.started.agent or "", trial.started.source):
        for pattern, producer in _BY_NAME.items():
            if re.search(pattern, name.lower()):
                return producer
    tools = {call.call.tool for call in trial.calls}
    return next((producer for tool, producer in _BY_TOOL.items() if tool in tools), Producer(tolerates="blanks"))
