"""Records a mini-swe-agent agent as it runs. Its files are hashed where its environment is local."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trajstore.api.writing import Store, Trial
from trajstore.formats.builder.tool_output import ToolOutput, ended_with
from trajstore.formats.builder.values import as_dict, dig, objects, reasoning_of, text_of, usage_from, usage_of
from trajstore.recording.open_calls import OpenCalls
from trajstore.recording.recorder import Recorder
from trajstore.store.reading import has_ended
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Call, Claim, Decision, Ended, Message, Notice, Result

__all__ = ["record"]

_STATUSES = {"Submitted": "submitted", "LimitsExceeded": "budget_exhausted", "TimeExceeded": "budget_exhausted"}


@contextmanager
def record(agent: Any, store: Store, task: str, **options: Any) -> Iterator[Trial]:
    """Makes one trial of what the agent does inside the block. `options` are those of `Store.trial`."""
    from minisweagent import __version__
    from minisweagent.environments.local import LocalEnvironment

    local = isinstance(agent.env, LocalEnvironment)
    known: dict[str, Any] = {
        "agent": "mini-swe-agent",
        "model": getattr(agent.model.config, "model_name", None),
        "workspace": (agent.env.config.cwd or os.getcwd()) if local else None,
        "config": {"agent_version": __version__},
    }
    with store.trial(task, **known | options) as trial:
        run = _Run(agent, trial._recorder)
        agent.add_messages, agent.env.execute = run.add_messages, run.execute
        try:
            yield trial
        finally:
            agent.add_messages, agent.env.execute = run.originals
        if run.ending is not None and not has_ended(trial._recorder.database, trial.id):
            # What the block did after the agent's exit, such as grading, is not the agent's work.
            trial._recorder.append(run.ending)


class _Run:
    def __init__(self, agent: Any, recorder: Recorder) -> None:
        self.originals = self._add_messages, self._execute = agent.add_messages, agent.env.execute
        self.ending: Ended | None = None
        self._agent = agent
        self._recorder = recorder
        self._tracker = OpenCalls(recorder)
        self._words = ""
        self._replied = False

    def add_messages(self, *messages: dict[str, Any]) -> Any:
        for message in messages:
            role, extra = message.get("role"), as_dict(message.get("extra"))
            if role == "assistant" or message.get("object") == "response":
                self._reply(message, extra)
            elif role == "exit":
                self._exit(extra)
            elif "returncode" not in extra:
                self._told(message, extra)
        return self._add_messages(*messages)

    def execute(self, action: dict[str, Any], *arguments: Any, **options: Any) -> Any:
        from minisweagent.exceptions import Submitted

        command = text_of(action.get("command"))
        # After the exit, the caller may use the environment to grade.
        if not command or self.ending is not None:
            return self._execute(action, *arguments, **options)
        call_id = action.get("tool_call_id") or os.urandom(4).hex()
        self._tracker.begin(Call(call_id, "bash", (Shell(command),), time=time.time()))
        # An interrupt leaves the call open: the command has a process group of its own, and may run on.
        try:
            done = self._execute(action, *arguments, **options)
        except Submitted as submitted:
            self._finish(call_id, ToolOutput(text_of(submitted.messages[0].get("content")), "ok", 0))
            raise
        except Exception as error:
            self._finish(call_id, ToolOutput(f"{type(error).__name__}: {error}"))
            raise
        self._finish(call_id, ended_with(done["output"], done["returncode"], done.get("exception_info") or ""))
        return done

    def _finish(self, call_id: str, reading: ToolOutput) -> None:
        status = reading.status or "unknown"
        self._tracker.finish(Result(call_id, status, reading.output, reading.exit_code, time=time.time()))

    def _reply(self, message: dict[str, Any], extra: dict[str, Any]) -> None:
        items = objects(message.get("output"))
        parts = [message, *(item for item in items if item.get("type") == "message")]
        self._words = "\n".join(filter(None, (text_of(part.get("content")) for part in parts)))
        self._replied, self.ending = True, None
        thought = message.get("reasoning_content") or [part for item in items for part in objects(item.get("summary"))]
        usage = usage_of(dig(extra, "response", "usage") or message.get("usage"), extra.get("cost"))
        reasoning = text_of(thought) or reasoning_of(message.get("content"))
        self._recorder.record(Decision(self._words, reasoning, usage, time=time.time()))

    def _told(self, message: dict[str, Any], extra: dict[str, Any]) -> None:
        if extra.get("response"):
            # A reply that broke the format is not kept as a turn, but was paid for.
            usage = usage_of(dig(extra, "response", "usage"), extra.get("cost"))
            self._recorder.append(Notice("retry", "format error", usage=usage, time=time.time()))
        text = text_of(message.get("content"))
        if message.get("role") == "system":
            self._recorder.append(Message("system", text, time=time.time()))
        else:
            self._recorder.append(Message("harness" if self._replied else "user", text, time=time.time()))

    def _exit(self, extra: dict[str, Any]) -> None:
        status, now = str(extra.get("exit_status")), time.time()
        claims = status == "Submitted"
        self._recorder.observe(lambda revision: [Claim(self._words, revision, now)] if claims else [], rehash=True)
        # A cost of zero means that none was tracked.
        usage = usage_from(cost=self._agent.cost or None)
        submission = text_of(extra.get("submission"))
        self.ending = Ended(_STATUSES.get(status, "error"), "" if claims else status, submission, usage, now)
