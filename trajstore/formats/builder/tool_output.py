"""Reads how a call ended from the wrapping that agent harnesses put around a tool's output."""

import re
from collections.abc import Callable
from typing import NamedTuple

from trajstore.formats.builder.values import as_dict, as_int, as_name, first_of, status_of, text_of
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.events import ResultStatus


class ToolOutput(NamedTuple):
    output: str
    # None: the text does not say.
    status: ResultStatus | None = None
    exit_code: int | None = None
    # Names the process, while it is still running.
    running: str | None = None


# The one terminal of an agent that has no process ids.
TERMINAL = "terminal"
# What SWE-agent answers in place of nothing, whatever the exit code.
NO_OUTPUT = "Your command ran successfully and did not produce any output."

_FOOTER_SIZE = 2000
_NUMBER = r"(-?\d{1,10})"
_CODEX_HEADER = deferred(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID:|Wall time:))?"
    r"((?:(?:Chunk ID|Wall time|Exit code|Process|Original token count|Total output lines)\b.*\n)+)Output:\n?"
)
_RETURNCODE = deferred(rf"\s*(?:<exception>(.*?)</exception>\s*)?<returncode>{_NUMBER}</returncode>\s*", re.DOTALL)
_CLINE_HEADER = rf"Command (?:executed successfully \(|failed with )exit code {_NUMBER}\)?\.(?:\nOutput:\n)?"
_LEADING_CODE = deferred(rf"(?:(?:Error: )?Exit code|\(exit code) {_NUMBER}(?:\) ?|\n|$)|{_CLINE_HEADER}")
# Copilot's, then that of Pi, OpenClaw and Cline.
_TRAILING_CODE = deferred(
    rf"(?:\A|\n)(?:<(?:exited|shellId: \S+ completed) with exit code {_NUMBER}>"
    rf"|[(\[]?Command exited with code {_NUMBER}[)\]]?)\s*\Z"
)
_OPENHANDS_FOOTER = deferred(
    rf"\[(?:The command completed|Command (?:-?\d+ )?finished) with exit code {_NUMBER}[^\]\n]*\]"
    r"(?:\s*\[[^\n]*\])*\s*$"
)
_GEMINI_FOOTER = deferred(
    r"^(?:Error: \(none\)\n)?((?:(?:Exit Code|Signal|Background PIDs|Process Group PGID): .*\n?)+)\s*\Z", re.MULTILINE
)
_UNTRUSTED = deferred(r"\s*(Output too large\.[^\n]*\n)?<untrusted_context>\n?(.*?)\n?</untrusted_context>", re.DOTALL)
_IN_BACKGROUND = deferred(
    r"Command (?:(?:is )?running in|moved to)(?: the)? background|Background (?:shell|command) started"
    r"|Command (?:is )?still running"
)
_STILL_RUNNING = deferred(r"^<command (?:started in [\w ]*)?with (?:shell|session)Id: ([^\s>]+)", re.MULTILINE)
_CANCELLED = deferred(
    r"\ACommand was cancelled by user|(?:\A|\n\n)Command aborted\s*\Z|_metadata>\s*User aborted the command"
)
_TIMED_OUT = deferred(
    r"\A\s*(?:Exit code \d+\n)?(?:[Cc]ommand timed out|Command was automatically cancelled|The last command <command>)"
    r"|EXECUTION TIMED OUT|' was cancelled because it took more than|\[The command timed out after"
    r"|\n\nCommand timed out after \d+ seconds\s*\Z|\ACommand execution timed out"
    r"|_metadata>\s*\w+ tool terminated command after exceeding timeout"
)
_NO_NEW_OUTPUT = deferred(r"\[The command has no new output after [^\]]*\]")
_NOT_RUN = deferred(
    r"\s*(?:The user doesn't want to (?:proceed|take)|Permission to use .* denied|exec command rejected|patch rejected"
    r"|Operation '.*' is not supported by this environment|Your bash command contained syntax errors"
    r"|\[Operation Cancelled\]|<tool_use_error>|failed to parse function arguments|Tool '.*' not found"
    r"|The user (?:denied this operation|rejected permission|has specified a rule which prevents)"
    r"|Command was cancelled by user before it could start|Command is not allowed"
    r"|(?:ERROR: )?Cannot execute multiple commands at once)"
    r"|(?s:.*)\[Your command \"(?s:.{0,2000}?)\" is NOT executed"
)
_EDIT_REJECTED = deferred(
    r"\s*(?:OBSERVATION:\s*|EXECUTION RESULT of \[\w+\]:\s*)?"
    r"(?:error\b|failed to\b|invalid\b|usage:|<tool_use_error>|No replacement was performed|No edit history"
    r"|Your proposed edit has introduced|Your edit was not applied|File already exists|No file open"
    r"|Parameter `\w+` is required|The path .* (?:does not exist|is not an absolute path|is a directory)"
    r"|Ran into .* while trying to|Unrecognized command|apply_patch verification failed|String to replace not found"
    r"|The tool execution failed with"
    r"|File has not been read yet|Warning: File .* already exists|\[?Your changes have NOT been applied)",
    re.IGNORECASE,
)


def read_command_output(text: str, source: str = "", tool: str = "") -> ToolOutput:
    """The output of a shell command, without its wrapping. `source` is the log's format."""
    text = without_untrusted_tags(text)
    clean = text.replace("\r\n", "\n")
    for read in _OWN_WRAPPINGS.get((source, tool), _WRAPPINGS):
        if reading := read(clean):
            return reading
    if _TIMED_OUT.search(clean):
        return ToolOutput(text, "timed_out")
    if _NO_NEW_OUTPUT.search(clean):
        return ToolOutput(text, "timed_out", running=TERMINAL)
    if process := _STILL_RUNNING.search(clean, max(0, len(clean) - _FOOTER_SIZE)):
        return ToolOutput(text, "unknown", running=process[1])
    if _IN_BACKGROUND.match(clean):
        return ToolOutput(text, "unknown")
    if _NOT_RUN.match(clean):
        return ToolOutput(text, "refused")
    return ToolOutput(text, "cancel_confirmed" if _CANCELLED.search(clean) else None)


def without_untrusted_tags(text: str) -> str:
    """Gemini CLI puts a tool's whole answer between these, exit code and all."""
    tagged = _UNTRUSTED.match(text)
    if not tagged:
        return text
    # A hook can add text after the tags. It goes first, so that the footer stays last.
    return "\n".join(filter(None, (text[tagged.end() :].strip(), (tagged[1] or "").strip(), tagged[2])))


def read_edit_output(text: str) -> ToolOutput:
    """Many editors reject an edit in words alone."""
    if reading := _codex_header(text) or _json_wrapping(text):
        return reading
    if _EDIT_REJECTED.match(text):
        return ToolOutput(text, "error")
    if text.startswith("Traceback (most recent call last)"):
        # The editor crashed, before or after it wrote.
        return ToolOutput(text, "unknown")
    return ToolOutput(text, "refused" if _NOT_RUN.match(text) else None)


def ended_with(output: str, exit_code: int | None, exception: str = "") -> ToolOutput:
    """Harnesses write -1 for a command that gave them no exit code."""
    if exit_code != -1:
        return ToolOutput(output, None if exit_code is None else status_of(exit_code), exit_code)
    timed_out = "timed out" in exception or _TIMED_OUT.search(output)
    return ToolOutput("\n".join(filter(None, (output, exception))), "timed_out" if timed_out else "unknown")


def _codex_header(text: str) -> ToolOutput | None:
    header = _CODEX_HEADER.match(text)
    if not header:
        return None
    output = text[header.end() :]
    if session := re.search(r"^Process running with session ID (\S+)", header[1], re.MULTILINE):
        return ToolOutput(output, running=session[1])
    code = re.search(rf"^(?:Exit code:|Process exited with code) {_NUMBER}", header[1], re.MULTILINE)
    return _unless_timed_out(ended_with(output, int(code[1]) if code else None))


def _json_wrapping(text: str) -> ToolOutput | None:
    wrapping = as_dict(text)
    code = as_int(first_of(as_dict(wrapping.get("metadata")) | wrapping, "returncode", "exit_code", "exitCode"))
    streams = [text_of(wrapping[key]) for key in _STREAMS if key in wrapping]
    if code is None or not streams:
        return None
    exception = as_name(wrapping.get("exception_info")) or ""
    # mini-swe-agent says this of every command in the turn that submits, whether it ran or not.
    if exception == "action was not executed":
        return ToolOutput("", "unknown")
    return _unless_timed_out(ended_with("\n".join(filter(None, streams)), code, exception))


def _returncode_tags(text: str) -> ToolOutput | None:
    tags = _RETURNCODE.match(text)
    if not tags:
        return None
    if tags[1] == "action was not executed":
        return ToolOutput("", "unknown")
    output = text[tags.end() :].rstrip().removeprefix("<output>\n").removesuffix("</output>")
    return ended_with(output, int(tags[2]), tags[1] or "")


def _leading_code(text: str) -> ToolOutput | None:
    code = _LEADING_CODE.match(text)
    if not code:
        return None
    reading = _unless_timed_out(ended_with(text[code.end() :], int(code[1] or code[2])))
    # Either could be the command's own words. A success at the top does not outweigh a footer.
    footers = (read(text) for read in _FOOTERS if reading.status == "ok")
    return next((footer for footer in footers if footer and footer.status != "ok"), reading)


def _cline_header(text: str) -> ToolOutput | None:
    code = re.match(_CLINE_HEADER, text)
    return _unless_timed_out(ended_with(text[code.end() :], int(code[1]))) if code else None


def _trailing_code(text: str) -> ToolOutput | None:
    code = _TRAILING_CODE.search(text, max(0, len(text) - _FOOTER_SIZE))
    return ended_with(text[: code.start()].rstrip("\n"), int(code[1] or code[2])) if code else None


def _openhands_footer(text: str) -> ToolOutput | None:
    footer = _OPENHANDS_FOOTER.search(text, max(0, len(text) - _FOOTER_SIZE))
    if not footer:
        return None
    if footer[1] == "-1":
        return ToolOutput(text, "timed_out", running=TERMINAL)
    return ended_with(text[: footer.start()].rstrip("\n"), int(footer[1]))


def _gemini_footer(text: str) -> ToolOutput | None:
    footer = _GEMINI_FOOTER.search(text, max(0, len(text) - _FOOTER_SIZE))
    if not footer:
        return None
    fields = dict(line.split(": ", 1) for line in footer[1].splitlines())
    if "Exit Code" not in fields and "Process Group PGID" not in fields:
        return None
    # The echoed command is not output.
    output = re.sub(r"\A(?:Command: .*?\nDirectory: [^\n]*\n)?Output: ", "", text[: footer.start()], flags=re.DOTALL)
    output = "" if output.strip() == "(empty)" else output
    # Later versions leave out an exit code of 0.
    exit_code = as_int(fields.get("Exit Code", 0))
    if exit_code is None or (not exit_code and fields.get("Signal", "0").strip() not in ("0", "(none)")):
        return ToolOutput(output, "unknown")
    return ended_with(output, exit_code)


def _unless_timed_out(reading: ToolOutput) -> ToolOutput:
    return (
        ToolOutput(reading.output, "timed_out") if reading.exit_code and _TIMED_OUT.match(reading.output) else reading
    )


_STREAMS = ("output", "output_head", "output_tail", "stdout", "stderr")
_FOOTERS = (_openhands_footer, _gemini_footer, _trailing_code)
_WRAPPINGS: tuple[Callable[[str], ToolOutput | None], ...] = (
    _codex_header,
    _json_wrapping,
    _returncode_tags,
    _leading_code,
    *_FOOTERS,
)
# An agent's built-in shell has one wrapping. Anything that looks like another is the command's own output.
_OWN_WRAPPINGS = {
    ("pi", "bash"): (_trailing_code,),
    ("cline", "run_commands"): (_trailing_code,),
    ("cline", "execute_command"): (_cline_header, _trailing_code),
    **{("copilot", tool): (_trailing_code,) for tool in ("bash", "read_bash", "write_bash", "powershell")},
}
