"""Results of tau-bench and tau2-bench: an agent's conversations with a simulated customer."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from trajstore.formats.builder.contract import Format, Log, ParsedTrial, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.messages import MessageReader
from trajstore.formats.builder.values import (
    Json,
    as_dict,
    as_float,
    as_int,
    as_name,
    dig,
    objects,
    outcome_of,
    text_of,
    usage_from,
)
from trajstore_schemas.events import Result

_POLICY_HEADING = re.compile(r"# (\w+) agent policy", re.IGNORECASE)
_DOMAINS = re.compile("airline|retail|telecom", re.IGNORECASE)


def detect(log: Log) -> bool:
    return any(
        {"task_id", "reward", "traj"} <= record.keys()
        or {"task_id", "reward_info", "messages"} <= record.keys()
        or any("task_id" in run for run in objects(record.get("simulations")))
        for record in log.head
    )


def read(log: Log) -> Iterator[ParsedTrial]:
    document = as_dict(log.document)
    runs = objects(document["simulations"]) if "simulations" in document else log.records()
    return each_trial(runs, lambda run: _trial(log, run, as_dict(document.get("info"))))


def _trial(log: Log, run: Json, info: Json) -> ParsedTrial:
    messages = objects(run["traj"] if "traj" in run else run["messages"])
    if not messages and run.get("ticks"):
        log.warn("the turns of voice runs are not read, only their outcomes")
    heading = _POLICY_HEADING.search(text_of(messages[0].get("content"))) if messages else None
    # Task ids repeat across domains.
    domain = heading[1].lower() if heading else as_name(dig(info, "environment_info", "domain_name"))
    task_id, number = as_name(run.get("task_id")), as_int(run.get("trial"))
    conversation = Conversation(
        "tau-bench",
        task=domain and f"{domain}/{task_id}",
        attempt=number,
        model=dig(info, "agent_info", "llm"),
        seed=run.get("seed"),
        tags={"type": domain},
        time=run.get("start_time"),
    )
    # In tau2 the agent's greeting comes first.
    conversation.describe(goal=next((said.get("content") for said in messages if said.get("role") == "user"), None))
    reader = MessageReader(log, conversation)
    for message in messages:
        if message.get("role") == "tool" and message.get("requestor") == "user":
            conversation.message("harness", message.get("content"), agent="user")
        elif message.get("role") == "user" and message.get("tool_calls"):
            conversation.message("harness", message["tool_calls"], agent="user")
        else:
            reader.add({"tool_call_id": message.get("id")} | message)
    conversation.events = [
        replace(event, status="error") if isinstance(event, Result) and str(event.output).startswith("Error") else event
        for event in conversation.events
    ]
    error = dig(run, "info", "error")
    status = "error" if error else run.get("termination_reason")
    events = conversation.end(status, error, usage=usage_from(cost=run.get("agent_cost")), time=run.get("end_time"))
    reward = as_float(run.get("reward", dig(run, "reward_info", "reward")))
    named = _DOMAINS.search(log.stem)
    task = f"{named[0].lower()}/{task_id}" if named else task_id
    return ParsedTrial(events, outcome_of(reward, "tau-bench"), task_from_path=task, run_from_path=log.stem)


FORMAT = Format("tau-bench", detect, read)
