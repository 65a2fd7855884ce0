"""The Who&When data set: failed runs of several agents, each with the step at which its annotators place the fault."""

import re
from collections.abc import Iterator
from typing import Any

from trajstore.formats.builder.contract import Format, Log, Outcome, ParsedTrial, PublishedLabel, each_trial
from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.values import as_int, as_name, first_of, objects, text_of

REVIEWER = "Who&When annotators"
# The data set gives each fault a place and a reason in words, but no category.
CAUSE = "unknown"

_SPEAKER = re.compile(r"(.*?) ?(\(.*\))?", re.DOTALL)


def detect(log: Log) -> bool:
    return any({"history", "mistake_agent", "mistake_step"} <= record.keys() for record in log.head)


def read(log: Log) -> Iterator[ParsedTrial]:
    return each_trial(log.records(), lambda record: _trial(log, record))


def _trial(log: Log, record: dict[str, Any]) -> ParsedTrial:
    conversation = Conversation(
        "who-and-when",
        task=record.get("question_ID"),
        goal=record.get("question"),
        tags={"difficulty": record.get("level")},
    )
    if truth := as_name(first_of(record, "ground_truth", "groundtruth")):
        conversation.notice("ground_truth", truth)
    prompts = record.get("system_prompt")
    for agent, prompt in sorted(prompts.items()) if isinstance(prompts, dict) else ():
        conversation.message("system", prompt, agent=agent)
    steps, step_of_entry = 0, []
    for entry in objects(record["history"]):
        speaker = _SPEAKER.fullmatch(text_of(first_of(entry, "name", "role")))
        name, aside = speaker.groups() if speaker else (None, None)
        text = text_of(entry.get("content"))
        if name != "human":
            steps += 1
            conversation.decide(f"{aside} {text}" if aside else text, agent=name or None)
        elif text.strip() != text_of(record.get("question")).strip():
            conversation.user(text)
        # What the person says is shown with the step that follows it.
        step_of_entry.append(steps + (name == "human"))
    index = as_int(record.get("mistake_step"))
    step = min(step_of_entry[index], steps) or None if index is not None and 0 <= index < len(step_of_entry) else None
    if step is None:
        log.warn(f"mistake_step {record.get('mistake_step')!r} is not in the history, so the label names no step")
    label = PublishedLabel(
        REVIEWER, CAUSE, step, as_name(record.get("mistake_agent")), text_of(record.get("mistake_reason"))
    )
    correct = str(first_of(record, "is_correct", "is_corrected")).lower() == "true"
    # Only the name of this flag tells the data set's two parts apart.
    subset = "hand-crafted" if "is_corrected" in record else "algorithm-generated"
    return ParsedTrial(
        conversation.end(), Outcome(correct, "Who&When"), [label], run_from_path=f"who-and-when/{subset}"
    )


FORMAT = Format("who-and-when", detect, read)
