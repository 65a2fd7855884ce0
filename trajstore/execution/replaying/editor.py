"""Applies the calls of edit tools."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from trajstore.execution.replaying.line_ends import as_edited, as_written
from trajstore.execution.replaying.notebooks import with_cell_edited
from trajstore.execution.replaying.patch_language import BEGIN, patched
from trajstore.execution.replaying.producers import Producer
from trajstore.execution.replaying.replacing import replaced
from trajstore.execution.replaying.sandbox_files import EditError, EnclosedFiles
from trajstore.execution.replaying.unified_diff import read_unified_diff, with_hunks
from trajstore.formats.builder.values import as_dict, as_int
from trajstore_replay.log.state import CallState, TrialState
from trajstore_schemas.actions import Delete, Edit, Undo, Write

FileAction = Write | Edit | Undo | Delete
# Makes a path of the log absolute.
Locate = Callable[[str], str]

# SWE-agent's own commands, which work on a window of the open file.
_WINDOW_TOOLS = ("edit", "insert")
_CURSORS = re.compile(r"(\d{1,9}) +(\d{1,9})")
_SHOWN_LINE = re.compile(r"^(\d{1,9}):", re.MULTILINE)


class Editor:
    def __init__(self, trial: TrialState, producer: Producer, files: EnclosedFiles) -> None:
        self._trial, self._producer, self._files = trial, producer, files
        self._earlier: dict[str, list[str]] = defaultdict(list)

    def apply(self, call: CallState, actions: Sequence[FileAction], locate: Locate) -> None:
        """Raises EditError or OSError. No file is written unless every edit fits."""
        raw = self._trial.text(call.call.arguments)
        arguments = as_dict(raw)
        texts = (value for given in (arguments.values() or [raw]) for value in _strings(given))
        patch = next((text for text in texts if BEGIN in text[:200] and "*** End Patch" in text[-200:]), None)
        # Any other tool can be told to write a patch into a file.
        if patch and re.search("patch|shell|exec|bash", call.call.tool.lower()):
            self.apply_patch(patch, locate)
        elif changes := _reported_changes(arguments):
            self._store(self._changed(changes, locate))
        else:
            self._store(self._edited(call, actions, arguments, locate))

    def apply_patch(self, patch: str, locate: Locate) -> None:
        texts = patched(patch, lambda path: self._read(locate(path)))
        self._store({locate(path): text for path, text in texts.items()})

    def _changed(self, changes: Mapping[str, Mapping[str, Any]], locate: Locate) -> dict[str, str | None]:
        texts: dict[str, str | None] = {}
        for name, change in changes.items():
            path = locate(name)
            texts[path] = str(change.get("content", "")) if change.get("type") == "add" else None
            if "unified_diff" in change:
                diffs = read_unified_diff(f"--- a\n+++ a\n{change['unified_diff']}")
                text = with_hunks(self._read(path), [hunk for diff in diffs for hunk in diff.hunks])
                if text is None:
                    raise EditError(f"the lines to replace are not in {name}")
                texts[locate(str(change.get("move_path") or name))] = text
        return texts

    def _edited(
        self, call: CallState, actions: Sequence[FileAction], arguments: Mapping[str, Any], locate: Locate
    ) -> dict[str, str | None]:
        texts: dict[str, str | None] = {}
        positions: dict[str, int] = {}
        for action in actions:
            path = locate(action.path)
            if isinstance(action, Delete):
                texts[path] = None
            elif isinstance(action, Undo):
                if not self._earlier[path]:
                    raise EditError(f"{action.path} has no edit to undo")
                texts[path] = self._earlier[path].pop()
            elif (new := action.content if isinstance(action, Write) else action.new) is None:
                raise EditError(f"the log does not show what was written to {action.path}")
            elif isinstance(action, Write):
                # SWE-agent's `create` leaves one empty line.
                content = self._trial.text(new) or "\n" * (call.call.tool == "create")
                before = (self._files.entry(path) or b"").decode(errors="surrogateescape")
                texts[path] = as_written(before, content, self._producer)
                self._earlier[path].append(texts[path] or "")
            else:
                text = self._read(path) if (pending := texts.get(path)) is None else pending
                try:
                    texts[path], positions[path] = self._edit(call, action, arguments, text, positions.get(path, 0))
                except EditError as error:
                    raise EditError(f"{action.path}: {error}") from None
                self._earlier[path].append(text)
        return texts

    def _edit(
        self, call: CallState, edit: Edit, arguments: Mapping[str, Any], text: str, position: int
    ) -> tuple[str, int]:
        producer, tool = self._producer, call.call.tool
        old, new = self._trial.text(edit.old), self._trial.text(edit.new)
        if not old and (arguments.get("append") or arguments.get("mode") in ("a", "append")):
            return text + new, 0
        if not old and edit.path.endswith(".ipynb") and "notebook" in tool.lower():
            return with_cell_edited(text, new, arguments), 0
        in_window = producer.expands_tabs and tool in _WINDOW_TOOLS
        before = text
        if "\r\n" in text or producer.drops_carriage_returns or producer.evens_line_ends:
            text, old, new = (part.replace("\r\n", "\n") for part in (text, old, new))
        if producer.expands_tabs and not in_window:
            text, old, new = text.expandtabs(), old.expandtabs(), new.expandtabs()
        if old:
            if producer.deletes_line_end and not new and not old.endswith("\n") and old + "\n" in text:
                old += "\n"
            start = self._window_start(call, text) if in_window else position
            first_from = start if in_window or producer.takes_first or "patch" in tool else None
            text, position = replaced(text, old, new, producer, everywhere=edit.everywhere, first_from=first_from)
        else:
            text = _with_lines(text, edit.lines or self._lines_meant(call, arguments), new, in_window)
        return as_edited(before, text, producer), position

    def _lines_meant(self, call: CallState, arguments: Mapping[str, Any]) -> tuple[int, int] | None:
        """An insertion's line, or the lines between SWE-agent's cursors."""
        if (after := as_int(arguments.get("insert_line"))) is not None:
            return after + 1, after
        settings = [each.call for each in self._trial.calls if each.seq < call.seq and each.call.tool == "set_cursors"]
        cursors = _CURSORS.search(self._trial.text(settings[-1].arguments)) if settings else None
        return (int(cursors[1]), int(cursors[2])) if cursors and call.call.tool == "edit" else None

    def _window_start(self, call: CallState, text: str) -> int:
        """The tool's answer shows the window around its edit."""
        shown = _SHOWN_LINE.search(self._trial.text(call.result.output) if call.result else "")
        return sum(len(line) + 1 for line in text.split("\n")[: int(shown[1]) - 1]) if shown else 0

    def _read(self, path: str) -> str:
        return self._files.read(path).decode(errors="surrogateescape")

    def _store(self, texts: Mapping[str, str | None]) -> None:
        for path, text in texts.items():
            if text is None:
                self._files.remove(path)
            else:
                self._files.write(path, text.encode(errors="surrogateescape"))


def _with_lines(text: str, lines: tuple[int, int] | None, new: str, in_window: bool) -> str:
    """Replaces those lines. Where the last is before the first, it inserts."""
    if lines is None and not in_window:
        raise EditError("the log does not say where the edit goes")
    parts = text.split("\n")
    if lines is None:
        return "\n".join([text.removesuffix("\n")] * bool(text) + [new.removesuffix("\n")])
    first, last = lines
    if not 0 <= first <= len(parts) + 1:
        raise EditError(f"there is no line {first}")
    whole_lines = in_window or last >= first
    new = new.removesuffix("\n") if whole_lines else new
    parts[max(first - 1, 0) : last] = new.split("\n") if new or not whole_lines else []
    return "\n".join(parts)


def _reported_changes(arguments: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Codex's account of a patch that it applied: a diff or a content for each path."""
    changes = as_dict(arguments.get("changes")) or dict(arguments)
    told = all(isinstance(change, dict) and {"unified_diff", "content"} & change.keys() for change in changes.values())
    return changes if told else {}


def _strings(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
