"""A check must run on the true files, but a store masks or withholds some. A replay's base still has them."""

import difflib
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from trajstore.base.system import cache_folder, write_private
from trajstore.execution.replaying.base_files import Base, lay_out
from trajstore.workspace.checkout import CheckedOut, check_out
from trajstore.workspace.folders import scratch_folder
from trajstore.workspace.git import GitError, git_output
from trajstore.workspace.scanning import name_on_disk
from trajstore_replay.log.hashing import blob_hash
from trajstore_replay.log.state import TrialState
from trajstore_schemas.events import Change


def remember_base(replay_id: str, base: Base) -> None:
    """In the user's cache, so that no store names a folder of theirs or can choose one."""
    if base.folder:
        with suppress(OSError):
            write_private(_note(replay_id), msgspec.msgpack.encode((os.fsencode(base.folder), base.commit)))


def check_out_to_run(trial: TrialState, files: dict[str, Change], folder: Path, command: str) -> CheckedOut:
    """A command that uses git finds the initial files as the one commit."""
    written = _check_out_unmasked(trial, files, folder)
    if re.search(r"\bgit\s", command):
        with scratch_folder() as initial:
            lay_out(Base(), trial, initial)
            with suppress(FileNotFoundError):
                shutil.move(initial / ".git", folder)
    return written


def _check_out_unmasked(trial: TrialState, files: dict[str, Change], folder: Path) -> CheckedOut:
    """Content from the base is used only where it gives the recorded hash."""
    try:
        repository, commit = msgspec.msgpack.decode(_note(trial.id).read_bytes(), type=tuple[bytes, str | None])
    except (OSError, ValueError):
        return check_out(trial, files, folder)
    initial = trial.files_at(0)

    def true_content(file: Change) -> bytes | None:
        first = initial.get(file.path)
        content = first and _in_base(Path(os.fsdecode(repository)), commit, file.path)
        if first and content and file.digest != first.digest:
            content = unmasked(trial.content(file) or b"", trial.content(first) or b"", content)
        return content if content and blob_hash(content) == file.digest else None

    return check_out(trial, files, folder, true_content)


def _note(replay_id: str) -> Path:
    return Path(cache_folder(), "bases", blob_hash(replay_id.encode())[:32])


def _in_base(repository: Path, commit: str | None, path: str) -> bytes | None:
    name = name_on_disk(path)
    with suppress(OSError, GitError):
        return (
            git_output(repository, "cat-file", "blob", f"{commit}:{name}")
            if commit
            else (repository / name).read_bytes()
        )
    return None


def unmasked(edited: bytes, masked_base: bytes, true_base: bytes) -> bytes:
    """Each line that the agent left alone is taken from the base."""
    lines, masked, true = (content.split(b"\n") for content in (edited, masked_base, true_base))
    if len(masked) == len(true):
        for was, now, size in difflib.SequenceMatcher(None, masked, lines).get_matching_blocks():
            lines[now : now + size] = true[was : was + size]
    return b"\n".join(lines)
