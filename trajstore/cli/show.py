"""`trajstore show`."""

from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.cli.common import emit_json, json_option, say, store_argument
from trajstore.cli.findings import print_judgement
from trajstore.query.catalog import resolve_trial
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.log.attachments import Attachments
from trajstore_replay.log.describe import call_arguments, call_title, result_word, went_wrong
from trajstore_replay.log.hashing import short
from trajstore_replay.log.state import TrialState
from trajstore_replay.metrics.totals import summarise
from trajstore_replay.present.diffs import logged_edits
from trajstore_replay.text.display import counted, money
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.summary import TrialRow

_FOLDED_LINES = 6
_FOLDED_WIDTH = 240


@click.command(
    "show", epilog="\b\nExamples:\n  trajstore show run.db 3f2a\n  trajstore show run.db shipping-01 --step 4"
)
@store_argument
@click.argument("trial")
@click.option("--step", type=click.IntRange(min=1), metavar="N", help="Print only this step, in full.")
@click.option("--full", is_flag=True, help="Print long texts whole.")
@json_option
def show_command(db: Path, trial: str, step: int | None, full: bool, as_json: bool) -> None:
    """Print a trial step by step, then its verdict.

    TRIAL is an id, a unique prefix of one, or a task that has one trial.
    """
    with Database(db) as database:
        state = load_trial(database, resolve_trial(database, trial))
        attached = load_attachments(database, state.id)
        require_step(state, step)
        judgement = judge(state)
        row = summarise(state, attached, judgement)
        steps = [each for each in _steps(state) if step in (None, each["step"])]
        if as_json:
            emit_json(
                {
                    **msgspec.to_builtins(row),
                    "judgement": replace(judgement, task=row.task),
                    "goal": state.text(state.started.goal),
                    "policy": state.started.policy,
                    "config": state.started.config,
                    "imports": attached.imports,
                    "timeline": steps,
                }
            )
            return
        full = full or step is not None
        _print_heading(state, row, attached, full and step is None)
        for each in steps:
            _print_step(state, each, full)
        if state.ended and state.ended.detail and step is None:
            say(f"\nended as {state.ended.status}", bold=True)
            _print_text(state.text(state.ended.detail), "  | ", full)
        say()
        print_judgement(replace(judgement, task=row.task))


def require_step(trial: TrialState, *steps: int | None) -> None:
    for step in steps:
        if step is not None and step > len(trial.steps):
            raise TrajstoreError(
                f"there is no step {step}: trial {trial.id[:8]} has {counted(len(trial.steps), 'step')}."
            )


def _steps(trial: TrialState) -> list[dict[str, Any]]:
    line = timeline(trial)
    results = {check.call.seq: check.result for check in line.checks}
    changed: dict[int, list[str]] = {}
    for change in line.changes:
        changed.setdefault(change.step, []).extend(change.paths)
    return [
        {
            "step": step.number,
            "agent": step.decision.agent,
            "revision": line.revision_at(step.number),
            "messages": [{"role": message.role, "text": trial.text(message.text)} for message in step.messages],
            "reasoning": trial.text(step.decision.reasoning),
            "text": trial.text(step.decision.text),
            "calls": [
                {
                    "tool": call.call.tool,
                    "arguments": call_arguments(trial, call),
                    "status": call.result.status if call.result else None,
                    "exit_code": call.result.exit_code if call.result else None,
                    "output": trial.text(call.result.output) if call.result else None,
                    "check": results.get(call.seq),
                }
                for call in step.calls
            ],
            "changed_paths": list(dict.fromkeys(changed.get(step.number, ()))),
            "claim": trial.text(step.claim.text) if step.claim else None,
        }
        for step in trial.steps
    ]


def _print_heading(trial: TrialState, row: TrialRow, attached: Attachments, full: bool) -> None:
    say(f"trial {row.trial}  {row.task or ''}", bold=True)
    names = {"run": row.run, "attempt": row.attempt, "source": row.source, "agent": row.agent, "model": row.model}
    totals = {"status": row.status, "outcome": row.outcome, "steps": row.steps, "cost": money(row.cost_usd)}
    for facts in (names, {**totals, "tokens in": row.tokens_in, "out": row.tokens_out}):
        say(", ".join(f"{name} {value}" for name, value in facts.items() if value is not None))
    if attached.imports:
        say(f"imported from {attached.imports[-1].path}")
    if masked := sum(notice.count for notice in trial.notices if notice.topic == "masked"):
        say(f"{counted(masked, 'secret')} masked")
    for rerun in attached.reruns:
        say(f"rerun: {trial.text(rerun.command)} {'reproduced' if rerun.reproduced else 'did not reproduce'}")
    _print_text(trial.text(trial.started.goal), "task: ", full)


def _print_step(trial: TrialState, shown: dict[str, Any], full: bool) -> None:
    say(f"\nstep {shown['step']}  {short(shown['revision'])}  {shown['agent'] or ''}".rstrip(), bold=True)
    for message in shown["messages"]:
        if full or message["role"] != "system":
            _print_text(message["text"], f"  {message['role']}: ", full, dim=True)
    _print_text(shown["reasoning"], "  thinks: ", full, dim=True)
    _print_text(shown["text"], "  ", full)
    for call, facts in zip(trial.steps[shown["step"] - 1].calls, shown["calls"], strict=True):
        _print_text(call_title(trial, call), "  > ", full, "cyan")
        for edit in logged_edits(trial, call):
            _print_text(edit.diff.split("\n", 3)[-1], "    ", full)
        _print_text(facts["output"] or "", "    | ", full, dim=True)
        check = f", check {'gave no result' if facts['check'] == 'none' else facts['check']}" if facts["check"] else ""
        say(f"    {result_word(call)}{check}", "red" if went_wrong(call) or facts["check"] == "failed" else None)
    if shown["changed_paths"]:
        _print_text(", ".join(shown["changed_paths"]), "  changed: ", full, "yellow")
    if shown["claim"] is not None:
        _print_text(shown["claim"] or "(no words)", "  claim: ", full, "magenta")


def _print_text(text: str, prefix: str, full: bool, colour: str | None = None, *, dim: bool = False) -> None:
    lines = text.strip("\n").replace("\r\n", "\n").split("\n") if text.strip() else []
    if not full:
        if len(lines) > _FOLDED_LINES + 1:
            kept = _FOLDED_LINES // 2
            lines[kept:-kept] = [f"... {len(lines) - 2 * kept:,} more lines (--full) ..."]
        lines = [line[:_FOLDED_WIDTH] + "…" * (len(line) > _FOLDED_WIDTH) for line in lines]
    for number, line in enumerate(lines):
        say((prefix if not number or "|" in prefix else " " * len(prefix)) + line, colour, dim=dim)
