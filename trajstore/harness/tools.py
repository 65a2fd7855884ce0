"""The runtime's tools. All arguments are strings."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from trajstore.workspace.folders import files_in

_LARGEST_FILE = 2**20


class Tool(Struct, frozen=True):
    description: str
    parameters: tuple[str, ...] = ()
    # Is given the workspace and the arguments. None for what the runtime does itself.
    carry_out: Callable[..., str] | None = None
    writes: bool = False


def _list_files(workspace: Path) -> str:
    return "\n".join(file.relative_to(workspace).as_posix() for file in _files(workspace))


def _search(workspace: Path, text: str) -> str:
    found = [
        f"{file.relative_to(workspace).as_posix()}:{number}: {line}"
        for file in _files(workspace)
        if file.stat().st_size <= _LARGEST_FILE
        for number, line in enumerate(file.read_text("utf-8", "replace").splitlines(), 1)
        if text.casefold() in line.casefold()
    ]
    return "\n".join(found) or "No line holds that text."


def _read_file(workspace: Path, path: str) -> str:
    return _content(workspace / path).decode(errors="replace")


def _write_file(workspace: Path, path: str, content: str) -> str:
    (workspace / path).parent.mkdir(parents=True, exist_ok=True)
    (workspace / path).write_bytes(content.encode())
    return f"Wrote {path}."


def _edit_file(workspace: Path, path: str, old: str, new: str) -> str:
    content = _content(workspace / path)
    if (count := content.count(old.encode())) != 1:
        raise ValueError(f"`old` must occur exactly once in {path}, and it occurs {count} times.")
    (workspace / path).write_bytes(content.replace(old.encode(), new.encode()))
    return f"Edited {path}."


def _content(file: Path) -> bytes:
    if file.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"{file.name} is larger than {_LARGEST_FILE} bytes.")
    return file.read_bytes()


def _files(workspace: Path) -> Iterator[Path]:
    files = (workspace / path for path in files_in(workspace))
    return (file for file in files if file.is_file() and not file.is_symlink())


TOOLS = {
    "list_files": Tool("List the files of the workspace.", (), _list_files),
    "search": Tool("Find the lines that hold a text, in all files.", ("text",), _search),
    "read_file": Tool("Read a file.", ("path",), _read_file),
    "write_file": Tool("Set a file's whole content.", ("path", "content"), _write_file, writes=True),
    "edit_file": Tool("Replace a text that occurs once in a file.", ("path", "old", "new"), _edit_file, writes=True),
    "run_checks": Tool("Run the task's checks."),
    "claim": Tool("Say that the work is done. Call it alone, after the checks have passed.", ("text",)),
}
