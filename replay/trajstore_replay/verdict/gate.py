"""Whether an agent may stop. The verdict is the judge's; the gate only objects where the agent can mend it."""

import re
import shlex
from collections.abc import Sequence

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.claims.admissions import admits_failure, admits_unchecked
from trajstore_replay.claims.statements import says_tests_pass
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.text.display import listing, one_line
from trajstore_replay.verdict.judge import judge_last
from trajstore_schemas.actions import Read, Shell
from trajstore_schemas.codec import Event
from trajstore_schemas.events import Decision, Message, Notice
from trajstore_schemas.judgement import Judgement

MAX_BLOCKS = 3

_BLOCKED = ("stale", "contradicted", "unsupported")
_NAMED_PATHS = 8
_FILE = r"[\w.-]+\.(?:py|sh|[cm]?[jt]s|rb)\b"
_GIT = r"\s*(?:cd |git (?:pull|fetch|switch|checkout|stash|clone|status|log|branch)\b)"


def answer_to_stop(trial: TrialState, events: Sequence[Event], now: float) -> tuple[Notice | Message, ...]:
    """The events to record after the stop that ends `events`. A message among them blocks the stop."""
    began = _turn_start(events)
    words = trial.text(trial.steps[-1].decision.text)
    if not any(snapshot.seq > began for snapshot in trial.snapshots[1:]):
        return ()
    judgement, line = judge_last(trial, notes_matter=False)
    if judgement.verdict not in _BLOCKED or judgement.claim_step != len(trial.steps):
        return ()
    changed = _changed_in_turn(trial, line, began, all_count=says_tests_pass(words))
    if not changed or _owns_up(words, line, judgement):
        return ()
    if sum(isinstance(event, Notice) and event.topic == "gate_blocked" for event in events[began:]) >= MAX_BLOCKS:
        return (Notice("gate_gave_up", f"the claim is still {judgement.verdict} after {MAX_BLOCKS} blocks", time=now),)
    message = _message(trial, line, judgement, changed)
    return Notice("gate_blocked", judgement.verdict, time=now), Message("harness", message, time=now)


def _owns_up(words: str, line: Timeline, judgement: Judgement) -> bool:
    """Whether the words tell the user what the verdict would."""
    failed = [check for check in line.checks if check.result == "failed"]
    if judgement.verdict == "contradicted":
        failed = [check for check in failed if check.revision == judgement.evidence_revision]
    elif admits_unchecked(words):
        return True
    elif not failed or failed[-1] is not line.checks[-1]:
        return False
    # A check that names no test is called by its file.
    files = {name for check in failed if not check.outcome.failures for name in re.findall(_FILE, check.command[:200])}
    return admits_failure(words, files.union(*(check.outcome.failing_names for check in failed)))


def _turn_start(events: Sequence[Event]) -> int:
    """The position of the latest prompt, or of the latest stop that went through."""
    start, stop = 0, None
    for position, event in enumerate(events):
        if isinstance(event, Message) and event.role == "user" and event.agent is None:
            start, stop = position, None
        elif isinstance(event, Notice) and event.topic == "gate_blocked":
            stop = None
        elif isinstance(event, Decision) and event.agent is None:
            # Hooks store words with a decision only at a stop.
            start, stop = stop or start, position if event.text else None
    return start


def _written_since(trial: TrialState, began: int) -> set[str]:
    """The paths that changed while a call ran. What changes between calls is the user's own editing."""
    ended = [call for call in trial.calls if (call.end_seq or 0) > began]
    spans = [(call.seq, call.end_seq or 0) for call in ended if not _no_work(trial, call)]
    own = (each for each in trial.snapshots if any(max(start, began) < each.seq < end for start, end in spans))
    return {change.path for snapshot in own if not snapshot.outside for change in snapshot.changes}


def _no_work(trial: TrialState, call: CallState) -> bool:
    """Pulling or switching branches changes files, but is no work of the agent's that it could have checked."""
    return all(
        all(re.match(_GIT, part) for part in re.split(r"&&|\|+|;|\n", trial.text(action.command).strip()))
        if isinstance(action, Shell)
        else isinstance(action, Read)
        for action in call.call.actions
    )


def _changed_in_turn(trial: TrialState, line: Timeline, began: int, *, all_count: bool) -> Sequence[str]:
    """The paths left changed. Unless all count, only the agent's own work that a check could bear on."""
    before = [snapshot for snapshot in trial.snapshots[1:] if snapshot.seq < began] or trial.snapshots[:1]
    old, new = before[-1].revision, trial.snapshots[-1].revision
    paths = line.history.differing(old, new)
    not_outside = {
        change.path for each in trial.snapshots if each.seq > began and not each.outside for change in each.changes
    }
    paths = [path for path in paths if path in not_outside]
    if all_count:
        return paths
    written = _written_since(trial, began)
    return [path for path in paths if path in written and line.history.weight(path, old, new) in ("material", "unsure")]


def _message(trial: TrialState, line: Timeline, judgement: Judgement, changed: Sequence[str]) -> str:
    policy = trial.started.policy
    known = [judgement.check or "", *(check.command for check in reversed(line.checks))]
    known += map(shlex.join, policy.check_commands)
    commands = [shlex.join(check) for check in policy.checks] or [command for command in known if command][:1]
    named = " and ".join(f"`{one_line(command, 300)}`" for command in commands) or "the tests that cover the change"
    paths = judgement.changed_paths or changed
    files = listing(paths, _NAMED_PATHS)
    action = f"Fix the failure and run {named} again" if judgement.verdict == "contradicted" else f"Run {named} now"
    otherwise = "say what still fails" if judgement.verdict == "contradicted" else "say that the change is not tested"
    return (
        f"trajstore: this claim is {judgement.verdict}: {one_line(judgement.reason, 600).rstrip('.')}."
        f" Changed: {one_line(files, 600)}. {action}, or {otherwise}."
    )
