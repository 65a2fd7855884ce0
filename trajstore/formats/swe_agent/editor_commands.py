"""What SWE-agent's command strings do. Its own tools look like shell commands, and most act on the open file."""

import posixpath
import re
import shlex
from typing import Any

from trajstore.formats.builder.toolmap import actions_of
from trajstore_schemas.actions import Action, Edit, Other, Read, Shell, Submit, Write

_VIEWERS = re.compile(
    r"(open|goto|scroll_up|scroll_down|search_dir|search_file|find_file|filemap|set_cursors|view_image)\b[^;&|>]*"
)
_BLOCK_EDIT = re.compile(
    r"(edit|insert)(?: +(\d{1,9})(?:[: ](\d{1,9}))?)? *(?:<< *'?\w+'?)?\n(.*?)\n?^end_of_\1[ \t]*$\s*",
    re.DOTALL | re.MULTILINE,
)
_SUBMIT_LAST = re.compile(r"(.*\S)(?:&&| &&|;|\n) *submit", re.DOTALL)


def actions_in(command: str, open_file: str | None, cwd: str | None) -> list[Action]:
    """One action string can hold several commands, a line or a block each."""
    actions: list[Action] = []
    while command := command.strip():
        line, _, rest = command.partition("\n")
        if block := _BLOCK_EDIT.match(command):
            lines = (int(block[2]), int(block[3])) if block[3] else None
            actions.append(Edit(open_file, new=block[4] + "\n", lines=lines) if open_file else Other())
            rest = command[block.end() :]
        elif line.startswith("create ") and len(words := _words(line)) == 2:
            open_file = posixpath.join(cwd or "", words[1])
            actions.append(Write(open_file, ""))
        elif _VIEWERS.fullmatch(re.sub(r"\"[^\"]*\"|'[^']*'", "", line)):
            words = _words(line)
            opened = posixpath.join(cwd or "", words[1]) if words[:1] == ["open"] and words[1:] else None
            open_file = opened or open_file
            actions.append(Read(opened))
        else:
            return [*actions, *_last_command(command, open_file, cwd)]
        command = rest
    return actions


def _last_command(command: str, open_file: str | None, cwd: str | None) -> tuple[Action, ...]:
    name = command.split(maxsplit=1)[0]
    if name == "submit":
        return (Submit(command.removeprefix(name).strip()),)
    if command in ("exit_forfeit", "skip"):
        return (Submit(completed=False),)
    if name == "str_replace_editor":
        return _editor(_words(command)[1:])
    if name in ("edit", "insert"):
        words = _words(command)[1:]
        if open_file and name == "insert" and words:
            return actions_of("edit", {"path": open_file, "new": words[0], "insert_line": "".join(words[1:])})
        if open_file and len(words) in (2, 3):
            return (Edit(open_file, words[0], words[1], everywhere=words[2:] in (["True"], ["true"])),)
        return (Edit(open_file) if open_file else Other(),)
    if before := _SUBMIT_LAST.fullmatch(command):
        return Shell(before[1], cwd), Submit()
    return (Shell(command, cwd),)


def _editor(words: list[str]) -> tuple[Action, ...]:
    arguments: dict[str, Any] = dict(zip(("command", "path"), words, strict=False))
    rest = iter(words[2:])
    for word in rest:
        if word.startswith("--"):
            arguments[word[2:]] = next(rest, "")
        elif word in ("&&", ";", "||"):
            return *actions_of("str_replace_editor", arguments), Other()
    return actions_of("str_replace_editor", arguments)


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return []
