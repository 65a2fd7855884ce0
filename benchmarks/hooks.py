"""What a hook costs the agent, and what a snapshot of a large workspace costs."""

import json
import os
import subprocess
import time
from pathlib import Path

from benchmarks.measure import BARE_PYTHON, TRAJSTORE, Figure, run_quietly, side_by_side
from trajstore.recording.recorder import Recorder
from trajstore.store.database import Database
from trajstore_replay.text.secrets import Masker
from trajstore_schemas.events import Started


def run(workdir: Path, quick: bool) -> list[Figure]:
    repeats = 5 if quick else 15
    return [*_hook_calls(workdir, repeats), *_snapshots(workdir, 1000 if quick else 10_000, repeats)]


class _Hooks:
    """A conversation of Claude Code, as its hooks see it."""

    def __init__(self, workdir: Path, repository: Path) -> None:
        self.db = workdir / f"{repository.name}.db"
        self._repository = repository
        homes = {"XDG_DATA_HOME": str(workdir / "data"), "XDG_CACHE_HOME": str(workdir / "cache")}
        self._environment = {**os.environ, **homes, "TRAJSTORE_DB": str(self.db), "TRAJSTORE_TRIAL": ""}
        # An installed package has its bytecode.
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self._transcript = workdir / f"{repository.name}.jsonl"
        self._calls = 0
        self.fire("UserPromptSubmit", prompt="Fix it.")

    def before(self) -> None:
        self._calls += 1
        self.fire("PreToolUse")

    def after(self) -> None:
        _change(self._repository)
        self.fire("PostToolUse", tool_response={"stdout": "a line of output\n" * 100, "stderr": ""})

    def failed(self) -> None:
        self.fire("PostToolUseFailure", error="Exit code 1\n" + "a line of output\n" * 100)

    def stop(self) -> None:
        reply = {"id": str(self._calls), "content": f"Fixed after {self._calls} calls."}
        line = {"type": "assistant", "sessionId": "s", "uuid": str(self._calls), "message": reply}
        with self._transcript.open("a") as transcript:
            transcript.write(json.dumps(line) + "\n")
        self.fire("Stop", last_assistant_message=reply["content"], transcript_path=str(self._transcript))

    def fire(self, event: str, **fields: object) -> None:
        call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": f"call-{self._calls}"}
        payload = {"session_id": "s", "cwd": str(self._repository), "hook_event_name": event, **call, **fields}
        command = [TRAJSTORE, "hook", "run", "claude-code", "--gate"]
        done = subprocess.run(
            command, input=json.dumps(payload).encode(), env=self._environment, capture_output=True, check=True
        )
        # A hook that fails still exits 0, and would look fast.
        if done.stderr:
            raise RuntimeError(done.stderr.decode())


def _hook_calls(workdir: Path, repeats: int) -> list[Figure]:
    hooks = _Hooks(workdir, _repository(workdir / "small", 50))
    turn = (hooks.before, hooks.failed, hooks.before, hooks.after, hooks.stop)
    bare, before, failed, _, after, stop = side_by_side(_bare, *turn, repeats=repeats)
    return [
        _against_python("Hook before a call, 50 files", before, bare, 8),
        _against_python("Hook after a call that changed a file", after, bare, 8),
        _against_python("Hook after a command that failed", failed, bare, 8),
        _against_python("Stop hook with the gate, once a turn", stop, bare, 8),
    ]


def _snapshots(workdir: Path, files: int, repeats: int) -> list[Figure]:
    repository = _repository(workdir / "large", files)

    def git() -> None:
        _change(repository)
        run_quietly(["sh", "-c", "git add -A && git write-tree"], cwd=repository)

    git()
    hooks = _Hooks(workdir, repository)
    with Database(workdir / "snapshots.db", create=True) as database:
        trial_id = os.urandom(8).hex()
        Recorder.start(database, trial_id, Started(workspace=str(repository)), Masker(), remember=True)

        def snapshot() -> None:
            """As a hook takes it: with a new recorder, which recalls the last scan from its cache."""
            _change(repository)
            Recorder.join(database, trial_id, Masker(), remember=True).observe()

        theirs, ours, _, whole = side_by_side(git, snapshot, hooks.before, hooks.after, repeats=repeats)
    against = "git add -A && git write-tree"
    return [
        Figure(f"Snapshot of {files:,} files, one changed", against, ours / theirs, 2, detail=_times(ours, theirs)),
        Figure("The whole hook call that takes it", against, whole / theirs, None, detail=_times(whole, theirs)),
    ]


def _repository(folder: Path, files: int) -> Path:
    for number in range(files):
        path = folder / f"package{number // 400}" / f"part{number // 20}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 100)
    run_quietly(["git", "init", "-q"], cwd=folder)
    # Both git and trajstore read a file again while it is as new as their record of it.
    time.sleep(1.1)
    return folder


def _change(repository: Path) -> None:
    (repository / "package0" / "part0" / "module0.py").write_text(f"value = {time.time_ns()}\n")


def _bare() -> None:
    run_quietly(BARE_PYTHON)


def _against_python(work: str, ours: float, bare: float, target: float) -> Figure:
    return Figure(work, "a bare Python start", ours / bare, target, detail=_times(ours, bare))


def _times(ours: float, theirs: float) -> str:
    return f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms"
