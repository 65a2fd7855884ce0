"""One step in full."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from trajstore_replay.log.describe import call_arguments, result_word, went_wrong
from trajstore_replay.log.hashing import short
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.model.steps import StepView
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.by_running import SHOWN_BY_RUNNING, bisection_text
from trajstore_replay.present.diffs import diff_steps, logged_edits
from trajstore_schemas.actions import Code, Edit, Shell, Write
from trajstore_schemas.events import Message
from trajstore_schemas.judgement import CheckResult
from trajstore_tui.layout import GAP, OUTPUT_GUTTER, PROSE_KEPT, Block, section
from trajstore_tui.pages.changes import DIFF_KEPT, diff_blocks, from_replay
from trajstore_tui.styled_text import Span, tone_of

_CHECK_WORDS = {"passed": "✓ check passed", "failed": "✗ check failed", "none": "? check gave no result"}
_OUTPUT, _BRIEF, _BOILERPLATE = (10, 16), (1, 2), (2, 0)


def step_page(
    view: TrialView, replay: TrialView | None, number: int, *, hints: bool, needle: str = "", tight: bool = False
) -> list[Block]:
    blocks = [Block(f"Hint: {hint.text}", "warn") for hint in view.hint_details if hints and hint.step == number]
    blocks += [
        Block(f"{SHOWN_BY_RUNNING.capitalize()}: {bisection_text(each, view.state.text(each.command))}", "strong")
        for each in view.attached.bisections
        if each.step == number
    ]
    blocks += _step(view, replay, view.steps[number - 1], needle.lower(), _BRIEF if tight else PROSE_KEPT)
    if number == len(view.steps):
        blocks += _ending(view.state)
    return blocks[1:] if blocks[:1] == [GAP] else blocks or [Block("This step is empty.", "muted")]


def check_span(result: CheckResult, view: TrialView) -> Span:
    """A check that passed in a failed trial is no success."""
    return _CHECK_WORDS[result], "" if (result, view.outcome) == ("passed", "fail") else tone_of(result)


def revision_name(view: TrialView, revision: str) -> str:
    return "~" * (not view.state.hashed) + short(revision)


def raw_page(view: TrialView, number: int, events: Sequence[bytes]) -> list[Block]:
    """The events from just after the step before to the end of this one, and its calls' late results."""
    steps = view.state.steps
    starts = [0, *(step.seq - len(step.messages) for step in steps), len(events)]
    positions = set(range(starts[number], starts[number + 1]))
    if number:
        step = steps[number - 1]
        positions |= {step.seq, *(seq for call in step.calls for seq in (call.seq, call.end_seq) if seq)}
    blocks = []
    for seq in sorted(positions):
        body = msgspec.json.format(events[seq]).decode(errors="backslashreplace")
        blocks += [Block(f"event {seq}", "heading"), Block(body), GAP]
    return blocks


def _step(
    view: TrialView, replay: TrialView | None, step: StepView, needle: str, keep: tuple[int, int]
) -> Iterator[Block]:
    trial, found = view.state, view.judgement
    yield from _messages(trial, step.state.messages)
    yield from section("Reasoning", step.reasoning, "thought", keep)
    if step.text != step.claim:
        yield from section(step.agent or "Agent", step.prose, "", keep if step.calls else PROSE_KEPT)
    for call in step.state.calls:
        yield from _call(trial, call, needle)
        for check in (check for check in step.checks if check.call is call):
            words, tone = check_span(check.result, view)
            yield Block(
                words + f" on {revision_name(view, check.revision)}" * (step.number == found.evidence_step), tone
            )
    if replay and (diffs := diff_steps(replay.state, step.number - 1, step.number)):
        yield from (GAP, Block(f"Changes {from_replay(view, replay)}", "muted"), *list(diff_blocks(diffs))[1:])
    elif step.changed_paths and trial.hashed:
        yield from diff_blocks(diff_steps(trial, step.number - 1, step.number))
    elif step.changed_paths:
        yield Block(f"✎ inferred change of {', '.join(step.changed_paths)}", "warn", keep=PROSE_KEPT)
    if step.claims or step.state.claim:
        yield from (GAP, Block(f"⚑ Claim about {revision_name(view, step.revision)}", "heading"))
        if step.claim:
            yield Block(step.claim, "claim", keep=PROSE_KEPT)


def _messages(trial: TrialState, messages: Iterable[Message]) -> Iterator[Block]:
    for message in messages:
        title = message.role.capitalize() + (f" ({message.agent})" if message.agent else "")
        is_task = message.role == "user" and message.text == trial.started.goal
        keep = _BOILERPLATE if is_task or message.role == "system" else _OUTPUT
        yield from section(title, trial.text(message.text), "" if message.role == "user" else "muted", keep)


def _call(trial: TrialState, call: CallState, needle: str) -> Iterator[Block]:
    yield from (GAP, Block(f"▸ {call.call.tool}", "heading"))
    actions = call.call.actions
    programs = [
        trial.text(a.command if isinstance(a, Shell) else a.source) for a in actions if isinstance(a, Shell | Code)
    ]
    edits = [trial.text(getattr(a, name)) for a in actions if isinstance(a, Edit | Write) for name in a.TEXTS]
    yield from (Block(program, "strong", "  ", PROSE_KEPT) for program in programs)
    for name, value in call_arguments(trial, call).items():
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        # A diff shows an edit better, but perhaps not the part of it that is being searched for.
        if text in programs or (text in edits and not (needle and needle in text.lower())):
            continue
        if "\n" in text:
            yield from (Block(f"{name}:", "", "  "), Block(text, "", "    ", PROSE_KEPT))
        else:
            yield Block(f"{name}: {text}", "", "  ", PROSE_KEPT)
    if not (trial.hashed and call.before != call.after):
        yield from (block for block in diff_blocks(logged_edits(trial, call)) if block.tone == "diff")
    output = trial.text(call.result.output) if call.result else ""
    if output:
        yield Block(output, "diff" if output.startswith("diff --git ") else "", OUTPUT_GUTTER, _OUTPUT)
    yield Block(result_word(call), "bad" if went_wrong(call) else "muted", "└ ")


def _ending(trial: TrialState) -> Iterator[Block]:
    yield from _messages(trial, trial.last_messages)
    if trial.ended is None:
        yield from (GAP, Block("The trial has not ended. F follows it.", "warn"))
        return
    yield from (GAP, Block(f"End of the trial. Status: {trial.ended.status}", "muted"))
    if trial.ended.detail:
        yield Block(trial.text(trial.ended.detail), keep=_OUTPUT)
    yield from section("Submission", trial.text(trial.ended.submission), "diff", DIFF_KEPT)
