"""mini-swe-agent trajectories: version 1, version 2 (text, tool calls, Responses API) and the early bare lists."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.pairing import LOST_CALL
from trajstore.formats.builder.text_calls import FENCE, split_fence
from trajstore.formats.builder.values import (
    as_dict,
    as_float,
    as_int,
    as_name,
    dig,
    objects,
    reasoning_in,
    reasoning_of,
    status_of,
    text_of,
    time_of,
    usage_from,
    usage_of,
)
from trajstore_schemas.actions import Shell, Submit
from trajstore_schemas.events import Call, Decision, Notice, Result

_NAME = "mini-swe-agent"
_SUBMIT_MARKER = re.compile(r"COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|(?:MINI|MICRO)_SWE_AGENT_FINAL_OUTPUT")
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,9})</returncode>\s*")
_TIMED_OUT = re.compile(r"</command> timed out|timed out (?:after|and has been killed)")
_LOST_OUTPUT = re.compile(r"</output_head>\s*<elided_chars>\s*([^<]*?)\n?</elided_chars>\s*<output_tail>\n?")
_NOT_RUN = ("Command not executed", "Commands not executed", "action was not executed")
_CREDENTIAL = re.compile(r"key$|token$|secret|password|headers", re.IGNORECASE)
_STATUSES = {"Submitted": "submitted", "LimitsExceeded": "budget_exhausted", "TimeExceeded": "budget_exhausted"}


def detect(log: Log) -> bool:
    document = log.document
    if isinstance(document, dict):
        stated = str(document.get("trajectory_format")).startswith(_NAME)
        return stated or (isinstance(document.get("messages"), list) and bool(dig(document, "info", "model_stats")))
    if log.head and str(log.head[0].get("trajectory_format")).startswith(_NAME):
        return True
    texts = [text_of(message.get("content")) for message in log.head if message.get("role")]
    return (
        any(map(FENCE.search, texts))
        and any(_RETURN_CODE.match(text) or _SUBMIT_MARKER.search(text) for text in texts)
        and not any(message.get("tool_calls") for message in log.head)
    )


def read(log: Log) -> Iterator[ParsedTrial]:
    bare = bool(log.head) and "role" in log.head[0]
    return each_trial([{"messages": list(log.records())}] if bare else log.records(), lambda run: mini_trial(run, log))


def mini_trial(run: Any, log: Log) -> ParsedTrial | None:
    if not isinstance(run, dict) or "messages" not in run:
        log.unknown_record("no messages")
        return None
    info, messages = as_dict(run.get("info")), objects(run["messages"])
    config = as_dict(info.get("config"))
    trial = Conversation(
        _NAME,
        task=run.get("instance_id"),
        agent=_NAME,
        model=dig(config, "model", "model_name"),
        workspace=dig(config, "environment", "cwd"),
        config=_configuration(info.get("mini_version"), config),
    )
    ending = as_dict(messages.pop().get("extra")) if messages and messages[-1].get("role") == "exit" else {}
    status = as_name(info.get("exit_status") or ending.get("exit_status"))
    submission = text_of(info.get("submission") or ending.get("submission"))
    turns = _Turns(trial, fenced=run.get("trajectory_format") != "mini-swe-agent-1.1")
    closing = None
    if not ending and turns.is_closing(messages, status):
        closing = text_of(messages.pop().get("content"))
    for message in messages:
        turns.add(message)

    if status in (None, "Submitted") and turns.submit(submission or closing or "", certain=status is not None):
        status, submission = "Submitted", submission or closing or ""
    cost = as_float(dig(info, "model_stats", "instance_cost"))
    if not cost and dig(config, "model", "cost_tracking") == "ignore_errors":
        cost = None
    if status == "Submitted":
        events = trial.end("submitted", submission=submission, usage=usage_from(cost=cost))
    else:
        # After a failure, `submission` holds the error's message.
        detail = ": ".join(filter(None, (status, submission or closing)))
        events = trial.end(_STATUSES.get(status, "error") if status else "unknown", detail, usage=usage_from(cost=cost))
    return ParsedTrial(events, task_from_path=log.stem)


def _configuration(version: Any, config: dict[str, Any]) -> dict[str, Any]:
    agent = as_dict(config.get("agent"))
    prompts = "\0".join(text_of(agent[key]) for key in sorted(agent) if key.endswith("_template"))
    settings = as_dict(dig(config, "model", "model_kwargs"))
    return {
        **{key: value for key, value in settings.items() if not _CREDENTIAL.search(key)},
        "agent_version": version,
        "step_limit": as_int(agent.get("step_limit")),
        "cost_limit": as_float(agent.get("cost_limit")),
        "prompt": prompts and hashlib.sha256(prompts.encode(errors="replace")).hexdigest()[:12],
    }


class _Turns:
    """Pairs commands with their results. Steps are built directly, as this format comes by the ten thousand."""

    def __init__(self, trial: Conversation, fenced: bool) -> None:
        self._trial = trial
        self._events = trial.events
        # Version 1 has its commands only in the reply's text.
        self._fenced = fenced
        self._unanswered: list[Call] = []
        self._calls = 0
        self._started = False

    def is_closing(self, messages: list[dict[str, Any]], status: str | None) -> bool:
        """Version 1 ends with a user message that holds the submission or the error."""
        if not self._fenced or len(messages) < 3 or messages[-1].get("role") != "user":
            return False
        submitted = status or _SUBMIT_MARKER.search(text_of(messages[-2].get("content")))
        return bool(submitted) and not _RETURN_CODE.match(text_of(messages[-1].get("content")))

    def add(self, message: dict[str, Any]) -> None:
        role, extra = message.get("role"), as_dict(message["extra"]) if "extra" in message else {}
        if role == "assistant" or message.get("object") == "response":
            self._decide(message, extra)
            return
        text = text_of(message.get("content", message.get("output")))
        if self._unanswered and role != "system" and not extra.get("interrupt_type"):
            self._answer(message.get("tool_call_id") or message.get("call_id"), text, extra)
            return
        if self._started and ("returncode" in extra or _RETURN_CODE.match(text)):
            # As with an agent that was set to take commands in another form.
            self._trial.gap(LOST_CALL)
        if extra.get("response"):
            # A reply that broke the format is not kept as a turn, but was paid for.
            usage = usage_of(dig(extra, "response", "usage"), extra.get("cost"))
            self._events.append(Notice("retry", "format error", usage=usage))
        if extra.get("interrupt_type") == "UserRejection":
            self._events += [Result(call.id, "refused") for call in self._unanswered]
            self._unanswered = []
        self._trial.message("system" if role == "system" else "harness" if self._started else "user", text)

    def submit(self, output: str, certain: bool) -> bool:
        """The submitting command gets no result in the log, and neither do the others of its turn."""
        calls = self._unanswered
        marked = (call for call in calls if _SUBMIT_MARKER.search(repr(call.actions)))
        last = next(marked, calls[-1] if calls and certain else None)
        if last is None:
            return False
        position = calls.index(last)
        del self._events[self._events.index(calls[0]) :]
        for call in calls[:position]:
            self._events += [call, Result(call.id, "unknown")]
        self._events += [replace(last, actions=(*last.actions, Submit())), Result(last.id, "ok", output)]
        for call in calls[position + 1 :]:
            self._events += [call, Result(call.id, "refused")]
        return True

    def _decide(self, message: dict[str, Any], extra: dict[str, Any]) -> None:
        response = as_dict(extra.get("response")) or message
        if "output" in message:
            items = objects(message["output"])
            text = "\n".join(text_of(item.get("content")) for item in items if item.get("type") == "message")
            reasoning = text_of([part for item in items for part in objects(item.get("summary"))])
        else:
            text = text_of(message.get("content"))
            choices = response.get("choices")
            reply = as_dict(as_dict(choices[0]).get("message")) if choices and type(choices) is list else message
            reasoning = reasoning_in(reply) or reasoning_of(message.get("content"))

        prose, fenced_command = split_fence(text)
        if "actions" in extra or not self._fenced:
            actions = objects(extra.get("actions"))
            calls = [self._call(text_of(one.get("command")), as_name(one.get("tool_call_id"))) for one in actions]
            text = prose if len(actions) == 1 and actions[0].get("command") == fenced_command else text
        else:
            text, calls = prose, [] if fenced_command is None else [self._call(fenced_command, None)]

        if not self._started:
            self._started = True
            self._trial.describe(model=response.get("model"))
        counts = as_dict(response.get("usage"))
        usage = usage_of(counts, extra.get("cost", counts.get("cost")))
        time = time_of(extra.get("timestamp") or message.get("timestamp") or response.get("created"))
        self._events.append(Decision(text, reasoning, usage, time=time))
        self._unanswered = calls
        self._events += calls

    def _call(self, command: str, call_id: str | None) -> Call:
        self._calls += 1
        return Call(call_id or str(self._calls), "bash", (Shell(command),))

    def _answer(self, call_id: Any, text: str, extra: dict[str, Any]) -> None:
        ids = [call.id for call in self._unanswered] if call_id else []
        call = self._unanswered.pop(ids.index(call_id) if call_id in ids else 0)
        stated = _RETURN_CODE.search(text, 0, 2000)
        exit_code = as_int(extra["returncode"]) if "returncode" in extra else int(stated[1]) if stated else None
        output = extra.get("raw_output")
        if not isinstance(output, str):
            output = _untagged(text[stated.end() :] if stated else text)
        status = status_of(exit_code)
        if exit_code in (None, -1):
            problem = text_of(extra.get("exception_info"))
            if (problem or text).startswith(_NOT_RUN):
                status, exit_code = "refused", None
            elif _TIMED_OUT.search(problem or text):
                status, exit_code = "timed_out", None
            output = "\n".join(filter(None, (output, problem)))
        moment = extra.get("timestamp")
        self._events.append(Result(call.id, status, output, exit_code, time=time_of(moment) if moment else None))


def _untagged(text: str) -> str:
    """A command's own output, out of the default observation templates."""
    if text.startswith("<warning>") and "<output_head>" in text:
        shown = text.partition("<output_head>")[2].removeprefix("\n").rstrip().removesuffix("</output_tail>")
        head, *rest = _LOST_OUTPUT.split(shown, maxsplit=1)
        return "{}\n[... {} ...]\n{}".format(head.removesuffix("\n"), *rest) if rest else shown
    if text.startswith(("<output>", "The last command")) and "<output>" in text:
        start = text.index("<output>") + len("<output>")
        start += text.startswith("\n", start)
        return text[start:end] if (end := text.rfind("</output>", start)) >= 0 else text[start:]
    return text


FORMAT = Format(_NAME, detect, read)
