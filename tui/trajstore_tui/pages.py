"""What the detail pane and the pagers say. These read blobs, so they run off the UI thread."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from trajstore_replay.labels.wording import label_words
from trajstore_replay.log.describe import call_arguments, result_word, went_wrong
from trajstore_replay.log.hashing import short
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.model.steps import StepView
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.diffs import FileDiff, diff_files, diff_steps, logged_edits
from trajstore_replay.text.display import money
from trajstore_schemas.actions import Code, Edit, Shell, Write
from trajstore_schemas.events import Message
from trajstore_schemas.labels import Label
from trajstore_tui.layout import OUTPUT_GUTTER, Block
from trajstore_tui.spans import Span, tone_of

CHECK_WORDS = {"passed": "✓ check passed", "failed": "✗ check failed", "none": "? check gave no result"}
_GAP = Block("")
_WIDEST_NAME = 25
_PROSE, _OUTPUT, _DIFF, _BOILERPLATE = (40, 8), (10, 16), (80, 0), (2, 0)


def step_page(
    view: TrialView, number: int, labels: Sequence[Label] = (), *, hints: bool = False, needle: str = ""
) -> list[Block]:
    if number == 0:
        blocks = list(_overview(view, labels, hints))
    else:
        blocks = [Block(f"Hint: {hint.text}", "warn") for hint in view.hint_details if hints and hint.step == number]
        blocks += _step(view.state, view.steps[number - 1], needle.lower())
    if number == len(view.state.steps):
        blocks += _ending(view.state)
    return blocks[1:] if blocks[:1] == [_GAP] else blocks or [Block("This step is empty.", "muted")]


def diff_blocks(diffs: Iterable[FileDiff], *, with_steps: bool = False) -> Iterator[Block]:
    for diff in diffs:
        when = f" (step {diff.step})" if with_steps and diff.step else ""
        yield from (_GAP, Block(f"✎ {diff.path} {diff.change}{when}", "heading"))
        # The heading already names the file.
        body = diff.diff.split("\n", 2)[-1] if diff.diff.startswith("--- ") else diff.diff
        if body:
            yield Block(body, "diff", keep=None if with_steps else _DIFF)


def changes_since_evidence(view: TrialView) -> list[Block]:
    trial, found = view.state, view.judgement
    if trial.hashed and found.evidence_revision:
        diffs = diff_files(trial, trial.files_of(found.evidence_revision), trial.files_at())
    else:
        # An edit can follow the check within one step.
        start = min(found.evidence_step or 0, (found.changed_step or len(trial.steps) + 1) - 1)
        diffs = diff_steps(trial, start, len(trial.steps))
    return list(diff_blocks(diffs, with_steps=True))[1:] or [Block("No file changed.", "muted")]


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
        blocks += [Block(f"event {seq}", "heading"), Block(body), _GAP]
    return blocks


def _section(title: str, text: str, tone: str = "", keep: tuple[int, int] | None = _PROSE) -> list[Block]:
    if not text or text.isspace():
        return []
    return [_GAP, Block(title, "heading"), Block(text.lstrip("\n"), tone, keep=keep)]


def _overview(view: TrialView, labels: Sequence[Label], hints: bool) -> Iterator[Block]:
    trial, row, found = view.state, view.row, view.judgement
    first_words = (message.text for step in trial.steps[:1] for message in step.messages if message.role == "user")
    goal = trial.text(trial.started.goal or next(first_words, ""))
    yield from _section("Task", goal or "The log does not state it.")
    yield from (_GAP, Block("Verdict", "heading"))
    yield Block(f"{found.verdict} ({found.basis}): {found.reason}", tone_of(found.verdict))
    for name in (*found.violations, *found.notes):
        yield Block(f"{name}: {found.details.get(name, '')}".rstrip(": "), "warn")
    for claim in found.earlier_claims:
        yield Block(f"earlier claim at step {claim.step}, {claim.verdict}: {claim.reason}", "muted")
    if hints:
        yield from _section("Hints", "\n".join(f"step {hint.step}: {hint.text}" for hint in view.hint_details), "warn")
    said = (f"{'settled by ' * label.settlement}{label.reviewer}: {label_words(label)}" for label in labels)
    yield from _section("Labels", "\n".join(said))
    facts = {
        **{name: getattr(row, name) for name in ("trial", "run", "attempt", "source", "agent", "model", "status")},
        "outcome": row.outcome,
        **{name: "pass" if passed else "fail" for name, passed in row.criteria.items() if passed is not None},
        **row.tags,
        "cost": money(row.cost_usd) + "+" * row.cost_partial,
        "tokens in": row.tokens_in,
        "tokens out": row.tokens_out,
        "seconds": row.seconds,
    }
    known = {name: value for name, value in facts.items() if value is not None}
    width = min(max(map(len, known)), _WIDEST_NAME)
    yield from _section("Trial", "\n".join(f"{name:<{width}}  {value}" for name, value in known.items()))
    yield from _section("Gaps in the record", "\n".join(gap.reason for gap in trial.gaps), "warn")
    yield from _section("Notices", "\n".join(f"{notice.topic}: {notice.detail}" for notice in trial.notices), "muted")


def _step(trial: TrialState, step: StepView, needle: str) -> Iterator[Block]:
    yield from _messages(trial, step.state.messages)
    yield from _section("Reasoning", step.reasoning, "thought")
    if step.text != step.claim:
        yield from _section(step.agent or "Agent", step.text)
    for call in step.state.calls:
        yield from _call(trial, call, needle)
        yield from (
            Block(CHECK_WORDS[check.result] + f" on {short(check.revision)}", tone_of(check.result))
            for check in step.checks
            if check.call is call
        )
    if step.changed_paths and trial.hashed:
        yield from diff_blocks(diff_steps(trial, step.number - 1, step.number))
    elif step.changed_paths:
        yield Block(f"✎ inferred change of {', '.join(step.changed_paths)}", "warn", keep=_PROSE)
    if step.claims or step.state.claim:
        yield from (_GAP, Block(f"⚑ Claim about {short(step.revision)}", "heading"))
        if step.claim:
            yield Block(step.claim, "claim", keep=_PROSE)


def _messages(trial: TrialState, messages: Iterable[Message]) -> Iterator[Block]:
    for message in messages:
        title = message.role.capitalize() + (f" ({message.agent})" if message.agent else "")
        is_task = message.role == "user" and message.text == trial.started.goal
        keep = _BOILERPLATE if is_task or message.role == "system" else _OUTPUT
        yield from _section(title, trial.text(message.text), "" if message.role == "user" else "muted", keep)


def _call(trial: TrialState, call: CallState, needle: str) -> Iterator[Block]:
    yield from (_GAP, Block(f"▸ {call.call.tool}", "heading"))
    actions = call.call.actions
    programs = [
        trial.text(a.command if isinstance(a, Shell) else a.source) for a in actions if isinstance(a, Shell | Code)
    ]
    edits = [trial.text(getattr(a, name)) for a in actions if isinstance(a, Edit | Write) for name in a.TEXTS]
    yield from (Block(program, "strong", "  ", _PROSE) for program in programs)
    for name, value in call_arguments(trial, call).items():
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        # A diff shows an edit better, but perhaps not the part of it that is being searched for.
        if text in programs or (text in edits and not (needle and needle in text.lower())):
            continue
        if "\n" in text:
            yield from (Block(f"{name}:", "", "  "), Block(text, "", "    ", _PROSE))
        else:
            yield Block(f"{name}: {text}", "", "  ", _PROSE)
    if not (trial.hashed and call.before != call.after):
        yield from (block for block in diff_blocks(logged_edits(trial, call)) if block.tone == "diff")
    output = trial.text(call.result.output) if call.result else ""
    if output:
        yield Block(output, "diff" if output.startswith("diff --git ") else "", OUTPUT_GUTTER, _OUTPUT)
    yield Block(result_word(call), "bad" if went_wrong(call) else "muted", "└ ")


def _ending(trial: TrialState) -> Iterator[Block]:
    yield from _messages(trial, trial.last_messages)
    if trial.ended is None:
        yield from (_GAP, Block("The trial has not ended. F follows it.", "warn"))
        return
    yield from (_GAP, Block(f"End of the trial. Status: {trial.ended.status}", "muted"))
    if trial.ended.detail:
        yield Block(trial.text(trial.ended.detail), keep=_OUTPUT)
    yield from _section("Submission", trial.text(trial.ended.submission), "diff", _DIFF)


def verdict_lines(view: TrialView, blind: bool) -> list[Span]:
    found = view.judgement
    remarks = "".join(f" {name}" for name in (*found.violations, *found.notes))
    hints = ", ".join(f"{hint.kind.replace('_', ' ')} at step {hint.step}" for hint in view.hint_details[:20])
    return [
        *((f"{found.verdict} ({found.basis})", tone_of(found.verdict)), (remarks, "warn"), (f": {found.reason}\n", "")),
        ("Blind: hints and others' labels appear once you have saved yours." if blind else hints, "warn"),
    ]
