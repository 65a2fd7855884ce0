"""A trial for a colleague to read, in one neutral form for Markdown and HTML. Its text is printable, not escaped."""

import json
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from trajstore_replay.failures.grader_output import grader_tests
from trajstore_replay.model.steps import CallView, StepView
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.diffs import diff_steps, logged_edits
from trajstore_replay.present.summary import SummaryLine, failed_test_text, summary
from trajstore_replay.present.trial_list import facts_of
from trajstore_replay.text.display import one_line, printable
from trajstore_schemas.labels import Label

Style = Literal["prose", "code", "diff"]

# A longer text starts folded.
_OPEN_LINES = 16
_OPEN_CHARACTERS = 1500
_OPEN_DIFF_LINES = 200
_TITLE_LENGTH = 70
# A longer list would bury the verdict and the diff.
_TESTS_SHOWN = 8


class Passage(Struct, frozen=True):
    title: str
    text: str
    style: Style
    folded: bool
    # Whether it needs its title when open too, as a message does beside a reply.
    titled: bool = False


class StepSection(Struct, frozen=True):
    number: int
    # Such as "edit pricing.py +3 -1".
    heading: str
    went_wrong: bool
    passages: list[Passage]


class TrialDocument(Struct, frozen=True):
    name: str
    facts: str
    summary: list[SummaryLine]
    # All the failed tests, where the summary names only some.
    tests: list[Passage]
    diffs: list[Passage]
    labels: list[SummaryLine]
    goal: list[Passage]
    steps: list[StepSection]


def trial_document(trial: TrialView) -> TrialDocument:
    found = summary(trial, _TESTS_SHOWN)
    texts = [(diff.path, printable(diff.text).strip("\n")) for diff in found.diffs]
    diffs = [Passage(one_line(path), text, "diff", text.count("\n") > _OPEN_DIFF_LINES) for path, text in texts]
    steps = [
        StepSection(step.number, f"{one_line(step.agent)}: {words}" if step.agent else words, step.went_wrong, passages)
        for step, words in zip(trial.steps, trial.step_words, strict=True)
        for passages in [list(_step(trial, step))]
    ]
    return TrialDocument(
        name=title_of(trial),
        facts=one_line(", ".join([f"trial {trial.id}", *facts_of(trial.row)]), 1000),
        summary=found.lines,
        tests=list(_all_failed_tests(trial)),
        diffs=diffs,
        labels=list(map(_label, trial.labels)),
        goal=list(_passage("task", trial.goal, "prose")),
        steps=steps,
    )


def title_of(trial: TrialView) -> str:
    """A conversation has no task's name, so it goes by its first words."""
    return one_line(trial.task or "") or one_line(trial.goal, _TITLE_LENGTH) or one_line(trial.id)


def _all_failed_tests(trial: TrialView) -> Iterator[Passage]:
    tests = None if trial.outcome == "pass" else grader_tests(trial.state, trial.attached.grade)
    if tests and len(tests.failed) > _TESTS_SHOWN + 1:
        yield from _passage("all failed tests", "\n".join(map(failed_test_text, tests.failed)), "code", fold=True)


def _label(label: Label) -> SummaryLine:
    text = ", ".join((label.cause, *label.more_causes)) + f" at step {label.step}" * bool(label.step)
    text += f", {'settled ' * label.settlement}by {label.reviewer}" + f": {label.note}" * bool(label.note)
    return SummaryLine("label", printable(" ".join(text.split())), step=label.step)


def _step(trial: TrialView, step: StepView) -> Iterator[Passage]:
    for role, text in step.messages:
        yield from _passage(f"{role} message", text, "prose", fold=role != "user" or text == trial.goal, titled=True)
    yield from _passage("reasoning", step.reasoning, "prose", fold=True)
    yield from _passage("reply", step.prose, "prose")
    for call in step.calls:
        yield from _call(trial, call)
    if trial.state.hashed and step.changed_paths:
        for diff in diff_steps(trial.state, step.number - 1, step.number):
            yield from _passage(f"change to {diff.path}", diff.text, "diff")
    if step.claim != step.text:
        yield from _passage("claim", step.claim or "", "prose", titled=True)


def _call(trial: TrialView, call: CallView) -> Iterator[Passage]:
    edits = logged_edits(trial.state, call.state)
    for edit in edits:
        # A hashed trial's step ends with what really changed.
        yield from _passage(f"edit of {edit.path}", edit.text, "diff", fold=trial.state.hashed)
    if call.command is not None:
        yield from _passage("command", call.command, "code")
    elif not edits:
        yield from _passage(call.tool, f"{call.tool} {json.dumps(call.arguments, ensure_ascii=False)}", "code")
    output = call.output if call.output and not call.output.isspace() else "(no output)"
    yield from _passage(f"output: {call.ending}", output, "code", fold=True)


def _passage(title: str, text: str, style: Style, *, fold: bool = False, titled: bool = False) -> Iterator[Passage]:
    if text.strip():
        text = printable(text).strip("\n")
        lines = text.count("\n") + 1
        folded = fold or lines > _OPEN_LINES or len(text) > _OPEN_CHARACTERS
        yield Passage(one_line(title) + f" ({lines:,} lines)" * (lines > 1), text, style, folded, titled)
