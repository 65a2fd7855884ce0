"""Reads a model's answer, and checks it against the trial."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from trajstore_replay.failures.grader_output import grader_tests
from trajstore_replay.labels.taxonomy import Taxonomy
from trajstore_replay.log.describe import texts_by_step
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.summary import summary
from trajstore_replay.text.display import counted, one_line
from trajstore_schemas.afterwards import Suggested

_SHORTEST_QUOTATION = 5
_LONGEST_KEPT = 1000
# An answer ends the reply, after any reasoning.
_LONGEST_READ = 20_000
_ABSTENTIONS = ("", "null", "none", "abstain")


class Unusable(Exception):
    """Why the answer is dropped."""


class _Answer(BaseModel):
    cause: str | None
    step: int | None = None
    quotation: str | None = Field(None, validation_alias=AliasChoices("quotation", "quote"))
    reason: str | None = None


def answer_format(taxonomy: Taxonomy) -> dict[str, Any]:
    """The request's `response_format`."""
    properties = {
        "reason": {"type": "string"},
        "cause": {"anyOf": [{"type": "string", "enum": taxonomy.names}, {"type": "null"}]},
        "step": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "quotation": {"type": "string"},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return {"type": "json_schema", "json_schema": {"name": "label", "strict": True, "schema": schema}}


def read_answer(reply: str, trial: TrialView, model: str, taxonomy: Taxonomy) -> Suggested:
    """Raises Unusable."""
    answer = _parsed(reply)
    reason, quotation = (answer.reason or "").strip()[:_LONGEST_KEPT], (answer.quotation or "").strip()
    cause = taxonomy.find(answer.cause or "")
    if (cause is None and (answer.cause or "").lower() in _ABSTENTIONS) or (cause == "cannot_tell" and not quotation):
        return Suggested(trial.id, model, reason=reason, taxonomy=taxonomy.tag)
    if cause is None:
        raise Unusable(f"{one_line(answer.cause or '', 60)!r} is not a cause of the taxonomy")
    if answer.step is not None and not 1 <= answer.step <= len(trial.steps):
        raise Unusable(f"it names step {answer.step}, and the trial has {counted(len(trial.steps), 'step')}")
    if len(wanted := _spaced(quotation)) < _SHORTEST_QUOTATION:
        raise Unusable("it gives no quotation")
    places = [step for step, text in _quotable(trial) if wanted in _spaced(text)]
    if not places:
        raise Unusable(f"its quotation is not in the log: {one_line(quotation, 80)}")
    place = answer.step if answer.step and answer.step in places else places[0]
    return Suggested(trial.id, model, cause, answer.step, quotation[:_LONGEST_KEPT], place, reason, taxonomy.tag)


def _parsed(reply: str) -> _Answer:
    """The last whole answer in the reply, since a model may first quote one that it found in the log."""
    reply, end, last = reply.rpartition("</think>")[2][-_LONGEST_READ:], 0, None
    for opening in re.finditer(r'\{\s*"', reply):
        if opening.start() >= end:
            with suppress(ValueError, RecursionError, ValidationError):
                value, stop = json.JSONDecoder(strict=False).raw_decode(reply, opening.start())
                last, end = _Answer.model_validate(value), stop
    if last is None:
        raise Unusable(f"the reply is not the JSON that was asked for: {one_line(reply, 80)}")
    return last


def _quotable(trial: TrialView) -> Iterator[tuple[int | None, str]]:
    """What the record itself holds. Our own sentences about it are no evidence."""
    yield from texts_by_step(trial.state)
    # A tool's arguments are stored as JSON, in which line ends and quotes are escaped.
    for step in trial.steps:
        values = (value for call in step.calls for value in call.arguments.values())
        yield from ((step.number, value) for value in values if isinstance(value, str))
    yield from ((None, diff.diff) for diff in summary(trial).diffs)
    if grade := trial.attached.grade:
        yield None, trial.state.text(grade.output)
        tests = grader_tests(trial.state, grade)
        yield from ((None, f"{test.name}: {test.message}") for test in (tests.failed if tests else ()))


def _spaced(text: str) -> str:
    return " ".join(text.split())
