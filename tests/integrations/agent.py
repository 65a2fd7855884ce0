"""Plays an agent: it really edits and runs, and fires hooks with payloads of the shapes that the real ones send."""

import itertools
import json
import subprocess
import sys

from tests.integrations.project import trials
from trajstore.integrations.hooks.handling import handle
from trajstore.project.locating import default_store
from trajstore_replay.verdict.judge import judge


class Agent:
    def __init__(self, name, project, *, gate=True, session="s-1"):
        self.name, self.project, self.gate = name, project, gate
        self.transcript = project.parent / f"transcript-{session}.jsonl"
        self._numbers = itertools.count(1)
        self.session = session

    @property
    def db(self):
        return default_store(self.project)

    @property
    def trial(self):
        return trials(self.db)[-1]

    @property
    def verdict(self):
        return judge(self.trial).verdict

    def payload(self, event, **fields):
        common = {"session_id": self.session, "transcript_path": str(self.transcript), "cwd": str(self.project)}
        return json.dumps({**common, "hook_event_name": event, **fields}).encode()

    def fire(self, event, **fields):
        answer = handle(self.name, self.payload(event, **fields), self.gate)
        return json.loads(answer) if answer else None

    def process(self, **options):
        command = [sys.executable, "-m", "trajstore", "hook", "run", self.name, *["--gate"] * self.gate]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, **pipes, **options)

    def spawn(self, content, **options):
        """The hook as a process of its own: its exit status, output and errors."""
        process = self.process(**options)
        output, errors = process.communicate(content, timeout=120)
        return process.returncode, output.decode(), errors.decode()

    def prompt(self, text="Fix add()."):
        self.fire("UserPromptSubmit", prompt=text)

    def use(self, tool, **given):
        return {"tool_name": tool, "tool_input": given, "tool_use_id": f"call-{next(self._numbers)}"}

    def shell(self, command, **who):
        use = self.use("Bash", command=command)
        self.fire("PreToolUse", **use, **who)
        done = subprocess.run(
            f"exec 2>&1; {command}", shell=True, cwd=who.get("cwd", self.project), stdout=subprocess.PIPE, text=True
        )
        if self.name == "codex":
            self.fire("PostToolUse", **use, **who, tool_response=done.stdout)
            self.rollout_call(use, f"Process exited with code {done.returncode}\nOutput:\n{done.stdout}")
            return use
        if done.returncode:
            error = f"Exit code {done.returncode}\n{done.stdout}"
            self.fire("PostToolUseFailure", **use, **who, error=error, is_interrupt=False)
        else:
            response = {"stdout": done.stdout, "stderr": "", "interrupted": False}
            self.fire("PostToolUse", **use, **who, tool_response=response)
        self.fire("PostToolBatch", **who, tool_calls=[{**use, "tool_response": done.stdout}])
        return use

    def stop(self, text="Fixed. All tests pass.", **fields):
        """The gate's message, or None if the agent may stop."""
        answer = self.fire("Stop", last_assistant_message=text, **fields)
        assert answer is None or answer["decision"] == "block"
        return answer and answer["reason"]

    def end(self):
        self.fire("SessionEnd", reason="other")

    def write(self, *lines):
        with self.transcript.open("a") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)

    def rollout_call(self, use, output, timestamp=None, **more):
        arguments, call = json.dumps({"cmd": use["tool_input"]["command"], **more}), {"call_id": use["tool_use_id"]}
        items = [
            {"type": "function_call", "name": "exec_command", "arguments": arguments, **call},
            {"type": "function_call_output", "output": output, **call},
        ]
        self.write(*({"type": "response_item", "payload": item, "timestamp": timestamp} for item in items))
