"""SWE-agent's `.traj` files."""

import re
from collections.abc import Iterator
from itertools import takewhile

from trajstore.formats.builder.contract import Format, Log, ParsedTrial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.tool_output import NO_OUTPUT, ToolOutput, read_command_output
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_name,
    dig,
    first_of,
    objects,
    reasoning_in,
    text_of,
    usage_from,
)
from trajstore.formats.swe_agent.editor_commands import actions_in
from trajstore_schemas.actions import Action, Edit, Other, Read, Shell, Write
from trajstore_schemas.events import Result

_PROMPT = re.compile(r"\s?\(Open file: (.*)\)\s+\(Current directory: (.*)\)\s+bash-\$\s*\Z")
# The harness writes its own last step when it stops a run.
_HARNESS_EXIT = re.compile(r"Exit due to |Exited \(autosubmitted\)")


def detect(log: Log) -> bool:
    document = log.document
    if not isinstance(document, dict):
        return False
    return any("action" in step and "observation" in step for step in objects(document.get("trajectory"))) or any(
        "role" in entry and ("agent" in entry or "action" in entry) for entry in objects(document.get("history"))
    )


def read(log: Log) -> Iterator[ParsedTrial]:
    document = log.document
    info, settings = as_dict(document.get("info")), as_dict(document.get("replay_config"))
    model = as_dict(dig(settings, "agent", "model"))
    conversation = Conversation(
        "swe-agent",
        task=dig(settings, "problem_statement", "id") if "__" in str(document.get("environment")) else None,
        agent="swe-agent",
        model=model.get("name"),
        config={"version": info.get("swe_agent_version")} | {key: model.get(key) for key in ("temperature", "top_p")},
    )
    history = [entry for entry in objects(document.get("history")) if not entry.get("is_demo")]
    add_opening(conversation, history)
    # Only the history has the model's reasoning.
    thinking = {_step_key(entry): thought for entry in history if (thought := reasoning_in(entry))}
    stopped = add_steps(conversation, objects(document.get("trajectory")) or list(steps_of(history)), thinking)
    if len(attempts := objects(document.get("attempts"))) > 1:
        log.warn(f"it holds {len(attempts)} attempts, and only the one that SWE-agent chose was read")
    stats = as_dict(info.get("model_stats"))
    usage = usage_from(stats.get("tokens_sent"), stats.get("tokens_received"), None, stats.get("instance_cost"))
    yield ParsedTrial(
        conversation.end(info.get("exit_status"), stopped, info.get("submission"), usage), task_from_path=log.stem
    )


def add_opening(conversation: Conversation, history: list[Json]) -> None:
    for entry in takewhile(lambda entry: entry.get("role") != "assistant", history):
        conversation.message("system" if entry.get("role") == "system" else "user", entry.get("content"))


def steps_of(history: list[Json]) -> Iterator[Json]:
    """Demonstrations have only the chat, whose prompts end with the state."""
    state: Json = {}
    for entry, following in zip(history, [*history[1:], {}], strict=False):
        if entry.get("role") == "assistant":
            step = {
                "thought": entry.get("thought", entry.get("content")),
                "action": entry.get("action"),
                "state": state,
            }
            if following.get("role") in ("user", "tool"):
                observation = _PROMPT.sub("", text_of(following.get("content")))
                step["observation"] = observation.removeprefix("OBSERVATION:\n")
            yield step
        elif prompt := _PROMPT.search(text_of(entry.get("content"))):
            state = {"open_file": prompt[1], "working_dir": prompt[2]}


def _step_key(step: Json) -> tuple[str, str]:
    return text_of(step.get("thought")), text_of(step.get("action"))


def add_steps(conversation: Conversation, steps: list[Json], thinking: dict[tuple[str, str], str]) -> str:
    """Returns the harness's reason for stopping the run, if it did."""
    stopped = ""
    cwd = blank_file = None
    for step in steps:
        command, state = text_of(step.get("action")).strip(), as_dict(step.get("state"))
        thought = text_of(step.get("thought") if command else first_of(step, "thought", "response"))
        if _HARNESS_EXIT.match(thought):
            stopped = thought
            if command:
                conversation.decide()
                conversation.answer(conversation.call(None, command, actions=(Read(),)), step.get("observation"))
            continue
        conversation.decide(thought, reasoning_in(step) or thinking.get(_step_key(step)))
        folder = as_name(state.get("working_dir"))
        conversation.describe(workspace=folder)
        # Old files hold the state before the step, as a string. New ones hold the state after it.
        if isinstance(step.get("state"), str) or not re.search(r"\bcd\b", command):
            cwd = folder or cwd
        if command:
            open_file = None if state.get("open_file") == "n/a" else as_name(state.get("open_file"))
            blank_file = _add_call(conversation, step, command, actions_in(command, open_file, cwd), blank_file)
        else:
            conversation.message("harness", step.get("observation"))
        cwd = folder or cwd
    return stopped


def _add_call(
    conversation: Conversation, step: Json, command: str, actions: list[Action], blank: str | None
) -> str | None:
    """`blank` is a file just created empty, so that its first edit gives its whole content. Returns the next one."""
    first = actions[0]
    if isinstance(first, Edit) and first.path == blank and not first.old and first.new is not None:
        actions[0] = Write(first.path, first.new)
    tool = "bash" if isinstance(first, Shell) else command.split(maxsplit=1)[0]
    call = conversation.call(None, tool, command if isinstance(first, Read | Other) else None, actions)
    if "observation" not in step:
        return None
    output = text_of(step["observation"])
    output = "" if output.strip() == NO_OUTPUT else output
    if isinstance(first, Shell):
        # There are no exit codes here, so any that the text shows is the command's own output.
        status = read_command_output(output).status
        conversation.settle(call, ToolOutput(output, status if status in ("timed_out", "refused") else "unknown"))
    else:
        conversation.answer(call, output)
    result = conversation.latest
    if isinstance(first, Read) or (isinstance(result, Result) and result.status == "error"):
        return blank
    last = actions[-1]
    return last.path if isinstance(last, Write) and not last.content else None


FORMAT = Format("swe-agent", detect, read)
