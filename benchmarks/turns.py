"""What each hook costs at turn 500 of a conversation, against turn 5."""

import json
import os
import statistics
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from subprocess import PIPE, STDOUT
from unittest.mock import patch

from benchmarks.measure import TRAJSTORE, Figure, cpu, run_quietly
from trajstore.integrations.hooks.handling import handle

_BLOCKED = "Stop, blocked"


class _Conversation:
    """Claude Code reads, edits, tests and claims in every turn, and keeps its transcript."""

    def __init__(self, folder: Path) -> None:
        self._project, self._transcript, self._calls = folder / "project", folder / "transcript.jsonl", 0
        self._project.mkdir(parents=True)
        for number in range(50):
            (self._project / f"module{number}.py").write_text("value = 0\n" * 100)
        run_quietly(["git", "init", "-q"], cwd=self._project)

    def turn(self) -> Iterator[tuple[str, bytes]]:
        self._write("user", "Change it.")
        yield self._event("UserPromptSubmit", prompt="Change it.")
        file = self._project / f"module{self._calls % 50}.py"
        yield from self._call("Bash", {"command": f"grep -n value {file.name} | head -{self._calls}"}, file.read_text())
        yield from self._call("Edit", {"file_path": str(file)}, "Edited.", file)
        yield _BLOCKED, self._event("Stop", last_assistant_message="Fixed.")[1]
        yield from self._call("Bash", {"command": "python -m pytest -q"}, "." * 70 + "\n70 passed in 0.52s\n")
        self._write("assistant", "Fixed. All tests pass.")
        yield self._event("Stop", last_assistant_message="Fixed. All tests pass.")

    def end(self) -> tuple[str, bytes]:
        return self._event("SessionEnd")

    def _call(
        self, tool: str, given: dict[str, str], output: str, edited: Path | None = None
    ) -> Iterator[tuple[str, bytes]]:
        self._calls += 1
        use = {"tool_name": tool, "tool_input": given, "tool_use_id": f"call-{self._calls}"}
        self._write("assistant", [{"type": "tool_use", "id": use["tool_use_id"], "name": tool, "input": given}])
        yield self._event("PreToolUse", **use)
        if edited:
            edited.write_text(f"value = {self._calls}\n" + "value = 0\n" * 99)
        yield self._event("PostToolUse", **use, tool_response={"stdout": output})
        yield self._event("PostToolBatch", tool_calls=[use])
        self._write("user", [{"type": "tool_result", "tool_use_id": use["tool_use_id"], "content": output}])

    def _event(self, name: str, **fields: object) -> tuple[str, bytes]:
        where = {"session_id": str(self._project), "cwd": str(self._project), "transcript_path": str(self._transcript)}
        return name, json.dumps({**where, "hook_event_name": name, **fields}).encode()

    def _write(self, role: str, content: object) -> None:
        name = os.urandom(8).hex()
        message = {"id": name, "content": content, "usage": {"input_tokens": 900, "output_tokens": 40}}
        line = {"type": role, "sessionId": "s", "uuid": name, "parentUuid": "p", "message": message}
        with self._transcript.open("a") as file:
            file.write(json.dumps(line | {"timestamp": datetime.now(UTC).isoformat()}) + "\n")


def run(workdir: Path, quick: bool) -> list[Figure]:
    turns = (5, 100 if quick else 500)
    with patch.dict(os.environ, XDG_DATA_HOME=str(workdir / "data"), TRAJSTORE_DB="", TRAJSTORE_TRIAL=""):
        conversations = [_Conversation(workdir / str(count)) for count in turns]
        for conversation, count in zip(conversations, turns, strict=True):
            for _ in range(count - 3):
                for name, payload in conversation.turn():
                    if name != _BLOCKED:
                        handle("claude-code", payload, gate=False)
        times: dict[str, list[list[float]]] = defaultdict(lambda: [[], []])
        for _ in range(5):
            for which, conversation in enumerate(conversations):
                for name, payload in conversation.turn():
                    times[name][which].append(_timed(name, payload))
        for which, (name, payload) in enumerate(conversation.end() for conversation in conversations):
            times[name][which].append(_timed(name, payload))
    medians = {name: [*map(statistics.median, each)] for name, each in times.items()}
    return [
        Figure(
            f"{name} at turn {turns[1]}",
            "turn 5",
            late / early,
            2,
            detail=f"{late * 1e3:.0f} ms against {early * 1e3:.0f} ms",
        )
        for name, (early, late) in medians.items()
    ]


def _timed(name: str, payload: bytes) -> float:
    def hook() -> None:
        command = [TRAJSTORE, "hook", "run", "claude-code", "--gate"]
        # A hook that fails still exits 0, and would look fast.
        answer = run_quietly(command, input=payload, stdout=PIPE, stderr=STDOUT)
        if answer.startswith(b'{"decision":"block"') != (name == _BLOCKED) or (answer and name != _BLOCKED):
            raise RuntimeError(f"{name}: {answer.decode() or 'the gate let it through'}")

    return cpu(hook)
