"""What the agent's own transcript adds to its hooks: words, reasoning, usage, exit codes and unheard endings.

Only the last two turns are read. The earlier of them supplies what reached the disk after its stop.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import asdict, astuple, replace

from trajstore.formats.builder.contract import ParsedTrial
from trajstore.formats.builder.values import total_usage
from trajstore.formats.registry import format_named
from trajstore.integrations.hooks.agent_session import AgentSession
from trajstore.integrations.hooks.background_calls import announced_ends
from trajstore.integrations.hooks.fault_log import note_fault
from trajstore.integrations.hooks.payload import Payload
from trajstore.integrations.hooks.routing import worktree_at
from trajstore.integrations.hooks.transcript_tail import TranscriptTail
from trajstore.integrations.hooks.worktree_trial import WorktreeTrial
from trajstore.store.reading import Blobs, load_trial
from trajstore_replay.log.fold import fold
from trajstore_replay.log.state import CallState, Step, TrialState
from trajstore_schemas.actions import Shell
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, Decision, Gap, Result, Supplement

# What can be read within a hook's time. Codex allows the last hook only three seconds.
_MAX_BYTES = 300_000_000
_HURRIED_BYTES = 20_000_000


class Transcript:
    """One that is missing or unreadable adds nothing, and takes nothing from what the hooks saw."""

    def __init__(self, conversation: AgentSession, payload: Payload, *, hurry: bool = False) -> None:
        self._conversation, self._memo = conversation, conversation.memo.transcript
        self._size = 0
        self._notifications = ""
        self._told: TrialState | None = None
        path = Path(payload.transcript_path or "")
        try:
            self._read(path, _HURRIED_BYTES if hurry else _MAX_BYTES)
        except Exception as error:
            # Logged, but with no session: nothing that the hooks saw is lost, so it is no gap.
            note_fault(conversation.agent, None, payload.hook_event_name, f"{path} could not be read: {error}")
        self._steps: list[Step] = self._told.steps if self._told else []
        self._calls = {call.call.id: call for step in self._steps for call in step.calls}
        self._said: set[str | None] = set()

    def close_calls(self) -> None:
        conversation = self._conversation
        conversation.finish(*announced_ends(conversation.memo, self._notifications))
        for call_id in conversation.open_calls():
            told = self._calls.get(call_id)
            if told and told.result and told.end_seq is not None:
                only_started = told.result.status == "unknown" and call_id in conversation.memo.background.values()
                conversation.finish(*[] if only_started else [replace(told.result, time=time.time())])

    def fill_in(self) -> None:
        if self._told is None:
            return
        for trial in self._conversation.all_running():
            recorder = trial.recorder
            events = [each for each in trial.last_two_turns() if isinstance(each, _FILLED_IN)]
            recent = fold(recorder.trial_id, [recorder.started, *events], Blobs(recorder.database))
            self._said.update(step.decision.reply for step in recent.steps)
            marked = {gap.reason for gap in recent.gaps}
            gaps = (Gap(reason, time.time()) for reason in self._missed(trial, recent) if reason not in marked)
            recorder.append(*self._exit_codes(recent), *self._replies(recent), *gaps)

    def last_words(self, text: str | None) -> Decision:
        """With their reasoning and usage, if the transcript has them yet."""
        if text is None:
            last = next((step for step in reversed(self._steps) if step.decision.parent is None), None)
            text = str(last.decision.text) if last and not last.calls else ""
        return replace(self._reply_saying(text, self._said) or Decision(), text=text)

    def failure(self) -> tuple[str, str] | None:
        ended = self._told.ended if self._told else None
        return ("error", str(ended.detail)) if ended and ended.status == "error" else None

    def end_turn(self) -> None:
        self._memo.turns = self._memo.turns[1], (self._size, time.time())

    def ended_elsewhere(self, trial: WorktreeTrial) -> None:
        """Another worktree's trial holds the usage of its own steps."""
        from trajstore_replay.metrics.totals import trial_usage

        usage = trial_usage(load_trial(trial.recorder.database, trial.recorder.trial_id))
        self._memo.elsewhere = total_usage([self._memo.elsewhere, usage])

    def remaining_usage(self) -> Usage | None:
        """Of this part of the conversation, with the replies that no hook saw, less what other trials hold."""
        memo = self._memo
        total = total_usage([memo.earlier, *memo.recent.values()])
        if memo.stated and not self._conversation.memo.resumed:
            stated = {name: figure for name, figure in asdict(memo.stated).items() if figure is not None}
            total = replace(total or Usage(), **stated)
        if total is None:
            return None
        pairs = zip(astuple(total), astuple(memo.elsewhere or Usage()), strict=True)
        return Usage(*(whole and max(whole - (part or 0), 0) for whole, part in pairs))

    def _read(self, path: Path, limit: int) -> None:
        with suppress(OSError):
            self._size = path.stat().st_size if path.is_file() else 0
        offset, since = self._memo.turns[0]
        offset = offset if offset <= self._size else 0
        if not 0 < self._size - offset <= limit:
            return
        log = TranscriptTail(path, offset, since)
        queued = (line.get("content") for line in log.lines if line.get("type") == "queue-operation")
        self._notifications = "\n".join(text for text in queued if isinstance(text, str))
        trials = [each for each in format_named(self._conversation.agent).read(log) if isinstance(each, ParsedTrial)]
        if trials:
            self._told = fold("", trials[-1].events, lambda digest: b"")
            self._count(self._told, is_tail=offset > 0)

    def _count(self, told: TrialState, *, is_tail: bool) -> None:
        memo, counted = self._memo, [step for step in told.steps if step.decision.usage]
        if is_tail and counted and self._conversation.agent == "codex":
            # Codex gives running totals, so the first one here includes all that came before.
            counted[0].decision = replace(counted[0].decision, usage=None)
        since, untimed = memo.turns[0][1], 0 if self._conversation.memo.resumed else time.time()
        recent = {
            reply.reply or f"{reply.time} {len(str(reply.text))} {reply.usage}": reply.usage
            for reply in (step.decision for step in counted)
            if reply.usage and (reply.time or untimed) >= since
        }
        memo.earlier = total_usage([memo.earlier, *(usage for key, usage in memo.recent.items() if key not in recent)])
        memo.recent, memo.stated = recent, (told.ended and told.ended.usage) or memo.stated

    def _exit_codes(self, recent: TrialState) -> Iterator[Supplement]:
        for call in {call.call.id: call for call in recent.calls}.values():
            told = self._calls.get(call.call.id)
            code = told.result.exit_code if told and told.result else None
            if call.result and call.result.exit_code is None and code is not None:
                yield Supplement(call.call.id, code)

    def _replies(self, recent: TrialState) -> Iterator[Supplement]:
        """A reply goes to the step of its first recorded call, so it is counted once."""
        steps = {call.call.id: recent.steps[call.step - 1] for call in recent.calls if call.call.within is None}
        for told in self._steps:
            own = (call.call.id for call in told.calls if self._calls[call.call.id] is call)
            if (call_id := next(filter(self._conversation.has_seen, own), None)) in steps:
                yield from _blanks_filled(steps[call_id], told.decision, call_id)
        if recent.steps and not (last := recent.steps[-1]).calls and len(self._conversation.memo.worktrees) == 1:
            earlier = {step.decision.reply for step in recent.steps[:-1]}
            if reply := self._reply_saying(recent.text(last.decision.text), earlier):
                yield from _blanks_filled(last, reply, None)

    def _reply_saying(self, text: str, recorded: set[str | None]) -> Decision | None:
        said = (step.decision for step in reversed(self._steps) if not step.calls)
        reply = next((each for each in said if str(each.text).strip() == text.strip()), None)
        # The same words, said before: the new reply is not on disk yet.
        return None if reply and reply.reply and reply.reply in recorded else reply

    def _missed(self, trial: WorktreeTrial, recent: TrialState) -> Iterator[str]:
        """Snapshots catch what an unheard call wrote, but it may have been a check that failed."""
        since = max(recent.started.time or 0, self._memo.turns[0][1])
        heard = {call.call.id: call for call in recent.calls}
        for call_id, told in self._calls.items():
            ran = told.result is not None and (told.result.status == "ok" or told.result.exit_code is not None)
            command = any(isinstance(action, Shell) and not action.typed for action in told.call.actions)
            during = since < (told.call.time or 0) < time.time()
            if ran and command and during and told.call.within != "user" and not self._conversation.has_seen(call_id):
                yield f"no hook saw the command {call_id}, which the transcript shows"
            elif call_id in heard and (folder := self._other_folder(trial, heard[call_id], told)):
                yield f"the command {call_id} ran in {folder}, which its hook did not report"

    def _other_folder(self, trial: WorktreeTrial, heard: CallState, told: CallState) -> str | None:
        """Older versions of Codex do not tell a hook which folder a call asks for."""
        match self._conversation.agent, heard.call.actions, told.call.actions:
            case "codex", (Shell(cwd=None),), (Shell(cwd=str(asked)),) if trial.recorder.started.workspace:
                folder = os.path.realpath(os.path.join(trial.root, asked))
                if worktree_at(folder, self._conversation.worktree_roots()) not in (None, trial.root):
                    return folder
        return None


_FILLED_IN = Decision | Call | Result | Supplement | Gap


def _blanks_filled(step: Step, told: Decision, call_id: str | None) -> Iterator[Supplement]:
    known = step.decision
    supplement = Supplement(
        call_id,
        text="" if known.text else told.text,
        reasoning="" if known.reasoning else told.reasoning,
        usage=None if known.usage else told.usage,
        model=None if known.model else told.model,
    )
    if supplement != Supplement(call_id):
        yield supplement
