"""What well-known tools do, by their names and arguments. Importers, hooks and the recorder share this."""

import posixpath
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from trajstore_schemas.actions import Action, Code, Delegate, Delete, Edit, Other, Read, Shell, Submit, Undo, Write

Arguments = Mapping[str, Any]
Actions = tuple[Action, ...]

_PATH = (
    "file_path",
    "path",
    "filePath",
    "notebook_path",
    "absolute_path",
    "target_file",
    "filename",
    "file",
    "target_notebook",
)
_CONTENT = ("content", "file_text", "fileText", "contents", "text")
_OLD = ("old_string", "old_str", "oldString", "old_text", "oldText", "old", "search")
_NEW = ("new_string", "new_str", "newString", "new_text", "newText", "new", "replace", "new_source", "insert_text")
_SHELLS = ("sh", "bash", "zsh", "dash")
# Stands for arguments that are raw text and no object.
_RAW = "input"
# Task lists, schedulers' listings and reads of a browser, under any agent's or MCP server's name for them.
_READS_ONLY = (
    r"(?:(?:read|write|update|manage|get|list)todos?(?:list)?|todos?(?:read|write|list|update)?"
    r"|(?:list|get)(?:tasks?|crons?|schedules?|scheduledtasks|agents|pages|pagetext|consolemessages|networkrequests)"
    r"|(?:task|cron|schedule|session|agent|job)s?(?:list|get|status|history)|tracker(?:create|update|get|list)tasks?"
    r"|browser(?:navigate(?:back)?|snapshot|(?:take)?screenshot|get(?:state|content)|(?:list)?tabs|switchtab|closetab"
    r"|close|scroll|goback|click|hover|type|presskey|resize|waitfor|consolemessages|networkrequests)"
    r"|read(?:page|consolemessages|networkrequests)|navigatepage|take(?:snapshot|screenshot))"
)
_SEARCH_REPLACE = r"(?ms)^[-<]{3,} SEARCH>?\n(?::start_line:\d+\n-+\n)?(.*?)^={3,}\n(.*?)^[+>]{3,} REPLACE"


def actions_of(tool: str, arguments: Mapping[str, Any] | str) -> tuple[Action, ...]:
    """A tool or arguments that are not understood give `Other`."""
    given = {_RAW: arguments} if isinstance(arguments, str) else arguments
    read = _READERS.get(_plain(tool.removeprefix("functions.")))
    if read is None and re.fullmatch(_READS_ONLY, _plain(tool.rpartition("__")[2])) and not _text(given, *_PATH):
        read = _read
    return (read(given) if read else ()) or (Other(),)


def _plain(name: str) -> str:
    return name.strip(" .").lower().replace("_", "").replace("-", "")


def _text(arguments: Arguments, *keys: str) -> str | None:
    for key in keys:
        if isinstance(value := arguments.get(key), str):
            return value
    return None


def _is_true(value: Any) -> bool:
    return str(value).lower() == "true"


def _shell(arguments: Arguments) -> Actions:
    command = _text(arguments, "command", "cmd", "script", _RAW)
    argv = arguments.get("command", arguments.get("cmd"))
    cwd = _text(arguments, "workdir", "cwd", "dir_path", "directory", "working_directory", "workingDirectory") or None
    if isinstance(argv, list) and argv and all(isinstance(word, str) for word in argv):
        if argv[0] == "apply_patch" and len(argv) == 2:
            return _patch({_RAW: argv[1], "workdir": cwd})
        wrapped = len(argv) == 3 and argv[0].rpartition("/")[2] in _SHELLS and argv[1] in ("-c", "-lc")
        command = argv[2] if wrapped else shlex.join(argv)
    if command is None:
        return ()
    if command.startswith("apply_patch") and command.rstrip().count("*** End Patch\n") == 1:
        *_, after = command.rstrip().partition("*** End Patch\n")
        if after.isidentifier():
            return _patch({_RAW: command, "workdir": cwd})
    return (Shell(command, cwd, typed=_is_true(arguments.get("is_input"))),)


def _exec(arguments: Arguments) -> Actions:
    """OpenClaw's shell. Codex's tool of this name takes a script as raw text."""
    return _shell(arguments) if "command" in arguments else ()


def _keystrokes(arguments: Arguments) -> Actions:
    """Sending no keys only waits for more output."""
    keys = _text(arguments, "keystrokes", "chars", _RAW)
    return (Shell(keys, typed=True),) if keys else (Read(),)


def _python(arguments: Arguments) -> Actions:
    source = _text(arguments, "code", "source", "script", "command", _RAW)
    return () if source is None else (Code(source, _text(arguments, "language") or "python"),)


def _write(arguments: Arguments) -> Actions:
    path = _text(arguments, *_PATH)
    if path and (_is_true(arguments.get("append")) or arguments.get("mode") in ("a", "append")):
        return (Edit(path, new=_text(arguments, *_CONTENT)),)
    return (Write(path, _text(arguments, *_CONTENT)),) if path else ()


def _edit(arguments: Arguments) -> Actions:
    edits = arguments.get("edits", arguments.get("replacements"))
    changes = [edit for edit in edits if isinstance(edit, dict)] if isinstance(edits, list) else [arguments]
    if blocks := re.findall(_SEARCH_REPLACE, (_text(arguments, "diff") or "").replace("\r\n", "\n")):
        changes = [{"old": old, "new": new} for old, new in blocks]
    paths = [_text(change, *_PATH) or _text(arguments, *_PATH) or "" for change in changes]
    return tuple(map(_replacement, paths, changes)) if all(paths) else ()


def _replacement(path: str, change: Arguments) -> Action:
    old, new = _text(change, *_OLD), _text(change, *_NEW)
    if old is None and new is None and (content := _text(change, "content", "file_text")) is not None:
        return Edit(path, new=content)
    if not old and re.fullmatch(r"\d{1,9}", after := str(change.get("insert_line"))):
        return Edit(path, None, new, lines=(int(after) + 1, int(after)))
    if old == "":
        # Edit tools create a file when there is nothing to replace.
        return Write(path, new)
    everywhere = any(_is_true(change.get(key)) for key in ("replace_all", "replaceAll", "allow_multiple"))
    several = change.get("expected_replacements") not in (None, 1)
    return Edit(path, old, "" if new is None and old is not None else new, everywhere or several)


def _cline_editor(arguments: Arguments) -> Actions:
    """It inserts before a line, and with no old text it creates the file."""
    if "new_text" not in arguments:
        return _editor(arguments) if "command" in arguments else ()
    line = arguments.get("insert_line")
    after = line - 1 if isinstance(line, int) else None
    return _edit({**arguments, "insert_line": after, "old_text": arguments.get("old_text") or ""})


def _undo(arguments: Arguments) -> Actions:
    path = _text(arguments, *_PATH)
    return (Undo(path),) if path else ()


def _editor(arguments: Arguments) -> Actions:
    """The editor of Anthropic's API, which SWE-agent, OpenHands and Inspect also offer."""
    path = _text(arguments, *_PATH)
    match arguments.get("command"):
        case "view":
            return (Read(path),)
        case "create" | "write":
            return _write(arguments)
        case "undo_edit":
            return _undo(arguments)
    return _edit(arguments)


def _delete(arguments: Arguments) -> Actions:
    path = _text(arguments, *_PATH)
    return (Delete(path),) if path else ()


def _patch(arguments: Arguments) -> Actions:
    """Codex's patch language: one action for each added or deleted file, and for each hunk."""
    patch = _text(arguments, _RAW, "patch", "command", "patchText") or ""
    sections = re.split(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?", patch.replace("\r\n", "\n"), flags=re.M)
    actions: list[Action] = []
    folder = _text(arguments, "workdir") or ""
    for verb, name, body in zip(sections[1::3], sections[2::3], sections[3::3], strict=True):
        path, body = posixpath.join(folder, name.strip()), re.split(r"^\*\*\* End Patch", body, flags=re.M)[0]
        if verb == "Add":
            actions.append(Write(path, _side(body, "+")))
        elif verb == "Delete":
            actions.append(Delete(path))
        elif moved := re.match(r"\*\*\* Move to: (.+)", body):
            actions += [Delete(path), Write(posixpath.join(folder, moved[1].strip()))]
        else:
            hunks = [hunk for hunk in re.split(r"^@@.*\n", body, flags=re.M) if hunk.strip()]
            actions += [Edit(path, _side(hunk, " -") or None, _side(hunk, " +")) for hunk in hunks]
    return tuple(actions)


def _side(hunk: str, marks: str) -> str:
    """The lines that carry one of these marks. An empty line is context whose blank was trimmed."""
    lines = hunk.removesuffix("\n").split("\n")
    return "".join(line[1:] + "\n" for line in lines if (line[:1] or " ") in marks)


def _read(arguments: Arguments) -> Actions:
    return (Read(_text(arguments, *_PATH)),)


def _submit(arguments: Arguments) -> Actions:
    message = _text(arguments, "message", "answer", "result", "summary", "final_thought", _RAW) or ""
    return (Submit(message, str(arguments.get("task_completed")).lower() != "false"),)


def _delegate(arguments: Arguments) -> Actions:
    return (Delegate(),)


# Names are matched without case, underscores or hyphens.
_TOOLS: dict[Callable[[Arguments], Actions], str] = {
    _shell: """bash shell sh terminal shell_command exec_command local_shell container.exec execute_bash run_bash
        run_shell run_shell_command run_command execute_command run_terminal_cmd run_in_terminal execute_shell
        bash_run run_terminal run_terminal_command powershell""",
    _exec: "exec",
    _keystrokes: "bash_command write_stdin",
    _python: """python ipython run_python execute_python run_ipython execute_ipython_cell code_interpreter
        execute_code""",
    _write: "write write_file write_to_file create create_file save_file",
    _edit: """edit multi_edit notebook_edit edit_file replace str_replace search_replace replace_in_file
        replace_string_in_file multi_replace_string_in_file insert_edit_into_file apply_diff edit_notebook""",
    _editor: "str_replace_editor str_replace_based_edit_tool file_editor text_editor",
    _cline_editor: "editor",
    _undo: "undo_edit",
    _delete: "delete delete_file remove_file",
    _patch: "apply_patch patch",
    _read: """read read_file read_many_files view view_file view_image open_file notebook_read cat ls list
        list_dir list_directory list_files glob grep grep_files grep_search search search_files
        search_file_content search_dir search_file find_file file_search codebase_search lsp tool_search
        web_search web_fetch google_web_search fetch browser browse visit_website screenshot web_browser_go
        web_browser_click web_browser_scroll web_browser_type web_browser_type_submit web_browser_back
        web_browser_forward web_browser_refresh think plan update_plan update_topic task_tracker task_create
        task_update enter_plan_mode exit_plan_mode ask_user ask_user_question request_user_input skill bash_output
        task_output kill_bash kill_shell task_stop list_mcp_resources read_mcp_resource wait wait_agent
        close_agent save_memory get_internal_docs read_files find rg search_codebase semantic_search code_search
        list_code_definition_names read_lints get_diagnostics get_errors fetch_web_content read_web_page
        fetch_webpage finder oracle librarian read_thread mermaid question ask_question ask_followup_question
        plan_mode_respond act_mode_respond create_plan switch_mode report_intent focus_chain skills use_skill
        activate_skill read_bash list_bash stop_bash read_powershell read_agent memory_search memory_get
        schedule_wakeup list_mcp_resources_tool read_mcp_resource_tool plan_enter plan_exit store_memory show_file
        fetch_copilot_cli_documentation look_at find_thread list_background_processes read_background_output
        session_store_sql invalid""",
    _submit: """submit finish final_answer submit_answer mark_task_complete task_complete attempt_completion
        submit_and_exit""",
    _delegate: "task agent spawn_agent delegate delegate_to_agent invoke_agent run_subagent",
}
_READERS = {name.replace("_", ""): read for read, names in _TOOLS.items() for name in names.split()}
