"""The Agent Trajectory Interchange Format, bare or wrapped beside a reward."""

import re
from collections.abc import Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, Outcome, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import UNLISTED, Conversation
from trajstore.formats.builder.text_calls import requests_in, split_screen
from trajstore.formats.builder.toolmap import actions_of
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_float,
    as_int,
    as_keyword,
    as_list,
    as_name,
    dig,
    first_of,
    objects,
    outcome_of,
    status_if_failed,
    text_of,
    timed,
    usage_from,
)
from trajstore_schemas.actions import Action, Delegate, Other, Shell, Submit
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call

# Words that converters put in the agent's mouth.
_FILLER = re.compile(r"Executed \S+ \S+|\(tool use\)|All done! What's next on the agenda\?")
# Some wrapped exports hold a reference such as "$3e" in place of a long text.
_STUB = re.compile(r"\$[0-9a-f]{2,4}")
_WHOLE_ARGUMENT = re.compile(r'[{,] ?"(\w*path)": ?"([^"\\]*)"')
_SHELL_TOOL = re.compile("bash|shell|terminal|exec|command", re.IGNORECASE)


def detect(log: Log) -> bool:
    return any(_trajectory_in(record) for record in log.head)


def read(log: Log) -> Iterator[ParsedTrial]:
    return each_trial(log.records(), lambda record: _trial(log, as_dict(record)))


def _trajectory_in(record: Json) -> Json | None:
    for candidate in (record, as_dict(record.get("trajectory"))):
        steps = candidate.get("steps")
        if isinstance(steps, list) and (
            str(candidate.get("schema_version")).upper().startswith("ATIF")
            or ("agent" in candidate and any("step_id" in step and "source" in step for step in objects(steps[:5])))
        ):
            return candidate
    return None


def _trial(log: Log, record: Json) -> ParsedTrial | None:
    trajectory = _trajectory_in(record)
    if trajectory is None:
        log.unknown_record("record without an ATIF trajectory")
        return None
    agent = as_dict(trajectory.get("agent"))
    extra = as_dict(agent.get("extra"))
    # What `trajstore export` knew and ATIF has no field for.
    exported = as_dict(dig(trajectory, "extra", "trajstore"))
    conversation = Conversation(
        "atif",
        task=record.get("task_name"),
        # Exported trials can share a session, and none of them supersedes another.
        session=exported.get("trial") or first_of(trajectory, "session_id", "trajectory_id"),
        agent=agent.get("name"),
        model=agent.get("model_name"),
        workspace=extra.get("cwd") or next(iter(as_list(extra.get("cwds"))), None),
        config={"version": agent.get("version"), "temperature": extra.get("temperature")},
        time=record.get("started_at"),
    )
    conversation.describe(**{name: exported.get(name) for name in ("task", "run", "attempt", "tags")})
    verdict, hashed = exported.get("verdict"), exported.get("basis") == "hashed"
    if verdict == "unknown" or (hashed and verdict not in ("supported", "no_claim")):
        # The snapshots or gaps behind that finding are gone, and what is left must not pass for success.
        conversation.gap(f"the trial was judged {verdict} on a fuller record than its ATIF export holds")
    if extra.get("continuation_index"):
        conversation.gap("the log continues an earlier file, which was not imported with it")
    reader = _StepReader(conversation, has_stubs=trajectory is not record)
    usage = reader.run(log, trajectory, None, None)
    if reader.stubs:
        log.warn(f"{reader.stubs} commands or outputs are placeholders such as $32, so their text is unknown")
    cents = as_float(record.get("cost_cents"))
    tokens = record.get("n_input_tokens"), record.get("n_output_tokens"), record.get("n_cache_tokens")
    usage = usage or usage_from(*tokens, None if cents is None else cents / 100)
    ended_at = first_of(record, "ended_at", "finished_at")
    events = conversation.end(submission=exported.get("submission"), usage=usage, time=ended_at)
    outcome = outcome_of(as_float(record.get("reward")), "reward")
    if outcome is None and exported.get("outcome") in ("pass", "fail"):
        outcome = Outcome(exported["outcome"] == "pass", "export")
    return ParsedTrial(events, outcome)


class _StepReader:
    def __init__(self, conversation: Conversation, has_stubs: bool) -> None:
        self.conversation = conversation
        self.has_stubs = has_stubs
        self.stubs = 0
        self.followed: set[object] = set()
        self.embedded: dict[str, Json] = {}
        self.reply_time: Any = None
        # Answers to delegating calls, which wait for the subagent steps that are listed after them.
        self.waiting: list[tuple[Call, Json, Json]] = []

    def run(self, log: Log, trajectory: Json, agent: str | None, parent: str | None) -> Usage | None:
        """Adds a trajectory and its continuations. The last one's totals cover them all."""
        usage = None
        part: tuple[Log, Json] | None = (log, trajectory)
        while part:
            log, trajectory = part
            self.followed.add(log.path.resolve())
            self._steps(log, trajectory, agent, parent)
            totals = as_dict(trajectory.get("final_metrics"))
            usage = _usage({key.removeprefix("total_"): value for key, value in totals.items()}) or usage
            reference = as_name(trajectory.get("continued_trajectory_ref"))
            part = self._follow(log, reference) if reference else None
            if reference and not part:
                self.conversation.gap("the run continues in a file that is missing")
        return usage

    def _follow(self, log: Log, reference: str) -> tuple[Log, Json] | None:
        other = log.follow(reference)
        trajectory = other and _trajectory_in(as_dict(other.document))
        if other and trajectory and other.path.resolve() not in self.followed:
            return other, trajectory
        log.warn(f"it refers to {reference}, which is missing, outside the imported folder or not a further trajectory")
        return None

    def _steps(self, log: Log, trajectory: Json, agent: str | None, parent: str | None) -> None:
        subagents = objects(trajectory.get("subagent_trajectories"))
        own = {str(first_of(sub, "trajectory_id", "session_id") or id(sub)): sub for sub in subagents}
        self.embedded |= own
        name = str(dig(trajectory, "agent", "name")).lower()
        # Converters list calls that never ran last.
        listed = sorted(timed(objects(trajectory.get("steps"))), key=lambda pair: pair[0])
        steps = [step for _, step in listed if not step.get("is_copied_context")]
        for step in steps:
            if step is steps[-1]:
                # Subagents that no step names still ran before the last word.
                named = {_key(ref) for result in _results(step) for ref in _references(result)}
                for key in own:
                    if key in self.embedded and key not in named:
                        self._subagent(log, {"trajectory_id": key}, "")
            if dig(step, "extra", "is_sidechain") is True:
                caller = self.waiting[0][0].id if len(self.waiting) == 1 else ""
                self._step(log, step, name, as_name(dig(step, "extra", "agent_id")) or "subagent", caller)
            else:
                self._answer_waiting()
                self._step(log, step, name, agent, parent)
        self._answer_waiting()

    def _step(self, log: Log, step: Json, agent_name: str, agent: str | None, parent: str | None) -> None:
        conversation, source, time = self.conversation, as_keyword(step.get("source")), step.get("timestamp")
        conversation.describe(workspace=dig(step, "extra", "cwd"))
        calls: list[Call] = []
        if source in ("agent", "assistant"):
            calls = self._reply(step, agent_name, agent, parent)
        elif source == "user":
            conversation.user(step.get("message"), agent=agent, time=time)
        else:
            if source != "system":
                log.unknown_record(f"step from {source}")
            if step.get("tool_calls"):
                conversation.gap(f"a step from {source!r} holds calls, which were not read")
            role: Any = "harness" if "goal" in conversation.facts else "system"
            conversation.message(role, step.get("message"), agent=agent, time=time)
        self._observe(log, step, calls)

    def _reply(self, step: Json, agent_name: str, agent: str | None, parent: str | None) -> list[Call]:
        conversation, time = self.conversation, step.get("timestamp")
        text, listed = text_of(step.get("message")), objects(step.get("tool_calls"))
        requests = [
            (c.get("tool_call_id"), first_of(c, "function_name", "tool_name"), c.get("arguments")) for c in listed
        ]
        if not listed:
            observed = [text_of(result.get("content")) for result in _results(step)]
            text, found = requests_in(text, agent_name, "\n".join(observed) if observed else None)
            requests = [(None, tool, arguments) for tool, arguments in found]
        elif _FILLER.fullmatch(text):
            text = ""
        usage = _usage(as_dict(step.get("metrics")))
        # Older converters write one reply as several steps with the same time, and repeat its reasoning.
        if text or usage or not listed or time is None or self.reply_time != (agent, time):
            reasoning = step.get("reasoning_content")
            reasoning = "" if reasoning == text else reasoning
            model = step.get("model_name")
            conversation.decide(text, reasoning, usage=usage, agent=agent, parent=parent, model=model, time=time)
        self.reply_time = (agent, time)
        within = None if listed else UNLISTED
        return [
            conversation.call(
                call_id, tool, *self._meaning(str(tool), arguments), agent=agent, within=within, time=time
            )
            for call_id, tool, arguments in requests
        ]

    def _meaning(self, tool: str, arguments: Any) -> tuple[Any, tuple[Action, ...] | None]:
        """A call's arguments, and its actions where the tool's name alone would mislead."""
        if tool == "exec" and isinstance(dig(arguments, "input"), str):
            # A Codex script, whose own commands the conversion has left out.
            return arguments, (Other(),)
        if tool == "run" and isinstance(dig(arguments, "command"), str):
            # OpenHands' own name for a shell command.
            return arguments, actions_of("bash", as_dict(arguments))
        keys = dig(arguments, "keystrokes")
        if not isinstance(keys, str):
            return arguments, None
        if self.has_stubs and _STUB.fullmatch(keys):
            self.stubs += 1
            return arguments, (Other(),)
        if tool == "bash_command":
            return {"keystrokes": keys}, (Shell(keys, typed=True),)
        # Third-party wrappers put the input of every tool under "keystrokes".
        if keys.startswith(f"[{tool}]"):
            given = keys.removeprefix(f"[{tool}]").strip()
            # They also cut long input short, which leaves the first arguments readable.
            return given, actions_of(tool, as_dict(given) or dict(_WHOLE_ARGUMENT.findall(given)) or given)
        if _SHELL_TOOL.search(tool) and not as_dict(keys):
            return {"command": keys}, actions_of("bash", {"command": keys})
        return keys, None

    def _observe(self, log: Log, step: Json, calls: list[Call]) -> None:
        conversation, results = self.conversation, _results(step)
        typed = [(call, str(a.command)) for call in calls for a in call.actions if isinstance(a, Shell) and a.typed]
        if len(results) == 1 and len(calls) > 1 and calls[0].tool == "bash_command":
            screens = split_screen(self._text(results[0].get("content")), [keys for _, keys in typed])
            by_call = {id(call): screen for (call, _), screen in zip(typed, screens, strict=True)}
            if not typed:
                by_call[id(calls[0])] = self._text(results[0].get("content"))
            for call in calls:
                conversation.answer(call, by_call.get(id(call), ""), "unknown" if call.tool == "bash_command" else "ok")
            return
        if not results and calls and Submit() in calls[-1].actions and calls[-1].is_command:
            # mini-swe-agent keeps no output of the turn that submits, though its commands ran.
            for call in calls:
                conversation.answer(call, "")
        named = {as_name(result.get("source_call_id")) for result in results}
        unnamed = [call for call in calls if call.id not in named]
        for result in results:
            call_id = as_name(result.get("source_call_id"))
            answered = conversation.open_call(call_id) if call_id else None
            answered = answered or (unnamed.pop(0) if unnamed else None)
            references = _references(result)
            if answered and references and answered.actions == (Other(),):
                answered = conversation.reinterpret(answered, (Delegate(),))
            for reference in references:
                self._subagent(log, reference, answered.id if answered else "")
            if answered and not references and Delegate() in answered.actions:
                self.waiting.append((answered, result, step))
            else:
                self._answer(answered, result, step)

    def _subagent(self, log: Log, reference: Json, parent: str) -> None:
        key, path = _key(reference), as_name(reference.get("trajectory_path"))
        if key in self.embedded:
            part: tuple[Log, Json] | None = (log, self.embedded.pop(key))
        else:
            part = self._follow(log, path or key)
        if part:
            name = as_name(dig(part[1], "agent", "name")) or "subagent"
            self.run(part[0], part[1], name, parent)

    def _answer_waiting(self) -> None:
        while self.waiting:
            self._answer(*self.waiting.pop(0))

    def _answer(self, call: Call | None, result: Json, step: Json) -> None:
        # Older output has these facts on the step, which then holds one result.
        extra = (as_dict(step.get("extra")) if len(_results(step)) == 1 else {}) | as_dict(result.get("extra"))
        metadata = as_dict(extra.get("tool_result_metadata"))
        raw = as_dict(metadata.get("raw_tool_result"))
        failed = first_of(raw | metadata | extra, "tool_result_is_error", "is_error")
        status = status_if_failed(failed)
        if dig(metadata, "tool_use_result", "interrupted") is True:
            status = "cancel_confirmed"
        codes = (as_int(first_of(facts, "exit_code", "exitCode", "returncode")) for facts in (extra, metadata))
        exit_code = next((code for code in codes if code is not None and code >= 0), None)
        text = self._text(raw.get("content", result.get("content")))
        if call:
            self.conversation.answer(call, text, status, exit_code)
        else:
            self.conversation.message("harness", text)

    def _text(self, content: Any) -> str:
        text = text_of(content)
        if self.has_stubs and _STUB.fullmatch(text):
            self.stubs += 1
            return ""
        return text


def _results(step: Json) -> list[Json]:
    return objects(dig(step, "observation", "results"))


def _references(result: Json) -> list[Json]:
    return objects(result.get("subagent_trajectory_ref"))


def _key(reference: Json) -> str:
    return str(first_of(reference, "trajectory_id", "session_id"))


def _usage(metrics: Json) -> Usage | None:
    written = first_of(
        as_dict(metrics.get("extra")), "cache_creation_input_tokens", "total_cache_creation_input_tokens"
    )
    tokens_in, tokens_out, cached = map(metrics.get, ("prompt_tokens", "completion_tokens", "cached_tokens"))
    return usage_from(tokens_in, tokens_out, cached, metrics.get("cost_usd"), written)


FORMAT = Format("atif", detect, read)
