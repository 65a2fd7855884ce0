"""The end of a turn, of a subagent, and of a conversation."""

import os
import time

from msgspec.structs import replace

from trajstore.integrations.hooks.agent_session import AgentSession
from trajstore.integrations.hooks.background_calls import ends_shown_by
from trajstore.integrations.hooks.payload import Payload, unheard_end
from trajstore.integrations.hooks.routing import worktree_at
from trajstore.integrations.hooks.subagents import parent_of
from trajstore.integrations.hooks.transcript import Transcript
from trajstore.integrations.hooks.worktree_trial import WorktreeTrial
from trajstore.store.reading import load_trial
from trajstore_schemas.actions import Delegate
from trajstore_schemas.events import Ended, Snapshot


def stop(conversation: AgentSession, payload: Payload, gate: bool) -> str | None:
    """Returns the gate's objection, if it has one."""
    conversation.first_trial()
    transcript = _settle(conversation, payload)
    trials = _claimed(conversation, payload)
    is_new = _say_last_words(conversation, payload, transcript, trials)
    conversation.memo.stopped = True
    if gate:
        from trajstore.integrations.hooks.gate import objection

        objections = {trial.root: objection(trial.recorder) for trial in trials if not trial.is_removed}
        several = len(conversation.memo.worktrees) > 1
        if said := [f"In {root}: " * several + text for root, text in objections.items() if text]:
            return "\n".join(said + ["A check in one worktree does not count for another."] * several)
    if is_new:
        transcript.end_turn()
        for trial in conversation.all_running():
            trial.end_turn()
            if trial.is_removed and trial not in trials and trial.root != conversation.memo.root:
                transcript.ended_elsewhere(trial)
                # The transcript still shows its calls, which no hook missed.
                conversation.first_trial().memo.seen.ids |= trial.memo.seen.ids
                conversation.end(trial, Ended("completed", "the worktree was removed", time=time.time()))
    return None


def stop_subagent(conversation: AgentSession, payload: Payload) -> None:
    if payload.subagent:
        memo = conversation.memo
        trial = conversation.running(memo.whereabouts.get(payload.subagent, memo.root)) or conversation.first_trial()
        _say_last_words(conversation, payload, _settle(conversation, payload), [trial])


def end_session(conversation: AgentSession, payload: Payload) -> None:
    if first := conversation.running(conversation.memo.root):
        transcript = _settle(conversation, payload, hurry=True)
        stopped = conversation.memo.stopped and not conversation.open_calls()
        status, detail = transcript.failure() or ("completed" if stopped else "interrupted", "")
        # The first trial comes last: it gets the usage that no other holds.
        for trial in sorted(conversation.all_running(), key=lambda each: each is first):
            # After the agent's last words, what changes in the folder is the user's own work.
            if not stopped:
                trial.recorder.observe()
            if trial is not first:
                transcript.ended_elsewhere(trial)
            usage = transcript.remaining_usage() if trial is first else None
            conversation.end(trial, Ended(status, detail, usage=usage, time=time.time()))
    conversation.over = True


def _settle(conversation: AgentSession, payload: Payload, *, hurry: bool = False) -> Transcript:
    """Closes the calls that are known to be over, and adds what only the transcript holds."""
    transcript = Transcript(conversation, payload, hurry=hurry)
    transcript.close_calls()
    conversation.finish(*ends_shown_by(conversation.memo, payload))
    # The agent's own tools end with its turn. A command or a subagent may run on.
    own = (call for call in conversation.open_calls().values() if call.agent == payload.subagent)
    conversation.finish(*(unheard_end(call) for call in own if not call.is_command and Delegate() not in call.actions))
    transcript.fill_in()
    conversation.reply_over(payload.subagent)
    return transcript


def _claimed(conversation: AgentSession, payload: Payload) -> list[WorktreeTrial]:
    """The last words are about every worktree that the agent changed, wherever it stands and wherever it tested."""
    memo, running = conversation.memo, conversation.all_running()
    if len(running) == 1:
        memo.worked_in = [memo.root] if memo.worked_in or _changed_in_turn(running[0]) else []
        return running
    if changed := [trial for trial in running if _changed_in_turn(trial)]:
        memo.worked_in = [trial.root for trial in changed]
        return changed
    earlier = [trial for trial in running if trial.root in memo.worked_in or _checked_in_turn(trial)]
    here = worktree_at(os.path.realpath(payload.cwd or "."), list(memo.worktrees))
    return earlier or [conversation.trial(here or memo.root)]


def _changed_in_turn(trial: WorktreeTrial) -> bool:
    return trial.memo.born_changed or any(isinstance(event, Snapshot) and event.call for event in trial.this_turn())


def _checked_in_turn(trial: WorktreeTrial) -> bool:
    from trajstore_replay.checks.timeline import timeline

    if not trial.this_turn():
        return False
    checks = timeline(load_trial(trial.recorder.database, trial.recorder.trial_id)).checks
    return any(check.call.seq >= trial.memo.turns[1] for check in checks)


def _say_last_words(
    conversation: AgentSession, payload: Payload, transcript: Transcript, trials: list[WorktreeTrial]
) -> bool:
    """Returns whether they are new: hooks that are installed twice fire twice."""
    words = transcript.last_words(payload.last_assistant_message)
    words = replace(words, agent=payload.subagent, parent=parent_of(conversation, payload), time=time.time())
    is_new = False
    for trial in trials:
        if not trial.has_just_said(words):
            recorder = conversation.trial(trial.root).recorder
            recorder.record(replace(words, usage=None) if is_new else words, rehash=not words.agent)
            is_new = True
    return is_new
