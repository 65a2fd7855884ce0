"""The Python API."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.recording.starting import join_trial, make_masker, start_trial
from trajstore.recording.tool_call import ToolCall
from trajstore.recording.trial import Trial
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial
from trajstore.workspace.process import Completed
from trajstore_schemas.events import Started
from trajstore_schemas.judgement import Judgement
from trajstore_schemas.policy import Policy

__all__ = ["Completed", "Judgement", "Store", "ToolCall", "Trial", "current", "open"]

_Path = str | os.PathLike[str]
# Alone, none of these checks anything.
_LAUNCHERS = ("python", "python3", "node", "npm", "npx", "pnpm", "yarn", "go", "cargo", "uv", "bash", "sh")


class Store:
    """An open store. Threads and forked processes may share it."""

    def __init__(self, path: _Path, *, mask: bool = True, mask_patterns: Sequence[str] = ()) -> None:
        self._mask, self._patterns = mask, as_words(mask_patterns)
        make_masker(mask, self._patterns)
        self._database = Database(path, create=True)
        self.path = self._database.path

    def trial(
        self,
        task: str,
        *,
        run: str | None = None,
        attempt: int | None = None,
        goal: str = "",
        workspace: _Path | None = None,
        checks: Sequence[str | Sequence[_Path]] = (),
        allowed_files: Sequence[_Path] | None = None,
        ignore: Sequence[str] = (),
        max_decisions: int | None = None,
        max_seconds: float | None = None,
        max_cost_usd: float | None = None,
        agent: str | None = None,
        model: str | None = None,
        seed: int | None = None,
        config: Mapping[str, Any] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> Trial:
        """Starts a trial. With no `workspace`, nothing is hashed.

        `config` takes the model's settings and the versions of prompts and tools. The limits are recorded and
        judged afterwards, not enforced.
        """
        if task is None or task == "":
            raise TrajstoreError("a trial needs the name of its task.")
        limits = {"max_decisions": max_decisions, "max_seconds": max_seconds, "max_cost_usd": max_cost_usd}
        for name, limit in limits.items():
            if limit is not None and not (isinstance(limit, int | float) and limit >= 0):
                raise TrajstoreError(f"{name} must be a number, 0 or more, not {limit!r}.")
        root = None if workspace is None else os.fsdecode(workspace)
        policy = replace(
            policy_of(root, checks, allowed_files),
            ignore=as_words(ignore),
            max_decisions=max_decisions,
            max_seconds=max_seconds,
            max_cost_usd=max_cost_usd,
        )
        started = Started(
            task=str(task),
            run=run,
            attempt=attempt,
            goal=goal or "",
            agent=agent,
            model=model,
            seed=seed,
            config=msgspec.to_builtins(dict(config or {}), enc_hook=str, str_keys=True),
            tags={str(name): str(value) for name, value in (tags or {}).items()},
            policy=policy,
            workspace=root,
        )
        return Trial(start_trial(self._database, started, mask=self._mask, patterns=self._patterns))

    def join(self, trial_id: str) -> Trial:
        """A trial that another process started. Leaving its `with` block does not end it."""
        return Trial(join_trial(self._database, trial_id, mask=self._mask, patterns=self._patterns), joined=True)

    def judge(self, trial_id: str, *, strict: bool = False) -> Judgement:
        """The judgement of any trial in the store."""
        from trajstore_replay.verdict.afterwards import with_attachments
        from trajstore_replay.verdict.judge import judge

        judgement = judge(load_trial(self._database, trial_id), strict=strict)
        return with_attachments(judgement, load_attachments(self._database, trial_id))

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def open(path: _Path, *, mask: bool = True, mask_patterns: Sequence[str] = ()) -> Store:
    """Opens a store, or makes it. Well-known token shapes and `mask_patterns` are masked before they are stored."""
    return Store(path, mask=mask, mask_patterns=mask_patterns)


def current() -> Trial:
    """Joins the trial that TRAJSTORE_DB and TRAJSTORE_TRIAL name."""
    database, trial_id = named_trial()
    return Trial(join_trial(database, trial_id), joined=True)


def named_trial() -> tuple[Database, str]:
    path, trial_id = os.environ.get("TRAJSTORE_DB"), os.environ.get("TRAJSTORE_TRIAL")
    if not path or not trial_id:
        raise TrajstoreError(
            "there is no current trial: TRAJSTORE_DB and TRAJSTORE_TRIAL must be set."
            ' `trajstore run` sets them, and so does `eval "$(trajstore start DB --task NAME)"`.'
        )
    return Database(path, write=True), trial_id


def policy_of(root: str | None, checks: Sequence[str | Sequence[_Path]], allowed: Sequence[_Path] | None) -> Policy:
    return Policy(checks=_checks(checks), allowed_files=None if allowed is None else _allowed(allowed, root))


def _checks(checks: Sequence[str | Sequence[_Path]] | None) -> tuple[tuple[str, ...], ...]:
    """A mistaken check is one that never runs, so every claim would be rejected."""
    commands = [checks] if isinstance(checks, str) else checks or ()
    try:
        argvs = tuple(tuple(shlex.split(check)) if isinstance(check, str) else as_words(check) for check in commands)
    except ValueError:
        raise TrajstoreError(f"checks: a quote is not closed in {checks!r}.") from None
    if not all(argvs):
        raise TrajstoreError("checks: one of the commands is empty.")
    if len(argvs) > 1 and any(
        argv[0].startswith("-") or argv[0].endswith("/") or (len(argv) == 1 and argv[0] in _LAUNCHERS) for argv in argvs
    ):
        raise TrajstoreError(f"checks is a list of commands. For one command, write checks=[{checks!r}].")
    return argvs


def _allowed(paths: Sequence[_Path], root: str | None) -> tuple[str, ...]:
    """Relative to the workspace. A text is taken to be so already, unless it is absolute."""
    names = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        name = os.fspath(path)
        if root and (os.path.isabs(name) or not isinstance(path, str)):
            folder, last = os.path.split(name)
            forms = [(name, root), (os.path.join(os.path.realpath(folder), last), os.path.realpath(root))]
            inside = [relative for form in forms if (relative := os.path.relpath(*form)).split("/")[0] != ".."]
            # Path("pricing.py") means the workspace's file, wherever this process runs.
            if inside and (os.path.isabs(name) or name.startswith(os.path.relpath(root) + "/")):
                name = inside[0]
        names.append(name)
    return tuple(names)


def as_words(words: _Path | Iterable[_Path]) -> tuple[str, ...]:
    return (os.fspath(words),) if isinstance(words, str | os.PathLike) else tuple(os.fspath(word) for word in words)
