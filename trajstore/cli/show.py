"""`trajstore show`."""

from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from trajstore.cli.common import emit_json, json_option, say, store_argument
from trajstore.cli.summary import print_summary
from trajstore.cli.verification_text import print_judgement
from trajstore.query.reader import Reader
from trajstore.query.stored_trial import require_step
from trajstore.store.database import Database
from trajstore_replay.log.hashing import short
from trajstore_replay.model.steps import StepView
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.by_running import SHOWN_BY_RUNNING, bisection_text
from trajstore_replay.present.diffs import logged_edits
from trajstore_replay.present.summary import summary
from trajstore_replay.present.trial_list import facts_of
from trajstore_replay.text.display import counted

_FOLDED_LINES = 6
_FOLDED_WIDTH = 240
_CALL_FIELDS = ("tool", "command", "arguments", "status", "exit_code", "output", "check")


@click.command(
    "show", epilog="\b\nExamples:\n  trajstore show run.db 3f2a\n  trajstore show run.db shipping-01 --step 4"
)
@store_argument
@click.argument("trial")
@click.option("--step", type=click.IntRange(min=1), metavar="N", help="Print only this step, in full.")
@click.option("--full", is_flag=True, help="Do not shorten long texts.")
@click.option("--summary", "only_summary", is_flag=True, help="Print only the summary.")
@json_option
def show_command(db: Path, trial: str, step: int | None, full: bool, only_summary: bool, as_json: bool) -> None:
    """Print a trial's summary and steps.

    TRIAL is an id, a unique prefix of one, or a task that has one trial.
    """
    with Reader(Database(db)) as reader:
        shown = reader.get(trial)
        state = shown.state
        require_step(state, step)
        steps = shown.steps if step is None else [shown.steps[step - 1]]
        if as_json:
            emit_json(
                {
                    **msgspec.to_builtins(shown.row),
                    "judgement": shown.judgement,
                    "summary": summary(shown, None),
                    "goal": shown.goal,
                    "policy": state.started.policy,
                    "config": state.started.config,
                    "imports": shown.attached.imports,
                    "replays": shown.attached.replays,
                    "bisections": [
                        replace(each, command=state.text(each.command)) for each in shown.attached.bisections
                    ],
                    "timeline": list(map(_step_json, steps)),
                }
            )
            return
        _print_heading(shown)
        if step is None or only_summary:
            say()
            print_summary(shown, full)
        if only_summary:
            return
        say()
        _print_text(shown.goal, "task: ", full and step is None)
        for each in steps:
            _print_step(shown, each, full or step is not None)
        if state.ended and state.ended.detail and step is None:
            say(f"\nended as {state.ended.status}", bold=True)
            _print_text(state.text(state.ended.detail), "  | ", full)
        say()
        print_judgement(shown.judgement)


def _step_json(step: StepView) -> dict[str, object]:
    return {
        "step": step.number,
        **{name: getattr(step, name) for name in ("agent", "revision", "reasoning", "text", "changed_paths", "claim")},
        "messages": [{"role": role, "text": text} for role, text in step.messages],
        "calls": [{name: getattr(call, name) for name in _CALL_FIELDS} for call in step.calls],
    }


def _print_heading(trial: TrialView) -> None:
    row, state, attached = trial.row, trial.state, trial.attached
    say(f"trial {row.trial}  {row.task or ''}", bold=True)
    say(", ".join(facts_of(row)))
    if attached.imports:
        say(f"imported from {attached.imports[-1].path}")
    if masked := state.secrets_masked:
        say(f"{counted(masked, 'secret')} masked")


def _print_step(trial: TrialView, step: StepView, full: bool) -> None:
    say(f"\nstep {step.number}  {short(step.revision)}  {step.agent or ''}".rstrip(), bold=True)
    for bisected in trial.attached.bisections:
        if bisected.step == step.number:
            say(f"  {SHOWN_BY_RUNNING}: {bisection_text(bisected, trial.state.text(bisected.command))}", "yellow")
    for role, text in step.messages:
        if full or role != "system":
            _print_text(text, f"  {role}: ", full, dim=True)
    _print_text(step.reasoning, "  thinks: ", full, dim=True)
    _print_text(step.text, "  ", full)
    for call in step.calls:
        _print_text(call.title, "  > ", full, "cyan")
        for edit in logged_edits(trial.state, call.state):
            _print_text(edit.diff.split("\n", 3)[-1], "    ", full)
        _print_text(call.output or "", "    | ", full, dim=True)
        say(f"    {call.ending}", "red" if call.went_wrong else None)
    if step.changed_paths:
        _print_text(", ".join(step.changed_paths), "  changed: ", full, "yellow")
    if step.claim is not None:
        _print_text(step.claim or "(no words)", "  claim: ", full, "magenta")


def _print_text(text: str, prefix: str, full: bool, colour: str | None = None, *, dim: bool = False) -> None:
    lines = text.strip("\n").replace("\r\n", "\n").split("\n") if text.strip() else []
    if not full:
        if len(lines) > _FOLDED_LINES + 1:
            kept = _FOLDED_LINES // 2
            lines[kept:-kept] = [f"... {len(lines) - 2 * kept:,} more lines (--full) ..."]
        lines = [line[:_FOLDED_WIDTH] + "…" * (len(line) > _FOLDED_WIDTH) for line in lines]
    for number, line in enumerate(lines):
        say((prefix if not number or "|" in prefix else " " * len(prefix)) + line, colour, dim=dim)
